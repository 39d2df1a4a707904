#include "base/os/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/self.h"

/* A signal handler cannot signal a condition, so a cancelled wait is noticed by looking. */
static const int64_t CANCEL_CHECK_NS = 50 * NS_PER_MS;

struct worker {
    void (*run)(void *job);
    void (*finish)(void *job);
    void *job;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool busy;
    bool borrowed; /* another thread runs the job */
    bool dismissed;
    bool finished;
    bool abandoned;
    _Atomic int64_t last_duration_ns;
};

static void free_worker(struct worker *worker)
{
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->mutex);
    free(worker);
}

static bool await_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    while (worker->borrowed || (!worker->busy && !worker->dismissed))
        pthread_cond_wait(&worker->changed, &worker->mutex);
    bool has_job = !worker->dismissed;
    pthread_mutex_unlock(&worker->mutex);
    return has_job;
}

static void *run_thread(void *argument)
{
    struct worker *worker = argument;
    while (await_job(worker)) {
        worker_run_here(worker);
        pthread_cond_broadcast(&worker->changed);
    }
    if (worker->finish)
        worker->finish(worker->job);

    pthread_mutex_lock(&worker->mutex);
    worker->finished = true;
    bool abandoned = worker->abandoned;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->mutex);
    if (abandoned)
        free_worker(worker);
    return NULL;
}

static int start_thread_without_signals(struct worker *worker)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = self_start_thread(&worker->thread, run_thread, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int worker_create(void (*run)(void *job), void (*finish)(void *job), void *job,
                  struct worker **created)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return -ENOMEM;
    *worker = (struct worker){
        .run = run, .finish = finish, .job = job, .mutex = PTHREAD_MUTEX_INITIALIZER};
    int error = clock_condition_init(&worker->changed);
    if (error) {
        free(worker);
        return error;
    }
    error = start_thread_without_signals(worker);
    if (error) {
        free_worker(worker);
        return error;
    }
    *created = worker;
    return 0;
}

bool worker_is_idle(struct worker *worker)
{
    return worker_wait(worker, 0, NULL);
}

void worker_start(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->busy = true;
    pthread_mutex_unlock(&worker->mutex);
    pthread_cond_broadcast(&worker->changed);
}

void worker_borrow(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->busy = worker->borrowed = true;
    pthread_mutex_unlock(&worker->mutex);
}

void worker_run_here(struct worker *worker)
{
    int64_t start_ns = clock_monotonic_ns();
    worker->run(worker->job);
    pthread_mutex_lock(&worker->mutex);
    worker->last_duration_ns = clock_monotonic_ns() - start_ns;
    worker->busy = worker->borrowed = false;
    if (worker->dismissed)
        pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->mutex);
}

bool worker_wait(struct worker *worker, int64_t deadline_ns, const atomic_bool *cancel)
{
    pthread_mutex_lock(&worker->mutex);
    int64_t now_ns;
    while (worker->busy && !(cancel && *cancel) && (now_ns = clock_monotonic_ns()) < deadline_ns) {
        clock_condition_wait(&worker->changed, &worker->mutex,
                             min_ns(deadline_ns, now_ns + (cancel ? CANCEL_CHECK_NS : NS_PER_S)));
    }
    bool idle = !worker->busy;
    pthread_mutex_unlock(&worker->mutex);
    return idle;
}

int64_t worker_last_duration_ns(struct worker *worker)
{
    return worker->last_duration_ns;
}

void worker_dismiss(struct worker *worker, int64_t deadline_ns)
{
    if (!worker)
        return;
    pthread_t thread = worker->thread;
    pthread_mutex_lock(&worker->mutex);
    worker->dismissed = true;
    pthread_cond_broadcast(&worker->changed);
    while (!worker->busy && !worker->finished &&
           clock_condition_wait(&worker->changed, &worker->mutex, deadline_ns) == 0)
        continue;
    bool finished = worker->finished;
    worker->abandoned = !finished;
    pthread_mutex_unlock(&worker->mutex);

    if (finished) {
        pthread_join(thread, NULL);
        free_worker(worker);
    } else {
        pthread_detach(thread);
    }
}
