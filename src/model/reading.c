#include "model/reading.h"

#include <errno.h>
#include <string.h>

void reading_clear(struct reading *reading, int64_t time_ns)
{
    struct arena arena = reading->arena;
    arena_reset(&arena);
    *reading = (struct reading){.arena = arena, .time_ns = time_ns};
    reading->values.arena = &reading->arena;
}

void reading_put(struct reading *reading, enum metric metric, const char *label, double number)
{
    if (values_find(&reading->values, metric, label))
        return;
    if (metric_is_plausible(metric, number)) {
        values_set(&reading->values, metric, label, number);
        return;
    }
    const char *cause = arena_format(&reading->arena, "the driver says %g %s, which is impossible",
                                     number, metric_unit(metric)->symbol);
    reading_put_cause(reading, metric, label, cause);
}

void reading_put_counter(struct reading *reading, raw_counters *counters,
                         const struct raw_counter *counter)
{
    struct raw_counter copy = *counter;
    copy.label = arena_copy(&reading->arena, counter->label);
    if (!reading->arena.failed)
        ARENA_APPEND(&reading->arena, counters, &copy);
}

void reading_put_energy(struct reading *reading, const struct raw_energy *energy)
{
    struct raw_energy copy = *energy;
    copy.domain = arena_copy(&reading->arena, energy->domain);
    if (copy.domain)
        ARENA_APPEND(&reading->arena, &reading->energies, &copy);
}

void reading_put_missing(struct reading *reading, const struct missing_reading *missing)
{
    missing_add(&reading->missing, &reading->arena, missing);
}

void reading_put_cause(struct reading *reading, enum metric metric, const char *label,
                       const char *cause)
{
    reading_put_missing(reading, &(struct missing_reading){metric, label, .cause = cause});
}

struct raw_client reading_draft_client(struct reading *reading, uint64_t key)
{
    enum {
        USUAL_VALUES = 20
    };
    struct raw_client client = {.key = key, .values.arena = &reading->arena};
    values_reserve(&client.values, USUAL_VALUES);
    return client;
}

struct raw_client *reading_add_client(struct reading *reading, uint64_t key)
{
    struct raw_client client = reading_draft_client(reading, key);
    return ARENA_APPEND(&reading->arena, &reading->clients, &client);
}

size_t raw_client_count_engines(const struct raw_client *client)
{
    size_t count = 0;
    ARRAY_EACH(const struct raw_counter, counter, &client->counters)
        count += counter->metric == METRIC_ENGINE_BUSY;
    return count;
}

static const char *describe_error(int error)
{
    if (error == -EBADMSG)
        return "Not in the expected form";
    return error == -ENODATA ? "Empty" : strerror(-error);
}

void reading_put_failure(struct reading *reading, enum metric metric, const char *label,
                         const char *path, int error, const char *remedy)
{
    bool denied = error == -EACCES || error == -EPERM;
    struct missing_reading missing = {
        .metric = metric,
        .label = label,
        .cause = arena_format(&reading->arena, "%s: %s", path, describe_error(error)),
        .remedy = denied ? remedy : NULL,
        .needs_permission = denied && remedy,
    };
    reading_put_missing(reading, &missing);
}
