/* intel_gpu_top's JSON. */
#include <math.h>
#include <string.h>

#include "formats/read/import/intel_sample.h"

static void add_figure(struct intel_sample *sample, const struct intel_group *group, void *member)
{
    const json_t *object = json_object_iter_value(member);
    double numbers[INTEL_MOST_MEMBERS] = {0};
    for (size_t i = 0; group->members[i].key; i++)
        numbers[i] = import_number(object, group->members[i].key);
    /* Early versions have one power, the GPU's. */
    if (group == &INTEL_POWER)
        numbers[0] = fmax(numbers[0], import_number(object, "value"));
    intel_sample_add(sample, group, json_object_iter_key(member), numbers);
}

/* The figure of that group, and those of each GT. */
static void add_group(struct intel_sample *sample, const struct intel_group *group, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *rest = text_after(json_object_iter_key(at), group->key);
        if (rest && (!*rest || (group->gt_width && text_after(rest, "-gt"))))
            add_figure(sample, group, at);
    }
}

/* A client's load is summed over the engines of a class, whose number only -p tells. */
static void add_client(struct intel_sample *sample, json_t *object)
{
    struct erg_device *gpu = intel_sample_gpu(sample);
    struct erg_client *added = gpu ? device_add_client(gpu) : NULL;
    if (!added)
        return;
    struct erg_values *client = &added->values;
    json_t *classes = json_object_get(object, "engine-classes");
    const json_t *memory = json_object_get(object, "memory");
    import_set(client, METRIC_PID, NULL, import_number(object, "pid"));
    values_set_text(client, METRIC_NAME, member_text(object, "name"));
    import_keys(client, INTEL_MEMORY, "system", json_object_get(memory, "system"));
    import_keys(client, INTEL_MEMORY, "vram", json_object_get(memory, "local"));
    for (void *at = json_object_iter(classes); at; at = json_object_iter_next(classes, at)) {
        const struct intel_engine *engine = intel_find_engine(json_object_iter_key(at), &(int){0});
        double count = engine ? fmax(sample->instance_counts[engine - INTEL_ENGINES], 1) : 1;
        double ratio = import_number(json_object_iter_value(at), "busy") / 100 / count;
        import_set(client, METRIC_ENGINE_BUSY, engine ? engine->name : json_object_iter_key(at),
                   ratio > 1 ? 1 : ratio);
    }
    import_set(client, METRIC_BUSY, NULL, values_highest(client, METRIC_ENGINE_BUSY));
}

static void add_object(struct intel_sample *sample, json_t *object)
{
    json_t *engines = json_object_get(object, "engines"),
           *clients = json_object_get(object, "clients");
    for (const struct intel_group *const *group = INTEL_GROUPS; *group; group++)
        add_group(sample, *group, object);
    for (void *at = json_object_iter(engines); at; at = json_object_iter_next(engines, at))
        add_figure(sample, &INTEL_ENGINE, at);
    size_t count = 0;
    for (void *at = json_object_iter(clients); at && count++ <= READER_MOST_CLIENTS;
         at = json_object_iter_next(clients, at))
        add_client(sample, json_object_iter_value(at));
    if (member_flag(object, "simulated"))
        snapshot_set_simulated(sample->snapshot);
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct import *import = reader->state;
    import->objects.first_key = "\"period\"";
    import->objects.raw_key = "\"name\"";
    for (json_t *object; (object = objects_next(&import->objects, reader));) {
        double duration_ms = import_number(json_object_get(object, "period"), "duration");
        if (!(duration_ms >= 0 && duration_ms < 1e9)) {
            reader_note_damage(reader, import->objects.place);
            continue;
        }
        struct intel_sample sample = {snapshot_new(),
                                      .is_discrete = member_flag(object, "discrete")};
        if (!reader_accepts(reader, sample.snapshot))
            return NULL;
        add_object(&sample, object);
        intel_sample_finish(import, &sample, duration_ms / 1000);
        return sample.snapshot;
    }
    return NULL;
}

static bool recognises(const char *start)
{
    return strstr(start, "\"period\"") && strstr(start, "\"duration\"");
}

const struct format INTEL_JSON_FORMAT = {"intel_gpu_top", recognises,
                                         import_next,     sizeof(struct import),
                                         import_release,  .next_sample = next_sample};
