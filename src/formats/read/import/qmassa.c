/* qmassa's recordings. Each state repeats the last 40 samples, so only its last one is taken. */
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "base/text.h"
#include "formats/read/import/import.h"
#include "formats/read/import/objects.h"
#include "formats/read/import/pace.h"

static const double NEWEST_MAJOR_VERSION = 2;
/* It waits for its interval after it has looked at every process, which can take this long. */
static const double SCAN_S = 0.5;
static const double LATEST_TIME_S = 1e8;

struct state {
    struct import import;
    struct objects objects;
    bool has_begun;
    bool is_one_object; /* before 1.1; later ones are lines */
    struct pace pace;
    double last_time_s; /* of the state before; 0 for none */
};

struct sample {
    struct erg_snapshot *snapshot;
    const char *id;
    bool has_rates; /* the first of a run has 0 for each */
};

static json_t *last_of(const json_t *series)
{
    return json_array_get(series, json_array_size(series) - 1);
}

static double last_number(const json_t *series)
{
    return json_is_number(last_of(series)) ? json_number_value(last_of(series)) : NAN;
}

static void add_engines(const struct sample *sample, struct erg_values *values, json_t *engines)
{
    for (void *at = json_object_iter(engines); at && sample->has_rates;
         at = json_object_iter_next(engines, at))
        import_set(values, METRIC_ENGINE_BUSY, json_object_iter_key(at),
                   last_number(json_object_iter_value(at)) / 100);
    import_set(values, METRIC_BUSY, NULL, values_highest(values, METRIC_ENGINE_BUSY));
}

static void add_throttle(struct erg_values *gpu, const char *clock, json_t *reasons)
{
    const char *slowed = json_is_true(json_object_get(reasons, "status")) ? "unspecified" : NULL;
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
    enum {
        MOST_CLOCKS = 16
    };
    for (size_t i = 0; i < json_array_size(limits) && i < MOST_CLOCKS; i++) {
        const json_t *limit = json_array_get(limits, i), *clock = json_array_get(clocks, i);
        const char *name = import_text(limit, "name");
        import_set(gpu, METRIC_FREQUENCY, name, import_number(clock, "act_freq") * 1e6);
        if (!name || !(import_number(clock, "max_freq") > 0) ||
            text_equal(values_text(gpu, METRIC_DRIVER), "amdgpu"))
            continue;
        import_set(gpu, METRIC_FREQUENCY_REQUESTED, name, import_number(clock, "cur_freq") * 1e6);
        import_set(gpu, METRIC_FREQUENCY_MIN, name,
                   import_unless_0(import_number(clock, "min_freq")) * 1e6);
        import_set(gpu, METRIC_FREQUENCY_MAX, name, import_number(clock, "max_freq") * 1e6);
        import_set(gpu, METRIC_FREQUENCY_HARDWARE_MIN, name,
                   import_unless_0(import_number(limit, "minimum")) * 1e6);
        import_set(gpu, METRIC_FREQUENCY_EFFICIENT, name,
                   import_unless_0(import_number(limit, "efficient")) * 1e6);
        import_set(gpu, METRIC_FREQUENCY_HARDWARE_MAX, name,
                   import_unless_0(import_number(limit, "maximum")) * 1e6);
        add_throttle(gpu, name, json_object_get(clock, "throttle_reasons"));
    }
}

static void add_pool(struct erg_values *gpu, const json_t *memory, const char *pool,
                     const char *used_key, const char *total_key)
{
    if (!(import_number(memory, total_key) > 0))
        return;
    import_set(gpu, METRIC_MEMORY_TOTAL, pool, import_number(memory, total_key));
    import_set(gpu, METRIC_MEMORY_USED, pool, import_unless_0(import_number(memory, used_key)));
}

static void add_sensors(struct erg_values *gpu, enum metric metric, const json_t *sensors,
                        const char *key)
{
    for (size_t i = 0; i < json_array_size(sensors); i++)
        import_set(gpu, metric, import_text(json_array_get(sensors, i), "name"),
                   import_number(json_array_get(sensors, i), key));
}

/* Its "package" is the CPU's for an integrated GPU, and else the whole card. */
static double add_power(struct erg_values *gpu, const json_t *power)
{
    double gpu_w = import_number(power, "gpu_cur_power");
    double package_w = import_unless_0(import_number(power, "pkg_cur_power"));
    if (text_equal(values_text(gpu, METRIC_FORM), "integrated")) {
        values_set_text(gpu, METRIC_PART_OF, isnan(package_w) ? NULL : "cpu0");
        import_set(gpu, METRIC_POWER, NULL, isnan(package_w) ? import_unless_0(gpu_w) : gpu_w);
        return package_w;
    }
    import_set(gpu, METRIC_POWER, NULL, isnan(package_w) ? import_unless_0(gpu_w) : package_w);
    import_set(gpu, METRIC_DOMAIN_POWER, "card", package_w);
    import_set(gpu, METRIC_DOMAIN_POWER, "pkg", isnan(package_w) ? NAN : import_unless_0(gpu_w));
    return NAN;
}

static void describe(struct erg_values *gpu, const json_t *device)
{
    static const char *const forms[][2] = {{"Integrated", "integrated"}, {"Discrete", "discrete"}};
    static const char *const roles[][2] = {{"SriovPF", "pf"}, {"SriovVF", "vf"}, {"VFIO", "vfio"}};
    const json_t *type = json_object_get(device, "dev_type");
    const char *name = import_text(device, "vdr_dev"), *nodes = import_text(device, "dev_nodes");
    values_set_text(gpu, METRIC_NAME, name ? name : import_text(device, "vdr_dev_rev"));
    values_set_text(gpu, METRIC_DRIVER, import_text(device, "drv_name"));
    values_set_text(gpu, METRIC_PCI_REVISION, import_text(device, "revision"));
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        const char *role = import_text(type, forms[form][0]);
        if (role || text_equal(json_string_value(type), forms[form][0]))
            values_set_text(gpu, METRIC_FORM, forms[form][1]);
        for (size_t i = 0; i < COUNT_OF(roles); i++)
            values_set_text(gpu, METRIC_SRIOV_ROLE,
                            text_equal(role, roles[i][0]) ? roles[i][1] : NULL);
    }
    struct short_text list = short_text("%s", nodes ? nodes : "");
    for (char *cursor = list.text, *node; (node = text_next(&cursor, ','));)
        values_add_word(gpu, METRIC_NODES, NULL, text_skip_blanks(node));
}

static void add_client(const struct sample *sample, json_t *object, bool has_vram)
{
    struct erg_values *client = import_client(sample->snapshot, sample->id);
    const json_t *memory = last_of(json_object_get(object, "mem_info"));
    const json_t *pairs = json_object_get(object, "clients"), *pair = json_array_get(pairs, 0);
    bool is_one = json_array_size(pairs) == 1;
    import_set(client, METRIC_PID, NULL, import_number(object, "pid"));
    import_set(client, METRIC_MINOR, NULL,
               is_one ? json_number_value(json_array_get(pair, 0))
                      : import_number(object, "drm_minor"));
    import_set(client, METRIC_CLIENT_ID, NULL,
               is_one ? last_number(pair) : import_number(object, "client_id"));
    values_set_text(client, METRIC_NAME, import_text(object, "comm"));
    values_set_text(client, METRIC_COMMAND_LINE, import_text(object, "cmdline"));
    const json_t *cpu = json_object_get(object, "cpu_usage");
    struct sample own = {.has_rates = sample->has_rates && json_array_size(cpu) > 1};
    import_set(client, METRIC_CPU, NULL, own.has_rates ? last_number(cpu) / 100 : NAN);
    add_engines(&own, client, json_object_get(object, "eng_usage"));
    import_set(client, METRIC_MEMORY_RESIDENT, "system", import_number(memory, "smem_rss"));
    import_set(client, METRIC_MEMORY_TOTAL, "system", import_number(memory, "smem_used"));
    import_set(client, METRIC_MEMORY_RESIDENT, "vram",
               has_vram ? import_number(memory, "vram_rss") : NAN);
    import_set(client, METRIC_MEMORY_TOTAL, "vram",
               has_vram ? import_number(memory, "vram_used") : NAN);
}

/* Gives the CPU package's power, if it tells that. */
static double add_device(const struct sample *sample, const json_t *device)
{
    const json_t *stats = json_object_get(device, "dev_stats");
    const json_t *memory = last_of(json_object_get(stats, "mem_info"));
    const json_t *clients = json_object_get(device, "clis_stats");
    struct erg_values *gpu = import_device(sample->snapshot, sample->id, "gpu");
    describe(gpu, device);
    add_engines(sample, gpu, json_object_get(stats, "eng_usage"));
    add_clocks(gpu, json_object_get(device, "freq_limits"),
               last_of(json_object_get(stats, "freqs")));
    add_pool(gpu, memory, "vram", "vram_used", "vram_total");
    add_pool(gpu, memory, "system", "smem_used", "smem_total");
    add_sensors(gpu, METRIC_TEMPERATURE, last_of(json_object_get(stats, "temps")), "temp");
    add_sensors(gpu, METRIC_FAN, last_of(json_object_get(stats, "fans")), "speed");
    for (size_t i = 0; i < json_array_size(clients) && i <= READER_MOST_CLIENTS; i++)
        add_client(sample, json_array_get(clients, i), import_number(memory, "vram_total") != 0);
    return sample->has_rates ? add_power(gpu, last_of(json_object_get(stats, "power"))) : NAN;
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
        interval_s = fmin(pace_interval_s(&state->pace, step_s, earlier_s), step_s);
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
    struct state *state = reader->state;
    const json_t *times_ms = json_object_get(object, "timestamps");
    const json_t *devices = json_object_get(object, "devs_state");
    struct sample sample = {snapshot_new(), .has_rates = json_array_size(times_ms) > 1};
    if (!reader_accepts(reader, sample.snapshot))
        return NULL;
    double package_w = NAN;
    for (size_t i = 0; i < json_array_size(devices) && i <= READER_MOST_DEVICES; i++) {
        sample.id = import_text(json_array_get(devices, i), "pci_dev");
        if (sample.id)
            package_w = fmax(package_w, add_device(&sample, json_array_get(devices, i)));
    }
    if (!isnan(package_w))
        import_set(import_device(sample.snapshot, "cpu0", "cpu"), METRIC_POWER, NULL, package_w);
    if (json_is_true(json_object_get(object, "simulated")))
        values_set(&sample.snapshot->values, METRIC_SIMULATED, NULL, true);
    finish_state(state, sample.snapshot, times_ms);
    return sample.snapshot;
}

static json_t *next_of_lines(struct reader *reader)
{
    size_t length;
    for (char *text; !reader_failed(reader) && (text = text_input_next(&reader->input, &length));) {
        json_t *value = reader_parse_json(reader, text, length);
        const char *version = json_string_value(value);
        uint64_t major = 0;
        if (version && scan_u64(&(const char *){version}, &major) &&
            (double)major > NEWEST_MAJOR_VERSION)
            reader_refuse_line(reader, "is of qmassa %.20s, and this ergtop reads up to %g.x",
                               version, NEWEST_MAJOR_VERSION);
        else if (value)
            return value;
        else
            reader_note_damage(reader, reader->input.place);
    }
    return NULL;
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct state *state = reader->state;
    if (!state->has_begun) {
        const char *start = text_input_peek(&reader->input);
        state->is_one_object = *start == '{' && strstr(start, "\"version\"");
        state->objects.outer_depth = 1;
        state->has_begun = true;
    }
    for (json_t *value; (value = state->is_one_object ? objects_next(&state->objects, reader)
                                                      : next_of_lines(reader));) {
        if (json_object_get(value, "devs_state") &&
            !isnan(last_number(json_object_get(value, "timestamps"))))
            return take_state(reader, value);
        if (json_object_get(value, "ms_interval"))
            state->pace.usual_s = import_number(value, "ms_interval") / 1000;
        else if (!json_is_string(value))
            reader_note_damage(reader, reader->input.place);
    }
    return NULL;
}

static bool next(struct reader *reader)
{
    return import_next_line(reader, next_sample);
}

static bool recognises(const char *start)
{
    return strstr(start, "\"ms_interval\"") || strstr(start, "\"devs_state\"");
}

static void release(void *opaque)
{
    struct state *state = opaque;
    import_release(&state->import);
    objects_release(&state->objects);
}

const struct format QMASSA_FORMAT = {"qmassa", recognises, next, sizeof(struct state), release};
