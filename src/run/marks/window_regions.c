#include "run/marks/window_regions.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "run/marks/shared_marks.h"

enum {
    MOST_OPEN_REGIONS = 1 << 16,
    /* With their parts, these take about 50 MB. */
    MOST_KEPT_CALLS = 1 << 17,
    BUCKETS = 1021
};

struct window_path {
    uint32_t id;
    uint32_t depth;
    bool is_pool;
    const char *device;
    uint32_t running_count;
    uint32_t calls; /* these three have not been told yet */
    int64_t since_ns;
    work_list work;
    uint32_t last_bin;
};

/* An outermost call. It runs while any region within it does. */
struct tree_of_call {
    struct erg_call *call; /* NULL if it is not kept */
    bool has_edges;
    size_t region_count;
    size_t running_count;
    int64_t since_ns;
};

/* It stays for as long as it is open, or another has taken its time. */
struct open_region {
    uint64_t handle; /* 0 for one of erg_region_begin() */
    uint64_t thread;
    struct window_path *path;
    struct tree_of_call *tree;
    struct open_region *displaced;
    size_t displacer_count;
    bool is_outermost;
    bool is_too_deep;
    bool is_suspended;
    bool is_closed;
    bool is_running;
    struct open_region *next_by_handle;
    struct open_region *next_in_stack; /* outwards; threads share these lists */
};

struct window_regions {
    struct arena arena;
    struct index paths_by_key;
    ARRAY(struct window_path *) paths; /* by id */
    size_t name_bytes;
    struct open_region *by_handle[BUCKETS];
    struct open_region *stacks[BUCKETS]; /* of those that do not lie aside */
    size_t open_count;
    int64_t now_ns;
    int64_t taken_ns;
    struct mark_batch batch;

    bool keeps_calls;
    bool has_ended;
    size_t kept_count;
    call_edges edges;
    struct erg_call *lap;
};

static struct window_path *add_path(struct window_regions *regions, const char *key,
                                    const struct window_path *parent, struct mark_path told)
{
    struct window_path *path =
        index_add(&regions->paths_by_key, &regions->arena, key, sizeof *path);
    if (!path || !ARENA_APPEND(&regions->arena, &regions->paths, &path))
        return NULL;
    *path = (struct window_path){(uint32_t)regions->paths.count - 1, parent->depth + 1,
                                 .is_pool = told.kind == MARK_OVERFLOW, .device = told.device};
    regions->name_bytes += strlen(key);
    told.id = path->id;
    told.parent = parent->id;
    told.name = arena_format(&regions->batch.arena, "%.*s", MARK_NAME_MAX, told.name);
    if (told.name)
        ARENA_APPEND(&regions->batch.arena, &regions->batch.paths, &told);
    return path;
}

static struct window_path *find_pool(struct window_regions *regions, struct window_path *parent)
{
    regions->batch.faults[MARK_TOO_MANY_NAMES]++;
    struct short_text key = short_text("%x", parent->id);
    struct window_path *pool =
        parent->is_pool ? parent : index_find(&regions->paths_by_key, key.text);
    if (pool)
        return pool;
    return add_path(regions, key.text, parent,
                    (struct mark_path){.kind = MARK_OVERFLOW, .name = OVERFLOW_NAME});
}

/* printf() would take longer than all the rest of a mark. */
static char *put_number(char *out, uint64_t number)
{
    for (; number; number /= 16)
        *out++ = (char)('a' + number % 16);
    *out++ = ' ';
    return out;
}

static struct window_path *find_path(struct window_regions *regions, struct window_path *parent,
                                     const struct region_act *act)
{
    char key[MARK_NAME_MAX + 64];
    text_copy(put_number(put_number(key, parent->id), act->target), MARK_NAME_MAX + 1, act->text);
    struct window_path *path = index_find(&regions->paths_by_key, key);
    if (path)
        return path;
    size_t limit = parent->id == MARK_ROOT ? OUTERMOST_PATH_LIMIT : NESTED_PATH_LIMIT;
    if (parent->is_pool || regions->paths.count >= limit || regions->name_bytes >= NAME_POOL_BYTES)
        return find_pool(regions, parent);
    const char *device = mark_name_target(&regions->arena, act->target);
    return add_path(regions, key, parent, (struct mark_path){.name = act->text, .device = device});
}

/* Calls of one path that run at once add up in bins, so the fit's memory does not grow with them.
 */
static void tell_time(struct window_regions *regions, struct window_path *path)
{
    struct mark_sum piece = {path->since_ns, regions->now_ns - path->since_ns, path->id,
                             .calls = path->calls};
    path->since_ns = regions->now_ns;
    if (!path->running_count)
        return;
    path->calls = 0;
    if (path->running_count == 1 && piece.from_ns % MARK_BIN_NS + piece.length_ns >= MARK_BIN_NS) {
        mark_batch_add_sum(&regions->batch, &regions->batch.spans, piece);
        return;
    }
    while (piece.calls || piece.from_ns < regions->now_ns) {
        piece.length_ns =
            min_ns(regions->now_ns - piece.from_ns, MARK_BIN_NS - piece.from_ns % MARK_BIN_NS);
        mark_batch_add_to_bin(&regions->batch, &path->last_bin, piece, path->running_count);
        piece.from_ns += piece.length_ns;
        piece.calls = 0;
    }
}

static void add_edge(struct window_regions *regions, enum call_change change, struct erg_call *call)
{
    struct call_edge edge = {regions->now_ns, change, call};
    regions->arena.failed |= !ARRAY_APPEND(&regions->edges, &edge);
}

static void count_running(struct window_regions *regions, struct tree_of_call *tree, bool runs)
{
    bool changes = runs ? !tree->running_count++ : !--tree->running_count;
    if (!changes || !tree->has_edges)
        return;
    add_edge(regions, runs ? CALL_RUNS : CALL_STOPS, tree->call);
    if (tree->call && !runs)
        tree->call->time_ns += regions->now_ns - tree->since_ns;
    tree->since_ns = regions->now_ns;
}

/* Refresh what begins to run first, so that a call has no edge where it passes to a child. */
static void refresh(struct window_regions *regions, struct open_region *region)
{
    bool runs = !region->is_closed && !region->is_suspended && !region->displacer_count;
    if (runs == region->is_running)
        return;
    region->is_running = runs;
    tell_time(regions, region->path);
    region->path->running_count += runs ? 1 : (uint32_t)-1;
    count_running(regions, region->tree, runs);
}

static struct erg_call *new_call(struct window_regions *regions, const char *name,
                                 const char *device)
{
    struct erg_call *call =
        regions->kept_count < MOST_KEPT_CALLS ? call_new(name, device, regions->now_ns) : NULL;
    regions->kept_count += call != NULL;
    regions->batch.faults[MARK_LOST_EVENTS] += !call;
    return call;
}

static struct tree_of_call *new_tree(struct window_regions *regions, const struct window_path *path,
                                     const char *name)
{
    struct tree_of_call *tree = calloc(1, sizeof *tree);
    if (!tree || !regions->keeps_calls)
        return tree;
    tree->has_edges = true;
    tree->call = new_call(regions, name, path->device);
    return tree;
}

static void leave_tree(struct window_regions *regions, struct tree_of_call *tree)
{
    if (--tree->region_count)
        return;
    if (tree->call) {
        tree->call->is_cut_short = regions->has_ended;
        add_edge(regions, CALL_ENDS, tree->call);
    }
    free(tree);
}

static struct open_region **stack_of(struct window_regions *regions, uint64_t thread)
{
    return &regions->stacks[thread % BUCKETS];
}

/* The thread's innermost region, from `region` outwards. */
static struct open_region *of_thread(struct open_region *region, uint64_t thread)
{
    while (region && region->thread != thread)
        region = region->next_in_stack;
    return region;
}

static struct open_region *innermost(struct window_regions *regions, uint64_t thread)
{
    return of_thread(*stack_of(regions, thread), thread);
}

static struct open_region *next_outwards(const struct open_region *region)
{
    return of_thread(region->next_in_stack, region->thread);
}

static struct open_region *innermost_of_kind(struct window_regions *regions, uint64_t thread,
                                             bool has_handle)
{
    struct open_region *region = innermost(regions, thread);
    while (region && (region->handle != 0) != has_handle)
        region = next_outwards(region);
    return region;
}

static struct open_region *around_all_handles(struct window_regions *regions, uint64_t thread)
{
    struct open_region *around = innermost(regions, thread);
    for (struct open_region *region = around; region; region = next_outwards(region))
        around = region->handle ? next_outwards(region) : around;
    return around;
}

static struct open_region **place_of(struct window_regions *regions, uint64_t handle)
{
    struct open_region **place = &regions->by_handle[handle % BUCKETS];
    while (*place && (*place)->handle != handle)
        place = &(*place)->next_by_handle;
    return place;
}

static struct open_region *find(struct window_regions *regions, uint64_t handle)
{
    return handle ? *place_of(regions, handle) : NULL;
}

static void unstack(struct window_regions *regions, const struct open_region *region)
{
    struct open_region **place = stack_of(regions, region->thread);
    while (*place && *place != region)
        place = &(*place)->next_in_stack;
    if (*place)
        *place = region->next_in_stack;
}

/* The rules are those of handles.c. */
struct placing {
    struct open_region *parent;
    struct open_region *displaced;
    bool is_aside;
};

static struct placing place(struct window_regions *regions, const struct region_act *act,
                            struct open_region *parent)
{
    struct open_region *top = innermost(regions, act->thread);
    struct open_region *displaced = find(regions, act->interrupted);
    displaced = displaced ? displaced : parent;
    if (!act->handle || displaced == innermost_of_kind(regions, act->thread, true)) {
        if (parent == displaced)
            return (struct placing){top, top, false};
        return (struct placing){parent ? parent : around_all_handles(regions, act->thread), top,
                                false};
    }
    parent = parent ? parent : around_all_handles(regions, act->thread);
    displaced = displaced ? displaced : parent;
    return (struct placing){parent,
                            displaced && displaced->thread == act->thread ? displaced : NULL, true};
}

static void start(struct window_regions *regions, struct open_region *region,
                  const struct region_act *act, struct placing placing)
{
    region->handle = act->handle;
    region->thread = act->thread;
    region->displaced = placing.displaced;
    region->is_suspended = false;
    region->next_by_handle = NULL;
    if (act->handle)
        *place_of(regions, act->handle) = region;
    if (!placing.is_aside) {
        region->next_in_stack = *stack_of(regions, act->thread);
        *stack_of(regions, act->thread) = region;
    }
    refresh(regions, region);
    if (placing.displaced) {
        placing.displaced->displacer_count++;
        refresh(regions, placing.displaced);
    }
}

static void open_region(struct window_regions *regions, const struct region_act *act)
{
    if (regions->open_count >= MOST_OPEN_REGIONS) {
        regions->batch.faults[MARK_TOO_MANY_THREADS]++;
        return;
    }
    struct placing placing = place(regions, act, find(regions, act->parent));
    struct open_region *parent = placing.parent;
    struct window_path *path = parent ? parent->path : regions->paths.items[MARK_ROOT];
    bool is_too_deep = path->depth >= MARK_DEPTH_LIMIT;
    path = is_too_deep ? path : find_path(regions, path, act);
    struct open_region *region = path ? malloc(sizeof *region) : NULL;
    struct tree_of_call *tree = parent || !region ? NULL : new_tree(regions, path, act->text);
    if (!region || (!parent && !tree)) {
        regions->arena.failed = true;
        free(region);
        return;
    }
    *region = (struct open_region){.path = path,
                                   .tree = parent ? parent->tree : tree,
                                   .is_outermost = !parent,
                                   .is_too_deep = is_too_deep};
    region->tree->region_count++;
    regions->open_count++;
    regions->batch.faults[MARK_TOO_DEEP] += is_too_deep;
    start(regions, region, act, placing);
    path->calls += !is_too_deep;
}

/* Gives the region whose time it had taken. */
static struct open_region *give_way(struct window_regions *regions, struct open_region *region)
{
    struct open_region *displaced = region->displaced;
    region->displaced = NULL;
    if (displaced) {
        displaced->displacer_count--;
        refresh(regions, displaced);
    }
    refresh(regions, region);
    return displaced;
}

/* One that has closed keeps the time from those around it, until its own children have closed. */
static void drop_closed(struct window_regions *regions, struct open_region *region)
{
    while (region && region->is_closed && !region->displacer_count) {
        struct open_region *displaced = give_way(regions, region);
        leave_tree(regions, region->tree);
        free(region);
        regions->open_count--;
        region = displaced;
    }
}

static void close_region(struct window_regions *regions, struct open_region *region)
{
    if (region->handle)
        *place_of(regions, region->handle) = region->next_by_handle;
    unstack(regions, region);
    region->is_closed = true;
    drop_closed(regions, region);
}

static void suspend(struct window_regions *regions, struct open_region *region)
{
    unstack(regions, region);
    region->is_suspended = true;
    drop_closed(regions, give_way(regions, region));
}

static void resume(struct window_regions *regions, struct open_region *region,
                   const struct region_act *act)
{
    if (!region->is_suspended)
        suspend(regions, region);
    *place_of(regions, region->handle) = region->next_by_handle;
    struct placing placing = place(regions, act, NULL);
    /* What began within it and is still open has its time, and cannot give its own in turn. */
    if (region->displacer_count)
        placing.displaced = NULL;
    start(regions, region, act, placing);
}

/* Gives the unit as the window keeps it, or NULL. */
static const char *add_work_to_path(struct window_regions *regions, struct window_path *path,
                                    const struct region_act *act)
{
    const struct work_amount *sum =
        work_add(&path->work, &regions->arena, (struct work_amount){act->text, act->amount});
    regions->batch.faults[MARK_TOO_MANY_UNITS] += !sum;
    return sum ? sum->unit : NULL;
}

static void add_work(struct window_regions *regions, const struct open_region *region,
                     const struct region_act *act)
{
    const char *unit = region->is_too_deep ? NULL : add_work_to_path(regions, region->path, act);
    struct erg_call *call = region->is_outermost ? region->tree->call : NULL;
    if (!unit || !call)
        return;
    struct work_amount *sum = ARRAY_FIND(&call->work, &unit, order_texts);
    if (sum)
        sum->amount += act->amount;
    else
        regions->arena.failed |=
            !ARRAY_APPEND(&call->work, &(struct work_amount){unit, act->amount});
}

static void set_label(const struct open_region *region, const char *label)
{
    struct erg_call *call = region->is_outermost ? region->tree->call : NULL;
    if (!call)
        return;
    free(call->label);
    call->label = strndup(label, MARK_NAME_MAX);
}

static struct open_region *find_subject(struct window_regions *regions,
                                        const struct region_act *act)
{
    if (act->type == ACT_END)
        return innermost_of_kind(regions, act->thread, false);
    if (act->type == ACT_WORK)
        return innermost(regions, act->thread);
    return find(regions, act->type == ACT_RESUME ? act->parent : act->handle);
}

/* A region that is not found began before the window. */
static void act_on_open(struct window_regions *regions, const struct region_act *act)
{
    struct open_region *region = find_subject(regions, act);
    if (!region)
        return;
    if (act->type == ACT_END || act->type == ACT_CLOSE)
        close_region(regions, region);
    else if (act->type == ACT_SUSPEND)
        suspend(regions, region);
    else if (act->type == ACT_RESUME)
        resume(regions, region, act);
    else if (act->type == ACT_LABEL)
        set_label(region, act->text);
    else
        add_work(regions, region, act);
}

void window_regions_act(struct window_regions *regions, const struct region_act *act)
{
    regions->now_ns = act->at_ns;
    if (act->type == ACT_BEGIN || act->type == ACT_OPEN)
        open_region(regions, act);
    else if (act->type == ACT_WHOLE_WORK)
        add_work_to_path(regions, regions->paths.items[MARK_ROOT], act);
    else
        act_on_open(regions, act);
}

void window_regions_lap(struct window_regions *regions, int64_t now_ns, const char *name)
{
    struct erg_call *lap = regions->lap;
    regions->now_ns = regions->has_ended ? regions->now_ns : now_ns;
    if (lap) {
        lap->time_ns = regions->now_ns - lap->from_ns;
        add_edge(regions, CALL_STOPS, lap);
        add_edge(regions, CALL_ENDS, lap);
    }
    regions->lap = lap = name && !regions->has_ended ? new_call(regions, name, NULL) : NULL;
    if (lap) {
        lap->is_lap = true;
        add_edge(regions, CALL_RUNS, lap);
    }
}

void window_regions_end(struct window_regions *regions, int64_t end_ns)
{
    if (regions->has_ended)
        return;
    window_regions_lap(regions, end_ns, NULL);
    regions->has_ended = true;
    for (size_t i = 0; i < BUCKETS; i++) {
        struct open_region *region;
        while ((region = regions->stacks[i]) || (region = regions->by_handle[i])) {
            regions->batch.faults[MARK_NEVER_ENDED]++;
            close_region(regions, region);
        }
    }
}

static void tell_path(struct window_regions *regions, struct window_path *path)
{
    tell_time(regions, path);
    if (path->calls)
        mark_batch_add_sum(&regions->batch, &regions->batch.spans,
                           (struct mark_sum){regions->now_ns, 0, path->id, .calls = path->calls});
    path->calls = 0;
    int64_t before_ns = regions->taken_ns ? regions->taken_ns : regions->now_ns;
    int64_t middle_ns = before_ns + (regions->now_ns - before_ns) / 2;
    ARRAY_EACH(struct work_amount, work, &path->work) {
        if (work->amount > 0)
            mark_batch_add_work(&regions->batch, (struct mark_work){middle_ns, path->id, *work});
        work->amount = 0;
    }
}

struct mark_batch window_regions_take(struct window_regions *regions, int64_t now_ns,
                                      call_edges *edges)
{
    regions->now_ns = regions->has_ended ? regions->now_ns : now_ns;
    ARRAY_EACH(struct window_path *const, path, &regions->paths)
        tell_path(regions, *path);
    regions->taken_ns = regions->now_ns;
    *edges = regions->edges;
    regions->edges = (call_edges){0};
    struct mark_batch batch = regions->batch;
    regions->batch = (struct mark_batch){0};
    batch.arena.failed |= regions->arena.failed;
    return batch;
}

void window_regions_keep_calls(struct window_regions *regions)
{
    regions->keeps_calls = true;
}

void window_regions_forget_calls(struct window_regions *regions, size_t count)
{
    regions->kept_count -= count;
}

struct window_regions *window_regions_new(void)
{
    struct window_regions *regions = calloc(1, sizeof *regions);
    struct window_path *root = regions ? arena_alloc(&regions->arena, sizeof *root) : NULL;
    if (root && ARENA_APPEND(&regions->arena, &regions->paths, &root))
        return regions;
    window_regions_free(regions);
    return NULL;
}

void window_regions_free(struct window_regions *regions)
{
    if (!regions)
        return;
    window_regions_end(regions, regions->now_ns);
    call_follower_release(&(struct call_follower){.edges = regions->edges});
    mark_batch_clear(&regions->batch);
    index_release(&regions->paths_by_key);
    arena_release(&regions->arena);
    free(regions);
}
