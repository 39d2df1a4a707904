#include "monitor/load.h"

#include <math.h>

/* The driver gives whole percents. */
static const double ROUNDING_RATIO = 0.005;

static size_t count_engine_counters(const struct raw_client *client)
{
    size_t count = 0;
    ARRAY_EACH(const struct raw_counter, counter, &client->counters)
        count += counter->metric == METRIC_ENGINE_BUSY;
    return count;
}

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

bool load_sum_up_client(const struct reading *reading, const struct raw_client *raw,
                        double interval_s, struct busy_time *sum, struct erg_values *client)
{
    bool complete = !raw->load_unknown &&
                    values_of(client, METRIC_ENGINE_BUSY).count >= count_engine_counters(raw);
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

void load_sum_up(const struct reading *reading, bool complete, struct erg_device *device)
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
