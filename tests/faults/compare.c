#include "compare.h"

#include <math.h>
#include <string.h>

/* NVIDIA's counter is up to this old, where nothing tells of the power since. */
static const double COUNTER_LAG_S = 0.1;
/* A read of DRAM that is missed moves its 20 ms of energy into the next 100 ms. */
static const double SHIFTED_RATIO = 0.07;
/* Of the device's energy: how far a share may move beyond its uncertainty, if a load is not read.
 */
static const double SHARE_ERROR = 0.25;

/*
 * These say how the rest was obtained or what is missing, or have a stand-in, such as the number
 * for a user's name, or are estimates, which need only add up.
 */
static const char MAY_DIFFER[] =
    "state busy_method engine_busy_method energy_method energy_domains share_method in_total "
    "unmeasured_s warnings driver_calls name user index nodes client_load_works "
    "busy_uncertainty_ratio mean_busy_uncertainty_ratio energy_adjustment_j bridged_energy_j "
    "idle_power_w idle_energy_j unattributed_power_w unattributed_energy_j other_power_w "
    "other_energy_j unattributed_busy_ratio stranger_busy_ratio gpu_held_s held_energy_j "
    "wasted_energy_j unheld_energy_j held_idle_s";

/* A stand-in, such as gpu_metrics for hwmon, may be coarser. */
static bool is_near(double figure, double right)
{
    return fabs(figure - right) <= 0.03 * fabs(right) + 0.02;
}

static bool has_under_any_label(const struct erg_values *values, const struct erg_value *wanted)
{
    struct value_range range = values_of(values, wanted->metric);
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (wanted->text ? text_equal(wanted->text, value->text)
                         : is_near(wanted->number, value->number))
            return true;
    }
    return false;
}

static bool has_other_domains(const struct erg_values *sound, const struct erg_values *disturbed)
{
    return !text_equal(values_text(sound, METRIC_ENERGY_DOMAINS),
                       values_text(disturbed, METRIC_ENERGY_DOMAINS));
}

/* Where something else on the line says that the figure is of another kind. */
static bool has_excuse(const struct erg_values *sound, const struct erg_values *disturbed,
                       enum metric metric)
{
    switch (metric) {
    case METRIC_POWER:
        return values_has(disturbed, METRIC_PID) || has_other_domains(sound, disturbed);
    case METRIC_ENERGY:
    case METRIC_CPU_POWER:
    case METRIC_CPU_ENERGY:
        return values_has(disturbed, METRIC_PID);
    case METRIC_BUSY_TIME:
    case METRIC_MEAN_BUSY:
        return values_has(disturbed, METRIC_MEAN_BUSY_UNCERTAINTY);
    case METRIC_MEMORY_USED:
        return values_has(sound, METRIC_MEMORY_RESERVED) &&
               !values_has(disturbed, METRIC_MEMORY_RESERVED);
    default:
        return false;
    }
}

static bool is_right(const struct erg_values *disturbed, const struct erg_value *value,
                     const struct erg_value *right)
{
    const struct metric_info *info = metric_info(value->metric);
    if (value->text)
        return text_equal(value->text, right->text) || text_equal(value->text, "unspecified");
    /* A client's load from NVIDIA is drawn from a few notes, and the window may hold others. */
    if (info->unit == UNIT_RATIO &&
        fabs(value->number - right->number) <= values_number(disturbed, METRIC_BUSY_UNCERTAINTY))
        return true;
    /* A coarser step only widens the intervals. */
    if (value->metric == METRIC_SENSOR_STEP && value->number > right->number)
        return true;
    return is_near(value->number, right->number) ||
           (info->kind == KIND_TOTAL && value->number < right->number);
}

static void compare_values(const char *owner, const struct erg_values *sound,
                           const struct erg_values *disturbed, struct buffer *faults)
{
    ARRAY_EACH(const struct erg_value, value, &disturbed->list) {
        const struct erg_value *right = values_find(sound, value->metric, value->label);
        if (right ? is_right(disturbed, value, right) : has_under_any_label(sound, value))
            continue;
        const char *key = metric_info(value->metric)->key;
        if (!text_lists(MAY_DIFFER, ' ', key) && !has_excuse(sound, disturbed, value->metric))
            buffer_format(faults, "%s %s of %s is %g %s, not %g %s\n", key,
                          value->label ? value->label : "", owner, value->number,
                          value->text ? value->text : "", right ? right->number : NAN,
                          right && right->text ? right->text : "");
    }
}

static void compare_clients(const struct erg_device *sound, const struct erg_client *client,
                            struct buffer *faults)
{
    ARRAY_EACH(const struct erg_client, right, &sound->clients) {
        if (right->key == client->key)
            compare_values("a client", &right->values, &client->values, faults);
    }
}

/* Energy that is missing must be owned up to. */
static void compare_energy(const char *id, double energy_j, double unmeasured_s, double right_j,
                           double time_s, struct buffer *faults)
{
    double expected_j = right_j * (1 - fmax(unmeasured_s, 0) / time_s);
    if (energy_j < expected_j && !is_near(energy_j, expected_j))
        buffer_format(faults, "%s has %g J with %g s unmeasured, of %g J\n", id, energy_j,
                      unmeasured_s, right_j);
}

/* Gives whether its power is of all the domains that it should be. */
static bool compare_device(const struct erg_device *sound, const struct erg_device *device,
                           double elapsed_s, bool counts_from_start, struct buffer *faults)
{
    const struct erg_values *values = &device->values;
    bool is_whole = !has_other_domains(&sound->values, values);
    compare_values(device->id, &sound->values, values, faults);
    if (is_whole && counts_from_start)
        compare_energy(device->id, values_number(values, METRIC_ENERGY),
                       fmax(values_number(values, METRIC_UNMEASURED_TIME), 0) + COUNTER_LAG_S,
                       values_number(&sound->values, METRIC_ENERGY), elapsed_s, faults);
    ARRAY_EACH(const struct erg_client, client, &device->clients)
        compare_clients(sound, client, faults);
    return is_whole || !values_has(values, METRIC_POWER);
}

void compare_samples(const struct erg_snapshot *sound, const struct erg_snapshot *disturbed,
                     const struct erg_snapshot *first, struct buffer *faults)
{
    bool is_whole = text_equal(values_text(&disturbed->values, METRIC_UNMEASURED),
                               values_text(&sound->values, METRIC_UNMEASURED));
    ARRAY_EACH(const struct erg_device, device, &disturbed->devices) {
        const struct erg_device *right = snapshot_find_device(sound, device->id);
        const struct erg_device *at_first = snapshot_find_device(first, device->id);
        if (right)
            is_whole &= compare_device(right, device, values_number(&sound->values, METRIC_ELAPSED),
                                       at_first && values_has(&at_first->values, METRIC_ENERGY) &&
                                           !has_other_domains(&right->values, &at_first->values),
                                       faults);
    }
    double power_w = values_number(&disturbed->values, METRIC_POWER);
    double right_w = values_number(&sound->values, METRIC_POWER);
    if (!isnan(power_w) && !is_near(power_w, right_w) && (is_whole || power_w > right_w))
        buffer_format(faults, "the total is %g W, not %g W\n", power_w, right_w);
}

/* A read that is missed at an end of the run may move half a slow sensor's step across it. */
static double doubt_of(const struct device_result *device)
{
    return fmax(device->figures.uncertainty_j, 0) +
           fmax(device->figures.mean_power_w * device->sensor_period_s / 2, 0);
}

static void compare_devices(const struct device_result *right, const struct device_result *device,
                            double duration_s, struct buffer *faults)
{
    const struct energy_figures *own = &device->figures, *sound = &right->figures;
    double doubt_j = doubt_of(device) + fmax(sound->uncertainty_j, 0);
    compare_energy(device->id, own->energy_j + doubt_j, device->unmeasured_s, sound->energy_j,
                   duration_s, faults);
    if (fabs(own->command_energy_j - sound->command_energy_j) >
            SHARE_ERROR * sound->energy_j +
                fmax(own->command_uncertainty_j, sound->command_uncertainty_j) &&
        !(own->command_energy_j < sound->command_energy_j && device_result_is_missing(device)))
        buffer_format(faults, "the command has %g J of %s, not %g J\n", own->command_energy_j,
                      device->id, sound->command_energy_j);
    const double pairs[][2] = {{own->energy_j - doubt_j, sound->energy_j},
                               {own->peak_power_w * (1 - SHIFTED_RATIO), sound->peak_power_w},
                               {sound->min_power_w * (1 - SHIFTED_RATIO), own->min_power_w}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (pairs[i][0] > pairs[i][1] && !is_near(pairs[i][0], pairs[i][1]))
            buffer_format(faults, "figure %zu of %s: %g is above %g\n", i, device->id, pairs[i][0],
                          pairs[i][1]);
    }
}

/* As with a sample, the result then says that its figure is of another kind. */
static bool lacks_a_domain(const struct device_result *right, const struct device_result *device)
{
    return right->domains && device->domains && strlen(device->domains) < strlen(right->domains) &&
           text_lists(right->domains, ' ', device->domains);
}

void compare_results(const struct result *sound, const struct result *disturbed,
                     struct buffer *faults)
{
    bool is_incomplete = disturbed->losses.count, counts_more = false;
    double doubt_j = 0;
    ARRAY_EACH(const struct device_result, device, &disturbed->devices) {
        is_incomplete |= device_result_is_missing(device);
        doubt_j += device->in_total ? doubt_of(device) : 0;
        ARRAY_EACH(const struct device_result, right, &sound->devices) {
            if (!text_equal(right->id, device->id))
                continue;
            if (lacks_a_domain(right, device))
                is_incomplete = true;
            else
                compare_devices(right, device, sound->duration_s, faults);
            /* Where the command is seen on no GPU, all of them count, and are marked so. */
            counts_more |= device->in_total && !right->in_total;
        }
    }
    double energy_j = disturbed->total.energy_j, right_j = sound->total.energy_j;
    if (fabs(energy_j - right_j) > doubt_j && !is_near(energy_j, right_j) &&
        !(energy_j < right_j ? is_incomplete : counts_more))
        buffer_format(faults, "the total is %g J, not %g J\n", energy_j, right_j);
}
