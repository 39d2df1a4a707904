/*
 * The `regions` line. Its lists are flat, as there can be a thousand entries a second. Times are
 * nanoseconds from `origin_s` on the monotonic clock, and leave out a region's children.
 *
 * paths                The new ones: `id`, `parent` (0 for none), `name`, `kind`, and perhaps a
 *                      `device`, which is a PCI address, `host`, or `gpu` for an unknown one.
 * spans                Fours: path, start, length, calls that began.
 * bins                 The same, for time anywhere within the millisecond from the start.
 * bin_offsets_us       The mean instant of each bin's time, from its start; 0 if unknown.
 * bin_overlaps_ns      The part of each bin's time whose energy is that of kernels beside it.
 * span_pids, bin_pids  Pairs: a PID or 0, and how many entries in a row are of that process.
 * events               Only with a trace. Fives: path, start, length, track, depth.
 * work                 What a `path` got done in about a second around `at_ns`, as a `unit` and an
 *                      `amount`. Path 0 is the whole run.
 * timing, faults       As a result's `region_timing` and `region_faults`.
 *
 * The lists of offsets, overlaps and PIDs are absent where they would say nothing.
 */
#include "formats/write/jsonl.h"
#include "formats/write/regions_work.h"

static void add_paths(struct buffer *out, const struct mark_batch *batch)
{
    json_begin_array(out, "paths");
    ARRAY_EACH(const struct mark_path, path, &batch->paths) {
        json_begin_object(out);
        json_number_member(out, "id", path->id, 0);
        json_number_member(out, "parent", path->parent, 0);
        json_text_member(out, "name", path->name);
        json_text_member(out, "kind", MARK_KIND_NAMES[path->kind]);
        json_text_member(out, "device", path->device);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_sums(struct buffer *out, const char *key, const mark_sums *sums, int64_t origin_ns)
{
    json_begin_array(out, key);
    ARRAY_EACH(const struct mark_sum, sum, sums) {
        json_whole(out, sum->path);
        json_whole(out, sum->from_ns - origin_ns);
        json_whole(out, sum->length_ns);
        json_whole(out, sum->calls);
    }
    buffer_add(out, "]");
}

/* These have a list of their own, so that `bins` keeps the four fields that its readers expect. */
static void add_bin_offsets(struct buffer *out, const mark_sums *bins)
{
    bool is_any_known = false;
    ARRAY_EACH(const struct mark_sum, bin, bins)
        is_any_known |= bin->mean_offset_us > 0;
    if (!is_any_known)
        return;
    json_begin_array(out, "bin_offsets_us");
    ARRAY_EACH(const struct mark_sum, bin, bins)
        json_whole(out, bin->mean_offset_us);
    buffer_add(out, "]");
}

static void add_bin_overlaps(struct buffer *out, const mark_sums *bins)
{
    bool has_any = false;
    ARRAY_EACH(const struct mark_sum, bin, bins)
        has_any |= bin->overlap_ns > 0;
    if (!has_any)
        return;
    json_begin_array(out, "bin_overlaps_ns");
    ARRAY_EACH(const struct mark_sum, bin, bins)
        json_whole(out, bin->overlap_ns);
    buffer_add(out, "]");
}

static void add_pids(struct buffer *out, const char *key, const mark_sums *sums)
{
    bool is_any_known = false;
    ARRAY_EACH(const struct mark_sum, sum, sums)
        is_any_known |= sum->pid > 0;
    if (!is_any_known)
        return;
    json_begin_array(out, key);
    for (size_t first = 0, end = 0; first < sums->count; first = end) {
        while (end < sums->count && sums->items[end].pid == sums->items[first].pid)
            end++;
        json_whole(out, sums->items[first].pid);
        json_whole(out, (int64_t)(end - first));
    }
    buffer_add(out, "]");
}

static void add_events(struct buffer *out, const struct mark_batch *batch, int64_t origin_ns)
{
    json_begin_array(out, "events");
    ARRAY_EACH(const struct mark_event, event, &batch->events) {
        json_whole(out, event->path);
        json_whole(out, event->from_ns - origin_ns);
        json_whole(out, event->length_ns);
        json_whole(out, event->track);
        json_whole(out, event->depth);
    }
    buffer_add(out, "]");
}

static void add_work(struct buffer *out, const struct mark_batch *batch, int64_t origin_ns)
{
    json_begin_array(out, "work");
    ARRAY_EACH(const struct mark_work, done, &batch->work) {
        json_begin_object(out);
        json_number_member(out, "path", done->path, 0);
        json_number_member(out, "at_ns", (double)(done->at_ns - origin_ns), 0);
        json_text_member(out, "unit", done->work.unit);
        work_add_number_member(out, "amount", done->work.amount);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static int64_t first_time_ns(const struct mark_batch *batch)
{
    if (batch->spans.count)
        return batch->spans.items[0].from_ns;
    if (batch->bins.count)
        return batch->bins.items[0].from_ns;
    if (batch->work.count)
        return batch->work.items[0].at_ns;
    return batch->events.count ? batch->events.items[0].from_ns : 0;
}

void jsonl_add_marks(struct buffer *out, const struct mark_batch *batch)
{
    int64_t origin_s = first_time_ns(batch) / NS_PER_S;
    out->failed |= batch->arena.failed;
    jsonl_begin_line(out, "regions");
    json_number_member(out, "origin_s", (double)origin_s, 0);
    if (batch->paths.count)
        add_paths(out, batch);
    add_sums(out, "bins", &batch->bins, origin_s * NS_PER_S);
    add_bin_offsets(out, &batch->bins);
    add_bin_overlaps(out, &batch->bins);
    add_sums(out, "spans", &batch->spans, origin_s * NS_PER_S);
    add_pids(out, "bin_pids", &batch->bins);
    add_pids(out, "span_pids", &batch->spans);
    if (batch->events.count)
        add_events(out, batch, origin_s * NS_PER_S);
    if (batch->work.count)
        add_work(out, batch, origin_s * NS_PER_S);
    json_names_member(out, "timing", MARK_TIMING_NAMES, MARK_TIMING_COUNT, batch->timing);
    json_counts_member(out, "faults", MARK_FAULT_NAMES, MARK_FAULT_COUNT, batch->faults);
    buffer_add(out, "}\n");
}
