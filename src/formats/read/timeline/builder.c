/* Keeps what a reader adds, in little memory. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/read/timeline/builder.h"

enum {
    MOST_THREADS = 1 << 16,
    MOST_GPUS = 1024,
    MOST_NAMES = 1 << 20,
    MOST_ITEMS = 1 << 30
};

/* Gives whether the key is new. It then gets the number `count`, for the caller to add an item. */
static bool number_key(struct builder *builder, const char *key, size_t count, uint32_t *number)
{
    uint32_t *kept = index_find(&builder->numbers, key);
    *number = kept ? *kept : (uint32_t)count;
    if (kept || !(kept = index_add(&builder->numbers, &builder->arena, key, sizeof *kept)))
        return false;
    *kept = *number;
    return true;
}

/* All steps of a profile have one row, though each has a number. */
static const char *plain_name(const char *name, enum mark_kind *kind)
{
    const char *module = mark_kind_launches(*kind) ? text_after(name, "nn.Module: ") : NULL;
    if (module)
        *kind = MARK_MODULE;
    return module ? module : text_after(name, "ProfilerStep#") ? "ProfilerStep" : name;
}

static uint32_t number_name(struct builder *builder, enum mark_kind kind, const char *name)
{
    char key[1 + MARK_LONG_NAME_MAX + 1];
    name = plain_name(name ? name : "", &kind);
    key[0] = (char)('A' + kind);
    text_copy(key + 1, sizeof key - 1, *name ? name : "(no name)");
    uint32_t number;
    if (number_key(builder, key, builder->names.count, &number))
        ARENA_APPEND(&builder->arena, &builder->names,
                     &(struct kept_name){arena_copy(&builder->arena, key + 1), kind});
    if (builder->names.count > MOST_NAMES)
        builder->refusal = "more than a million different names";
    return number;
}

static uint32_t number_thread(struct builder *builder, int pid, int64_t tid)
{
    const struct kept_thread *threads = builder->threads.items;
    uint32_t last = builder->last_thread;
    if (last < builder->threads.count && threads[last].pid == pid && threads[last].tid == tid)
        return last;
    if (number_key(builder, TEXT("t%d %" PRId64, pid, tid), builder->threads.count, &last))
        ARENA_APPEND(&builder->arena, &builder->threads,
                     &(struct kept_thread){pid, tid, BUILDER_NONE});
    if (builder->threads.count > MOST_THREADS)
        builder->refusal = "more than 65536 threads";
    return builder->last_thread = last;
}

static uint32_t number_gpu(struct builder *builder, int pid, int device)
{
    if (builder->gpus.count && builder->gpus.items->pid == pid &&
        builder->gpus.items->device == device)
        return 0;
    uint32_t number;
    if (number_key(builder, TEXT("g%d %d", pid, device), builder->gpus.count, &number))
        ARENA_APPEND(&builder->arena, &builder->gpus, &(struct kept_gpu){pid, device, NULL});
    if (builder->gpus.count > MOST_GPUS)
        builder->refusal = "more than 1024 GPUs";
    return number;
}

static bool accepts(struct builder *builder, int64_t from_ns, int64_t to_ns)
{
    if (from_ns < -BUILDER_LATEST_NS || to_ns > BUILDER_LATEST_NS || from_ns > BUILDER_LATEST_NS)
        builder->refusal = BUILDER_BAD_TIME;
    if (builder->ranges.count + builder->launches.count + builder->work.count >= MOST_ITEMS)
        builder->refusal = "more than a billion events";
    return !builder_has_failed(builder);
}

void builder_add_range(struct builder *builder, const struct host_range *range)
{
    if (!accepts(builder, range->from_ns, range->to_ns))
        return;
    struct kept_range kept = {range->from_ns,
                              max_ns(range->to_ns, range->from_ns),
                              number_thread(builder, range->pid, range->tid),
                              number_name(builder, range->kind, range->name),
                              .parent = (uint32_t)builder->ranges.count + 1, /* for the sort */
                              .sequence = range->has_sequence ? range->sequence : BUILDER_NONE,
                              .forward = BUILDER_NONE,
                              .is_backward = range->is_backward};
    builder->arena.failed |= !ARRAY_APPEND(&builder->ranges, &kept);
}

void builder_add_launch(struct builder *builder, const struct launch *launch)
{
    if (!launch->correlation || !accepts(builder, launch->at_ns, launch->at_ns))
        return;
    struct kept_launch kept = {launch->at_ns, launch->correlation, launch->pid,
                               number_thread(builder, launch->pid, launch->tid)};
    builder->arena.failed |= !ARRAY_APPEND(&builder->launches, &kept);
}

void builder_add_work(struct builder *builder, const struct gpu_work *work)
{
    /* CUPTI gives 0 for a time that it could not take. */
    if ((!work->from_ns && !work->to_ns) || work->to_ns < work->from_ns) {
        builder->faults[MARK_LOST_SUMS]++;
        return;
    }
    if (!accepts(builder, work->from_ns, work->to_ns))
        return;
    struct kept_work kept = {
        work->from_ns,     work->to_ns,
        work->correlation, number_gpu(builder, work->pid, work->device),
        work->stream,      .name = number_name(builder, work->kind, work->name)};
    builder->arena.failed |= !ARRAY_APPEND(&builder->work, &kept);
}

void builder_identify_gpu(struct builder *builder, int pid, int device, const char *identity)
{
    uint32_t number = builder_has_failed(builder) ? 0 : number_gpu(builder, pid, device);
    if (!builder_has_failed(builder))
        builder->gpus.items[number].identity = arena_copy(&builder->arena, identity);
}

static void add_base(struct builder *builder)
{
    if (!accepts(builder, builder->base_ns, builder->base_ns))
        return;
    ARRAY_EACH(struct kept_range, range, &builder->ranges) {
        range->from_ns += builder->base_ns;
        range->to_ns += builder->base_ns;
    }
    ARRAY_EACH(struct kept_launch, launch, &builder->launches)
        launch->at_ns += builder->base_ns;
    ARRAY_EACH(struct kept_work, work, &builder->work) {
        work->from_ns += builder->base_ns;
        work->to_ns += builder->base_ns;
    }
    builder->base_ns = 0;
}

void builder_finish(struct builder *builder)
{
    add_base(builder);
    if (!builder_has_failed(builder))
        builder_nest_ranges(builder);
    if (!builder_has_failed(builder))
        builder_sum_work(builder);
}

void builder_release(struct builder *builder)
{
    index_release(&builder->numbers);
    arena_release(&builder->arena);
    free(builder->ranges.items);
    free(builder->launches.items);
    free(builder->work.items);
    free(builder->bins.items);
    free(builder->spans.items);
}
