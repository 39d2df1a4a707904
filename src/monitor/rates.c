/* The rates, and from them the load of a device and of its clients, with where each came from. */
#include "monitor/rates.h"

#include <math.h>

/* A client's load added up over time. All zeroes is a client that has just appeared. */
struct busy_time {
    double busy_s;
    double known_s;
    double device_busy_s; /* in the same intervals */
};

/* The driver gives whole percents. */
static const double ROUNDING_RATIO = 0.005;

/* A ratio can pass 1 where a driver reports late or sums several rings, but not by this much. */
static const double HIGHEST_BELIEVABLE_RATIO = 16;

struct tracked_counter {
    struct raw_counter raw; /* as last read */
    struct counter counter;
    double rate;
};

struct counter_set {
    int64_t time_ns;
    size_t count;
    struct tracked_counter items[];
};

struct client_memory {
    uint64_t key; /* first, to be found by it */
    uint64_t owner;
    struct counter_set *counters;
    struct busy_time busy_time;
};

/*
 * Each of the driver's notes gives all of the device's load to one client, so a share is binomial.
 * The interval is Agresti and Coull's, which holds for few notes and near the ends.
 */
static double half_interval(double ratio, double device_ratio, double note_count)
{
    double whole = fmax(fmax(device_ratio, ratio), ROUNDING_RATIO);
    double share = (ratio / whole * note_count + 2) / (note_count + 4);
    return fmax(1.96 * whole * sqrt(share * (1 - share) / (note_count + 4)), ROUNDING_RATIO);
}

static void add_busy_time(struct busy_time *sum, const struct reading *reading, double interval_s,
                          struct erg_values *client)
{
    double ratio = values_get(client, METRIC_BUSY, NULL);
    double device_ratio = values_get(&reading->values, METRIC_BUSY, NULL);
    if (!isnan(ratio) && interval_s > 0) {
        sum->busy_s += ratio * interval_s;
        sum->known_s += interval_s;
        sum->device_busy_s += fmax(device_ratio, ratio) * interval_s;
    }
    if (sum->known_s > 0) {
        values_set(client, METRIC_BUSY_TIME, NULL, sum->busy_s);
        values_set(client, METRIC_MEAN_BUSY, NULL, fmin(sum->busy_s / sum->known_s, 1));
    }
    if (reading->load_notes_per_s == 0)
        return;
    if (!isnan(ratio))
        values_set(
            client, METRIC_BUSY_UNCERTAINTY, NULL,
            half_interval(ratio, device_ratio, reading->load_notes_per_s * reading->load_window_s));
    if (sum->known_s > 0)
        values_set(client, METRIC_MEAN_BUSY_UNCERTAINTY, NULL,
                   half_interval(sum->busy_s / sum->known_s, sum->device_busy_s / sum->known_s,
                                 reading->load_notes_per_s * sum->known_s));
}

/*
 * Gives a client that has its rates its load, the sums over time, and how sure those are where the
 * driver only samples. Says whether every engine that the client counts has a rate.
 */
static bool load_sum_up_client(const struct reading *reading, const struct raw_client *raw,
                               double interval_s, struct busy_time *sum, struct erg_values *client)
{
    bool complete = !raw->load_unknown &&
                    values_of(client, METRIC_ENGINE_BUSY).count >= raw_client_count_engines(raw);
    if (complete && !values_has(client, METRIC_BUSY))
        values_set(client, METRIC_BUSY, NULL, values_highest(client, METRIC_ENGINE_BUSY));
    add_busy_time(sum, reading, interval_s, client);
    return complete;
}

static void add_up_engines(struct erg_device *device)
{
    struct erg_values *values = &device->values;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        struct value_range engines = values_of(&client->values, METRIC_ENGINE_BUSY);
        ARRAY_EACH(const struct erg_value, engine, &engines) {
            double others = fmax(values_get(values, METRIC_ENGINE_BUSY, engine->label), 0);
            values_set(values, METRIC_ENGINE_BUSY, engine->label, fmin(others + engine->number, 1));
        }
    }
}

/* The engine that could not be read may be the busiest. */
static bool lacks_an_engine(const struct reading *reading, const struct erg_values *values)
{
    ARRAY_EACH(const struct missing_reading, missing, &reading->missing) {
        if (missing->metric == METRIC_ENGINE_BUSY && missing->label &&
            !values_find(values, missing->metric, missing->label))
            return true;
    }
    return false;
}

/* `device` has its rates and clients. `complete` says that the load of every client is known. */
static void load_sum_up(const struct reading *reading, bool complete, struct erg_device *device)
{
    struct erg_values *values = &device->values;
    enum busy_method method = BUSY_FROM_DRIVER;
    bool from_clients =
        !values_has(values, METRIC_ENGINE_BUSY) && reading->client_view != CLIENTS_NO_LOAD;
    if (from_clients) {
        add_up_engines(device);
        method = complete ? BUSY_FROM_CLIENTS : BUSY_FROM_VISIBLE_CLIENTS;
    }
    double busiest = values_highest(values, METRIC_ENGINE_BUSY);
    if (!isnan(busiest))
        device_set_engine_busy_method(device, method);
    else if (from_clients && complete && !device->clients.count)
        busiest = 0;

    if (values_has(values, METRIC_BUSY)) {
        device_set_busy_method(device, BUSY_FROM_DRIVER);
    } else if (!isnan(busiest) && (from_clients || !lacks_an_engine(reading, values))) {
        values_set(values, METRIC_BUSY, NULL, busiest);
        device_set_busy_method(device, method);
    }
}

static const struct tracked_counter *find_counter(const struct counter_set *set,
                                                  const struct raw_counter *raw)
{
    for (size_t i = 0; set && i < set->count; i++) {
        const struct raw_counter *known = &set->items[i].raw;
        if (known->metric == raw->metric && text_equal(known->label, raw->label))
            return &set->items[i];
    }
    return NULL;
}

/* What the other terms gained meanwhile cannot be told from the loss. */
static bool has_lost_a_term(const struct raw_counter *before, const struct raw_counter *now)
{
    return now->term_count < before->term_count || (now->term_count && now->count < before->count);
}

static double advance(struct tracked_counter *tracked, const struct raw_counter *raw)
{
    /* A clock that went back, as total cycles do in a reset, leaves nothing to divide by. */
    bool has_clock_failed = raw->clock <= tracked->raw.clock;
    bool may_have_turned = raw->turn && raw->clock - tracked->raw.clock >= raw->turn;
    if (has_clock_failed || may_have_turned || has_lost_a_term(&tracked->raw, raw))
        tracked->counter.started = false;
    double clock_gain = (double)(raw->clock - tracked->raw.clock);
    enum unit unit = metric_info(raw->metric)->unit;

    struct counter_traits traits = {.may_stand_still = true, .catches_up = true};
    if (unit == UNIT_RATIO)
        traits.most_per_s = HIGHEST_BELIEVABLE_RATIO / raw->scale * clock_gain /
                            seconds_of(raw->time_ns - tracked->raw.time_ns);
    struct counter_step step =
        counter_advance(&tracked->counter, &traits, raw->count, raw->time_ns);
    if (step.event != COUNTER_MOVED || !step.span_ns)
        return NAN;
    double rate = (double)step.gained * raw->scale / clock_gain;
    return unit == UNIT_RATIO ? fmin(rate, 1) : rate;
}

static struct tracked_counter follow(const struct counter_set *before,
                                     const struct raw_counter *raw)
{
    struct tracked_counter tracked = {.raw.time_ns = raw->time_ns - 1};
    const struct tracked_counter *known = find_counter(before, raw);
    if (known) {
        tracked = *known;
    } else if (before && raw->starts_at_zero && before->time_ns < raw->time_ns) {
        tracked.raw.time_ns = before->time_ns;
        tracked.raw.clock = (uint64_t)before->time_ns;
        counter_advance(&tracked.counter, &(struct counter_traits){0}, 0, before->time_ns);
    }
    /* A source repeats a reading that it may not refresh yet; then the last rate stands. */
    if (tracked.raw.time_ns != raw->time_ns)
        tracked.rate = advance(&tracked, raw);
    tracked.raw = *raw;
    return tracked;
}

static void put_rate(const struct tracked_counter *tracked, struct erg_values *values)
{
    const struct raw_counter *raw = &tracked->raw;
    if (isnan(tracked->rate))
        return;
    if (metric_info(raw->metric)->unit == UNIT_LIST)
        values_add_word(values, raw->metric, NULL, tracked->rate > 0 ? raw->label : NULL);
    else
        values_set_if_plausible(values, raw->metric, raw->label, tracked->rate);
}

static struct counter_set *follow_all(struct arena *arena, const struct counter_set *before,
                                      const raw_counters *counters, int64_t time_ns,
                                      struct erg_values *values)
{
    struct counter_set *set =
        arena_alloc(arena, sizeof *set + counters->count * sizeof *set->items);
    if (!set)
        return NULL;
    set->time_ns = counters->count ? counters->items[0].time_ns : time_ns;
    ARRAY_EACH(const struct raw_counter, raw, counters) {
        struct tracked_counter *tracked = &set->items[set->count++];
        *tracked = follow(before, raw);
        put_rate(tracked, values);
        tracked->raw.label = arena_copy(arena, raw->label);
    }
    return set;
}

static struct client_memory recall(const struct rates *rates, const struct raw_client *raw)
{
    const struct client_memory *known = ARRAY_SEARCH(&rates->clients, &raw->key, order_u64s);
    return known ? *known : (struct client_memory){.key = raw->key, .owner = raw->owner};
}

/* Gives whether the client's load is wholly known. */
static bool report_client(const struct rates *before, struct rates *after,
                          const struct reading *reading, const struct raw_client *raw,
                          struct erg_values *client)
{
    struct client_memory memory = recall(before, raw);
    values_merge(client, &raw->values);
    memory.counters =
        follow_all(&after->arena, memory.counters, &raw->counters, reading->time_ns, client);
    /* The engine counters pass to the next holder, but CPU time is each process's own. */
    if (memory.owner != raw->owner)
        values_remove(client, METRIC_CPU);
    memory.owner = raw->owner;
    double interval_s = before->device ? seconds_of(reading->time_ns - before->time_ns) : 0;
    bool complete = load_sum_up_client(reading, raw, interval_s, &memory.busy_time, client);

    ARENA_APPEND(&after->arena, &after->clients, &memory);
    return complete;
}

/* Unknown is not idle: some drivers tell only who has the device open. */
static bool is_idle(const struct erg_values *values, const struct raw_client *raw)
{
    double most = fmax(values_highest(values, METRIC_ENGINE_BUSY),
                       fmax(values_highest(values, METRIC_MEMORY_RESIDENT),
                            values_highest(values, METRIC_MEMORY_TOTAL)));
    return most == 0 && !raw->load_unknown;
}

void rates_report(struct rates *rates, const struct reading *reading, bool all,
                  struct erg_device *device)
{
    struct rates before = *rates;
    *rates = (struct rates){.time_ns = reading->time_ns};
    struct arena *arena = &rates->arena;

    values_merge(&device->values, &reading->values);
    rates->device =
        follow_all(arena, before.device, &reading->counters, reading->time_ns, &device->values);
    bool complete = reading->client_view == CLIENTS_ALL;
    ARRAY_EACH(const struct raw_client, raw, &reading->clients) {
        struct erg_client *client = device_add_client(device);
        if (!client)
            break;
        complete &= report_client(&before, rates, reading, raw, &client->values);
        client->key = raw->key;
        client->serves_others = raw->serves_others;
        client->is_unwanted = raw->excluded || (!all && is_idle(&client->values, raw));
    }
    load_sum_up(reading, complete, device);
    ARRAY_SORT(&rates->clients, order_u64s);
    if (arena->failed)
        rates_release(rates);
    rates_release(&before);
}

void rates_forget(struct rates *rates)
{
    rates->device = NULL;
    ARRAY_EACH(struct client_memory, client, &rates->clients)
        client->counters = NULL;
}

void rates_release(struct rates *rates)
{
    arena_release(&rates->arena);
    *rates = (struct rates){0};
}
