/* intel_gpu_top's CSV, which has no times, and its JSON. Neither names a device. */
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "formats/read/import/import.h"

struct intel_sample {
    struct erg_snapshot *snapshot;
    bool is_discrete; /* so the package's power does not include the GPU's */
    int instance_counts[INTEL_ENGINE_COUNT];
};

#define ASSUMPTION "intel_gpu_top's default period of 1 s is assumed; -i changes that"

enum {
    MOST_GTS = 4,
    MOST_INSTANCES = 16
};

/* What the header says that each cell holds. */
struct columns {
    size_t width;                    /* 0 before the header */
    double *targets[CSV_MOST_CELLS]; /* a number of a figure; NULL for a column that is unknown */
    struct intel_figure items[CSV_MOST_CELLS + 1];
    size_t count;
};

struct csv_state {
    struct import import;
    struct columns columns;
    bool has_told_of_column;
    bool follows_header;
};

/* NULL without memory. */
static struct erg_device *intel_sample_gpu(const struct intel_sample *sample)
{
    return import_device(sample->snapshot, "gpu0", DEVICE_KIND_GPU);
}

/* "Video", "Video/1" or "VCS/1"; else NULL. The instance is INTEL_WHOLE for a whole class. */
static const struct intel_engine *intel_find_engine(const char *name, int *instance)
{
    for (const struct intel_engine *engine = INTEL_ENGINES;
         engine < INTEL_ENGINES + INTEL_ENGINE_COUNT; engine++) {
        const char *rest = text_after(name, engine->title);
        rest = rest ? rest : text_after(name, engine->short_title);
        if (!rest && text_equal(engine->name, "compute"))
            rest = text_after(name, "[unknown]");
        *instance = rest ? parse_numbered(rest, "/", "") : INTEL_WHOLE;
        if (rest && (!*rest || *instance >= 0))
            return engine;
    }
    return NULL;
}

/* A class is the mean of its engines. */
static void add_engine(struct intel_sample *sample, struct erg_values *gpu, const char *name,
                       const double *percents)
{
    int instance, count = 1;
    const struct intel_engine *engine = intel_find_engine(name, &instance);
    const char *label = engine ? engine->name : name;
    if (engine && instance != INTEL_WHOLE) {
        count = ++sample->instance_counts[engine - INTEL_ENGINES];
        import_set(gpu, METRIC_ENGINE_INSTANCE_BUSY, TEXT("%s%d", engine->short_name, instance),
                   percents[0] / 100);
    }
    for (size_t i = 0; i < INTEL_MOST_MEMBERS; i++) {
        enum metric metric = INTEL_ENGINE.members[i].metric;
        double others = count > 1 ? values_get(gpu, metric, label) * (count - 1) : 0;
        import_set(gpu, metric, label, (others + percents[i] / 100) / count);
    }
}

static void add_traffic(struct erg_snapshot *snapshot, const char *direction, double mib_per_s)
{
    struct erg_device *system =
        isnan(mib_per_s) ? NULL : import_device(snapshot, "system", DEVICE_KIND_SYSTEM);
    if (system)
        import_set(&system->values, METRIC_MEMORY_TRAFFIC, direction,
                   round(mib_per_s * INTEL_TRAFFIC.scale));
}

/* `key` is the figure's in JSON, and `numbers` are its members', in the group's unit. */
static void intel_sample_add(struct intel_sample *sample, const struct intel_group *group,
                             const char *key, const double *numbers)
{
    struct erg_device *gpu = intel_sample_gpu(sample);
    if (!gpu)
        return;
    if (group == &INTEL_ENGINE) {
        add_engine(sample, &gpu->values, key, numbers);
    } else if (group == &INTEL_TRAFFIC) {
        add_traffic(sample->snapshot, "read", numbers[0]);
        add_traffic(sample->snapshot, "write", numbers[1]);
    } else if (group == &INTEL_POWER) {
        import_set(&gpu->values, METRIC_POWER, NULL, numbers[0]);
        if (!isnan(numbers[1]) && !sample->is_discrete)
            import_put_in_package(gpu);
        import_package_power(sample->snapshot, numbers[1]);
    } else {
        const char *gt = strchr(key, '-') ? strchr(key, '-') + 1 : "gt0";
        for (size_t i = 0; group->members[i].key; i++)
            import_set(&gpu->values, group->members[i].metric, group->gt_width ? gt : NULL,
                       numbers[i] * group->scale);
    }
}

static void intel_sample_finish(struct import *import, struct intel_sample *sample,
                                double interval_s)
{
    struct erg_device *gpu = intel_sample_gpu(sample);
    if (!gpu)
        return;
    values_set_text(&gpu->values, METRIC_NAME, "GPU");
    import_set(&gpu->values, METRIC_BUSY, NULL, values_highest(&gpu->values, METRIC_ENGINE_BUSY));
    import_finish_sample(import, sample->snapshot, interval_s, 0);
}

/* Keeps the figure if the header has a column for any of its members. */
static void look_for(struct csv_state *state, struct intel_figure wanted)
{
    struct columns *columns = &state->columns;
    struct intel_figure *figure = &columns->items[columns->count];
    *figure = wanted;
    bool is_there = false;
    for (size_t i = 0; figure->group->members[i].key; i++) {
        size_t cell = csv_rows_find(
            &state->import.row, TEXT("%s %s", figure->heading, figure->group->members[i].title));
        if (cell < columns->width) {
            columns->targets[cell] = &figure->numbers[i];
            is_there = true;
        }
    }
    columns->count += is_there;
}

static void add_remark(struct reader *reader, const char *remark)
{
    buffer_format(&reader->remark, "%s'%s' %s", reader->remark.length ? "; " : "", reader->path,
                  remark);
}

static void take_header(struct csv_state *state, struct reader *reader)
{
    struct columns *columns = &state->columns;
    *columns = (struct columns){.width = state->import.row.count};
    for (const struct intel_group *const *group = INTEL_GROUPS; *group; group++) {
        for (int gt = INTEL_WHOLE; gt < ((*group)->gt_width ? MOST_GTS : 0); gt++)
            look_for(state, intel_figure(*group, NULL, gt));
    }
    for (size_t i = 0; i < INTEL_ENGINE_COUNT; i++) {
        for (int instance = INTEL_WHOLE; instance < MOST_INSTANCES; instance++)
            look_for(state, intel_figure(&INTEL_ENGINE, &INTEL_ENGINES[i], instance));
    }
    for (size_t cell = 0; cell < columns->width && !state->has_told_of_column; cell++) {
        state->has_told_of_column = !columns->targets[cell];
        if (state->has_told_of_column)
            add_remark(
                reader,
                TEXT("has columns that are not intel_gpu_top's and are left out, such as '%.60s'",
                     csv_rows_text(&state->import.row, cell)));
    }
}

static bool is_header(const struct csv_rows *row)
{
    return csv_rows_find(row, "Freq MHz act") < row->count ||
           csv_rows_find(row, "Freq GT0 MHz act") < row->count;
}

/* False unless the row is whole, with a number or nothing in each known column. */
static bool take_numbers(const struct columns *columns, const struct csv_rows *row)
{
    for (size_t cell = 0; cell < columns->width; cell++) {
        if (!columns->targets[cell])
            continue;
        *columns->targets[cell] = csv_rows_number(row, cell);
        if (isnan(*columns->targets[cell]) && *csv_rows_text(row, cell))
            return false;
    }
    return row->width >= columns->width && row->count <= columns->width;
}

/* The row after a header is printed at once, so it covers milliseconds and not an interval. */
static bool find_row(struct csv_state *state, struct reader *reader)
{
    struct csv_rows *row = &state->import.row;
    row->has_bare_text = true;
    while (csv_rows_next(row, &reader->input)) {
        bool is_first = state->follows_header, is_whole = take_numbers(&state->columns, row);
        if (is_whole && !is_first)
            return true;
        state->follows_header = !is_whole && is_header(row);
        if (state->follows_header) {
            take_header(state, reader);
        } else if (!is_whole) {
            reader_note_damage(reader, reader->input.place);
            /* A line of units or a remark is not that row. */
            state->follows_header =
                is_first && isnan(csv_rows_number(row, 0)) && isnan(csv_rows_number(row, 1));
        }
    }
    return false;
}

static struct erg_snapshot *next_csv_sample(struct reader *reader)
{
    struct csv_state *state = reader->state;
    if (!(reader->given_interval_s > 0) && !state->import.loss) {
        state->import.loss = "the times of the rows, which this CSV lacks, so " ASSUMPTION;
        add_remark(reader, "has no times, so " ASSUMPTION);
    }
    if (!find_row(state, reader))
        return NULL;
    struct intel_sample sample = {.snapshot = snapshot_new()};
    if (!reader_accepts(reader, sample.snapshot))
        return NULL;
    ARRAY_EACH(const struct intel_figure, figure, &state->columns)
        intel_sample_add(&sample, figure->group, figure->key, figure->numbers);
    intel_sample_finish(&state->import, &sample, state->import.loss ? 1 : reader->given_interval_s);
    return sample.snapshot;
}

static bool recognises_csv(const char *start)
{
    return strcasestr(start, " MHz act") && strcasestr(start, " MHz req");
}

const struct format INTEL_CSV_FORMAT = {"intel_gpu_top", recognises_csv,
                                        import_next,     sizeof(struct csv_state),
                                        import_release,  .next_sample = next_csv_sample};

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

static struct erg_snapshot *next_json_sample(struct reader *reader)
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

static bool recognises_json(const char *start)
{
    return strstr(start, "\"period\"") && strstr(start, "\"duration\"");
}

const struct format INTEL_JSON_FORMAT = {"intel_gpu_top", recognises_json,
                                         import_next,     sizeof(struct import),
                                         import_release,  .next_sample = next_json_sample};
