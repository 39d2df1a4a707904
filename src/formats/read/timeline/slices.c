#include "formats/read/timeline/slices.h"

#include <inttypes.h>
#include <math.h>

#include "formats/write/json.h"
#include "formats/write/regions.h"
#include "model/kernel_names.h"

int64_t slices_find_start_ns(const struct builder *builder)
{
    int64_t start_ns = builder->work.count ? builder->work.items->from_ns : INT64_MAX;
    ARRAY_EACH(const struct kept_range, range, &builder->ranges)
        start_ns = min_ns(start_ns, range->from_ns);
    return start_ns;
}

/* False if none of it is shown. */
static bool place(const struct slices *slices, struct time_range *time)
{
    time->from_ns = max_ns(time->from_ns + slices->shift_ns, slices->shown.from_ns);
    time->to_ns = min_ns(time->to_ns + slices->shift_ns, slices->shown.to_ns);
    return time->from_ns <= time->to_ns;
}

/* A range that outlasts the one in which it began is cut there, as slices must not cross. */
static struct time_range nest(struct slices *slices, const struct kept_range *range)
{
    size_t *depth = &slices->open_ends_ns.count;
    while (*depth && slices->open_ends_ns.items[*depth - 1] <= range->from_ns)
        --*depth;
    int64_t to_ns =
        min_ns(range->to_ns, *depth ? slices->open_ends_ns.items[*depth - 1] : INT64_MAX);
    ARENA_APPEND(&slices->arena, &slices->open_ends_ns, &to_ns);
    return (struct time_range){range->from_ns, to_ns};
}

static void add_range(struct slices *slices, const struct kept_range *range)
{
    const struct builder *builder = slices->builder;
    if (range == builder->ranges.items || range[-1].thread != range->thread) {
        slices->open_ends_ns.count = 0;
        slices->thread_track = 0;
    }
    struct time_range time = nest(slices, range);
    if (!place(slices, &time))
        return;
    const struct kept_thread *thread = &builder->threads.items[range->thread];
    const struct kept_name *name = &builder->names.items[range->name];
    if (!slices->thread_track)
        slices->thread_track = trace_add_track(
            slices->trace, TEXT("Process %d, thread %" PRId64, thread->pid, thread->tid));
    trace_begin_slice(slices->trace, slices->thread_track, name->text, name->kind, time);
    buffer_add(slices->trace->out, "}");
}

static const char *key_of(struct buffer *key, const struct region_result *parent, const char *kind,
                          const char *name)
{
    buffer_clear(key);
    buffer_format(key, "%p %s %s", (const void *)parent, kind, name);
    return buffer_text(key);
}

/* A path comes after its parent. */
static void find_rows(struct slices *slices)
{
    struct index by_path = {0};
    struct buffer key = {0};
    ARRAY_EACH(struct region_result *const, row, &slices->regions->rows) {
        const struct region_result **kept = index_get(
            &by_path, &slices->arena, key_of(&key, (*row)->parent, (*row)->kind, (*row)->name),
            sizeof(struct region_result *));
        if (kept)
            *kept = *row;
    }
    ARENA_PUSH(&slices->arena, &slices->rows);
    ARRAY_EACH(const struct mark_path, path, &slices->builder->paths) {
        if (slices->arena.failed || !ARENA_PUSH(&slices->arena, &slices->rows))
            break;
        const struct region_result *parent = slices->rows.items[path->parent];
        const struct region_result **found =
            index_find(&by_path, key_of(&key, parent, MARK_KIND_NAMES[path->kind], path->name));
        slices->rows.items[path->id] = found && (parent || !path->parent) ? *found : NULL;
    }
    slices->arena.failed |= key.failed;
    buffer_release(&key);
    index_release(&by_path);
}

/* Kernels of one stream can overlap, and then it has more tracks. */
static int64_t find_track(struct slices *slices, const struct kept_work *work)
{
    trace_lanes *lanes = index_get(&slices->streams, &slices->arena,
                                   TEXT("%u %u", work->gpu, work->stream), sizeof *lanes);
    struct trace_lane *lane = lanes ? trace_find_lane(&slices->arena, lanes, work->from_ns) : NULL;
    if (!lane)
        return 0;
    const struct kept_gpu *gpu = &slices->builder->gpus.items[work->gpu];
    if (!lane->track)
        lane->track = trace_add_track(
            slices->trace, gpu->identity
                               ? TEXT("GPU %.100s, stream %u", gpu->identity, work->stream)
                               : TEXT("GPU %d, stream %u", gpu->device, work->stream));
    lane->free_ns = work->to_ns;
    return lane->track;
}

/* No sensor resolves one call, so each has the mean power of its row. */
static void add_energy(struct buffer *out, const struct region_result *row, struct time_range time)
{
    json_number_member(out, "energy_j", row->mean_power_w * seconds_of(time.to_ns - time.from_ns),
                       9);
    json_number_member(out, "mean_power_w", row->mean_power_w, 3);
    json_number_member(out, "uncertainty_w", row->energy.uncertainty_j / row->time_s, 3);
    json_text_member(out, "method", fit_method_name(row->energy.method));
}

static void add_caller(struct buffer *out, const struct region_result *caller)
{
    struct buffer path = {0};
    region_add_path(&path, caller);
    json_text_member(out, "launched_in", buffer_text(&path));
    out->failed |= path.failed;
    buffer_release(&path);
}

static void add_work(struct slices *slices, const struct kept_work *work)
{
    struct time_range time = {work->from_ns, work->to_ns};
    int64_t track = place(slices, &time) ? find_track(slices, work) : 0;
    if (!track)
        return;
    struct buffer *out = slices->trace->out;
    const struct kept_name *name = &slices->builder->names.items[work->name];
    const struct region_result *row = slices->rows.items[work->path];
    trace_begin_slice(slices->trace, track,
                      name->kind == MARK_KERNEL ? kernel_short_name(name->text).text : name->text,
                      name->kind, time);
    json_begin_object_member(out, "args");
    json_text_member(out, "name", name->text);
    if (row && isfinite(row->mean_power_w))
        add_energy(out, row, time);
    if (row && row->parent)
        add_caller(out, row->parent);
    buffer_add(out, "}}");
}

bool slices_add_next(struct slices *slices)
{
    const struct builder *builder = slices->builder;
    if (!slices->rows.count)
        find_rows(slices);
    if (slices->arena.failed)
        return false;
    if (slices->next_work < builder->work.count)
        add_work(slices, &builder->work.items[slices->next_work++]);
    else if (slices->next_range < builder->ranges.count)
        add_range(slices, &builder->ranges.items[slices->next_range++]);
    else
        return false;
    return true;
}

void slices_release(struct slices *slices)
{
    slices->trace->out->failed |= slices->arena.failed;
    index_release(&slices->streams);
    arena_release(&slices->arena);
}
