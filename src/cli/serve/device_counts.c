#include "cli/serve/device_counts.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "formats/write/prometheus.h"
#include "model/reading.h"

void device_counts_init(struct device_counts *counts, struct arena *arena,
                        const struct erg_device *device)
{
    struct buffer labels = {0};
    prometheus_add_label(&labels, "device", device->id);
    prometheus_add_label(&labels, "kind", values_text(&device->values, METRIC_KIND));
    *counts = (struct device_counts){
        .id = arena_copy(arena, device->id),
        .labels = prometheus_keep_labels(arena, &labels),
        .sums.arena = arena,
        .energy_sums = {{.arena = arena}, {.arena = arena}},
        .counted.arena = arena,
    };
}

void device_counts_release(struct device_counts *counts)
{
    index_release(&counts->known_names);
    free(counts->clients.items);
}

static bool is_in_state(const struct erg_device *device, enum device_state state)
{
    return text_equal(values_text(&device->values, METRIC_STATE), device_state_name(state));
}

/* A sum of joules may step back by a rounding, which must not pass for a new start. */
static double take_gain(double *counted, double total)
{
    double gain = isnan(total) ? NAN : fmax(total - *counted, 0);
    *counted = fmax(*counted, total);
    return gain;
}

/* A source counts events from 0 again when it opens a device anew. */
static void notice_restarts(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(struct erg_value, counted, &counts->counted.list) {
        double count = values_get(&device->values, counted->metric, counted->label);
        bool has_restarted =
            isnan(count) ? is_in_state(device, STATE_ACTIVE) : count < counted->number;
        if (metric_info(counted->metric)->unit == UNIT_COUNT && has_restarted)
            counted->number = 0;
    }
}

/* A process's counter cannot fall, so what it is given back must not count again as idle. */
static void skip_refunds(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        double joules = fmin(values_number(&correction->values, METRIC_ENERGY_CORRECTION),
                             values_number(&correction->values, METRIC_CPU_ENERGY_CORRECTION));
        if (joules < 0)
            values_add(&counts->counted, METRIC_IDLE_ENERGY, NULL, -joules);
    }
}

static void add_totals(struct device_counts *counts, const struct erg_device *device)
{
    struct erg_values *energy_sums =
        &counts->energy_sums[values_flag(&device->values, METRIC_IN_TOTAL)];
    ARRAY_EACH(const struct erg_value, value, &device->values.list) {
        if (metric_info(value->metric)->kind != KIND_TOTAL)
            continue;
        double counted = fmax(values_get(&counts->counted, value->metric, value->label), 0);
        values_add(prometheus_adds_up(value->metric) ? energy_sums : &counts->sums, value->metric,
                   value->label, take_gain(&counted, value->number));
        values_set(&counts->counted, value->metric, value->label, counted);
    }
}

static struct short_text name_key(enum metric metric, const char *label)
{
    return short_text("%d %s", (int)metric, label);
}

/* What the device has never given is missing, and is no error. */
static void count_errors(struct device_counts *counts, const struct erg_device *device)
{
    ARRAY_EACH(const struct missing_reading, missing, &device->missing) {
        bool was_known = missing->label
                             ? index_find(&counts->known_names,
                                          name_key(missing->metric, missing->label).text) != NULL
                             : counts->was_known[missing->metric];
        counts->read_errors += was_known && !missing->title;
    }
    ARRAY_EACH(const struct erg_value, value, &device->values.list) {
        counts->was_known[value->metric] = true;
        if (!value->label)
            continue;
        struct short_text key = name_key(value->metric, value->label);
        if (!index_find(&counts->known_names, key.text))
            index_add(&counts->known_names, counts->sums.arena, key.text, 1);
    }
}

/* A device whose vendor's library has failed is still active, but has none of these. */
static bool has_answered(const struct device_counts *counts, const struct erg_device *device)
{
    static const enum metric signs[] = {METRIC_BUSY, METRIC_POWER, METRIC_MEMORY_USED};
    if (!is_in_state(device, STATE_ACTIVE))
        return is_in_state(device, STATE_ASLEEP) || is_in_state(device, STATE_RESTING);
    bool had_any = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (values_has(&device->values, signs[i]))
            return true;
        had_any |= counts->was_known[signs[i]];
    }
    return !had_any || !device->missing.count;
}

static int compare_keys(const void *a, const void *b)
{
    return ORDER_OF(((const struct client_count *)a)->key, ((const struct client_count *)b)->key);
}

static struct client_count recall(const struct device_counts *counts, uint64_t key)
{
    struct client_count fresh = {.key = key};
    size_t index = ARRAY_LOWER_BOUND(&counts->clients, &fresh, compare_keys);
    bool found = index < counts->clients.count && counts->clients.items[index].key == key;
    return found ? counts->clients.items[index] : fresh;
}

static struct client_gain gain_of(const struct erg_values *client, struct client_count *count,
                                  double interval_s)
{
    double busy_s =
        values_flag(client, METRIC_ENDED)
            ? values_number(client, METRIC_LIFETIME_BUSY) * values_number(client, METRIC_RUN_TIME)
            : values_number(client, METRIC_BUSY) * interval_s;
    return (struct client_gain){
        client, take_gain(&count->energy_j, values_number(client, METRIC_ENERGY)),
        take_gain(&count->cpu_energy_j, values_number(client, METRIC_CPU_ENERGY)), busy_s};
}

/* A client is forgotten just when monitor/shares/shares.c forgets its sums. */
static void follow_clients(struct device_counts *counts, const struct erg_device *device,
                           double interval_s, struct arena *scratch, client_gains *gains)
{
    if (!device->clients.count && !is_in_state(device, STATE_ACTIVE))
        return;
    struct client_count *now = calloc(device->clients.count + 1, sizeof *now);
    if (!now) {
        scratch->failed = true;
        return;
    }
    for (size_t i = 0; i < device->clients.count; i++) {
        struct client_gain *gain = ARENA_PUSH(scratch, gains);
        now[i] = recall(counts, device->clients.items[i].key);
        if (gain)
            *gain = gain_of(&device->clients.items[i].values, &now[i], interval_s);
    }
    free(counts->clients.items);
    counts->clients.items = now;
    counts->clients.count = counts->clients.capacity = device->clients.count;
    ARRAY_SORT(&counts->clients, compare_keys);
}

static void add_corrections(const struct erg_device *device, struct arena *scratch,
                            client_gains *gains)
{
    ARRAY_EACH(const struct erg_client, correction, &device->corrections) {
        const struct erg_values *values = &correction->values;
        struct client_gain *gain = ARENA_PUSH(scratch, gains);
        if (gain)
            *gain = (struct client_gain){values, values_number(values, METRIC_ENERGY_CORRECTION),
                                         values_number(values, METRIC_CPU_ENERGY_CORRECTION), NAN};
    }
}

void device_counts_add(struct device_counts *counts, const struct erg_values *sample,
                       const struct erg_device *device, struct arena *scratch, client_gains *gains)
{
    double interval_s = values_number(sample, METRIC_INTERVAL);
    counts->latest = device;
    if (has_answered(counts, device))
        counts->answered_s = values_number(sample, METRIC_ELAPSED);
    else
        counts->read_errors++;
    count_errors(counts, device);
    notice_restarts(counts, device);
    skip_refunds(counts, device);
    add_totals(counts, device);
    values_add(&counts->sums, METRIC_BUSY_TIME, NULL,
               values_number(&device->values, METRIC_BUSY) * interval_s);
    follow_clients(counts, device, interval_s, scratch, gains);
    add_corrections(device, scratch, gains);
}
