/* The lines of `macmon pipe`. They give no interval, and before 0.6 no time. */
#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "formats/read/import/import.h"
#include "formats/read/import/pace.h"

static const double DEFAULT_INTERVAL_S = 1;
enum {
    LINES_AHEAD = 12
};

struct timed_line {
    struct erg_snapshot *snapshot;
    double step_s; /* since the line before; NaN if either has no time */
};

struct state {
    struct import import;
    /* Read already, as their times tell how long a sample lasts. */
    struct timed_line ahead[LINES_AHEAD];
    size_t ahead_count;
    bool has_read_all;
    double last_wall_s;
    struct pace pace;
};

static double pair_member(const json_t *line, const char *key, size_t place)
{
    const json_t *member = json_array_get(json_object_get(line, key), place);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

static void add_tier(struct erg_values *cpu, const char *label, double mhz, double scaled,
                     double active)
{
    import_set(cpu, METRIC_FREQUENCY, label, mhz * 1e6);
    import_set(cpu, METRIC_ENGINE_SCALED_BUSY, label, scaled);
    import_set(cpu, METRIC_ENGINE_BUSY, label, active);
}

static void add_tiers(struct erg_values *cpu, const json_t *line)
{
    const json_t *tiers = json_object_get(line, "cpu_tiers"), *soc = json_object_get(line, "soc");
    const char *low = import_text(soc, "ecpu_label"), *high = import_text(soc, "pcpu_label");
    for (size_t i = 0; i < json_array_size(tiers); i++) {
        const json_t *tier = json_array_get(tiers, i);
        add_tier(cpu, import_text(tier, "label"), import_number(tier, "freq_mhz"),
                 import_number(tier, "scaled_ratio"), import_number(tier, "active_ratio"));
    }
    if (json_array_size(tiers))
        return;
    add_tier(cpu, low ? low : "E", pair_member(line, "ecpu_usage", 0),
             pair_member(line, "ecpu_usage", 1), import_number(line, "ecpu_active_ratio"));
    add_tier(cpu, high ? high : "P", pair_member(line, "pcpu_usage", 0),
             pair_member(line, "pcpu_usage", 1), import_number(line, "pcpu_active_ratio"));
}

static void add_cpu(struct erg_values *cpu, const json_t *line)
{
    double cores_w = import_unless_0(import_number(line, "cpu_power"));
    double dram_w = import_unless_0(import_number(line, "ram_power"));
    import_set(cpu, METRIC_POWER, NULL, cores_w + fmax(dram_w, 0));
    import_set(cpu, METRIC_DOMAIN_POWER, "core", cores_w);
    import_set(cpu, METRIC_DOMAIN_POWER, "dram", dram_w);
    import_set(cpu, METRIC_BUSY, NULL, import_number(line, "cpu_active_ratio"));
    import_set(cpu, METRIC_SCALED_BUSY, NULL, import_number(line, "cpu_usage_pct"));
    import_set(cpu, METRIC_TEMPERATURE, "mean",
               import_unless_0(import_number(json_object_get(line, "temp"), "cpu_temp_avg")));
    add_tiers(cpu, line);
}

static void add_gpu(struct erg_values *gpu, const json_t *line)
{
    import_set(gpu, METRIC_POWER, NULL, import_number(line, "gpu_power"));
    import_set(gpu, METRIC_DOMAIN_POWER, "sram",
               import_unless_0(import_number(line, "gpu_ram_power")));
    import_set(gpu, METRIC_BUSY, NULL, import_number(line, "gpu_active_ratio"));
    import_set(gpu, METRIC_SCALED_BUSY, NULL, pair_member(line, "gpu_usage", 1));
    import_set(gpu, METRIC_FREQUENCY, "gpu", pair_member(line, "gpu_usage", 0) * 1e6);
    import_set(gpu, METRIC_MEMORY_USED, "system", import_number(line, "gpu_mem_in_use"));
    import_set(gpu, METRIC_TEMPERATURE, "mean",
               import_unless_0(import_number(json_object_get(line, "temp"), "gpu_temp_avg")));
}

static void add_system(struct erg_values *system, const json_t *line)
{
    const json_t *memory = json_object_get(line, "memory"), *fans = json_object_get(line, "fans");
    import_set(system, METRIC_POWER, NULL, import_unless_0(import_number(line, "sys_power")));
    import_set(system, METRIC_MEMORY_USED, "system", import_number(memory, "ram_usage"));
    import_set(system, METRIC_MEMORY_TOTAL, "system", import_number(memory, "ram_total"));
    import_set(system, METRIC_SWAP_USED, NULL, import_number(memory, "swap_usage"));
    import_set(system, METRIC_SWAP_TOTAL, NULL, import_number(memory, "swap_total"));
    for (size_t i = 0; i < json_array_size(fans); i++)
        import_set(system, METRIC_FAN, import_text(json_array_get(fans, i), "name"),
                   import_number(json_array_get(fans, i), "rpm"));
}

static struct erg_values *add_device(struct erg_snapshot *snapshot, const json_t *line,
                                     const char *id, const char *kind, const char *title)
{
    const char *chip = import_text(json_object_get(line, "soc"), "chip_name");
    struct erg_values *device = import_device(snapshot, id, kind);
    values_set_text(device, METRIC_NAME,
                    chip && !text_equal(kind, "system")
                        ? arena_format(&snapshot->arena, "%s %s", chip, title)
                        : title);
    return device;
}

static void add_line(struct erg_snapshot *snapshot, const json_t *line)
{
    double wall_s = calendar_parse_s(import_text(line, "timestamp"));
    if (wall_s > 0 && wall_s < LATEST_MONOTONIC_S)
        values_set_text(&snapshot->values, METRIC_TIME, calendar_text(ns_of_written(wall_s)).text);
    if (json_is_true(json_object_get(line, "simulated")))
        values_set(&snapshot->values, METRIC_SIMULATED, NULL, true);
    add_gpu(add_device(snapshot, line, "gpu0", "gpu", "GPU"), line);
    import_set(add_device(snapshot, line, "npu0", "npu", "ANE"), METRIC_POWER, NULL,
               import_number(line, "ane_power"));
    add_cpu(add_device(snapshot, line, "cpu0", "cpu", "CPU"), line);
    add_system(add_device(snapshot, line, "system", "system", "System"), line);
}

static struct erg_snapshot *read_snapshot(struct reader *reader)
{
    size_t length;
    for (char *text; !reader_failed(reader) && (text = text_input_next(&reader->input, &length));) {
        const json_t *line = reader_parse_json(reader, text, length);
        if (!json_object_get(line, "all_power")) {
            reader_note_damage(reader, reader->input.place);
            continue;
        }
        struct erg_snapshot *snapshot = snapshot_new();
        if (reader_accepts(reader, snapshot))
            add_line(snapshot, line);
        return snapshot;
    }
    return NULL;
}

static void read_ahead(struct state *state, struct reader *reader)
{
    while (state->ahead_count < LINES_AHEAD && !state->has_read_all) {
        struct erg_snapshot *snapshot = read_snapshot(reader);
        state->has_read_all = !snapshot;
        if (!snapshot)
            return;
        double wall_s = calendar_parse_s(values_text(&snapshot->values, METRIC_TIME));
        state->ahead[state->ahead_count++] = (struct timed_line){
            snapshot, state->last_wall_s > 0 ? wall_s - state->last_wall_s : NAN};
        state->last_wall_s = wall_s;
    }
}

/* Of the next line. NaN if neither the times nor -i tell it. */
static double find_interval_s(struct state *state, double given_interval_s)
{
    double steps_s[LINES_AHEAD];
    for (size_t i = 0; i < LINES_AHEAD; i++)
        steps_s[i] = i < state->ahead_count ? state->ahead[i].step_s : NAN;
    const double after_s[] = {steps_s[1], steps_s[2]};
    if (!(state->pace.usual_s > 0)) {
        state->pace.usual_s = given_interval_s;
        pace_begin(&state->pace, steps_s, LINES_AHEAD);
    }
    return pace_interval_s(&state->pace, state->ahead[0].step_s, after_s);
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct state *state = reader->state;
    read_ahead(state, reader);
    if (!state->ahead_count)
        return NULL;
    double interval_s = find_interval_s(state, reader->given_interval_s);
    struct timed_line line = state->ahead[0];
    memmove(state->ahead, state->ahead + 1, --state->ahead_count * sizeof line);
    if (isnan(interval_s) && !state->import.lacks_times) {
        state->import.lacks_times = true;
        buffer_format(&reader->remark,
                      "'%s' does not tell its interval, so it is shown as 1 s and gives no energy; "
                      "-i gives the interval",
                      reader->path);
    }
    if (isnan(interval_s))
        interval_s = DEFAULT_INTERVAL_S;
    import_finish_sample(&state->import, line.snapshot, interval_s, line.step_s - interval_s);
    return line.snapshot;
}

static bool next(struct reader *reader)
{
    return import_next_line(reader, next_sample);
}

static bool recognises(const char *start)
{
    return strstr(start, "\"all_power\"");
}

static void release(void *opaque)
{
    struct state *state = opaque;
    import_release(&state->import);
    for (size_t i = 0; i < state->ahead_count; i++)
        snapshot_free(state->ahead[i].snapshot);
}

const struct format MACMON_FORMAT = {"macmon", recognises, next, sizeof(struct state), release};
