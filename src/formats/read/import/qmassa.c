/* qmassa's recordings. Each state repeats the last 40 samples, so only its last one is taken. */
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "formats/read/import/import.h"

enum {
    NEWEST_MAJOR_VERSION = 2,
    MOST_CLOCKS = 16
};

/* It waits for its interval after it has looked at every process, which can take this long. */
static const double SCAN_S = 0.5;
static const double LATEST_TIME_S = 1e8;

struct state {
    struct import import;
    double usual_s;
    double last_time_s; /* of the state before; 0 for none */
};

static json_t *last_of(const json_t *series)
{
    return json_array_get(series, json_array_size(series) - 1);
}

static double last_number(const json_t *series)
{
    return number_of_json(last_of(series));
}

static void add_engines(struct erg_values *values, json_t *engines)
{
    for (void *at = json_object_iter(engines); at; at = json_object_iter_next(engines, at))
        import_set(values, METRIC_ENGINE_BUSY, json_object_iter_key(at),
                   last_number(json_object_iter_value(at)) / 100);
    import_set(values, METRIC_BUSY, NULL, values_highest(values, METRIC_ENGINE_BUSY));
}

static void add_throttle(struct erg_values *gpu, const char *clock, json_t *reasons)
{
    const char *slowed = member_flag(reasons, "status") ? "unspecified" : NULL;
    size_t count = 0;
    for (void *at = json_object_iter(reasons); at && count++ < 32;
         at = json_object_iter_next(reasons, at)) {
        const char *reason = json_object_iter_key(at);
        if (!json_is_true(json_object_iter_value(at)) || text_equal(reason, "status") ||
            strlen(reason) > 32)
            continue;
        values_add_word(gpu, METRIC_CLOCK_THROTTLE, clock, reason);
        values_add_word(gpu, METRIC_THROTTLE, NULL, reason);
        slowed = NULL;
    }
    values_add_word(gpu, METRIC_CLOCK_THROTTLE, clock, slowed);
    values_add_word(gpu, METRIC_THROTTLE, NULL, slowed);
}

/* On amdgpu only the actual frequency is real. */
static void add_clocks(struct erg_values *gpu, const json_t *limits, const json_t *clocks)
{
    for (size_t i = 0; i < json_array_size(limits) && i < MOST_CLOCKS; i++) {
        const json_t *limit = json_array_get(limits, i), *clock = json_array_get(clocks, i);
        const char *name = member_text(limit, "name");
        import_set(gpu, METRIC_FREQUENCY, name, import_number(clock, "act_freq") * 1e6);
        if (!name || !(import_number(clock, "max_freq") > 0) ||
            text_equal(values_text(gpu, METRIC_DRIVER), "amdgpu"))
            continue;
        import_keys(gpu, QMASSA_CLOCK, name, clock);
        import_keys(gpu, QMASSA_LIMITS, name, limit);
        add_throttle(gpu, name, json_object_get(clock, "throttle_reasons"));
    }
}

static void add_sensors(struct erg_values *gpu, enum metric metric, const json_t *sensors,
                        const char *key)
{
    for (size_t i = 0; i < json_array_size(sensors); i++)
        import_set(gpu, metric, member_text(json_array_get(sensors, i), "name"),
                   import_number(json_array_get(sensors, i), key));
}

/* Its "package" is the CPU's for an integrated GPU, and else the whole card. */
static double add_power(struct erg_device *device, const json_t *power)
{
    struct erg_values *gpu = &device->values;
    double chip_w = import_unless_0(power, "gpu_cur_power");
    double package_w = import_unless_0(power, "pkg_cur_power");
    if (isnan(package_w)) {
        import_set(gpu, METRIC_POWER, NULL, chip_w);
        return NAN;
    }
    if (text_equal(values_text(gpu, METRIC_FORM), "integrated")) {
        import_put_in_package(device);
        import_set(gpu, METRIC_POWER, NULL, import_number(power, "gpu_cur_power"));
        return package_w;
    }
    import_set(gpu, METRIC_POWER, NULL, package_w);
    import_set(gpu, METRIC_DOMAIN_POWER, "card", package_w);
    import_set(gpu, METRIC_DOMAIN_POWER, "pkg", chip_w);
    return NAN;
}

static void describe(struct erg_values *gpu, const json_t *device)
{
    const json_t *type = json_object_get(device, "dev_type");
    const char *name = member_text(device, "vdr_dev"), *nodes = member_text(device, "dev_nodes");
    values_set_text(gpu, METRIC_NAME, name ? name : member_text(device, "vdr_dev_rev"));
    values_set_text(gpu, METRIC_DRIVER, member_text(device, "drv_name"));
    values_set_text(gpu, METRIC_PCI_REVISION, member_text(device, "revision"));
    for (const struct tool_word *form = QMASSA_FORMS; form->ours; form++) {
        const char *word = member_text(type, form->theirs);
        if (word || text_equal(json_string_value(type), form->theirs))
            values_set_text(gpu, METRIC_FORM, form->ours);
        for (const struct tool_word *role = QMASSA_ROLES; role->ours; role++)
            values_set_text(gpu, METRIC_SRIOV_ROLE,
                            text_equal(word, role->theirs) ? role->ours : NULL);
    }
    struct short_text list = short_text("%s", nodes ? nodes : "");
    for (char *cursor = list.text, *node; (node = text_next(&cursor, ','));)
        values_add_word(gpu, METRIC_NODES, NULL, text_skip_blanks(node));
}

static void add_client(struct erg_values *client, const json_t *object, bool has_rates,
                       bool has_vram)
{
    const json_t *memory = last_of(json_object_get(object, "mem_info"));
    const json_t *pairs = json_object_get(object, "clients"), *pair = json_array_get(pairs, 0);
    bool is_one = json_array_size(pairs) == 1;
    import_set(client, METRIC_PID, NULL, import_number(object, "pid"));
    import_set(client, METRIC_MINOR, NULL,
               is_one ? json_number_value(json_array_get(pair, 0))
                      : import_number(object, "drm_minor"));
    import_set(client, METRIC_CLIENT_ID, NULL,
               is_one ? last_number(pair) : import_number(object, "client_id"));
    values_set_text(client, METRIC_NAME, member_text(object, "comm"));
    values_set_text(client, METRIC_COMMAND_LINE, member_text(object, "cmdline"));
    const json_t *cpu = json_object_get(object, "cpu_usage");
    if (has_rates && json_array_size(cpu) > 1) {
        import_set(client, METRIC_CPU, NULL, last_number(cpu) / 100);
        add_engines(client, json_object_get(object, "eng_usage"));
    }
    import_keys(client, QMASSA_CLIENT_RAM, "system", memory);
    import_keys(client, QMASSA_CLIENT_VRAM, "vram", has_vram ? memory : NULL);
}

/* Gives the CPU package's power, if it tells that. The first state of a run has 0 for each rate. */
static double add_device(struct erg_device *device, const json_t *object, bool has_rates)
{
    const json_t *stats = json_object_get(object, "dev_stats");
    const json_t *memory = last_of(json_object_get(stats, "mem_info"));
    const json_t *clients = json_object_get(object, "clis_stats");
    struct erg_values *gpu = &device->values;
    describe(gpu, object);
    add_clocks(gpu, json_object_get(object, "freq_limits"),
               last_of(json_object_get(stats, "freqs")));
    import_keys(gpu, QMASSA_VRAM, "vram", memory);
    import_keys(gpu, QMASSA_RAM, "system", memory);
    add_sensors(gpu, METRIC_TEMPERATURE, last_of(json_object_get(stats, "temps")), "temp");
    add_sensors(gpu, METRIC_FAN, last_of(json_object_get(stats, "fans")), "speed");
    for (size_t i = 0; i < json_array_size(clients) && i <= READER_MOST_CLIENTS; i++) {
        struct erg_client *client = device_add_client(device);
        if (client)
            add_client(&client->values, json_array_get(clients, i), has_rates,
                       import_number(memory, "vram_total") != 0);
    }
    if (!has_rates)
        return NAN;
    add_engines(gpu, json_object_get(stats, "eng_usage"));
    return add_power(device, last_of(json_object_get(stats, "power")));
}

/* Since qmassa started, of the sample that many before the last; NaN if there is none. */
static double time_s(const json_t *times_ms, size_t back)
{
    const json_t *time_ms = json_array_get(times_ms, json_array_size(times_ms) - 1 - back);
    if (!json_is_number(time_ms))
        return NAN;
    return fmin(fmax(json_number_value(time_ms) / 1000, 0), LATEST_TIME_S);
}

/* States that are missing from the file, and the most of a step that is too long, are a gap. */
static void finish_state(struct state *state, struct erg_snapshot *snapshot, const json_t *times_ms)
{
    double now_s = time_s(times_ms, 0), before_s = time_s(times_ms, 1);
    double interval_s = now_s, gap_s = 0;
    if (!isnan(before_s)) {
        const double earlier_s[] = {before_s - time_s(times_ms, 2),
                                    time_s(times_ms, 2) - time_s(times_ms, 3)};
        double step_s = now_s - before_s;
        interval_s = fmin(pace_interval_s(&state->usual_s, step_s, earlier_s), step_s);
        if (step_s < interval_s + SCAN_S)
            interval_s = step_s;
        gap_s =
            state->last_time_s > 0 ? now_s - interval_s - fmin(state->last_time_s, before_s) : 0;
    }
    state->last_time_s = fmax(now_s, 0.001);
    import_finish_sample(&state->import, snapshot, fmax(interval_s, 0.001), gap_s);
}

static struct erg_snapshot *take_state(struct reader *reader, const json_t *object)
{
    struct erg_snapshot *snapshot = snapshot_new();
    if (!reader_accepts(reader, snapshot))
        return NULL;
    const json_t *times_ms = json_object_get(object, "timestamps");
    const json_t *devices = json_object_get(object, "devs_state");
    double package_w = NAN;
    for (size_t i = 0; i < json_array_size(devices) && i <= READER_MOST_DEVICES; i++) {
        const char *id = member_text(json_array_get(devices, i), "pci_dev");
        struct erg_device *gpu = id ? import_device(snapshot, id, DEVICE_KIND_GPU) : NULL;
        if (gpu)
            package_w = fmax(package_w, add_device(gpu, json_array_get(devices, i),
                                                   json_array_size(times_ms) > 1));
    }
    import_package_power(snapshot, package_w);
    if (member_flag(object, "simulated"))
        snapshot_set_simulated(snapshot);
    finish_state(reader->state, snapshot, times_ms);
    return snapshot;
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct state *state = reader->state;
    struct objects *objects = &state->import.objects;
    if (!state->import.has_started) {
        const char *start = text_input_peek(&reader->input);
        objects->outer_depth =
            *start == '{' && (strstr(start, "\"version\"") || strstr(start, "\"states\""));
    }
    /* Before 1.1 the states stand within one object. Later ones are lines. */
    for (json_t *value; (value = objects->outer_depth ? objects_next(objects, reader)
                                                      : import_json_line(reader));) {
        const char *version = json_string_value(value);
        uint64_t major;
        if (version && scan_u64(&(const char *){version}, &major) && major > NEWEST_MAJOR_VERSION)
            reader_refuse_line(reader, "is of qmassa %.20s, and this ergtop reads up to %d.x",
                               version, NEWEST_MAJOR_VERSION);
        if (json_object_get(value, "devs_state") &&
            !isnan(last_number(json_object_get(value, "timestamps"))))
            return take_state(reader, value);
        if (json_object_get(value, "ms_interval"))
            state->usual_s = import_number(value, "ms_interval") / 1000;
        else if (!version)
            reader_note_damage(reader, reader->input.place);
    }
    return NULL;
}

static bool recognises(const char *start)
{
    return strstr(start, "\"ms_interval\"") || strstr(start, "\"devs_state\"");
}

const struct format QMASSA_FORMAT = {"qmassa",       recognises,
                                     import_next,    sizeof(struct state),
                                     import_release, .next_sample = next_sample};
