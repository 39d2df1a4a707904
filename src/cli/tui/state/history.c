#include "cli/tui/state/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tui/state/stacks.h"

enum {
    DEVICE_LIMIT = 128,
    SERIES_LIMIT = 48,
    REASON_LIMIT = 64,
    /* A client is missing from the samples while its device is stale. */
    SAMPLES_KEPT_UNSEEN = 30
};

const enum chart_id DEVICE_CHARTS[] = {CHART_LOAD,      CHART_POWER,       CHART_MEMORY,
                                       CHART_FREQUENCY, CHART_TEMPERATURE, CHART_FANS,
                                       CHART_FAN_DUTY,  CHART_NONE};
const enum chart_id CLIENT_CHARTS[] = {CHART_LOAD, CHART_CLIENT_MEMORY, CHART_PLAIN_POWER,
                                       CHART_CPU, CHART_NONE};

uint64_t device_identity(const struct erg_device *device)
{
    return text_hash(device->id);
}

/* A recording has no keys, so this is made of what it does hold. */
uint64_t client_identity(uint64_t device, const struct erg_values *client)
{
    static const enum metric parts[] = {METRIC_PID, METRIC_HOST_PID, METRIC_MINOR,
                                        METRIC_CLIENT_ID};
    static const enum metric owners[] = {METRIC_USER, METRIC_JOB, METRIC_POD};
    uint64_t identity = device;
    /* Prometheus tells of a holder, and not of its processes. */
    bool has_process = values_has(client, METRIC_PID) || values_has(client, METRIC_HOST_PID);
    for (size_t i = 0; i < COUNT_OF(owners) && !has_process; i++) {
        const char *owner = values_text(client, owners[i]);
        identity = identity * 31 + (owner ? text_hash(owner) : 0);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        double number = fmax(values_number(client, parts[i]), -1);
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        identity = (identity ^ bits) * UINT64_C(0x9E3779B97F4A7C15);
        identity ^= identity >> 32;
    }
    return identity ? identity : 1;
}

const struct track *history_find(const track_list *tracks, uint64_t identity)
{
    return ARRAY_SEARCH(tracks, &identity, order_u64s);
}

const struct moment *history_moment(const struct history *history, int64_t sample)
{
    return &history->moments[sample % HISTORY_DEVICE_SAMPLES];
}

double series_at(const struct series *series, int64_t sample)
{
    if (sample < series->first || sample >= series->end)
        return NAN;
    return series->ring ? series->ring[sample % series->length] : series->constant;
}

static bool make_ring(struct series *series)
{
    series->ring = malloc((size_t)series->length * sizeof *series->ring);
    for (int i = 0; series->ring && i < series->length; i++)
        series->ring[i] = series->constant;
    return series->ring;
}

void series_put(struct series *series, int64_t sample, float number)
{
    if (sample < series->first || sample - series->end >= series->length) {
        series->first = series->end = sample;
        series->constant = number;
    }
    bool changes = number != series->constant || sample != series->end;
    if (!series->ring && changes && !make_ring(series))
        return;
    for (; series->ring && series->end <= sample; series->end++)
        series->ring[series->end % series->length] = series->end == sample ? number : NAN;
    series->end = sample + 1;
    if (series->end - series->first > series->length)
        series->first = series->end - series->length;
}

bool series_move(struct series *from, struct series *to)
{
    if ((!from->ring && !make_ring(from)) || (!to->ring && !make_ring(to)))
        return false;
    for (int i = 0; i < from->length && i < to->length; i++) {
        to->ring[i] += from->ring[i];
        from->ring[i] *= 0; /* which keeps a gap */
    }
    return true;
}

/* One at a time, as doubling would leave a third of the room of hundreds of tracks unused. */
static struct series *add_series(struct track *track)
{
    size_t count = track->series.count + 1;
    struct series *items =
        count <= SERIES_LIMIT ? realloc(track->series.items, count * sizeof *items) : NULL;
    if (!items)
        return NULL;
    track->series.items = items;
    track->series.count = track->series.capacity = count;
    return &items[count - 1];
}

static struct series *find_series(struct track *track, const struct erg_value *value, int length)
{
    const char *label = value->label ? value->label : "";
    ARRAY_EACH(struct series, series, &track->series) {
        if (series->metric == value->metric && strncmp(series->label, label, LABEL_MAX - 1) == 0)
            return series;
    }
    struct series *series = add_series(track);
    if (!series)
        return NULL;
    *series = (struct series){value->metric, .first = INT64_MAX, .length = length};
    text_copy(series->label, sizeof series->label, label);
    return series;
}

static double number_reason(struct history *history, const char *reason)
{
    if (!*reason)
        return 0;
    reason = history->reasons.count + 1 < REASON_LIMIT ? reason : "unspecified";
    for (size_t i = 0; i < history->reasons.count; i++) {
        if (text_equal(history->reasons.items[i], reason))
            return (double)i + 1;
    }
    if (!text_list_add(&history->reasons, &history->arena, reason))
        return NAN;
    return (double)history->reasons.count;
}

static void add_metric(struct history *history, struct track *track, struct value_range range,
                       int length)
{
    ARRAY_EACH(const struct erg_value, value, &range) {
        struct series *series = find_series(track, value, length);
        if (series)
            series_put(series, history->end,
                       (float)(value->text ? number_reason(history, value->text) : value->number));
    }
}

struct track *history_meet(struct history *history, track_list *tracks, uint64_t identity,
                           size_t most_tracks)
{
    size_t place = ARRAY_LOWER_BOUND(tracks, &identity, order_u64s);
    if (!history_find(tracks, identity) &&
        (tracks->count >= most_tracks || !ARRAY_INSERT(tracks, place)))
        return NULL;
    struct track *track = &tracks->items[place];
    track->identity = identity;
    track->last_seen = history->end;
    return track;
}

static void add_values(struct history *history, track_list *tracks, uint64_t identity,
                       const struct erg_values *values)
{
    bool is_client = tracks == &history->clients;
    int length = is_client ? HISTORY_CLIENT_SAMPLES : HISTORY_DEVICE_SAMPLES;
    struct track *track =
        history_meet(history, tracks, identity, is_client ? HISTORY_CLIENT_LIMIT : DEVICE_LIMIT);
    if (!track)
        return;
    for (const enum chart_id *id = is_client ? CLIENT_CHARTS : DEVICE_CHARTS; *id != CHART_NONE;
         id++) {
        for (const struct chart_part *part = CHART_KINDS[*id].parts; part->view_word; part++)
            add_metric(history, track, values_of(values, part->metric), length);
        if (*id == CHART_FREQUENCY)
            add_metric(history, track, values_of(values, METRIC_THROTTLE), length);
    }
}

static void remove_track(track_list *tracks, size_t place)
{
    ARRAY_EACH(struct series, series, &tracks->items[place].series)
        free(series->ring);
    free(tracks->items[place].series.items);
    ARRAY_REMOVE(tracks, place);
}

static void forget_unseen(track_list *tracks, int64_t before, uint64_t kept)
{
    for (size_t i = tracks->count; i--;) {
        if (tracks->items[i].last_seen < before && tracks->items[i].identity != kept)
            remove_track(tracks, i);
    }
}

static void cut_series(track_list *tracks, int64_t end)
{
    ARRAY_EACH(struct track, track, tracks) {
        track->last_seen = track->last_seen < end ? track->last_seen : end;
        ARRAY_EACH(struct series, series, &track->series)
            series->end = series->end < end ? series->end : end;
    }
}

static void go_back_before(struct history *history, double time_s)
{
    while (history->end > history->first &&
           history_moment(history, history->end - 1)->time_s >= time_s)
        history->end--;
    cut_series(&history->devices, history->end);
    cut_series(&history->clients, history->end);
    cut_series(&history->stacks, history->end);
}

void history_add(struct history *history, const struct erg_snapshot *snapshot, uint64_t open_client)
{
    struct moment moment = {seconds_if_known(snapshot->elapsed_ns),
                            seconds_if_known(snapshot->interval_ns)};
    if (isnan(moment.time_s))
        return;
    go_back_before(history, moment.time_s);
    forget_unseen(&history->devices, history->end - HISTORY_DEVICE_SAMPLES, 0);
    forget_unseen(&history->stacks, history->end - HISTORY_STACK_SAMPLES, 0);
    forget_unseen(&history->clients, history->end - SAMPLES_KEPT_UNSEEN, open_client);
    if (open_client && !history_find(&history->clients, open_client) &&
        history->clients.count == HISTORY_CLIENT_LIMIT)
        remove_track(&history->clients, 0);
    if (open_client)
        add_values(history, &history->clients, open_client, &(struct erg_values){0});

    add_values(history, &history->devices, TOTAL_IDENTITY, &snapshot->values);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        uint64_t identity = device_identity(device);
        add_values(history, &history->devices, identity, &device->values);
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            add_values(history, &history->clients, client_identity(identity, &client->values),
                       &client->values);
    }
    stacks_add(history, snapshot);
    history->moments[history->end++ % HISTORY_DEVICE_SAMPLES] = moment;
    if (history->end - history->first > HISTORY_DEVICE_SAMPLES)
        history->first++;
}

void history_clear(struct history *history)
{
    forget_unseen(&history->devices, INT64_MAX, 0);
    forget_unseen(&history->clients, INT64_MAX, 0);
    forget_unseen(&history->stacks, INT64_MAX, 0);
    free(history->stacks.items);
    free(history->devices.items);
    free(history->clients.items);
    arena_release(&history->arena);
    *history = (struct history){0};
}
