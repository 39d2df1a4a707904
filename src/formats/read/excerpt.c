#include "formats/read/excerpt.h"

#include <math.h>
#include <stdlib.h>

#include "monitor/energy/totals.h"
#include "monitor/selection.h"

/* NVIDIA's steps come a second late, so the lines after the range still hold some of its own. */
static const double LATE_STEPS_S = 2;

static bool is_chosen(struct excerpt *excerpt, const struct erg_device *device)
{
    bool is_named = text_lists(excerpt->devices, ',', device->id);
    const char *cursor = excerpt->devices;
    excerpt->found_devices.arena = &excerpt->arena;
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        if (!selection_word_names(word, &device->values) &&
            !(is_named && text_lists(device->id, ',', word)))
            continue;
        values_add_word(&excerpt->found_devices, METRIC_COVERS, NULL, word);
        is_named = true;
    }
    return is_named;
}

static void keep_chosen_devices(struct excerpt *excerpt, struct erg_snapshot *snapshot)
{
    for (size_t i = snapshot->devices.count; i--;) {
        if (!is_chosen(excerpt, &snapshot->devices.items[i]))
            ARRAY_REMOVE(&snapshot->devices, i);
    }
    values_remove(&snapshot->values, METRIC_POWER);
    values_remove(&snapshot->values, METRIC_ENERGY);
    values_remove(&snapshot->values, METRIC_UNMEASURED);
    totals_add_up(snapshot);
}

/* How far the middle of its interval is after the bound. */
static double seconds_after(struct excerpt *excerpt, const struct erg_values *sample,
                            struct time_bound bound)
{
    double end_s = bound.is_wall ? calendar_parse_s(values_text(sample, METRIC_TIME))
                                 : values_number(sample, METRIC_ELAPSED);
    excerpt->lacks_wall_time |= bound.is_wall && isnan(end_s);
    return end_s - fmax(values_number(sample, METRIC_INTERVAL), 0) / 2 - bound.seconds;
}

/* A call counts where it began. */
static void clip_spans(struct mark_batch *to, const mark_sums *spans, int64_t from_ns,
                       int64_t until_ns)
{
    ARRAY_EACH(const struct mark_sum, span, spans) {
        int64_t start_ns = max_ns(span->from_ns, from_ns);
        int64_t end_ns = min_ns(span->from_ns + span->length_ns, until_ns);
        if (start_ns < until_ns && (end_ns > start_ns || start_ns == span->from_ns))
            mark_batch_add_sum(to, &to->spans,
                               (struct mark_sum){start_ns, end_ns - start_ns, span->path,
                                                 start_ns == span->from_ns ? span->calls : 0});
    }
}

/* Passes on what lies in the range so far, and keeps what is later than `now_ns`. */
static void sort_marks(struct excerpt *excerpt, int64_t now_ns)
{
    struct mark_batch waiting = excerpt->marks, *later = &excerpt->marks;
    struct record line = {RECORD_REGIONS, .header.rank = -1, .marks = waiting};
    struct mark_batch *passed = &line.marks;
    *later = (struct mark_batch){0};
    passed->arena = (struct arena){0};
    passed->bins = passed->spans = (mark_sums){0};
    passed->events.count = 0;
    clip_spans(passed, &waiting.spans, excerpt->from_ns, excerpt->until_ns);
    clip_spans(later, &waiting.spans, now_ns, INT64_MAX);
    ARRAY_EACH(const struct mark_sum, bin, &waiting.bins) {
        if (bin->from_ns >= now_ns)
            mark_batch_add_sum(later, &later->bins, *bin);
        else if (bin->from_ns >= excerpt->from_ns && bin->from_ns < excerpt->until_ns)
            mark_batch_add_sum(passed, &passed->bins, *bin);
    }
    ARRAY_EACH(const struct mark_event, event, &waiting.events) {
        if (event->from_ns + event->length_ns > now_ns)
            mark_batch_add_event(later, *event);
        else if (event->from_ns >= excerpt->from_ns &&
                 event->from_ns + event->length_ns <= excerpt->until_ns)
            passed->events.items[passed->events.count++] = *event;
    }
    if (!mark_batch_is_empty(passed))
        excerpt->receive(excerpt->context, &line);
    mark_batch_clear(passed);
    mark_batch_clear(&waiting);
}

static int compare_points(const void *a, const void *b)
{
    return ORDER_OF(((const struct energy_point *)a)->time_ns,
                    ((const struct energy_point *)b)->time_ns);
}

/* So that the steps across the ends of the range are whole. */
static void borrow_points(struct erg_snapshot *to, const struct erg_snapshot *from)
{
    ARRAY_EACH(struct erg_device, device, &to->devices) {
        const struct erg_device *other = snapshot_find_device(from, device->id);
        if (!other)
            continue;
        ARRAY_EACH(const struct energy_point, point, &other->points)
            device_add_point(device, *point);
        ARRAY_SORT(&device->points, compare_points);
    }
}

static void pass_held(struct excerpt *excerpt)
{
    struct record line = {RECORD_SAMPLE, .header.rank = -1, .snapshot = excerpt->held};
    if (line.snapshot)
        excerpt->receive(excerpt->context, &line);
    snapshot_free(line.snapshot);
    excerpt->held = NULL;
}

static int64_t time_of(const struct erg_snapshot *snapshot, double back_s)
{
    return ns_of_written(
        fmin(fmax(seconds_if_known(snapshot->monotonic_ns) - back_s, 0), LATEST_MONOTONIC_S));
}

static void hold(struct excerpt *excerpt, struct erg_snapshot *snapshot)
{
    if (excerpt->before)
        borrow_points(snapshot, excerpt->before);
    if (!excerpt->held)
        excerpt->from_ns = time_of(snapshot, seconds_if_known(snapshot->interval_ns));
    snapshot_free(excerpt->before);
    pass_held(excerpt);
    excerpt->before = NULL;
    excerpt->held = snapshot;
    excerpt->until_ns = time_of(snapshot, 0);
    excerpt->sample_count++;
}

static void add_sample(struct excerpt *excerpt, struct record *line)
{
    struct erg_snapshot *snapshot = line->snapshot;
    int64_t now_ns = time_of(snapshot, 0);
    double late_s =
        excerpt->to.is_given ? seconds_after(excerpt, &snapshot->values, excerpt->to) : 0;
    if (excerpt->from.is_given &&
        !(seconds_after(excerpt, &snapshot->values, excerpt->from) >= 0)) {
        excerpt_end_file(excerpt);
        excerpt->before = snapshot;
        line->snapshot = NULL;
    } else if (late_s <= 0) {
        hold(excerpt, snapshot);
        line->snapshot = NULL;
    } else if (excerpt->held && time_of(snapshot, seconds_if_known(snapshot->interval_ns)) <
                                    excerpt->until_ns + ns_of(LATE_STEPS_S)) {
        borrow_points(excerpt->held, snapshot);
    }
    sort_marks(excerpt, now_ns);
}

void excerpt_end_file(struct excerpt *excerpt)
{
    if (excerpt->held)
        sort_marks(excerpt, INT64_MAX);
    pass_held(excerpt);
    snapshot_free(excerpt->before);
    excerpt->before = NULL;
    excerpt->from_ns = excerpt->until_ns = 0;
}

void excerpt_add(struct excerpt *excerpt, struct record *line)
{
    bool has_range = excerpt->from.is_given || excerpt->to.is_given;
    if (excerpt->devices && line->snapshot) {
        keep_chosen_devices(excerpt, line->snapshot);
        line->text = NULL;
    }
    if (!has_range) {
        excerpt->sample_count += line->type == RECORD_SAMPLE;
        excerpt->receive(excerpt->context, line);
    } else if (line->snapshot) {
        add_sample(excerpt, line);
    } else if (line->type == RECORD_REGIONS) {
        mark_batch_add_all(&excerpt->marks, &line->marks);
    } else {
        excerpt_end_file(excerpt);
        mark_batch_clear(&excerpt->marks);
        line->header.is_excerpt = true;
        line->text = NULL;
        excerpt->receive(excerpt->context, line);
    }
}

void excerpt_explain(const struct excerpt *excerpt, struct buffer *out)
{
    const char *cursor = excerpt->devices;
    for (char word[OS_NAME_MAX]; !out->length && selection_next_word(&cursor, word);) {
        if (!values_lists(&excerpt->found_devices, METRIC_COVERS, word))
            buffer_format(out, "the recording has no device '%s'", word);
    }
    if (!out->length && !excerpt->sample_count)
        buffer_add(out, excerpt->lacks_wall_time
                            ? "the recording has no dates; give a time from its start, such as 90s"
                            : "the recording has no sample in that time");
}

void excerpt_release(struct excerpt *excerpt)
{
    snapshot_free(excerpt->before);
    snapshot_free(excerpt->held);
    mark_batch_clear(&excerpt->marks);
    arena_release(&excerpt->arena);
}
