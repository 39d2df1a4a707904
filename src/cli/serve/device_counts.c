#include "cli/serve/device_counts.h"

#include "monitor/shares/members.h"

void device_counts_init(struct device_counts *counts, struct arena *arena,
                        const struct erg_device *device)
{
    const struct label *id = labels_add(arena, NULL, "device", device->id);
    *counts = (struct device_counts){
        .id = arena_copy(arena, device->id),
        .labels = labels_add(arena, id, "kind", device_kind_name(device->kind)),
        .sums.arena = arena,
        .energy_sums = {{.arena = arena}, {.arena = arena}},
        .counted.arena = arena,
        .given.arena = arena,
    };
}

/* Watts and joules can be added up over the devices that are `in_total`. */
static bool adds_up(enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    return !info->per_name && (info->unit == UNIT_WATTS || info->unit == UNIT_JOULES);
}

/* A source counts events from 0 again when it opens a device anew. */
static void notice_restarts(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(struct erg_value, counted, &counts->counted.list) {
        double count = values_get(&device->values, counted->metric, counted->label);
        bool has_restarted = isnan(count) ? device->state == STATE_ACTIVE : count < counted->number;
        if (metric_info(counted->metric)->unit == UNIT_COUNT && has_restarted)
            counted->number = 0;
    }
}

/* A process's counter cannot fall, so what it is given back must not count again as idle. */
static void skip_refunds(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        struct consumption gain = correction_gain(&correction->values);
        double joules = fmin(gain.energy_j, gain.cpu_energy_j);
        if (joules < 0)
            values_add(&counts->counted, METRIC_IDLE_ENERGY, NULL, -joules);
    }
}

/* Joules stay under the `in_total` that they were gathered with. */
static void add_totals(struct device_counts *counts, const struct erg_device *device)
{
    struct erg_values *energy_sums =
        &counts->energy_sums[values_flag(&device->values, METRIC_IN_TOTAL)];
    ARRAY_EACH(const struct erg_value, value, &device->values.list) {
        if (metric_info(value->metric)->kind != KIND_TOTAL)
            continue;
        double counted = fmax(values_get(&counts->counted, value->metric, value->label), 0);
        values_add(adds_up(value->metric) ? energy_sums : &counts->sums, value->metric,
                   value->label, fmax(value->number - counted, 0));
        if (value->metric == METRIC_ENERGY)
            counts->gained_j = fmax(value->number - counted, 0);
        values_set(&counts->counted, value->metric, value->label, fmax(counted, value->number));
    }
}

/* What the device has never given is missing, and is no error. */
static void count_errors(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(const struct missing_reading, missing, &device->missing) {
        bool was_given = missing->label
                             ? values_find(&counts->given, missing->metric, missing->label) != NULL
                             : values_has(&counts->given, missing->metric);
        counts->read_errors += was_given && !missing->title;
    }
    ARRAY_EACH(const struct erg_value, value, &device->values.list)
        values_set(&counts->given, value->metric, value->label, 1);
}

/* A device whose vendor's library has failed is still active, but has none of these. */
static bool has_answered(const struct device_counts *counts, const struct erg_device *device)
{
    static const enum metric signs[] = {METRIC_BUSY, METRIC_POWER, METRIC_MEMORY_USED};
    if (device->state != STATE_ACTIVE)
        return device->state == STATE_ASLEEP || device->state == STATE_RESTING;
    bool had_any = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (values_has(&device->values, signs[i]))
            return true;
        had_any |= values_has(&counts->given, signs[i]);
    }
    return !had_any || !device->missing.count;
}

/* A client that comes back goes on with its GPU's sums for as long as the shares remember it. */
static void forget_unlisted(struct device_counts *counts, double interval_s)
{
    size_t kept = 0;
    ARRAY_EACH(struct client_count, count, &counts->clients) {
        if (count->unlisted_s > 0)
            count->counted.cpu_energy_j = count->counted.busy_s = 0;
        if (count->unlisted_s > MEMBER_MEMORY_S)
            continue;
        count->unlisted_s += interval_s;
        counts->clients.items[kept++] = *count;
    }
    counts->clients.count = kept;
}

static struct client_count *find_or_add_client(struct device_counts *counts, uint64_t key)
{
    struct client_count *count = ARRAY_SEARCH(&counts->clients, &key, order_u64s);
    if (count)
        return count;
    count = ARRAY_INSERT(&counts->clients, ARRAY_LOWER_BOUND(&counts->clients, &key, order_u64s));
    if (count)
        *count = (struct client_count){.key = key};
    return count;
}

static void list_clients(struct device_counts *counts, const struct erg_device *device,
                         double interval_s, struct arena *arena, group_members *clients)
{
    if (!device->clients.count && device->state != STATE_ACTIVE)
        return;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        struct client_count *count = find_or_add_client(counts, client->key);
        if (!count) {
            arena->failed = true;
            return;
        }
        count->unlisted_s = 0;
        struct consumption gain = client_gain(&client->values, &count->counted);
        ARENA_APPEND(arena, clients, &(struct group_member){&client->values, device, gain});
    }
    forget_unlisted(counts, interval_s);
}

/* A correction can be negative, and a counter must not fall. */
static void list_corrections(const struct erg_device *device, struct arena *arena,
                             group_members *clients)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        struct consumption gain = correction_gain(&correction->values);
        if (gain.energy_j < 0 || gain.cpu_energy_j < 0)
            gain.energy_j = gain.cpu_energy_j = NAN;
        ARENA_APPEND(arena, clients, &(struct group_member){&correction->values, device, gain});
    }
}

static void add_values(const struct device_counts *counts, const struct erg_values *values,
                       bool in_total, bool are_counters, struct series_list *series)
{
    const struct label *energy_labels =
        labels_add(series->arena, counts->labels, "in_total", in_total ? "true" : "false");
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        if (are_counters == (metric_info(value->metric)->kind == KIND_TOTAL))
            series_list_add_value(series, SERIES_DEVICE_METRIC,
                                  adds_up(value->metric) ? energy_labels : counts->labels, value);
    }
}

/* `device` is NULL once the samples no longer list it. */
static void add_series(const struct device_counts *counts, const struct erg_device *device,
                       struct series_list *series)
{
    const struct label *labels = counts->labels;
    for (enum device_state state = STATE_ACTIVE; state <= STATE_LOST; state++)
        series_list_add(series, SERIES_DEVICE_STATE,
                        labels_add(series->arena, labels, "state", device_state_name(state)),
                        state == (device ? device->state : STATE_LOST));
    series_list_add(series, SERIES_READ_ERRORS, labels, (double)counts->read_errors);
    add_values(counts, &counts->sums, false, true, series);
    for (int in_total = 0; in_total < 2; in_total++)
        add_values(counts, &counts->energy_sums[in_total], in_total, true, series);
    if (!device)
        return;
    const struct erg_values *values = &device->values;
    add_values(counts, values, values_flag(values, METRIC_IN_TOTAL), false, series);
    series_list_add(series, SERIES_DEVICE_INFO, labels_add_facts(series->arena, labels, values), 1);
    series_list_add(series, SERIES_MISSING_READINGS, labels, (double)device->missing.count);
}

void device_counts_add(struct device_counts *counts, const struct erg_snapshot *snapshot,
                       struct series_list *series, group_members *clients)
{
    const struct erg_device *device = snapshot_find_device(snapshot, counts->id);
    counts->gained_j = NAN;
    if (device) {
        if (has_answered(counts, device))
            counts->answered_ns = snapshot->elapsed_ns;
        else
            counts->read_errors++;
        count_errors(counts, device);
        notice_restarts(counts, device);
        skip_refunds(counts, device);
        add_totals(counts, device);
        values_add(&counts->sums, METRIC_BUSY_TIME, NULL,
                   values_number(&device->values, METRIC_BUSY) * seconds_of(snapshot->interval_ns));
        list_clients(counts, device, seconds_of(snapshot->interval_ns), series->arena, clients);
        list_corrections(device, series->arena, clients);
    }
    add_series(counts, device, series);
}
