#include "formats/charts/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/edges.h"
#include "formats/charts/stack.h"

static void join(struct slot *slot, const struct slot *next)
{
    const double times_s[] = {slot->times_s[0], slot->times_s[1], next->times_s[0],
                              next->times_s[1]};
    const float values[] = {slot->values[0], slot->values[1], next->values[0], next->values[1]};
    size_t low = 0, high = COUNT_OF(values) - 1;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        low = values[i] < values[low] ? i : low;
        high = values[i] > values[high] ? i : high;
    }
    size_t first = times_s[low] <= times_s[high] ? low : high, second = low + high - first;
    *slot = (struct slot){{times_s[first], times_s[second]},
                          {values[first], values[second]},
                          slot->count + next->count,
                          slot->follows_gap,
                          slot->holds_gap || next->holds_gap || next->follows_gap};
}

void timeline_thin(struct timeline_series *series)
{
    size_t kept = 0;
    for (size_t i = 0; series->slots.items && i < series->slots.count; i++) {
        if (i % 2)
            join(&series->slots.items[kept - 1], &series->slots.items[i]);
        else
            series->slots.items[kept++] = series->slots.items[i];
    }
    series->slots.count = kept;
    series->per_slot *= 2;
}

void stretches_join(struct stretches *stretches)
{
    if (!stretches->list.count)
        return;
    stretches->slack_s = fmax(stretches->slack_s, 1e-3);
    ARRAY_SORT(&stretches->list, order_doubles);
    struct interval *last = stretches->list.items;
    ARRAY_EACH(const struct interval, next, &stretches->list) {
        if (next->from_s <= last->to_s + stretches->slack_s)
            last->to_s = fmax(last->to_s, next->to_s);
        else
            *++last = *next;
    }
    stretches->list.count = (size_t)(last - stretches->list.items) + 1;
}

void stretches_add(struct stretches *stretches, struct interval interval)
{
    enum {
        MOST_STRETCHES = 512
    };
    if (!ARRAY_APPEND(&stretches->list, &interval) || stretches->list.count < MOST_STRETCHES)
        return;
    stretches_join(stretches);
    while (stretches->list.count > MOST_STRETCHES / 2) {
        stretches->slack_s *= 2;
        stretches_join(stretches);
    }
}

/* Time that another rank's recording has covered is passed over. */
static void add_value(struct timeline *timeline, struct timeline_series *series,
                      struct interval interval, double time_s, double value)
{
    if (!metric_is_plausible(series->metric, value) || !isfinite(time_s) ||
        (time_s >= series->first_s && time_s <= series->last_s))
        return;
    bool follows_gap =
        !(fabs(interval.from_s - series->next_from_s) <= (interval.to_s - interval.from_s) * 0.4);
    struct slot slot = {{time_s, time_s}, {(float)value, (float)value}, 1, follows_gap, false};
    if (follows_gap && !(time_s > series->last_s))
        series->first_s = time_s;
    series->last_s = time_s;
    series->next_from_s = interval.to_s;
    struct slot *last = series->slots.count ? &series->slots.items[series->slots.count - 1] : NULL;
    if (last && last->count < series->per_slot && !follows_gap) {
        join(last, &slot);
        return;
    }
    if (series->slots.count == TIMELINE_MOST_SLOTS)
        timeline_thin(series);
    timeline->is_incomplete |= !ARRAY_APPEND(&series->slots, &slot);
}

static struct timeline_series *find_series(struct timeline *timeline,
                                           struct timeline_device *device, enum metric metric,
                                           const char *label)
{
    ARRAY_EACH(struct timeline_series, series, &device->series) {
        if (series->metric == metric && text_equal(series->label, label))
            return series;
    }
    struct timeline_series *series = timeline->series_count < TIMELINE_MOST_SERIES
                                         ? ARENA_PUSH(&timeline->arena, &device->series)
                                         : NULL;
    timeline->is_incomplete |= !series;
    timeline->series_count += series != NULL;
    if (series)
        *series = (struct timeline_series){
            metric, arena_copy(&timeline->arena, label), 1, NAN, NAN, NAN, {0}};
    return series;
}

static void keep_text(struct timeline *timeline, const char **kept, const char *text)
{
    if (text && !*kept)
        *kept = arena_copy(&timeline->arena, text);
}

static struct short_text key_of(const char *host, const char *id)
{
    return short_text("%.200s\n%s", host ? host : "", id);
}

struct timeline_device *timeline_find_device(const struct timeline *timeline, const char *host,
                                             const char *id)
{
    return index_find(&timeline->by_key, key_of(host, id).text);
}

static struct timeline_device *find_device(struct timeline *timeline,
                                           const struct erg_snapshot *snapshot,
                                           const struct erg_device *source)
{
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    struct short_text key = key_of(host, source->id);
    struct timeline_device *device = index_find(&timeline->by_key, key.text);
    if (!device && timeline->devices.count < TIMELINE_MOST_SERIES) {
        device = index_add(&timeline->by_key, &timeline->arena, key.text, sizeof *device);
        if (!device || !ARENA_APPEND(&timeline->arena, &timeline->devices, &device))
            return NULL;
        keep_text(timeline, &device->host, host ? host : "");
        keep_text(timeline, &device->id, source->id);
        timeline->has_several_hosts |= !text_equal(device->host, timeline->devices.items[0]->host);
    }
    if (!device || timeline->arena.failed)
        return NULL;
    keep_text(timeline, &device->name, values_text(&source->values, METRIC_NAME));
    keep_text(timeline, &device->energy_domains,
              values_text(&source->values, METRIC_ENERGY_DOMAINS));
    device->is_accelerator = device_is_accelerator(source);
    device->is_integrated |= source->energy_method == ENERGY_INTEGRATED;
    return device;
}

/* Under `run`, power is known for each move of the sensor. Gives the mean of those, or NaN. */
static double add_steps(struct timeline *timeline, struct timeline_device *device,
                        const struct erg_device *source, double offset_s)
{
    struct timeline_series *series = find_series(timeline, device, METRIC_POWER, NULL);
    struct sensor sensor = sensor_of(source, timeline->poll_ns);
    double joules = 0, time_s = 0;
    ARRAY_EACH(const struct energy_point, point, &source->points) {
        struct energy_step step;
        if (!series || !step_to_point(&device->last_point, *point, &step) || !(step.joules >= 0))
            continue;
        struct interval interval = {seconds_of(step.from_ns) + offset_s,
                                    seconds_of(step.to_ns) + offset_s};
        add_value(timeline, series, interval, (interval.from_s + interval.to_s) / 2,
                  sensor_power_w(sensor, &step));
        joules += step.joules;
        time_s += interval.to_s - interval.from_s;
    }
    return joules / time_s;
}

static void add_metric(struct timeline *timeline, struct timeline_device *device,
                       const struct erg_values *values, enum metric metric,
                       struct interval interval)
{
    struct value_range range = values_of(values, metric);
    ARRAY_EACH(const struct erg_value, value, &range) {
        struct timeline_series *series = find_series(timeline, device, metric, value->label);
        if (series && metric == METRIC_ENERGY && interval.from_s == timeline->run_origin_s)
            add_value(timeline, series, (struct interval){NAN, interval.from_s}, interval.from_s,
                      0);
        if (series)
            add_value(timeline, series, interval, interval.to_s, value->number);
    }
}

static void add_throttling(struct timeline *timeline, struct timeline_device *device,
                           const char *reasons, struct interval interval)
{
    enum {
        MOST_BYTES = 100
    };
    if (!reasons || !*reasons)
        return;
    stretches_add(&device->throttled, interval);
    device->reasons.arena = &timeline->arena;
    struct short_text words = short_text("%.200s", reasons);
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' '));) {
        const char *known = values_text(&device->reasons, METRIC_THROTTLE);
        if (!known || strlen(known) < MOST_BYTES)
            values_add_word(&device->reasons, METRIC_THROTTLE, NULL, word);
    }
}

static void add_device(struct timeline *timeline, const struct erg_snapshot *snapshot,
                       const struct erg_device *source, struct interval interval)
{
    struct timeline_device *device = find_device(timeline, snapshot, source);
    timeline->is_incomplete |= !device;
    if (!device)
        return;
    add_throttling(timeline, device, values_text(&source->values, METRIC_THROTTLE), interval);
    double steps_w = NAN, power_w = values_number(&source->values, METRIC_POWER);
    for (const struct chart_kind *kind = CHART_KINDS; kind < CHART_KINDS + CHART_KIND_COUNT;
         kind++) {
        for (const struct chart_part *part = kind->parts; part->file_word; part++) {
            if (part->metric == METRIC_POWER && timeline->poll_ns)
                steps_w = add_steps(timeline, device, source,
                                    interval.to_s - seconds_if_known(snapshot->monotonic_ns));
            else
                add_metric(timeline, device, &source->values, part->metric, interval);
        }
    }
    /* A slow counter has steps before it has a power. */
    stack_add_device(timeline, device, snapshot, source, isnan(power_w) ? steps_w : power_w);
}

/* Within a run, time is the monotonic clock's. A run without dates follows the one before. */
static void begin_run(struct timeline *timeline, const struct erg_snapshot *sample,
                      double elapsed_s)
{
    /* A double holds the microseconds since 1970 exactly, but not the nanoseconds. */
    int64_t wall_us = sample->wall_ns / NS_PER_US;
    double wall_s = sample->wall_ns == NO_TIME ? NAN : (double)wall_us / 1e6;
    if (!timeline->has_sample)
        timeline->has_dates = !isnan(wall_s);
    bool is_dated = timeline->has_dates && !isnan(wall_s);
    timeline->run_origin_s = is_dated ? wall_s - elapsed_s : timeline->to_s;
    if (!timeline->has_sample || timeline->run_origin_s < timeline->origin_s)
        timeline->origin_s = timeline->run_origin_s;
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices)
        (*device)->last_point = (struct energy_point){0};
    timeline->is_in_run = true;
}

void timeline_add_record(void *context, struct record *record)
{
    struct timeline *timeline = context;
    if (record->type == RECORD_START || record->type == RECORD_END) {
        timeline->is_in_run = false;
        timeline->poll_ns = record->header.energy_period_ns;
    }
    const struct erg_snapshot *sample = record->snapshot;
    if (!sample || sample->elapsed_ns == NO_TIME || sample->interval_ns == NO_TIME)
        return;
    double elapsed_s = seconds_of(sample->elapsed_ns), interval_s = seconds_of(sample->interval_ns);
    if (!timeline->is_in_run || elapsed_s <= timeline->elapsed_s || elapsed_s == interval_s)
        begin_run(timeline, sample, elapsed_s);
    struct interval interval = {timeline->run_origin_s + (elapsed_s - interval_s),
                                timeline->run_origin_s + elapsed_s};
    timeline->elapsed_s = elapsed_s;
    timeline->from_s =
        timeline->has_sample ? fmin(timeline->from_s, interval.from_s) : interval.from_s;
    timeline->to_s = fmax(timeline->to_s, interval.to_s);
    timeline->has_sample = true;
    timeline->is_simulated |= sample->is_simulated;
    stack_begin_sample(timeline, interval);
    ARRAY_EACH(const struct erg_device, device, &sample->devices)
        add_device(timeline, sample, device, interval);
}

void timeline_finish(struct timeline *timeline)
{
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices) {
        ARRAY_EACH(struct timeline_series, series, &(*device)->series)
            ARRAY_SORT(&series->slots, order_doubles);
        stretches_join(&(*device)->throttled);
    }
}

/* Where in a slot its gap lies is not known, so no line leads into or out of that slot. */
bool timeline_next_point(const struct timeline_series *series, size_t *cursor,
                         struct chart_point *point)
{
    if (*cursor / 2 >= series->slots.count)
        return false;
    const struct slot *slot = &series->slots.items[*cursor / 2];
    size_t half = *cursor % 2;
    bool follows_gap =
        slot->holds_gap || (!half && (slot->follows_gap || !*cursor || slot[-1].holds_gap));
    *point = (struct chart_point){slot->times_s[half], slot->values[half], follows_gap};
    *cursor += !half && slot->times_s[0] == slot->times_s[1] ? 2 : 1;
    return true;
}

void timeline_release(struct timeline *timeline)
{
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices) {
        ARRAY_EACH(struct timeline_series, series, &(*device)->series)
            free(series->slots.items);
        free((*device)->throttled.list.items);
    }
    stack_release(timeline->stack);
    index_release(&timeline->by_key);
    arena_release(&timeline->arena);
}
