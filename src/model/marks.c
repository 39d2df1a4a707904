#include "model/marks.h"

#include <math.h>

const char *const MARK_KIND_NAMES[MARK_KIND_COUNT] = {
    [MARK_REGION] = "region",
    [MARK_PARALLEL_FOR] = "parallel_for",
    [MARK_PARALLEL_REDUCE] = "parallel_reduce",
    [MARK_PARALLEL_SCAN] = "parallel_scan",
    [MARK_DEEP_COPY] = "deep_copy",
    [MARK_SECTION] = "section",
    [MARK_NVTX_RANGE] = "nvtx_range",
    [MARK_OVERFLOW] = "overflow",
    [MARK_ANNOTATION] = "annotation",
    [MARK_MODULE] = "module",
    [MARK_OPERATOR] = "operator",
    [MARK_KERNEL] = "kernel",
    [MARK_COPY] = "copy",
    [MARK_UNTRACED] = "untraced",
};

const char *const MARK_FAULT_NAMES[MARK_FAULT_COUNT] = {
    [MARK_SURPLUS_ENDS] = "surplus_ends",
    [MARK_NEVER_ENDED] = "never_ended",
    [MARK_TOO_DEEP] = "too_deep",
    [MARK_TOO_MANY_NAMES] = "too_many_names",
    [MARK_TOO_MANY_THREADS] = "too_many_threads",
    [MARK_LOST_SUMS] = "lost_sums",
    [MARK_LOST_EVENTS] = "lost_events",
    [MARK_TOO_MANY_UNITS] = "too_many_units",
};

const char *const MARK_TIMING_NAMES[MARK_TIMING_COUNT] = {
    [MARK_FENCED_KERNELS] = "fenced_kernels",
    [MARK_FENCED_REGIONS] = "fenced_regions",
    [MARK_HOST_TIMES] = "host_times",
};

enum mark_kind mark_kind_of_name(const char *name)
{
    return (enum mark_kind)text_place(name, MARK_KIND_NAMES, MARK_KIND_COUNT, MARK_KIND_COUNT);
}

void mark_batch_add_sum(struct mark_batch *batch, mark_sums *sums, struct mark_sum sum)
{
    ARENA_APPEND(&batch->arena, sums, &sum);
}

void mark_batch_add_event(struct mark_batch *batch, struct mark_event event)
{
    ARENA_APPEND(&batch->arena, &batch->events, &event);
}

void mark_batch_add_work(struct mark_batch *batch, struct mark_work work)
{
    work.work.unit = arena_copy(&batch->arena, work.work.unit);
    if (work.work.unit)
        ARENA_APPEND(&batch->arena, &batch->work, &work);
}

void mark_batch_add_to_bin(struct mark_batch *batch, uint32_t *last, struct mark_sum piece,
                           uint32_t copies)
{
    mark_sums *bins = &batch->bins;
    int64_t offset_ns = piece.from_ns % MARK_BIN_NS;
    piece.from_ns -= offset_ns;
    piece.mean_offset_us = (int)max_ns((offset_ns + piece.length_ns / 2) / NS_PER_US, 1);
    piece.length_ns *= copies;
    struct mark_sum *bin = *last < bins->count ? &bins->items[*last] : NULL;
    if (!bin || bin->path != piece.path || bin->from_ns != piece.from_ns || bin->pid != piece.pid) {
        *last = (uint32_t)bins->count;
        mark_batch_add_sum(batch, bins, piece);
        return;
    }
    bin->calls += piece.calls;
    bin->length_ns += piece.length_ns;
    double weight = (double)piece.length_ns / (double)max_ns(bin->length_ns, 1);
    bin->mean_offset_us += (int)lround(weight * (piece.mean_offset_us - bin->mean_offset_us));
}

void mark_batch_add_all(struct mark_batch *to, const struct mark_batch *from)
{
    ARRAY_EACH(const struct mark_path, path, &from->paths) {
        struct mark_path copy = {path->id, path->parent, path->kind,
                                 arena_copy(&to->arena, path->name),
                                 arena_copy(&to->arena, path->device)};
        ARENA_APPEND(&to->arena, &to->paths, &copy);
    }
    ARRAY_EACH(const struct mark_sum, sum, &from->bins)
        mark_batch_add_sum(to, &to->bins, *sum);
    ARRAY_EACH(const struct mark_sum, sum, &from->spans)
        mark_batch_add_sum(to, &to->spans, *sum);
    ARRAY_EACH(const struct mark_event, event, &from->events)
        mark_batch_add_event(to, *event);
    ARRAY_EACH(const struct mark_work, work, &from->work)
        mark_batch_add_work(to, *work);
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        to->faults[i] += from->faults[i];
    to->timing |= from->timing;
}

struct time_range time_range_join(struct time_range a, struct time_range b)
{
    if (!a.to_ns || !b.to_ns)
        return a.to_ns ? a : b;
    return (struct time_range){min_ns(a.from_ns, b.from_ns), max_ns(a.to_ns, b.to_ns)};
}

int64_t time_range_overlap_ns(struct time_range a, struct time_range b)
{
    return min_ns(a.to_ns, b.to_ns) - max_ns(a.from_ns, b.from_ns);
}

/* A bin's length adds up over threads, so it says nothing of when the bin ends. */
struct time_range mark_batch_range(const struct mark_batch *batch)
{
    struct time_range all = {0};
    ARRAY_EACH(const struct mark_sum, bin, &batch->bins)
        all = time_range_join(all, (struct time_range){bin->from_ns, bin->from_ns + 1});
    ARRAY_EACH(const struct mark_sum, span, &batch->spans)
        all = time_range_join(all,
                              (struct time_range){span->from_ns, span->from_ns + span->length_ns});
    return all;
}

void mark_batch_clip_sums(struct mark_batch *batch, struct time_range range)
{
    ARRAY_KEEP(const struct mark_sum, bin, &batch->bins,
               bin->from_ns >= range.from_ns && bin->from_ns < range.to_ns);
    ARRAY_KEEP(const struct mark_work, work, &batch->work,
               work->at_ns >= range.from_ns && work->at_ns < range.to_ns);
    size_t span_count = 0;
    ARRAY_EACH(const struct mark_sum, span, &batch->spans) {
        int64_t from_ns = max_ns(span->from_ns, range.from_ns);
        int64_t to_ns = min_ns(span->from_ns + span->length_ns, range.to_ns);
        bool has_start = from_ns == span->from_ns;
        if (from_ns < range.to_ns && (to_ns > from_ns || has_start))
            batch->spans.items[span_count++] =
                (struct mark_sum){from_ns, to_ns - from_ns, span->path, has_start ? span->calls : 0,
                                  .pid = span->pid};
    }
    batch->spans.count = span_count;
}

void mark_batch_take_spans(struct mark_batch *batch, mark_sums *sorted, size_t *next,
                           int64_t latest_start_ns, int64_t until_ns)
{
    struct mark_sum *spans = sorted->items;
    size_t first = *next, end = first;
    for (; end < sorted->count && spans[end].from_ns <= latest_start_ns; end++) {
        struct mark_sum piece = spans[end];
        piece.length_ns = min_ns(piece.length_ns, until_ns - piece.from_ns);
        mark_batch_add_sum(batch, &batch->spans, piece);
        spans[end] =
            (struct mark_sum){until_ns, spans[end].length_ns - piece.length_ns, .path = piece.path};
    }
    /* What is left of them moves up to those that have not begun. */
    for (*next = end; end > first; end--) {
        if (spans[end - 1].length_ns)
            spans[--*next] = spans[end - 1];
    }
}

bool mark_batch_is_empty(const struct mark_batch *batch)
{
    bool has_fault = false;
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        has_fault |= batch->faults[i] > 0;
    return !batch->paths.count && !batch->bins.count && !batch->spans.count &&
           !batch->events.count && !batch->work.count && !has_fault && !batch->timing;
}

void mark_batch_clear(struct mark_batch *batch)
{
    arena_release(&batch->arena);
    *batch = (struct mark_batch){0};
}

void mark_paths_keep(mark_paths *by_id, struct arena *arena, const struct mark_batch *batch)
{
    ARRAY_EACH(const struct mark_path, path, &batch->paths) {
        while (by_id->count <= path->id && ARENA_PUSH(arena, by_id))
            continue;
        if (path->id < by_id->count)
            by_id->items[path->id] =
                (struct mark_path){.kind = path->kind, .name = arena_copy(arena, path->name)};
    }
}

const struct mark_path *mark_paths_find(const mark_paths *by_id, uint32_t id)
{
    return id < by_id->count && by_id->items[id].name ? &by_id->items[id] : NULL;
}
