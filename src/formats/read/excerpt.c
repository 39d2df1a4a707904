#include "formats/read/excerpt.h"

#include <math.h>

#include "base/output.h"
#include "monitor/energy/totals.h"
#include "monitor/selection.h"

/* NVIDIA's steps come a second late, so the samples after the range hold some of its own. */
static const int64_t LATE_STEPS_NS = 2 * NS_PER_S;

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
    ARRAY_KEEP(struct erg_device, device, &snapshot->devices, is_chosen(excerpt, device));
    values_remove(&snapshot->values, METRIC_POWER);
    values_remove(&snapshot->values, METRIC_ENERGY);
    values_remove(&snapshot->values, METRIC_UNMEASURED);
    totals_add_up(snapshot);
}

/* How far the middle of its interval is after the bound. */
static double seconds_after(struct excerpt *excerpt, const struct erg_snapshot *sample,
                            struct time_bound bound)
{
    double end_s = seconds_if_known(bound.is_wall ? sample->wall_ns : sample->elapsed_ns);
    excerpt->lacks_wall_time |= bound.is_wall && isnan(end_s);
    return end_s - seconds_of(max_ns(sample->interval_ns, 0)) / 2 - bound.seconds;
}

/* Passes on what lies in the range so far, and keeps what is later than `now_ns`. */
static void sort_marks(struct excerpt *excerpt, int64_t now_ns)
{
    struct record record = {RECORD_REGIONS, .header = excerpt->header, .marks = excerpt->marks};
    struct mark_batch *passed = &record.marks, *later = &excerpt->marks;
    struct time_range range = excerpt->range;
    *later = (struct mark_batch){0};
    mark_batch_add_all(
        later,
        &(struct mark_batch){.bins = passed->bins, .spans = passed->spans, .work = passed->work});
    mark_batch_clip_sums(later, (struct time_range){now_ns, INT64_MAX});
    mark_batch_clip_sums(passed, range);
    size_t kept = 0;
    ARRAY_EACH(const struct mark_event, event, &passed->events) {
        int64_t end_ns = event->from_ns + event->length_ns;
        if (end_ns > now_ns)
            mark_batch_add_event(later, *event);
        else if (event->from_ns >= range.from_ns && end_ns <= range.to_ns)
            passed->events.items[kept++] = *event;
    }
    passed->events.count = kept;
    if (!mark_batch_is_empty(passed))
        excerpt->receive(excerpt->context, &record);
    mark_batch_clear(passed);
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
        ARRAY_SORT(&device->points, order_i64s);
    }
}

static void pass_held(struct excerpt *excerpt)
{
    struct record record = {RECORD_SAMPLE, .header = excerpt->header, .snapshot = excerpt->held};
    if (record.snapshot)
        excerpt->receive(excerpt->context, &record);
    snapshot_free(record.snapshot);
    excerpt->held = NULL;
}

/* A sample that lacks its times is placed at 0. */
static struct time_range interval_of(const struct erg_snapshot *sample)
{
    int64_t to_ns = max_ns(sample->monotonic_ns, 0);
    int64_t length_ns = sample->interval_ns == NO_TIME ? to_ns : sample->interval_ns;
    return (struct time_range){max_ns(to_ns - length_ns, 0), to_ns};
}

static void hold(struct excerpt *excerpt, struct erg_snapshot *sample)
{
    if (excerpt->before)
        borrow_points(sample, excerpt->before);
    if (!excerpt->held)
        excerpt->range.from_ns = interval_of(sample).from_ns;
    snapshot_free(excerpt->before);
    pass_held(excerpt);
    excerpt->before = NULL;
    excerpt->held = sample;
    excerpt->range.to_ns = interval_of(sample).to_ns;
    excerpt->has_found_sample = true;
}

static void end_range(struct excerpt *excerpt)
{
    if (excerpt->held)
        sort_marks(excerpt, INT64_MAX);
    pass_held(excerpt);
    snapshot_free(excerpt->before);
    excerpt->before = NULL;
    excerpt->range = (struct time_range){0};
}

static void add_sample(struct excerpt *excerpt, struct record *record)
{
    struct erg_snapshot *sample = record->snapshot;
    struct time_range interval = interval_of(sample);
    double late_s = excerpt->to.is_given ? seconds_after(excerpt, sample, excerpt->to) : 0;
    if (excerpt->from.is_given && !(seconds_after(excerpt, sample, excerpt->from) >= 0)) {
        end_range(excerpt);
        excerpt->before = sample;
        record->snapshot = NULL;
    } else if (late_s <= 0) {
        hold(excerpt, sample);
        record->snapshot = NULL;
    } else if (excerpt->held && interval.from_ns < excerpt->range.to_ns + LATE_STEPS_NS) {
        borrow_points(excerpt->held, sample);
    }
    sort_marks(excerpt, interval.to_ns);
}

void excerpt_end_recording(struct excerpt *excerpt)
{
    end_range(excerpt);
    mark_batch_clear(&excerpt->marks);
}

static bool has_range(const struct excerpt *excerpt)
{
    return excerpt->from.is_given || excerpt->to.is_given;
}

void excerpt_add(struct excerpt *excerpt, struct record *record)
{
    excerpt->header = (struct run_header){
        .traced = record->header.traced, .traced_count = record->header.traced_count, .rank = -1};
    if (excerpt->devices && record->snapshot) {
        keep_chosen_devices(excerpt, record->snapshot);
        record->text = NULL;
    }
    if (!has_range(excerpt)) {
        excerpt->receive(excerpt->context, record);
    } else if (record->snapshot) {
        add_sample(excerpt, record);
    } else if (record->type == RECORD_REGIONS) {
        mark_batch_add_all(&excerpt->marks, &record->marks);
    } else {
        excerpt_end_recording(excerpt);
        record->header.is_excerpt = true;
        record->text = NULL;
        excerpt->receive(excerpt->context, record);
    }
}

bool excerpt_report(const struct excerpt *excerpt)
{
    const char *cursor = excerpt->devices;
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        if (!values_lists(&excerpt->found_devices, METRIC_COVERS, word)) {
            print_error("the recording has no device '%s'", word);
            return false;
        }
    }
    if (!has_range(excerpt) || excerpt->has_found_sample)
        return true;
    if (excerpt->lacks_wall_time)
        print_error("the recording has no dates; give a time from its start, such as 90s");
    else
        print_error("the recording has no sample in that time");
    return false;
}

void excerpt_release(struct excerpt *excerpt)
{
    snapshot_free(excerpt->before);
    snapshot_free(excerpt->held);
    mark_batch_clear(&excerpt->marks);
    arena_release(&excerpt->arena);
}
