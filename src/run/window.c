#include "run/window.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/clock.h"

struct window {
    /* Under `marks_lock`. */
    struct window_regions *regions;
    struct window *next;

    struct call_follower follower; /* the run's thread's */
    atomic_size_t freed_count;     /* of calls, since the regions were last told */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct erg_call *first_call;
    struct erg_call *last_call;
    bool has_no_more_calls;
    struct energy_so_far so_far;
    double read_j; /* the most that a reading has given */
    share_changes changes;
    bool has_ratio;
    bool is_shared;
    bool has_failed; /* to keep a change */
};

static pthread_mutex_t marks_lock = PTHREAD_MUTEX_INITIALIZER;
static struct window *_Atomic open_windows;

bool windows_are_open(void)
{
    return atomic_load_explicit(&open_windows, memory_order_relaxed);
}

void windows_act(struct region_act act)
{
    /* The system may give a new thread the id of one that has left regions open. */
    static uint64_t thread_count;
    static _Thread_local uint64_t thread;
    pthread_mutex_lock(&marks_lock);
    act.thread = thread ? thread : (thread = ++thread_count);
    act.at_ns = clock_monotonic_ns();
    for (struct window *window = open_windows; window; window = window->next)
        window_regions_act(window->regions, &act);
    pthread_mutex_unlock(&marks_lock);
}

static void forget_windows(void)
{
    pthread_mutex_init(&marks_lock, NULL);
    open_windows = NULL;
}

static void forget_windows_in_children(void)
{
    pthread_atfork(NULL, NULL, forget_windows);
}

void window_open(struct window *window)
{
    pthread_mutex_lock(&marks_lock);
    window->next = open_windows;
    open_windows = window;
    pthread_mutex_unlock(&marks_lock);
}

void window_close(struct window *window)
{
    pthread_mutex_lock(&marks_lock);
    for (struct window *other = open_windows; other; other = other->next)
        other->next = other->next == window ? window->next : other->next;
    if (open_windows == window)
        open_windows = window->next;
    window_regions_end(window->regions, clock_monotonic_ns());
    pthread_mutex_unlock(&marks_lock);
}

void window_keep_calls(struct window *window)
{
    pthread_mutex_lock(&marks_lock);
    window_regions_keep_calls(window->regions);
    pthread_mutex_unlock(&marks_lock);
}

void window_lap(struct window *window, const char *name)
{
    pthread_mutex_lock(&marks_lock);
    window_regions_lap(window->regions, clock_monotonic_ns(), name);
    pthread_mutex_unlock(&marks_lock);
}

struct mark_batch window_take_marks(struct window *window)
{
    call_edges edges;
    pthread_mutex_lock(&marks_lock);
    window_regions_forget_calls(window->regions, atomic_exchange(&window->freed_count, 0));
    struct mark_batch batch = window_regions_take(window->regions, clock_monotonic_ns(), &edges);
    pthread_mutex_unlock(&marks_lock);
    ARRAY_EACH(const struct call_edge, edge, &edges)
        batch.arena.failed |= !ARRAY_APPEND(&window->follower.edges, edge);
    free(edges.items);
    return batch;
}

static void queue_call(void *context, struct erg_call *call)
{
    struct window *window = context;
    pthread_mutex_lock(&window->lock);
    *(window->first_call ? &window->last_call->next : &window->first_call) = call;
    window->last_call = call;
    pthread_mutex_unlock(&window->lock);
}

void window_follow(struct window *window, struct analysis *analysis, bool is_last)
{
    pthread_mutex_lock(&window->lock);
    ARRAY_EACH(const struct share_change, change, &window->changes)
        window->has_failed |= !ARRAY_APPEND(&window->follower.changes, change);
    window->changes.count = 0;
    pthread_mutex_unlock(&window->lock);
    call_follower_update(&window->follower, analysis, is_last);
    pthread_mutex_lock(&window->lock);
    window->so_far = window->follower.so_far;
    pthread_cond_broadcast(&window->changed);
    pthread_mutex_unlock(&window->lock);
}

struct erg_call *window_next_call(struct window *window)
{
    pthread_mutex_lock(&window->lock);
    while (!window->first_call && !window->has_no_more_calls)
        pthread_cond_wait(&window->changed, &window->lock);
    struct erg_call *call = window->first_call;
    window->first_call = call ? call->next : NULL;
    pthread_mutex_unlock(&window->lock);
    window->freed_count += call != NULL;
    return call;
}

void window_end_calls(struct window *window)
{
    pthread_mutex_lock(&window->lock);
    window->has_no_more_calls = true;
    pthread_cond_broadcast(&window->changed);
    pthread_mutex_unlock(&window->lock);
}

void window_set_share(struct window *window, double ratio)
{
    pthread_mutex_lock(&window->lock);
    struct share_change change = {window->has_ratio ? clock_monotonic_ns() : 0, ratio};
    window->has_failed |= !ARRAY_APPEND(&window->changes, &change);
    window->has_ratio = true;
    window->is_shared |= ratio != 1;
    pthread_mutex_unlock(&window->lock);
}

struct fit_energy window_share(struct window *window, struct fit_energy total)
{
    pthread_mutex_lock(&window->lock);
    if (window->has_failed || isnan(total.joules))
        total.joules = total.uncertainty_j = NAN;
    else if (window->is_shared)
        total = (struct fit_energy){fmin(window->so_far.share_j, total.joules),
                                    window->so_far.share_uncertainty_j, FIT_APPORTIONED};
    pthread_mutex_unlock(&window->lock);
    return total;
}

void window_read(struct window *window, double duration_s, double *energy_j, double *uncertainty_j)
{
    pthread_mutex_lock(&window->lock);
    struct energy_so_far shown = window->so_far;
    if (shown.duration_s == 0 && isnan(shown.energy_j))
        shown = (struct energy_so_far){.doubt_w = INFINITY};
    double unseen_s = fmax(duration_s - shown.duration_s, 1e-9);
    double joules = shown.energy_j + shown.power_w * unseen_s;
    /* After too high a guess it stands still, so that no difference of two is negative. */
    window->read_j = fmax(window->read_j, joules);
    *energy_j = isnan(joules) ? NAN : window->read_j;
    *uncertainty_j = shown.uncertainty_j + shown.doubt_w * unseen_s + (*energy_j - joules);
    pthread_mutex_unlock(&window->lock);
}

struct window *window_new(void)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, forget_windows_in_children);
    struct window *window = malloc(sizeof *window);
    if (!window)
        return NULL;
    *window = (struct window){.regions = window_regions_new(),
                              .follower = {.receive = queue_call, .context = window},
                              .so_far.energy_j = NAN,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    if (window->regions && ARRAY_APPEND(&window->changes, &(struct share_change){0, 1}))
        return window;
    window_free(window);
    return NULL;
}

void window_free(struct window *window)
{
    if (!window)
        return;
    window_end_calls(window);
    for (struct erg_call *call; (call = window_next_call(window));)
        call_free(call);
    call_follower_release(&window->follower);
    free(window->changes.items);
    window_regions_free(window->regions);
    pthread_cond_destroy(&window->changed);
    pthread_mutex_destroy(&window->lock);
    free(window);
}
