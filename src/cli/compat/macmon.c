/*
 * macmon, whose `pipe` has the keys of 0.7 and those that later versions added. docs/from-macmon.md
 * says what each key means on a machine that is no Mac.
 */
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "cli/compat/compat.h"
#include "formats/write/json.h"
#include "formats/write/tool_keys.h"
#include "monitor/energy/totals.h"

/* A sum that is unknown if any of its parts is. */
struct sum {
    double total;
    double count;
};

struct machine {
    const struct erg_snapshot *snapshot;
    const struct erg_values *cpu; /* the first of each kind; never NULL */
    const struct erg_values *gpu;
    const struct erg_values *system;
    struct sum cpu_w, gpu_w, npu_w, ram_w, dcs_w, gpu_ram_w;
    struct sum cpu_c, gpu_c, cpu_busy, cpu_scaled, gpu_busy, gpu_scaled, gpu_mhz, cpu_count;
};

static const double SHORTEST_INTERVAL_S = 0.1;

struct printer {
    struct out_file file;
    bool with_soc;
};

static void add(struct sum *sum, double number)
{
    sum->total += number;
    sum->count++;
}

static double total_of(struct sum sum)
{
    return sum.count > 0 ? sum.total : NAN;
}

static double mean_of(struct sum sum)
{
    return sum.total / sum.count;
}

static double mean_temperature_c(const struct erg_values *device)
{
    return values_sum(device, METRIC_TEMPERATURE) /
           (double)values_of(device, METRIC_TEMPERATURE).count;
}

/* A Jetson's clusters of cores can pass for CPUs, of which the first has the power of all. */
static bool is_in_another_cpus_power(const struct erg_snapshot *snapshot,
                                     const struct erg_device *cpu)
{
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (other->kind == DEVICE_KIND_CPU && !device_is_node_sensor(other) &&
            values_lists(&other->values, METRIC_COVERS, cpu->id))
            return true;
    }
    return false;
}

static void add_cpu(struct machine *machine, const struct erg_device *device)
{
    const struct erg_values *cpu = &device->values;
    double dram_w = values_get(cpu, METRIC_DOMAIN_POWER, "dram");
    bool counts_dram = values_lists(cpu, METRIC_ENERGY_DOMAINS, "dram");
    double scaled = values_number(cpu, METRIC_SCALED_BUSY);
    if (!is_in_another_cpus_power(machine->snapshot, device))
        add(&machine->cpu_w, values_number(cpu, METRIC_POWER) - (counts_dram ? dram_w : 0));
    add(&machine->ram_w, dram_w);
    add(&machine->dcs_w, values_get(cpu, METRIC_DOMAIN_POWER, "dcs"));
    add(&machine->cpu_c, mean_temperature_c(cpu));
    add(&machine->cpu_busy, values_number(cpu, METRIC_BUSY));
    add(&machine->cpu_scaled, isnan(scaled) ? values_number(cpu, METRIC_BUSY) : scaled);
    add(&machine->cpu_count, values_number(cpu, METRIC_CPU_COUNT));
}

/* Its three powers are apart, so an integrated GPU's is taken out of its CPU's. */
static void add_gpu(struct machine *machine, const struct erg_device *device)
{
    const struct erg_values *gpu = &device->values;
    struct value_range clocks = values_of(gpu, METRIC_FREQUENCY);
    double hz = clocks.count ? clocks.items->number : NAN, busy = values_number(gpu, METRIC_BUSY);
    double top_hz = clocks.count ? values_get(gpu, METRIC_FREQUENCY_MAX, clocks.items->label) : NAN;
    double scaled = values_number(gpu, METRIC_SCALED_BUSY);
    if (isnan(scaled))
        scaled = top_hz > 0 ? busy * fmin(hz / top_hz, 1) : busy;
    double watts = totals_shares_rail(device) ? NAN : values_number(gpu, METRIC_POWER);
    const struct erg_device *holder = snapshot_find_device(machine->snapshot, device->part_of);
    if (holder && holder->kind != DEVICE_KIND_CPU)
        return;
    if (holder && !isnan(watts))
        machine->cpu_w.total -= watts;
    add(&machine->gpu_w, watts);
    add(&machine->gpu_ram_w, fmax(values_get(gpu, METRIC_DOMAIN_POWER, "sram"),
                                  values_get(gpu, METRIC_DOMAIN_POWER, "memory")));
    add(&machine->gpu_c, mean_temperature_c(gpu));
    add(&machine->gpu_busy, busy);
    add(&machine->gpu_scaled, scaled);
    add(&machine->gpu_mhz, hz / 1e6);
}

/* A GPU that sleeps draws next to nothing, and must not hide the others. */
static bool takes_part(const struct erg_device *device)
{
    return device->kind == DEVICE_KIND_GPU && device_is_accelerator(device) &&
           device->state != STATE_ASLEEP;
}

static struct machine add_up(const struct erg_snapshot *snapshot)
{
    static const struct erg_values none = {0};
    struct machine machine = {snapshot, &none, &none, .system = &none};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        const struct erg_values *values = &device->values;
        if (device_is_node_sensor(device))
            continue;
        if (device->kind == DEVICE_KIND_CPU) {
            machine.cpu = machine.cpu == &none ? values : machine.cpu;
            add_cpu(&machine, device);
        } else if (takes_part(device)) {
            machine.gpu = machine.gpu == &none ? values : machine.gpu;
            add_gpu(&machine, device);
        } else if (device->kind == DEVICE_KIND_NPU) {
            add(&machine.npu_w, values_number(values, METRIC_POWER));
        } else if (device->kind == DEVICE_KIND_SYSTEM) {
            machine.system = values;
        }
    }
    return machine;
}

static void add_figure(struct buffer *out, double number, int decimals)
{
    if (isfinite(number))
        buffer_add_number(out, number, decimals);
    else
        buffer_add(out, "null");
}

static void add_member(struct buffer *out, const char *key, double number, int decimals)
{
    json_key(out, key);
    add_figure(out, number, decimals);
}

/* The keys of 0.8.0 and of 0.8.1 are both there. */
static void add_ratios(struct buffer *out, const char *prefix, double scaled, double active)
{
    add_member(out, TEXT("%susage_ratio", prefix), scaled, 6);
    add_member(out, TEXT("%sscaled_ratio", prefix), scaled, 6);
    add_member(out, TEXT("%sactive_ratio", prefix), active, 6);
}

static void add_usage(struct buffer *out, const char *prefix, double mhz, double scaled,
                      double active)
{
    json_begin_array(out, TEXT("%susage", prefix));
    add_figure(out, mhz, 0);
    buffer_add(out, ",");
    add_figure(out, scaled, 6);
    buffer_add(out, "]");
    add_member(out, TEXT("%sfreq_mhz", prefix), mhz, 0);
    add_ratios(out, prefix, scaled, active);
}

static void add_tier_usage(struct buffer *out, const char *prefix, const struct erg_values *cpu,
                           const char *tier)
{
    add_usage(out, prefix, values_get(cpu, METRIC_FREQUENCY, tier) / 1e6,
              values_get(cpu, METRIC_ENGINE_SCALED_BUSY, tier),
              values_get(cpu, METRIC_ENGINE_BUSY, tier));
}

/* A core's label is like "P3", or "die1.P3". */
static void add_core(struct buffer *out, const struct erg_values *cpu, const struct erg_value *core,
                     const char *tier)
{
    uint64_t die = 0, number;
    const char *rest = text_after(core->label, "die");
    rest = rest && scan_u64(&rest, &die) ? text_after(rest, ".") : core->label;
    rest = rest ? text_after(rest, tier) : NULL;
    if (!rest || !parse_u64(rest, &number))
        return;
    json_begin_object(out);
    add_member(out, "die_id", (double)die, 0);
    add_member(out, "core_id", (double)number, 0);
    add_member(out, "freq_mhz", values_get(cpu, METRIC_CORE_FREQUENCY, core->label) / 1e6, 0);
    add_ratios(out, "", values_get(cpu, METRIC_CORE_SCALED_BUSY, core->label), core->number);
    buffer_add(out, "}");
}

static void add_cores(struct buffer *out, const char *key, const struct erg_values *cpu,
                      const char *tier)
{
    struct value_range cores = values_of(cpu, METRIC_ENGINE_INSTANCE_BUSY);
    json_begin_array(out, key);
    for (size_t i = 0; *tier && i < cores.count; i++)
        add_core(out, cpu, &cores.items[i], tier);
    buffer_add(out, "]");
}

/* Without tiers, all cores count as P cores. */
static void add_tiers(struct buffer *out, const struct machine *machine)
{
    struct value_range tiers = values_of(machine->cpu, METRIC_ENGINE_BUSY);
    double scaled = mean_of(machine->cpu_scaled), active = mean_of(machine->cpu_busy);
    const char *lowest = tiers.count > 1 ? tiers.items->label : "";
    const char *highest = tiers.count ? tiers.items[tiers.count - 1].label : "";
    add_tier_usage(out, "ecpu_", machine->cpu, lowest);
    if (tiers.count)
        add_tier_usage(out, "pcpu_", machine->cpu, highest);
    else
        add_usage(out, "pcpu_", NAN, scaled, active);
    add_cores(out, "ecpu_cores", machine->cpu, lowest);
    add_cores(out, "pcpu_cores", machine->cpu, highest);
    add_member(out, "cpu_usage_pct", scaled, 6);
    add_ratios(out, "cpu_", scaled, active);
    json_begin_array(out, "cpu_tiers");
    ARRAY_EACH(const struct erg_value, tier, &tiers) {
        json_begin_object(out);
        json_text_member(out, "label", tier->label);
        tool_keys_write(out, MACMON_TIER, machine->cpu, tier->label, "null");
        add_cores(out, "cores", machine->cpu, tier->label);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_powers(struct buffer *out, const struct machine *machine)
{
    double cpu_w = fdim(total_of(machine->cpu_w), 0), gpu_w = total_of(machine->gpu_w);
    double all_w = cpu_w + machine->gpu_w.total + machine->npu_w.total;
    add_member(out, "all_power", all_w, 6);
    add_member(out, "ane_power", machine->npu_w.total, 6);
    add_member(out, "cpu_power", cpu_w, 6);
    add_member(out, "gpu_power", gpu_w, 6);
    add_member(out, "gpu_ram_power", total_of(machine->gpu_ram_w), 6);
    add_member(out, "ram_power", total_of(machine->ram_w), 6);
    add_member(out, "sys_power", values_number(machine->system, METRIC_POWER), 6);
    add_member(out, "dcs_power", total_of(machine->dcs_w), 6);
    add_member(out, "chip_power",
               all_w + fmax(total_of(machine->ram_w), 0) + fmax(total_of(machine->dcs_w), 0), 6);
}

static void add_fans(struct buffer *out, const struct erg_snapshot *snapshot)
{
    int count = 0;
    json_begin_array(out, "fans");
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct value_range fans = values_of(&device->values, METRIC_FAN);
        ARRAY_EACH(const struct erg_value, fan, &fans) {
            json_begin_object(out);
            json_text_member(out, "name", TEXT("fan%d", count++));
            add_member(out, "rpm", fan->number, 0);
            add_member(out, "max_rpm", values_get(&device->values, METRIC_FAN_MAX, fan->label), 0);
            buffer_add(out, "}");
        }
    }
    buffer_add(out, "]");
}

static void add_frequencies(struct buffer *out, const char *key, const struct erg_values *device,
                            const char *label)
{
    const struct erg_value *levels = values_find(device, METRIC_FREQUENCY_LEVELS, label);
    json_begin_array(out, key);
    for (const char *byte = levels ? levels->text : ""; *byte; byte++)
        buffer_add_bytes(out, *byte == ' ' ? "," : byte, 1);
    buffer_add(out, "]");
}

static void add_soc(struct buffer *out, const struct machine *machine)
{
    struct value_range tiers = values_of(machine->cpu, METRIC_CORE_COUNT);
    const char *low = tiers.count > 1 ? tiers.items->label : "E";
    const char *high = tiers.count ? tiers.items[tiers.count - 1].label : "P";
    buffer_add(out, ",\"soc\":{");
    json_text_member(out, "mac_model", compat_text(machine->system, METRIC_NAME));
    json_text_member(out, "chip_name", compat_text(machine->cpu, METRIC_NAME));
    add_member(out, "memory_gb",
               values_get(machine->system, METRIC_MEMORY_TOTAL, "system") / 0x1p30, 0);
    json_text_member(out, "ecpu_label", low);
    json_text_member(out, "pcpu_label", high);
    add_member(out, "ecpu_cores", tiers.count > 1 ? tiers.items->number : 0, 0);
    add_member(out, "pcpu_cores",
               tiers.count ? tiers.items[tiers.count - 1].number : total_of(machine->cpu_count), 0);
    add_member(out, "gpu_cores", values_get(machine->gpu, METRIC_CORE_COUNT, "gpu"), 0);
    add_frequencies(out, "ecpu_freqs", machine->cpu, low);
    add_frequencies(out, "pcpu_freqs", machine->cpu, high);
    add_frequencies(out, "gpu_freqs", machine->gpu, "gpu");
    buffer_add(out, "}");
}

static void macmon_add_line(struct buffer *out, const struct erg_snapshot *snapshot, bool with_soc)
{
    struct machine machine = add_up(snapshot);
    buffer_add(out, "{");
    add_powers(out, &machine);
    add_tiers(out, &machine);
    add_usage(out, "gpu_", mean_of(machine.gpu_mhz), mean_of(machine.gpu_scaled),
              mean_of(machine.gpu_busy));
    /* A null here would make R's client drop the whole row without a word. */
    buffer_add(out, ",\"memory\":{");
    tool_keys_write(out, MACMON_MEMORY, machine.system, "system", "0");
    buffer_add(out, "}");
    add_member(out, "gpu_mem_alloc", values_get(machine.gpu, METRIC_MEMORY_ALLOCATED, "system"), 0);
    add_member(out, "gpu_mem_in_use", values_get(machine.gpu, METRIC_MEMORY_USED, "system"), 0);
    add_fans(out, snapshot);
    buffer_add(out, ",\"temp\":{");
    add_member(out, "cpu_temp_avg", mean_of(machine.cpu_c), 3);
    add_member(out, "gpu_temp_avg", mean_of(machine.gpu_c), 3);
    buffer_add(out, "}");
    if (with_soc)
        add_soc(out, &machine);
    if (snapshot->is_simulated)
        json_flag_member(out, "simulated", true);
    struct calendar_text time = calendar_text(snapshot->wall_ns);
    json_text_member(out, "timestamp", TEXT("%.*s+00:00", (int)strcspn(time.text, "Z"), time.text));
    buffer_add(out, "}\n");
}

static bool print_line(void *opaque, const struct erg_snapshot *snapshot)
{
    struct printer *printer = opaque;
    macmon_add_line(&printer->file.text, snapshot, printer->with_soc);
    return out_file_flush(&printer->file);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    struct printer printer = {0};
    int64_t interval_ms = 1000, count = 0;
    struct compat_syntax syntax = {.flags = {{'i', "interval", .number = &interval_ms},
                                             {'s', "samples", .number = &count},
                                             {0, "soc-info", .is_set = &printer.with_soc},
                                             {'V', "version", .is_set = &options->version}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help || options->version)
        return status;
    options->interval_s = fmax((double)interval_ms / 1000, SHORTEST_INTERVAL_S);
    options->count = (uint64_t)count;
    if (!syntax.word)
        return LIVE_COMMAND.run(options);
    out_file_open_stdout(&printer.file);
    options->on_sample = print_line;
    options->on_sample_context = &printer;
    return out_file_finish(&printer.file, compat_sample(options));
}

const struct tool MACMON_TOOL = {
    "macmon", "pipe raw",
    "Usage: macmon [pipe] [OPTION]...\n\n"
    "  pipe                 write a line of JSON for each sample, in place of the live view\n"
    "  -i, --interval MS    between samples, from 100 (1000)\n"
    "  -s, --samples N      stop after N samples; 0 never does\n"
    "      --soc-info       describe the chip in each line\n",
    run};
