#include "formats/charts/stack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/clients.h"
#include "monitor/energy/totals.h"
#include "monitor/shares/shares.h"

enum {
    COLUMNS = 512,
    MOST_TRACKS = 8192, /* further programs are among the others */
    MOST_NAMED = 6
};
static const double FIRST_WIDTH_S = 1e-3;
/* A device that was measured for less of a column's time gets it a mark. */
static const double WHOLE_RATIO = 0.9;
static const double ROUNDING_RATIO = 1e-4;

/* The bands, from the lowest. A track's kind is its band, until those of programs are chosen. */
enum {
    IDLE,
    NAMED,
    OTHERS = NAMED + MOST_NAMED,
    UNATTRIBUTED,
    BAND_COUNT
};

/* Column k of the time since the origin is at k modulo COLUMNS. */
struct track {
    struct stack_device *device;
    int band;
    const char *user;
    const char *program;
    float sums[COLUMNS];
};

struct stack_device {
    size_t number;
    const char *id;
    bool is_counted;
    struct track seconds; /* that were measured. Ranks repeat them, along with their joules. */
    struct track idle, others, unattributed;
};

struct stack {
    struct index programs;
    ARRAY(struct track *) tracks;
    double origin_s;
    double width_s;
    struct interval range;            /* since the origin, as are the next two */
    struct interval present;          /* of the sample that is being added */
    struct interval sampled[COLUMNS]; /* empty where there was no sample */
    struct timeline_series bands[BAND_COUNT];
    struct stretches partial;
};

static int64_t column_at(const struct stack *stack, double time_s)
{
    return (int64_t)floor(time_s / stack->width_s);
}

static size_t place_of(int64_t column)
{
    return (size_t)((uint64_t)column % COLUMNS);
}

#define EACH_COLUMN(column, stack, interval)                                                       \
    for (int64_t column = column_at(stack, (interval).from_s),                                     \
                 last = column_at(stack, (interval).to_s);                                         \
         (column) <= last; (column)++)

static double length_of(struct interval interval)
{
    return interval.to_s - interval.from_s;
}

static struct interval united(struct interval a, struct interval b)
{
    if (!(length_of(a) > 0) || !(length_of(b) > 0))
        return length_of(b) > 0 ? b : a;
    return (struct interval){fmin(a.from_s, b.from_s), fmax(a.to_s, b.to_s)};
}

static struct interval present_in(const struct stack *stack, int64_t column)
{
    return (struct interval){fmax(stack->present.from_s, (double)column * stack->width_s),
                             fmin(stack->present.to_s, (double)(column + 1) * stack->width_s)};
}

static size_t place_when_widened(int64_t column)
{
    return place_of((int64_t)floor((double)column / 2));
}

static void widen_columns(struct stack *stack)
{
    ARRAY_EACH(struct track *const, track, &stack->tracks) {
        float sums[COLUMNS] = {0};
        EACH_COLUMN(column, stack, stack->range)
            sums[place_when_widened(column)] += (*track)->sums[place_of(column)];
        memcpy((*track)->sums, sums, sizeof sums);
    }
    struct interval sampled[COLUMNS] = {0};
    EACH_COLUMN(column, stack, stack->range) {
        struct interval *wider = &sampled[place_when_widened(column)];
        *wider = united(*wider, stack->sampled[place_of(column)]);
    }
    memcpy(stack->sampled, sampled, sizeof sampled);
    stack->width_s *= 2;
}

void stack_begin_sample(struct timeline *timeline, struct interval interval)
{
    if (!timeline->stack && (timeline->stack = calloc(1, sizeof *timeline->stack))) {
        timeline->stack->origin_s = interval.from_s;
        timeline->stack->width_s = FIRST_WIDTH_S;
    }
    struct stack *stack = timeline->stack;
    timeline->arena.failed |= !stack;
    if (!stack)
        return;
    stack->present =
        (struct interval){interval.from_s - stack->origin_s, interval.to_s - stack->origin_s};
    struct interval range = united(stack->range, stack->present);
    while (length_of(range) > (COLUMNS - 2) * stack->width_s)
        widen_columns(stack);
    stack->range = range;
    EACH_COLUMN(column, stack, stack->present) {
        struct interval *sampled = &stack->sampled[place_of(column)];
        *sampled = united(*sampled, present_in(stack, column));
    }
}

static void add_rate(const struct stack *stack, struct track *track, double per_s)
{
    EACH_COLUMN(column, stack, stack->present)
        track->sums[place_of(column)] +=
            (float)(per_s * fmax(length_of(present_in(stack, column)), 0));
}

static void add_track(struct timeline *timeline, struct track *track, struct stack_device *device,
                      int band)
{
    track->device = device;
    track->band = band;
    ARENA_APPEND(&timeline->arena, &timeline->stack->tracks, &track);
}

static struct stack_device *add_device(struct timeline *timeline, const char *id)
{
    struct stack_device *device = arena_alloc(&timeline->arena, sizeof *device);
    if (!device)
        return NULL;
    device->number = timeline->stack->tracks.count;
    device->id = id;
    add_track(timeline, &device->seconds, device, BAND_COUNT);
    add_track(timeline, &device->idle, device, IDLE);
    add_track(timeline, &device->others, device, OTHERS);
    add_track(timeline, &device->unattributed, device, UNATTRIBUTED);
    return device;
}

static const char *text_or(const struct erg_values *values, enum metric metric, const char *other)
{
    return values_has(values, metric) ? values_text(values, metric) : other;
}

static struct track *find_program(struct timeline *timeline, struct stack_device *device,
                                  const struct erg_values *client)
{
    struct stack *stack = timeline->stack;
    const char *user = text_or(client, METRIC_USER, "unknown user");
    const char *program = text_or(client, METRIC_NAME, "unnamed");
    struct short_text key = short_text("%zu %.200s\n%s", device->number, user, program);
    struct track *track = index_find(&stack->programs, key.text);
    if (!track && stack->programs.count < MOST_TRACKS &&
        (track = index_add(&stack->programs, &timeline->arena, key.text, sizeof *track))) {
        track->user = arena_copy(&timeline->arena, user);
        track->program = arena_copy(&timeline->arena, program);
        add_track(timeline, track, device, NAMED);
    }
    return track ? track : &device->others;
}

/* One device's watts in one sample. */
struct division {
    struct timeline *timeline;
    struct stack_device *device;
    ARRAY(struct portion {
        struct track *track;
        double watts;
    }) portions;
    double sum_w;
};

static void add_portion(struct division *split, struct track *track, double watts)
{
    if (watts > 0 && ARRAY_APPEND(&split->portions, &(struct portion){track, watts}))
        split->sum_w += watts;
}

static void add_client(struct division *split, const struct erg_values *client, double watts)
{
    if (watts > 0)
        add_portion(split, find_program(split->timeline, split->device, client), watts);
}

/* A process's watts are those of all packages, and are repeated on each of its clients. */
static void add_cpu_users(struct division *split, const struct erg_snapshot *sample,
                          const struct erg_device *cpu)
{
    double all_w = 0;
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (device->kind == DEVICE_KIND_CPU && values_flag(&device->values, METRIC_IN_TOTAL))
            all_w += fmax(values_number(&device->values, METRIC_OTHER_POWER), 0);
    }
    double ratio = values_number(&cpu->values, METRIC_OTHER_POWER) / all_w;
    struct arena arena = {0};
    struct index seen = {0};
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            double watts = ratio * values_number(&client->values, METRIC_CPU_POWER);
            size_t count = seen.count;
            if (watts > 0)
                index_get(&seen, &arena, TEXT("%.0f", client_process(&client->values)), 1);
            if (seen.count > count)
                add_client(split, &client->values, watts);
        }
    }
    index_release(&seen);
    arena_release(&arena);
}

static bool draws_within(const struct erg_snapshot *sample, const struct erg_device *inner,
                         const struct erg_device *outer)
{
    if (inner == outer || values_flag(&inner->values, METRIC_IN_TOTAL))
        return inner == outer;
    return outer->kind == DEVICE_KIND_CPU ? device_is_measured_within(inner, outer)
                                          : totals_encloses(sample, outer, inner);
}

/* What is left is unattributed, and parts that exceed the whole shrink to it. */
static void split_power(struct division *split, const struct erg_snapshot *sample,
                        const struct erg_device *source, double power_w)
{
    ARRAY_EACH(const struct erg_device, inner, &sample->devices) {
        if (!draws_within(sample, inner, source))
            continue;
        add_portion(split, &split->device->idle, values_number(&inner->values, METRIC_IDLE_POWER));
        ARRAY_EACH(const struct erg_client, client, &inner->clients)
            add_client(split, &client->values, values_number(&client->values, METRIC_POWER));
    }
    if (source->kind == DEVICE_KIND_CPU)
        add_cpu_users(split, sample, source);
    add_portion(split, &split->device->unattributed, power_w - split->sum_w);
    ARRAY_EACH(const struct portion, portion, &split->portions)
        add_rate(split->timeline->stack, portion->track, portion->watts * power_w / split->sum_w);
    add_rate(split->timeline->stack, &split->device->seconds, 1);
    free(split->portions.items);
}

void stack_add_device(struct timeline *timeline, struct timeline_device *device,
                      const struct erg_snapshot *sample, const struct erg_device *source,
                      double power_w)
{
    if (timeline->arena.failed || !(length_of(timeline->stack->present) > 0) ||
        !values_flag(&source->values, METRIC_IN_TOTAL) ||
        !metric_is_plausible(METRIC_POWER, power_w))
        return;
    if (!device->in_stack)
        device->in_stack = add_device(timeline, device->id);
    if (device->in_stack)
        split_power(&(struct division){timeline, .device = device->in_stack}, sample, source,
                    power_w);
}

/* NaN where its device was not measured. */
static double watts_in(const struct track *track, size_t place)
{
    return (double)track->sums[place] / (double)track->device->seconds.sums[place];
}

static double joules_of(const struct stack *stack, const struct track *track)
{
    double joules = 0;
    for (size_t place = 0; track->device->is_counted && place < COLUMNS; place++)
        joules += fmax(watts_in(track, place) * length_of(stack->sampled[place]), 0);
    return joules;
}

/* Gives how many there are, or 0 if one of them was past the limit. */
static size_t mark_counted(const struct timeline *timeline, const struct result *result)
{
    size_t count = 0;
    ARRAY_EACH(const struct device_result, each, &result->devices) {
        if (!each->in_total)
            continue;
        struct timeline_device *found = timeline_find_device(timeline, each->host, each->id);
        found = found ? found : timeline_find_device(timeline, NULL, each->id);
        if (!found)
            return 0;
        count += !found->in_stack || !found->in_stack->is_counted;
        if (found->in_stack)
            found->in_stack->is_counted = true;
    }
    return count;
}

enum naming {
    BY_PROGRAM_AND_USER,
    BY_USER,
    BY_PROGRAM,
    BY_DEVICE
};

struct consumer {
    double joules;
    const char *name;
};

typedef ARRAY(struct consumer *) consumers;

static struct short_text name_of(const struct track *track, enum naming naming)
{
    if (naming == BY_PROGRAM_AND_USER)
        return short_text("%.30s (%.24s)", track->program, track->user);
    if (naming == BY_DEVICE)
        return short_text("%.50s", track->device->id);
    return short_text("%.50s", naming == BY_USER ? track->user : track->program);
}

static int by_joules(const void *a, const void *b)
{
    return ORDER_OF((*(struct consumer *const *)b)->joules, (*(struct consumer *const *)a)->joules);
}

static bool has_name(const struct track *track, enum naming naming)
{
    return track->band == (naming == BY_DEVICE ? UNATTRIBUTED : NAMED);
}

/* The largest first. */
static consumers list_consumers(struct timeline *timeline, enum naming naming)
{
    struct index by_name = {0};
    consumers list = {0};
    ARRAY_EACH(struct track *const, track, &timeline->stack->tracks) {
        double joules = has_name(*track, naming) ? joules_of(timeline->stack, *track) : 0;
        if (!(joules > 0))
            continue;
        struct short_text name = name_of(*track, naming);
        struct consumer *consumer =
            index_get(&by_name, &timeline->arena, name.text, sizeof *consumer);
        if (consumer && !consumer->name && ARENA_APPEND(&timeline->arena, &list, &consumer))
            consumer->name = arena_copy(&timeline->arena, name.text);
        if (consumer)
            consumer->joules += joules;
    }
    index_release(&by_name);
    ARRAY_SORT(&list, by_joules);
    return list;
}

/* Another tool's log tells of no user and no idle draw, so its devices are the bands. */
static enum naming choose_naming(struct timeline *timeline)
{
    double explained_j = 0;
    ARRAY_EACH(struct track *const, track, &timeline->stack->tracks)
        explained_j += (*track)->band < UNATTRIBUTED ? joules_of(timeline->stack, *track) : 0;
    if (!(explained_j > 0))
        return BY_DEVICE;
    if (list_consumers(timeline, BY_PROGRAM_AND_USER).count <= MOST_NAMED)
        return BY_PROGRAM_AND_USER;
    return list_consumers(timeline, BY_USER).count > 1 ? BY_USER : BY_PROGRAM;
}

static void choose_bands(struct stack *stack, const consumers *list, enum naming naming)
{
    ARRAY_EACH(struct track *const, track, &stack->tracks) {
        if (!has_name(*track, naming))
            continue;
        struct short_text name = name_of(*track, naming);
        (*track)->band = OTHERS;
        for (size_t i = 0; i < list->count && i < MOST_NAMED; i++) {
            if (text_equal(list->items[i]->name, name.text))
                (*track)->band = NAMED + (int)i;
        }
    }
}

/* Adds the tops of the bands, and each band's own watts to `peaks_w`. */
static void add_column(struct timeline *timeline, size_t place, size_t device_count,
                       double peaks_w[BAND_COUNT])
{
    struct stack *stack = timeline->stack;
    struct interval time = stack->sampled[place];
    double watts[BAND_COUNT] = {0}, top_w = 0;
    size_t measured = 0, whole = 0;
    ARRAY_EACH(struct track *const, each, &stack->tracks) {
        const struct track *track = *each;
        if (!track->device->is_counted || !(track->device->seconds.sums[place] > 0))
            continue;
        if (track->band < BAND_COUNT) {
            watts[track->band] += watts_in(track, place);
            continue;
        }
        measured++;
        whole += track->sums[place] >= WHOLE_RATIO * length_of(time);
    }
    if (!measured || length_of(time) < stack->width_s / COLUMNS)
        return;
    time = (struct interval){time.from_s + stack->origin_s, time.to_s + stack->origin_s};
    if (whole < device_count)
        stretches_add(&stack->partial, time);
    for (size_t band = 0; band < BAND_COUNT; band++) {
        struct timeline_series *series = &stack->bands[band];
        peaks_w[band] = fmax(peaks_w[band], watts[band]);
        top_w += watts[band];
        struct slot slot = {{time.from_s, time.to_s},
                            {(float)top_w, (float)top_w},
                            .follows_gap = time.from_s > series->last_s + stack->width_s / 2};
        series->last_s = time.to_s;
        ARENA_APPEND(&timeline->arena, &series->slots, &slot);
    }
}

static struct time_line describe_band(const struct stack *stack, size_t band, const consumers *list)
{
    static const struct time_line fixed[BAND_COUNT] = {
        [IDLE] = {.name = {"idle"},
                  .colour = "#d4d4d4",
                  .meaning = "Idle is what the devices draw with no work."},
        [OTHERS] = {.name = {"others"}, .colour = "#f0e442"},
        [UNATTRIBUTED] = {
            .name = {"unattributed"},
            .colour = "#777777",
            .meaning =
                "Unattributed is the work of processes that could not be seen or use no GPU."}};
    struct time_line line = fixed[band];
    line.series = &stack->bands[band];
    if (band >= NAMED && band < OTHERS && band - NAMED < list->count) {
        line.colour = chart_colour(band - NAMED);
        text_copy(line.name.text, sizeof line.name.text, list->items[band - NAMED]->name);
    }
    return line;
}

void stack_make_chart(struct time_chart *chart, struct timeline *timeline,
                      const struct result *result)
{
    static const struct chart_kind kind = {.file_title = "Total power"};
    struct stack *stack = timeline->stack;
    size_t device_count = stack && !timeline->arena.failed ? mark_counted(timeline, result) : 0;
    if (!device_count)
        return;
    enum naming naming = choose_naming(timeline);
    consumers list = list_consumers(timeline, naming);
    choose_bands(stack, &list, naming);
    double peaks_w[BAND_COUNT] = {0};
    EACH_COLUMN(column, stack, stack->range)
        add_column(timeline, place_of(column), device_count, peaks_w);
    stretches_join(&stack->partial);
    *chart = (struct time_chart){
        timeline,
        &kind,
        short_text("%s%s",
                   naming == BY_DEVICE ? "By device" : "By who used it, as estimated at the time",
                   timeline->is_simulated ? " (simulated)" : ""),
        axis_unit_for(UNIT_WATTS, 0),
        .is_stacked = true,
        .marks = &stack->partial,
        .marks_name = {"a device is missing"}};
    ARRAY_EACH(const struct slot, slot, &stack->bands[UNATTRIBUTED].slots)
        chart->highest = fmax(chart->highest, slot->values[0]);
    for (size_t band = 0; band < BAND_COUNT && !timeline->arena.failed; band++) {
        if (peaks_w[band] > ROUNDING_RATIO * chart->highest)
            chart->lines[chart->line_count++] = describe_band(stack, band, &list);
    }
}

void stack_release(struct stack *stack)
{
    if (!stack)
        return;
    index_release(&stack->programs);
    free(stack->partial.list.items);
    free(stack);
}
