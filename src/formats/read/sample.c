#include "formats/read/sample.h"

#include <errno.h>
#include <math.h>
#include <string.h>

struct taker {
    struct reader *reader;
    const struct index *metrics;
    size_t client_count;
};

bool sample_keys_prepare(struct sample_keys *keys)
{
    for (enum metric metric = (enum metric)keys->metrics.count; metric < METRIC_COUNT; metric++) {
        enum metric *row =
            index_add(&keys->metrics, &keys->arena, metric_info(metric)->key, sizeof *row);
        if (!row)
            return false;
        *row = metric;
    }
    return true;
}

void sample_keys_release(void *state)
{
    struct sample_keys *keys = state;
    index_release(&keys->metrics);
    arena_release(&keys->arena);
}

static const char *join_words(struct arena *arena, const json_t *words)
{
    size_t size = 1;
    for (size_t i = 0; i < json_array_size(words); i++)
        size += json_string_length(json_array_get(words, i)) + 1;
    char *list = arena_alloc(arena, size), *end = list;
    for (size_t i = 0; list && i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (word)
            end = stpcpy(stpcpy(end, end > list ? " " : ""), word);
    }
    return list;
}

static void take_value(struct erg_values *values, enum metric metric, const char *label,
                       const json_t *json)
{
    struct erg_value value = {metric, label, NULL, NAN};
    enum unit unit = metric_info(metric)->unit;
    if (unit == UNIT_TEXT)
        value.text = arena_copy(values->arena, json_string_value(json));
    else if (unit == UNIT_LIST)
        value.text = json_is_array(json) ? join_words(values->arena, json) : NULL;
    else if (unit == UNIT_FLAG && json_is_boolean(json))
        value.number = json_is_true(json);
    else if (unit != UNIT_FLAG)
        value.number = number_of_json(json);
    if (value.text || metric_is_plausible(metric, value.number))
        values_add_new(values, value);
}

static void take_named_values(const struct taker *taker, struct erg_values *values,
                              enum metric metric, json_t *map)
{
    if (json_object_size(map) > READER_MOST_NAMES) {
        reader_refuse_line(taker->reader, "has more than %d names in '%s'", READER_MOST_NAMES,
                           metric_info(metric)->key);
        return;
    }
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        take_value(values, metric, json_object_iter_key(at), json_object_iter_value(at));
}

static void take_values(const struct taker *taker, struct erg_values *values, enum scope scope,
                        json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const enum metric *metric = index_find(taker->metrics, json_object_iter_key(at));
        if (!metric || !(metric_info(*metric)->scopes & scope))
            continue;
        if (metric_info(*metric)->per_name)
            take_named_values(taker, values, *metric, json_object_iter_value(at));
        else
            take_value(values, *metric, NULL, json_object_iter_value(at));
    }
}

/* Both lists are in order of time. */
static void take_points(struct erg_device *device, const json_t *pairs, const json_t *gap_ends)
{
    size_t next_gap = 0;
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        double joules = number_of_json(json_array_get(json_array_get(pairs, i), 1));
        double time_s = json_number_value(json_array_get(json_array_get(pairs, i), 0));
        if (!(time_s > 0 && time_s < LATEST_MONOTONIC_S) ||
            !metric_is_plausible(METRIC_ENERGY, joules))
            continue;
        struct energy_point point = {ns_of_written(time_s), joules, false};
        for (; next_gap < json_array_size(gap_ends) &&
               json_number_value(json_array_get(gap_ends, next_gap)) <= time_s;
             next_gap++)
            point.follows_gap = true;
        device_add_point(device, point);
    }
}

static void take_clients(struct taker *taker, struct erg_device *device, const json_t *clients,
                         struct erg_client *(*add)(struct erg_device *))
{
    for (size_t i = 0; i < json_array_size(clients) && taker->client_count <= READER_MOST_CLIENTS;
         i++) {
        json_t *member = json_array_get(clients, i);
        struct erg_client *client = json_is_object(member) ? add(device) : NULL;
        taker->client_count += client != NULL;
        if (client)
            take_values(taker, &client->values, SCOPE_CLIENT, member);
    }
}

static void take_device(struct taker *taker, struct erg_device *device, json_t *object)
{
    values_reserve(&device->values, SAMPLE_USUAL_DEVICE_VALUES);
    take_values(taker, &device->values, SCOPE_DEVICE, object);
    take_points(device, json_object_get(object, "energy_steps"),
                json_object_get(object, "energy_gap_ends"));
    take_clients(taker, device, json_object_get(object, "clients"), device_add_client);
    take_clients(taker, device, json_object_get(object, "corrections"), device_add_correction);
}

struct erg_snapshot *sample_from_json(struct reader *reader, struct sample_keys *keys, json_t *line)
{
    struct taker taker = {reader, &keys->metrics, 0};
    struct erg_snapshot *snapshot = sample_keys_prepare(keys) ? snapshot_new() : NULL;
    if (!snapshot) {
        reader_fail(reader, ENOMEM);
        return NULL;
    }
    take_values(&taker, &snapshot->values, SCOPE_SAMPLE, line);
    const json_t *devices = json_object_get(line, "devices");
    for (size_t i = 0;
         i < json_array_size(devices) && snapshot->devices.count <= READER_MOST_DEVICES; i++) {
        json_t *member = json_array_get(devices, i);
        struct erg_device *device =
            member_text(member, "id") ? snapshot_add_device(snapshot) : NULL;
        if (device)
            take_device(&taker, device, member);
    }
    if (reader_accepts(reader, snapshot) && !reader_failed(reader))
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}
