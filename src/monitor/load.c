#include "monitor/load.h"

#include <math.h>

static size_t count_engine_counters(const struct raw_client *client)
{
    size_t count = 0;
    ARRAY_EACH(const struct raw_counter, counter, &client->counters)
        count += counter->metric == METRIC_ENGINE_BUSY;
    return count;
}

/* Sets the client's load, and says whether every engine that it counts has a rate. */
static bool sum_up_client(const struct raw_client *raw, struct erg_values *values)
{
    bool complete = !raw->load_unknown &&
                    values_of(values, METRIC_ENGINE_BUSY).count >= count_engine_counters(raw);
    if (complete && !values_has(values, METRIC_BUSY))
        values_set(values, METRIC_BUSY, NULL, values_highest(values, METRIC_ENGINE_BUSY));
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

void load_sum_up(const struct reading *reading, struct erg_device *device)
{
    bool complete = reading->client_view == CLIENTS_ALL;
    for (size_t i = 0; i < device->clients.count; i++)
        complete &= sum_up_client(&reading->clients.items[i], &device->clients.items[i].values);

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
