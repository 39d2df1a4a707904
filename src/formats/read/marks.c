#include "formats/read/marks.h"

#include <math.h>

enum {
    SUM_FIELDS = 4,  /* path, start, length and calls */
    EVENT_FIELDS = 5 /* path, start, length, track and depth */
};
/* Sums of two such times still fit. */
static const double LONGEST_NS = 1e18;

static double number_within(const json_t *value, double lowest, double highest)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= lowest && number <= highest ? number : NAN;
}

/* Gives `count` for a name that is not there. */
static size_t find_name(const char *const *names, size_t count, const json_t *text)
{
    size_t index = 0;
    while (index < count && !text_equal(names[index], json_string_value(text)))
        index++;
    return index;
}

static void add_path(struct mark_batch *batch, const json_t *object)
{
    double id = number_within(json_object_get(object, "id"), 1, MARK_PATH_LIMIT);
    double parent = number_within(json_object_get(object, "parent"), 0, MARK_PATH_LIMIT);
    size_t kind = find_name(MARK_KIND_NAMES, MARK_KIND_COUNT, json_object_get(object, "kind"));
    const char *name = json_string_value(json_object_get(object, "name"));
    struct mark_path *path =
        name && !isnan(id + parent) ? ARENA_PUSH(&batch->arena, &batch->paths) : NULL;
    if (path)
        *path = (struct mark_path){(uint32_t)id, (uint32_t)parent,
                                   kind < MARK_KIND_COUNT ? (enum mark_kind)kind : MARK_REGION,
                                   name, json_string_value(json_object_get(object, "device"))};
}

/* Takes the three fields that sums and events begin with. False if one is damaged. */
static bool take_call(const json_t *list, size_t at, double origin_s, struct mark_sum *call)
{
    double path = number_within(json_array_get(list, at), 1, MARK_PATH_LIMIT);
    double from_ns = number_within(json_array_get(list, at + 1), -origin_s * 1e9, LONGEST_NS);
    double length_ns = number_within(json_array_get(list, at + 2), 0, LONGEST_NS);
    if (isnan(path + from_ns + length_ns))
        return false;
    *call = (struct mark_sum){(int64_t)origin_s * NS_PER_S + (int64_t)from_ns, (int64_t)length_ns,
                              (uint32_t)path, 0};
    return true;
}

static void add_sums(struct mark_batch *batch, mark_sums *sums, const json_t *list, double origin_s)
{
    for (size_t at = 0; at < json_array_size(list); at += SUM_FIELDS) {
        struct mark_sum sum;
        double calls = number_within(json_array_get(list, at + 3), 0, UINT32_MAX);
        if (isnan(calls) || !take_call(list, at, origin_s, &sum)) {
            batch->faults[MARK_LOST_SUMS]++;
            continue;
        }
        sum.calls = (uint32_t)calls;
        mark_batch_add_sum(batch, sums, sum);
    }
}

static void add_events(struct mark_batch *batch, const json_t *list, double origin_s)
{
    for (size_t at = 0; at < json_array_size(list); at += EVENT_FIELDS) {
        struct mark_sum call;
        double track = number_within(json_array_get(list, at + 3), 0, MARK_TRACK_LIMIT - 1);
        double depth = number_within(json_array_get(list, at + 4), 0, MARK_DEPTH_LIMIT);
        if (isnan(track + depth) || !take_call(list, at, origin_s, &call))
            batch->faults[MARK_LOST_EVENTS]++;
        else
            mark_batch_add_event(batch, (struct mark_event){call.from_ns, call.length_ns, call.path,
                                                            (uint16_t)track, (uint16_t)depth});
    }
}

void marks_from_json(const json_t *line, struct mark_batch *batch)
{
    const json_t *paths = json_object_get(line, "paths");
    const json_t *timing = json_object_get(line, "timing");
    const json_t *faults = json_object_get(line, "faults");
    double origin_s = number_within(json_object_get(line, "origin_s"), 0, LATEST_MONOTONIC_S);
    for (size_t i = 0; i < json_array_size(paths); i++)
        add_path(batch, json_array_get(paths, i));
    add_sums(batch, &batch->bins, json_object_get(line, "bins"), origin_s);
    add_sums(batch, &batch->spans, json_object_get(line, "spans"), origin_s);
    add_events(batch, json_object_get(line, "events"), origin_s);
    for (size_t i = 0; i < json_array_size(timing); i++) {
        size_t bit = find_name(MARK_TIMING_NAMES, MARK_TIMING_COUNT, json_array_get(timing, i));
        batch->timing |= bit < MARK_TIMING_COUNT ? 1U << bit : 0;
    }
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        batch->faults[i] +=
            (uint64_t)fmax(number_within(json_object_get(faults, MARK_FAULT_NAMES[i]), 0, 1e18), 0);
}
