/* The lines of `macmon pipe`. They give no interval, and before 0.6 no time. */
#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "formats/read/import/import.h"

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
    size_t count;
    int64_t last_wall_ns;
    double usual_s;
};

static double pair_member(const json_t *line, const char *key, size_t place)
{
    return number_of_json(json_array_get(json_object_get(line, key), place));
}

/* Before "cpu_tiers" there were two, each with a pair of a frequency and a ratio. */
static void add_pair(struct erg_values *cpu, const json_t *line, const char *tier,
                     const char *usual_label)
{
    const char *label = member_text(json_object_get(line, "soc"), TEXT("%s_label", tier));
    label = label ? label : usual_label;
    import_set(cpu, METRIC_FREQUENCY, label, pair_member(line, TEXT("%s_usage", tier), 0) * 1e6);
    import_set(cpu, METRIC_ENGINE_SCALED_BUSY, label, pair_member(line, TEXT("%s_usage", tier), 1));
    import_set(cpu, METRIC_ENGINE_BUSY, label, import_number(line, TEXT("%s_active_ratio", tier)));
}

static void add_cpu(struct erg_values *cpu, const json_t *line)
{
    double cores_w = import_unless_0(line, "cpu_power");
    double dram_w = import_unless_0(line, "ram_power");
    import_set(cpu, METRIC_POWER, NULL, cores_w + fmax(dram_w, 0));
    import_set(cpu, METRIC_DOMAIN_POWER, "core", cores_w);
    import_set(cpu, METRIC_DOMAIN_POWER, "dram", dram_w);
    import_set(cpu, METRIC_BUSY, NULL, import_number(line, "cpu_active_ratio"));
    import_set(cpu, METRIC_SCALED_BUSY, NULL, import_number(line, "cpu_usage_pct"));
    import_set(cpu, METRIC_TEMPERATURE, "mean",
               import_unless_0(json_object_get(line, "temp"), "cpu_temp_avg"));
    const json_t *tiers = json_object_get(line, "cpu_tiers"), *tier;
    for (size_t i = 0; (tier = json_array_get(tiers, i)); i++)
        import_keys(cpu, MACMON_TIER, member_text(tier, "label"), tier);
    if (!json_array_size(tiers)) {
        add_pair(cpu, line, "ecpu", "E");
        add_pair(cpu, line, "pcpu", "P");
    }
}

static void add_gpu(struct erg_values *gpu, const json_t *line)
{
    import_set(gpu, METRIC_POWER, NULL, import_number(line, "gpu_power"));
    import_set(gpu, METRIC_DOMAIN_POWER, "sram", import_unless_0(line, "gpu_ram_power"));
    import_set(gpu, METRIC_BUSY, NULL, import_number(line, "gpu_active_ratio"));
    import_set(gpu, METRIC_SCALED_BUSY, NULL, pair_member(line, "gpu_usage", 1));
    import_set(gpu, METRIC_FREQUENCY, "gpu", pair_member(line, "gpu_usage", 0) * 1e6);
    import_set(gpu, METRIC_MEMORY_USED, "system", import_number(line, "gpu_mem_in_use"));
    import_set(gpu, METRIC_TEMPERATURE, "mean",
               import_unless_0(json_object_get(line, "temp"), "gpu_temp_avg"));
}

static void add_system(struct erg_values *system, const json_t *line)
{
    const json_t *fans = json_object_get(line, "fans");
    import_set(system, METRIC_POWER, NULL, import_unless_0(line, "sys_power"));
    import_keys(system, MACMON_MEMORY, "system", json_object_get(line, "memory"));
    for (size_t i = 0; i < json_array_size(fans); i++)
        import_set(system, METRIC_FAN, member_text(json_array_get(fans, i), "name"),
                   import_number(json_array_get(fans, i), "rpm"));
}

static void add_npu(struct erg_values *npu, const json_t *line)
{
    import_set(npu, METRIC_POWER, NULL, import_number(line, "ane_power"));
}

static void add_line(struct erg_snapshot *snapshot, const json_t *line)
{
    static const struct {
        const char *id, *title;
        enum device_kind kind;
        void (*add)(struct erg_values *values, const json_t *line);
    } parts[] = {{"gpu0", "GPU", DEVICE_KIND_GPU, add_gpu},
                 {"npu0", "ANE", DEVICE_KIND_NPU, add_npu},
                 {IMPORT_PACKAGE_ID, "CPU", DEVICE_KIND_CPU, add_cpu},
                 {"system", "System", DEVICE_KIND_SYSTEM, add_system}};
    const char *chip = member_text(json_object_get(line, "soc"), "chip_name");
    double wall_s = calendar_parse_s(member_text(line, "timestamp"));
    if (wall_s > 0 && wall_s < LATEST_MONOTONIC_S)
        snapshot_set_wall_time(snapshot, ns_of_written(wall_s));
    if (member_flag(line, "simulated"))
        snapshot_set_simulated(snapshot);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct erg_device *device = import_device(snapshot, parts[i].id, parts[i].kind);
        if (!device)
            return;
        const char *name = parts[i].title;
        if (chip && device->kind != DEVICE_KIND_SYSTEM)
            name = arena_format(&snapshot->arena, "%s %s", chip, name);
        values_set_text(&device->values, METRIC_NAME, name);
        parts[i].add(&device->values, line);
    }
}

static void read_ahead(struct state *state, struct reader *reader)
{
    for (const json_t *line; state->count < LINES_AHEAD && (line = import_json_line(reader));) {
        if (!json_object_get(line, "all_power")) {
            reader_note_damage(reader, reader->input.place);
            continue;
        }
        struct erg_snapshot *snapshot = snapshot_new();
        if (!reader_accepts(reader, snapshot))
            return;
        add_line(snapshot, line);
        bool is_timed = state->last_wall_ns > 0 && snapshot->wall_ns != NO_TIME;
        double step_s = is_timed ? seconds_of(snapshot->wall_ns - state->last_wall_ns) : NAN;
        state->ahead[state->count++] = (struct timed_line){snapshot, step_s};
        state->last_wall_ns = snapshot->wall_ns;
    }
}

/* Of the next line. NaN if neither the times nor -i tell it. */
static double find_interval_s(struct state *state, double given_interval_s)
{
    double steps_s[LINES_AHEAD];
    for (size_t i = 0; i < LINES_AHEAD; i++)
        steps_s[i] = i < state->count ? state->ahead[i].step_s : NAN;
    const double after_s[] = {steps_s[1], steps_s[2]};
    if (!(state->usual_s > 0))
        state->usual_s = pace_usual_s(steps_s, LINES_AHEAD, given_interval_s);
    return pace_interval_s(&state->usual_s, state->ahead[0].step_s, after_s);
}

static struct erg_snapshot *next_sample(struct reader *reader)
{
    struct state *state = reader->state;
    read_ahead(state, reader);
    if (!state->count)
        return NULL;
    double interval_s = find_interval_s(state, reader->given_interval_s);
    struct timed_line line = state->ahead[0];
    array_remove(state->ahead, &state->count, sizeof line, 0, 1);
    if (isnan(interval_s) && !state->import.no_energy_cause) {
        state->import.no_energy_cause = "the file has no times";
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

static bool recognises(const char *start)
{
    return strstr(start, "\"all_power\"");
}

static void release(void *opaque)
{
    struct state *state = opaque;
    import_release(&state->import);
    for (size_t i = 0; i < state->count; i++)
        snapshot_free(state->ahead[i].snapshot);
}

const struct format MACMON_FORMAT = {
    "macmon", recognises, import_next, sizeof(struct state), release, .next_sample = next_sample};
