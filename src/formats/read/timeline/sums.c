/* Gives each piece of work its path, and adds up the paths' time. */
#include <stdlib.h>

#include "formats/read/timeline/builder.h"
#include "formats/read/timeline/gpu_label.h"

/* Long work is passed on in pieces, so this also bounds the time that a file can take. */
static const int64_t MOST_WORK_NS = NS_PER_S * 3600 * 24 * 31;
/* A call that brings no time of its own joins a bin of its path that is up to this old. */
static const int64_t CALLS_TOGETHER_NS = 100 * NS_PER_MS;

/* The bin that a path last added to. */
struct open_bin {
    size_t place; /* from 1; 0 for none */
    double moment_ns2;
    uint32_t gpu;
};

struct gpu_state {
    const char *label;
    int64_t busy_until_ns;
    /* In the millisecond at hand. */
    int64_t marked_ns;
    int64_t overlap_ns;
};

struct summing {
    struct builder *builder;
    ARRAY(struct open_bin) open_bins; /* by id less 1 */
    struct gpu_state *gpus;
    int64_t work_ns;
};

/* Without printf, as each kernel takes a dozen of these. */
static char *put_number(char *key, uint32_t number)
{
    for (; number; number >>= 6)
        *key++ = (char)('@' + (number & 63));
    *key++ = ' ';
    return key;
}

/* MARK_ROOT if there is no room. `gpu` is BUILDER_NONE for a range. */
static uint32_t find_path(struct summing *summing, uint32_t parent, uint32_t name, uint32_t gpu)
{
    struct builder *builder = summing->builder;
    char key[32] = "p";
    put_number(put_number(put_number(key + 1, parent), name), gpu + 1);
    uint32_t *id = index_find(&builder->numbers, key);
    if (id)
        return *id;
    /* The upper half is kept for work that can no longer have a path of its own. */
    if (builder->paths.count + 1 >=
        (parent || gpu == BUILDER_NONE ? MARK_ID_LIMIT / 2 : MARK_ID_LIMIT))
        return MARK_ROOT;
    id = index_add(&builder->numbers, &builder->arena, key, sizeof *id);
    struct mark_path *path = id && ARENA_PUSH(&builder->arena, &summing->open_bins)
                                 ? ARENA_PUSH(&builder->arena, &builder->paths)
                                 : NULL;
    if (!path)
        return MARK_ROOT;
    const char *range_device = builder->work.count ? NULL : MARK_ON_HOST;
    *id = (uint32_t)builder->paths.count;
    *path = (struct mark_path){*id, parent, builder->names.items[name].kind,
                               builder->names.items[name].text,
                               gpu == BUILDER_NONE ? range_device : summing->gpus[gpu].label};
    summing->open_bins.items[*id - 1].gpu = gpu;
    return *id;
}

static struct mark_sum *push_sum(struct builder *builder, mark_sums *sums, struct mark_sum sum)
{
    struct mark_sum *added = ARRAY_APPEND(sums, &sum);
    builder->arena.failed |= !added;
    return added;
}

/* The time lies within one bin. */
static void add_to_bin(struct summing *summing, uint32_t path, struct time_range time,
                       uint32_t calls)
{
    struct builder *builder = summing->builder;
    struct open_bin *open = &summing->open_bins.items[path - 1];
    struct mark_sum *bin = open->place ? &builder->bins.items[open->place - 1] : NULL;
    int64_t length_ns = time.to_ns - time.from_ns;
    int64_t reach_ns = length_ns ? MARK_BIN_NS : CALLS_TOGETHER_NS;
    if (!bin || time.from_ns < bin->from_ns || time.from_ns >= bin->from_ns + reach_ns) {
        struct mark_sum empty = {time.from_ns - time.from_ns % MARK_BIN_NS, .path = path};
        if (!(bin = push_sum(builder, &builder->bins, empty)))
            return;
        *open = (struct open_bin){builder->bins.count, 0, open->gpu};
    }
    bin->calls += calls;
    if (!length_ns)
        return;
    bin->length_ns += length_ns;
    if (open->gpu != BUILDER_NONE)
        bin->overlap_ns +=
            max_ns(min_ns(summing->gpus[open->gpu].busy_until_ns, time.to_ns) - time.from_ns, 0);
    open->moment_ns2 +=
        (double)length_ns * ((double)(time.from_ns - bin->from_ns) + (double)length_ns / 2);
    int64_t mean_ns = (int64_t)(open->moment_ns2 / (double)bin->length_ns);
    bin->mean_offset_us = (int)max_ns(mean_ns / NS_PER_US, 1);
}

/* Whole milliseconds become a span, and the rest goes to bins. */
static void add_time(struct summing *summing, uint32_t path, struct time_range time, uint32_t calls)
{
    struct builder *builder = summing->builder;
    int64_t length_ns = time.to_ns - time.from_ns;
    if (time.from_ns < MARK_BIN_NS || time.to_ns > BUILDER_LATEST_NS)
        builder->refusal = BUILDER_BAD_TIME;
    else if ((summing->work_ns += length_ns) > MOST_WORK_NS)
        builder->refusal = "more than 31 days of work";
    if (path == MARK_ROOT || path > summing->open_bins.count || builder_has_failed(builder))
        return;
    int64_t head_ns = min_ns((time.from_ns / MARK_BIN_NS + 1) * MARK_BIN_NS, time.to_ns);
    int64_t tail_ns = max_ns(time.to_ns / MARK_BIN_NS * MARK_BIN_NS, head_ns);
    add_to_bin(summing, path, (struct time_range){time.from_ns, head_ns}, calls);
    if (tail_ns > head_ns)
        push_sum(builder, &builder->spans,
                 (struct mark_sum){head_ns, tail_ns - head_ns, .path = path});
    if (time.to_ns > tail_ns)
        add_to_bin(summing, path, (struct time_range){tail_ns, time.to_ns}, 0);
}

/* A range counts as one call, where and when it first has work. */
static uint32_t find_context_path(struct summing *summing, uint32_t place, int64_t at_ns,
                                  int64_t work_ns)
{
    struct builder *builder = summing->builder;
    struct context context;
    builder_find_context(builder, place, at_ns, &context);
    builder->faults[MARK_TOO_DEEP] += context.is_cut;
    uint32_t path = MARK_ROOT;
    while (context.count--) {
        struct kept_range *range = &builder->ranges.items[context.places[context.count]];
        uint32_t inner = find_path(summing, path, range->name, BUILDER_NONE);
        builder->faults[MARK_TOO_MANY_NAMES] += inner == MARK_ROOT;
        if (inner == MARK_ROOT)
            break;
        path = inner;
        if (!range->is_counted)
            add_time(summing, path, (struct time_range){work_ns, work_ns}, 1);
        range->is_counted = true;
    }
    return path;
}

static int by_correlation(const void *first, const void *second)
{
    const struct kept_launch *a = first, *b = second;
    if (a->correlation != b->correlation)
        return ORDER_OF(a->correlation, b->correlation);
    return a->pid != b->pid ? ORDER_OF(a->pid, b->pid) : ORDER_OF(a->at_ns, b->at_ns);
}

static const struct kept_launch *find_launch(const struct builder *builder,
                                             const struct kept_work *work)
{
    int pid = builder->gpus.items[work->gpu].pid;
    struct kept_launch key = {INT64_MIN, work->correlation, .pid = pid};
    size_t place = ARRAY_LOWER_BOUND(&builder->launches, &key, by_correlation);
    if (place == builder->launches.count)
        return NULL;
    const struct kept_launch *launch = &builder->launches.items[place];
    return launch->correlation == work->correlation && (!pid || launch->pid == pid) ? launch : NULL;
}

static void add_work(struct summing *summing, struct kept_work *work)
{
    struct builder *builder = summing->builder;
    const struct kept_launch *launch = find_launch(builder, work);
    uint32_t parent = MARK_ROOT;
    if (launch)
        parent =
            find_context_path(summing, builder_find_range(builder, launch->thread, launch->at_ns),
                              launch->at_ns, work->from_ns);
    work->path = find_path(summing, parent, work->name, work->gpu);
    builder->faults[MARK_TOO_MANY_NAMES] += work->path == MARK_ROOT;
    if (work->path == MARK_ROOT)
        work->path = find_path(summing, MARK_ROOT, work->name, work->gpu);
    builder->faults[MARK_LOST_SUMS] += work->path == MARK_ROOT;
    add_time(summing, work->path, (struct time_range){work->from_ns, work->to_ns}, 1);
    struct gpu_state *gpu = &summing->gpus[work->gpu];
    gpu->busy_until_ns = max_ns(gpu->busy_until_ns, work->to_ns);
}

/* NULL for a bin that has only calls. */
static struct gpu_state *gpu_of(const struct summing *summing, const struct mark_sum *bin)
{
    if (!bin->length_ns || !summing->open_bins.items)
        return NULL;
    return &summing->gpus[summing->open_bins.items[bin->path - 1].gpu];
}

/*
 * A fit takes the work in a bin to have run in turn, as far as there is room. So work that overlaps
 * gives up what would pass for the GPU's idle time. Where there is none, the fit sees the overlap.
 */
static void share_overlaps(const struct summing *summing, struct mark_sum *first,
                           const struct mark_sum *end)
{
    struct gpu_state *gpu;
    for (const struct mark_sum *bin = first; bin < end; bin++) {
        if ((gpu = gpu_of(summing, bin)))
            gpu->marked_ns = gpu->overlap_ns = 0;
    }
    for (const struct mark_sum *bin = first; bin < end; bin++) {
        if ((gpu = gpu_of(summing, bin))) {
            gpu->marked_ns += bin->length_ns;
            gpu->overlap_ns += bin->overlap_ns;
        }
    }
    for (struct mark_sum *bin = first; bin < end; bin++) {
        if (!(gpu = gpu_of(summing, bin)))
            continue;
        /* A span keeps the GPU busy where all of the bins' time overlaps. */
        int64_t busy_ns = gpu->marked_ns - gpu->overlap_ns;
        double ratio = busy_ns > 0 && busy_ns < MARK_BIN_NS
                           ? (double)gpu->overlap_ns / (double)gpu->marked_ns
                           : 0;
        bin->overlap_ns = (int64_t)(ratio * (double)bin->length_ns);
    }
}

static void add_gpu_work(struct summing *summing)
{
    struct builder *builder = summing->builder;
    ARRAY_SORT(&builder->launches, by_correlation);
    ARRAY_SORT(&builder->work, order_i64s);
    summing->gpus = arena_alloc(&builder->arena, builder->gpus.count * sizeof *summing->gpus);
    if (!summing->gpus)
        return;
    int launcher = builder->launches.count ? builder->launches.items->pid : 0;
    for (size_t i = 0; i < builder->gpus.count; i++) {
        const struct kept_gpu *gpu = &builder->gpus.items[i];
        struct gpu_label label = {gpu->pid ? gpu->pid : launcher, gpu->device, gpu->identity};
        summing->gpus[i].label = gpu_label_write(&builder->arena, label);
    }
    for (size_t i = 0; i < builder->work.count && !builder_has_failed(builder); i++)
        add_work(summing, &builder->work.items[i]);
}

/* Gives the time from that range's start until the next one's to whichever is innermost. */
static void add_own_time(struct summing *summing, const uint32_t *paths, uint32_t place)
{
    const struct builder *builder = summing->builder;
    const struct kept_range *ranges = builder->ranges.items;
    bool is_last =
        place + 1 == builder->ranges.count || ranges[place + 1].thread != ranges[place].thread;
    int64_t until_ns = is_last ? INT64_MAX : ranges[place + 1].from_ns;
    int64_t now_ns = ranges[place].from_ns;
    for (; place != BUILDER_NONE && now_ns < until_ns; place = ranges[place].parent) {
        int64_t end_ns = min_ns(ranges[place].to_ns, until_ns);
        if (end_ns > now_ns)
            add_time(summing, paths[place], (struct time_range){now_ns, end_ns}, 0);
        now_ns = max_ns(now_ns, end_ns);
    }
}

static void add_host_work(struct summing *summing)
{
    struct builder *builder = summing->builder;
    uint32_t *paths = calloc(builder->ranges.count + 1, sizeof *paths);
    builder->arena.failed |= !paths;
    for (uint32_t i = 0; paths && i < builder->ranges.count && !builder_has_failed(builder); i++) {
        int64_t from_ns = builder->ranges.items[i].from_ns;
        paths[i] = find_context_path(summing, i, from_ns, from_ns);
        add_own_time(summing, paths, i);
    }
    free(paths);
}

void builder_sum_work(struct builder *builder)
{
    struct summing summing = {.builder = builder};
    if (builder->work.count)
        add_gpu_work(&summing);
    else
        add_host_work(&summing);
    ARRAY_SORT(&builder->bins, order_i64s);
    ARRAY_SORT(&builder->spans, order_i64s);
    struct mark_sum *bins = builder->bins.items;
    for (size_t first = 0, end = 0; summing.gpus && first < builder->bins.count; first = end) {
        while (end < builder->bins.count && bins[end].from_ns == bins[first].from_ns)
            end++;
        share_overlaps(&summing, bins + first, bins + end);
    }
}
