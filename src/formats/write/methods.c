#include "formats/write/methods.h"

#include <math.h>

#include "ergtop.h"
#include "formats/write/human.h"

enum {
    MOST_LOSSES = 3
};

/* Devices that one phrase can describe. */
struct kind_of_device {
    const struct device_result *first;
    size_t count;
    double period_s; /* the longest */
};

typedef bool device_test(const struct device_result *device);

static bool is_counted(const struct device_result *device)
{
    return device->in_total;
}

static bool is_unmeasured(const struct device_result *device)
{
    return device->is_missing && !device->in_total;
}

static bool is_interrupted(const struct device_result *device)
{
    return device->is_missing && device->in_total;
}

static bool is_left_out(const struct device_result *device)
{
    return !device->is_wanted && !device->may_repeat && !isnan(device->figures.energy_j);
}

static bool is_shared(const struct device_result *device)
{
    return device->in_total && (device->shared_with || device->others_cpus > 0);
}

static bool is_doubted(const struct device_result *device)
{
    return device->in_total && device->warnings;
}

static bool is_alike(const struct device_result *a, const struct device_result *b)
{
    return a->kind == b->kind && a->energy_method == b->energy_method &&
           text_equal(a->name, b->name) && text_equal(a->driver, b->driver) &&
           text_equal(a->driver_version, b->driver_version) && text_equal(a->domains, b->domains);
}

static const char *separator(size_t place, size_t count)
{
    if (!place)
        return "";
    return place + 1 < count ? ", " : " and ";
}

static void add_name(struct buffer *out, const struct kind_of_device *kind)
{
    const struct device_result *device = kind->first;
    const char *nouns[] = {[DEVICE_KIND_UNKNOWN] = "device",
                           [DEVICE_KIND_GPU] = "GPU",
                           [DEVICE_KIND_NPU] = "NPU",
                           [DEVICE_KIND_CPU] = "CPU package",
                           [DEVICE_KIND_SYSTEM] = "node sensor"};
    buffer_format(out, "%zu %.100s%s%s%s", kind->count, device->name ? device->name : "",
                  device->name ? " " : "", nouns[device->kind], kind->count > 1 ? "s" : "");
}

static void add_name_and_sensor(struct buffer *out, const struct kind_of_device *kind)
{
    const struct device_result *device = kind->first;
    add_name(out, kind);
    buffer_add(out, device->energy_method == ENERGY_FROM_COUNTER ? " (energy counter"
                                                                 : " (integrated power readings");
    if (kind->period_s > 0)
        buffer_format(out, ", time resolution %.0f ms", fmax(1000 * kind->period_s, 1));
    for (const char *letter = device->domains; letter && *letter; letter++)
        buffer_add(out, TEXT(letter == device->domains ? "; covering %c" : "%c",
                             *letter == ' ' ? '+' : *letter));
    if (device->driver)
        buffer_format(out, "; driver %.60s", device->driver);
    if (device->driver && device->driver_version)
        buffer_format(out, " %.60s", device->driver_version);
    buffer_add(out, ")");
}

/* Adds `before`, the devices that pass the test, and `after`; nothing if none does. */
static void add_devices(struct buffer *out, const struct result *result, const char *before,
                        device_test *test, const char *after)
{
    struct arena arena = {0};
    ARRAY(struct kind_of_device) kinds = {0};
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        size_t place = 0;
        while (place < kinds.count && !is_alike(kinds.items[place].first, device))
            place++;
        if (!test(device) ||
            (place == kinds.count &&
             !ARENA_APPEND(&arena, &kinds, &(struct kind_of_device){.first = device})))
            continue;
        kinds.items[place].count++;
        kinds.items[place].period_s = fmax(kinds.items[place].period_s, device->sensor_period_s);
    }
    for (size_t i = 0; i < kinds.count; i++) {
        buffer_add(out, i ? separator(i, kinds.count) : before);
        (test == is_counted ? add_name_and_sensor : add_name)(out, &kinds.items[i]);
    }
    buffer_add(out, kinds.count ? after : "");
    out->failed |= arena.failed;
    arena_release(&arena);
}

static void add_hardware(struct buffer *out, const struct result *result)
{
    if (result->imported_from)
        buffer_format(out, "Energy was calculated with ergtop %s, using the output of %.60s,",
                      erg_version(), result->imported_from);
    else
        buffer_format(out, "Energy was measured with ergtop %s", erg_version());
    buffer_format(out, " on %zu node%s", result->nodes.count, result->nodes.count == 1 ? "" : "s");
    add_devices(out, result, ", from the built-in sensors of ", is_counted, ".");
}

static void add_figures(struct buffer *out, const struct result *result)
{
    const struct energy_figures *total = &result->total;
    buffer_format(out, " In %s these devices drew %s", human_seconds(result->duration_s).text,
                  human_joules(total->energy_j).text);
    if (!isnan(total->uncertainty_j))
        buffer_format(out, " +/- %s",
                      human_uncertainty_of(total->uncertainty_j, total->energy_j).text);
    if (result->repetitions > 1)
        buffer_format(out, " (means of %d runs)", result->repetitions);
    buffer_add(out, ", idle draw included.");
    if (!isnan(total->above_baseline_j))
        buffer_format(out, " Of that, %s was above a baseline measured just before.",
                      human_joules(total->above_baseline_j).text);
    if (isnan(total->command_energy_j))
        return;
    buffer_format(
        out, " The program's own share, without idle draw and other processes, is estimated at %s",
        human_joules(total->command_energy_j).text);
    if (!isnan(total->command_uncertainty_j))
        buffer_format(
            out, " +/- %s",
            human_uncertainty_of(total->command_uncertainty_j, total->command_energy_j).text);
    add_devices(out, result, ", not counting ", device_result_lacks_share, "");
    buffer_add(out, ".");
}

static void add_uncertainty(struct buffer *out, const struct result *result)
{
    if (isnan(result->total.uncertainty_j))
        buffer_add(out, " No interval is given, as the sensors' single updates were not recorded.");
    else
        buffer_format(out,
                      " Intervals are at 95%% and cover the sensors' timing and noise, %s the "
                      "variation between runs.",
                      isnan(result->spread.energy_j) ? "but not" : "and");
    buffer_add(out,
               " The sensors were not calibrated, and their gain error of about 5% comes on top.");
    add_devices(out, result, " Faulty readings were seen on ", is_doubted, ".");
}

static void add_lost_runs(struct buffer *out, const struct result *result)
{
    size_t missing_count = 0, cut_count = 0;
    ARRAY_EACH(const struct missing_ranks, missing, &result->missing_ranks)
        missing_count += (size_t)(missing->last - missing->first) + 1;
    ARRAY_EACH(const struct run_result, run, &result->runs)
        cut_count += run->is_cut_short;
    if (missing_count)
        buffer_format(out, " %zu of the ranks left no recording.", missing_count);
    if (cut_count)
        buffer_format(out, " %zu of the recordings ended early.", cut_count);
    if (result->exit_status > 0)
        buffer_format(out, " The program ended with exit status %d.", result->exit_status);
    for (size_t i = 0; i < result->losses.count && i < MOST_LOSSES; i++)
        buffer_format(out, " Lost: %.500s.", result->losses.items[i]);
    if (result->losses.count > MOST_LOSSES)
        buffer_format(out, " There were %zu more such losses.", result->losses.count - MOST_LOSSES);
}

static bool counts(const struct result *result, enum device_kind kind)
{
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        if (device->in_total &&
            (device->kind == kind || (kind == DEVICE_KIND_CPU && device->covers_cpu)))
            return true;
    }
    return false;
}

static void add_limits(struct buffer *out, const struct result *result)
{
    add_devices(out, result, " The total includes the work of other processes on ", is_shared, ".");
    if (counts(result, DEVICE_KIND_SYSTEM))
        buffer_add(out, " It does not include the network or cooling.");
    else
        buffer_format(out,
                      " The total does not include the rest of the machine (such as any GPU not "
                      "named above, %sfans, storage and "
                      "power supplies), the network or cooling.",
                      counts(result, DEVICE_KIND_CPU) ? "" : "CPUs, memory, ");
    add_devices(out, result, " It leaves out ", is_left_out,
                ", which the program was not seen to use.");
    add_devices(out, result, " It lacks ", is_unmeasured, ", which could not be measured.");
    add_devices(out, result, " It lacks some of the time on ", is_interrupted, ".");
    add_lost_runs(out, result);
}

static void add_footprint(struct buffer *out, const struct result *result)
{
    const struct tariff *tariff = &result->tariff;
    struct footprint footprint = tariff_apply(tariff, result->total.energy_j);
    const char *bound = result_is_partial(result) ? "at least " : "";
    if (tariff->pue > 0)
        buffer_format(out, " With an assumed PUE of %s, the total comes to %s%s.",
                      human_rate(tariff->pue).text, bound,
                      human_joules(footprint.facility_energy_j).text);
    if (tariff->has_carbon)
        buffer_format(out, " At an assumed %s g CO2e/kWh, %s emits %s%s CO2e.",
                      human_rate(tariff->carbon_g_per_kwh).text,
                      tariff->pue > 0 ? "that energy" : "the total", bound,
                      human_grams(footprint.co2e_g).text);
    if (tariff->has_price)
        buffer_format(out, " At %s/kWh, it costs %s%s.", human_price(tariff).text, bound,
                      human_cost(tariff, footprint.cost).text);
}

void methods_add(struct buffer *out, const struct result *result)
{
    buffer_add(out, result->is_simulated ? "These figures are of a simulated machine. " : "");
    if (isnan(result->total.energy_j)) {
        buffer_add(out, "No energy was measured.");
        add_devices(out, result, " There were no readings from ", is_unmeasured, ".");
        return;
    }
    add_hardware(out, result);
    add_figures(out, result);
    add_uncertainty(out, result);
    add_limits(out, result);
    add_footprint(out, result);
}
