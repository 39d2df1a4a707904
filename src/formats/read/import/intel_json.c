/* intel_gpu_top's JSON. */
#include <math.h>
#include <string.h>

#include "formats/read/import/intel_sample.h"
#include "formats/read/import/objects.h"

struct state {
    struct import import;
    struct objects objects;
};

/* The group of that name, and those of each GT. */
static void add_gt_figure(struct intel_sample *sample, json_t *object, const char *group,
                          const char *key, enum metric metric, double scale)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *rest = text_after(json_object_iter_key(at), group);
        if (rest && (!*rest || text_after(rest, "-gt")))
            import_set(intel_sample_gpu(sample), metric, *rest ? rest + 1 : "gt0",
                       import_number(json_object_iter_value(at), key) * scale);
    }
}

static void add_client_memory(struct erg_values *client, const json_t *pool, const char *label)
{
    for (size_t i = 0; i < INTEL_MEMORY_COUNT; i++)
        import_set(client, INTEL_MEMORY[i].metric, label, import_number(pool, INTEL_MEMORY[i].key));
}

/* A client's load is summed over the engines of a class, whose number only -p tells. */
static void add_client(struct intel_sample *sample, json_t *object)
{
    struct erg_values *client = import_client(sample->snapshot, INTEL_GPU_ID);
    json_t *classes = json_object_get(object, "engine-classes");
    import_set(client, METRIC_PID, NULL, import_number(object, "pid"));
    values_set_text(client, METRIC_NAME, import_text(object, "name"));
    add_client_memory(client, json_object_get(json_object_get(object, "memory"), "system"),
                      "system");
    add_client_memory(client, json_object_get(json_object_get(object, "memory"), "local"), "vram");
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
    const json_t *power = json_object_get(object, "power");
    const json_t *traffic = json_object_get(object, "imc-bandwidth");
    add_gt_figure(sample, object, "frequency", "actual", METRIC_FREQUENCY, 1e6);
    add_gt_figure(sample, object, "frequency", "requested", METRIC_FREQUENCY_REQUESTED, 1e6);
    add_gt_figure(sample, object, "rc6", "value", METRIC_IDLE, 0.01);
    import_set(intel_sample_gpu(sample), METRIC_INTERRUPTS, NULL,
               import_number(json_object_get(object, "interrupts"), "count"));
    intel_sample_add_power(sample, fmax(import_number(power, "GPU"), import_number(power, "value")),
                           import_number(power, "Package"));
    intel_sample_add_traffic(sample, "read", import_number(traffic, "reads"));
    intel_sample_add_traffic(sample, "write", import_number(traffic, "writes"));
    for (void *at = json_object_iter(engines); at; at = json_object_iter_next(engines, at)) {
        const json_t *engine = json_object_iter_value(at);
        intel_sample_add_engine(sample, json_object_iter_key(at),
                                (double[]){import_number(engine, "busy"),
                                           import_number(engine, "sema"),
                                           import_number(engine, "wait")});
    }
    size_t count = 0;
    for (void *at = json_object_iter(clients); at && count++ <= READER_MOST_CLIENTS;
         at = json_object_iter_next(clients, at))
        add_client(sample, json_object_iter_value(at));
    if (json_is_true(json_object_get(object, "discrete")))
        values_remove(intel_sample_gpu(sample), METRIC_PART_OF);
    if (json_is_true(json_object_get(object, "simulated")))
        values_set(&sample->snapshot->values, METRIC_SIMULATED, NULL, true);
}

static struct erg_snapshot *next_object(struct reader *reader)
{
    struct state *state = reader->state;
    state->objects.first_key = "\"period\"";
    state->objects.raw_key = "\"name\"";
    for (json_t *object; (object = objects_next(&state->objects, reader));) {
        double duration_ms = import_number(json_object_get(object, "period"), "duration");
        if (!(duration_ms >= 0 && duration_ms < 1e9)) {
            reader_note_damage(reader, state->objects.place);
            continue;
        }
        struct intel_sample sample = {.snapshot = snapshot_new()};
        if (!reader_accepts(reader, sample.snapshot))
            return NULL;
        add_object(&sample, object);
        return intel_sample_finish(&state->import, &sample, duration_ms / 1000);
    }
    return NULL;
}

static bool next(struct reader *reader)
{
    return import_next_line(reader, next_object);
}

static bool recognises(const char *start)
{
    return strstr(start, "\"period\"") && strstr(start, "\"duration\"");
}

static void release(void *opaque)
{
    struct state *state = opaque;
    import_release(&state->import);
    objects_release(&state->objects);
}

const struct format INTEL_JSON_FORMAT = {"intel_gpu_top", recognises, next, sizeof(struct state),
                                         release};
