#include "run/measure/describe.h"

#include <math.h>

#include "base/text.h"
#include "monitor/energy/totals.h"
#include "monitor/energy/warnings.h"
#include "run/measure/visible.h"

/* A counter that has not moved by then is not waited for. */
static const int64_t FIRST_MOVE_NS = 600 * NS_PER_MS;

static const struct missing_reading *find_missing_power(const struct erg_device *device)
{
    const struct missing_reading *of_all = NULL;
    ARRAY_EACH(const struct missing_reading, missing, &device->missing) {
        /* Until a counter has moved, a source's note on having none is not closed by a value. */
        if ((missing->metric == METRIC_POWER || missing->metric == METRIC_DOMAIN_POWER) &&
            (missing->label || !device->awaits_sensor))
            return missing;
        of_all = !of_all && missing->title ? missing : of_all;
    }
    bool has_answered = values_has(&device->values, METRIC_BUSY) ||
                        values_has(&device->values, METRIC_ENERGY) || device->awaits_sensor;
    return has_answered ? NULL : of_all;
}

static const char *explain_missing_power(const struct erg_device *device)
{
    static const char *const causes[STATE_UNKNOWN + 1] = {
        [STATE_ASLEEP] = "it was asleep",
        [STATE_RESTING] = "it was idle, and left unread so that it could fall asleep",
        [STATE_STALE] = "its driver did not answer",
        [STATE_LOST] = "it was lost",
    };
    if (causes[device->state])
        return causes[device->state];
    for (const struct sensor_warning *warning = SENSOR_WARNINGS; warning->word; warning++) {
        if (values_lists(&device->values, METRIC_WARNINGS, warning->word))
            return warning->meaning;
    }
    const struct missing_reading *missing = find_missing_power(device);
    return missing ? missing->cause : NULL;
}

static void follow_sum(const struct measured_device *measured, struct erg_values *values,
                       enum metric metric, double *sum_j, double *sampler_j)
{
    double now_j = fmax(values_number(values, metric), 0);
    if (measured->joiner.follows_sampler)
        *sum_j += now_j - *sampler_j;
    *sampler_j = now_j;
    if (values_has(values, metric))
        values_set(values, metric, NULL, fabs(*sum_j));
}

void describe_follow_sampler(struct measured_device *measured, struct erg_device *device,
                             bool is_before_start)
{
    struct erg_values *values = &device->values;
    follow_sum(measured, values, METRIC_ENERGY_ADJUSTMENT, &measured->adjustment_j,
               &measured->sampler_adjustment_j);
    follow_sum(measured, values, METRIC_ENERGY_DOUBT, &measured->doubt_j,
               &measured->sampler_doubt_j);

    double unmeasured_s = fmax(values_number(values, METRIC_UNMEASURED_TIME), 0);
    if (is_before_start || !measured->joiner.follows_sampler)
        measured->unmeasured_s = unmeasured_s;
    values_remove(values, METRIC_UNMEASURED_TIME);
    if (unmeasured_s > measured->unmeasured_s)
        values_set(values, METRIC_UNMEASURED_TIME, NULL, unmeasured_s - measured->unmeasured_s);

    const char *cause = values_has(values, METRIC_POWER) ? NULL : explain_missing_power(device);
    if (cause)
        text_copy(measured->cause, sizeof measured->cause, cause);
}

void describe_device(const struct measured_device *measured, struct erg_device *device)
{
    struct erg_values *values = &device->values;
    values_set(values, METRIC_BASELINE_POWER, NULL, measured->baseline_w);
    values_set_text(values, METRIC_UNMEASURED_CAUSE, *measured->cause ? measured->cause : NULL);
    device_set_role(device, ROLE_OTHER);
}

/* The role passes to the device whose sensor measures this one. */
static void give_role(struct erg_snapshot *record, const struct erg_device *device,
                      enum command_role role)
{
    ARRAY_EACH(struct erg_device, other, &record->devices) {
        if (other->role != ROLE_USED && (other == device || totals_encloses(record, other, device)))
            device_set_role(other, role);
    }
}

static void give_visible_roles(struct erg_snapshot *record, const char *variables)
{
    struct visible_gpus gpus = visible_find(record, variables);
    if (!gpus.is_narrowed)
        return;
    ARRAY_EACH(struct erg_device, device, &record->devices) {
        if (device->role == ROLE_OTHER && text_equal(device->visibility_variables, variables))
            device_set_role(device, ROLE_HIDDEN);
    }
    for (size_t i = 0; i < gpus.count; i++)
        give_role(record, gpus.items[i], ROLE_VISIBLE);
}

static bool has_own_sensor(const struct erg_snapshot *record, const struct erg_device *gpu)
{
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (values_has(&device->values, METRIC_ENERGY) &&
            (device == gpu || totals_encloses(record, device, gpu)))
            return true;
    }
    return false;
}

/* A node's sensors measure other jobs' GPUs too, so they count only for want of something better.
 */
static bool needs_gpu_node_sensors(const struct erg_snapshot *record)
{
    size_t gpu_count = 0;
    for (enum command_role role = ROLE_USED; role > ROLE_HIDDEN; role--) {
        bool has_any = false, lacks_sensor = false;
        ARRAY_EACH(const struct erg_device, gpu, &record->devices) {
            if (!device_is_accelerator(gpu) || device_is_node_sensor(gpu))
                continue;
            gpu_count++;
            has_any |= gpu->role == role;
            lacks_sensor |= gpu->role == role && !has_own_sensor(record, gpu);
        }
        if (has_any)
            return lacks_sensor;
    }
    return !gpu_count;
}

void describe_roles(struct erg_snapshot *record, bool takes_all_devices)
{
    const char *done = NULL;
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (!device->visibility_variables || text_equal(device->visibility_variables, done))
            continue;
        done = device->visibility_variables;
        give_visible_roles(record, done);
    }
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (device->role == ROLE_USED && device_is_accelerator(device))
            give_role(record, device, ROLE_USED);
    }
    bool counts_node_sensors = takes_all_devices || needs_gpu_node_sensors(record);
    ARRAY_EACH(struct erg_device, device, &record->devices) {
        if (device_is_node_sensor(device) && !counts_node_sensors &&
            !(device->traits & TRAIT_MAY_REPEAT_CPU)) {
            device_set_role(device, ROLE_HIDDEN);
            continue;
        }
        bool is_also_cpu = device->covered_cpu_count;
        /* A device whose users are unknown cannot be left out as another's. */
        bool hides_users = device->traits & TRAIT_USERS_UNKNOWN;
        bool counts_anyway =
            device->role != ROLE_USED && (takes_all_devices || is_also_cpu || hides_users);
        if (!device_is_accelerator(device) || device_is_node_sensor(device) || counts_anyway)
            device_set_role(device, ROLE_ALWAYS);
    }
}

void describe_sensor(const struct erg_device *later, struct erg_snapshot *record)
{
    static const enum metric learnt[] = {METRIC_SENSOR_PERIOD, METRIC_SENSOR_WINDOW,
                                         METRIC_ENERGY_ADJUSTMENT, METRIC_ENERGY_DOUBT,
                                         METRIC_BRIDGED_ENERGY};
    const struct erg_device *found = snapshot_find_device(record, later->id);
    if (!found)
        return;
    struct erg_device *device = &record->devices.items[found - record->devices.items];
    struct erg_values *values = &device->values;
    for (size_t i = 0; i < COUNT_OF(learnt); i++)
        values_set(values, learnt[i], NULL, values_number(&later->values, learnt[i]));
    /* A slow counter may not have moved at all during a short command. */
    if (!values_has(values, METRIC_ENERGY)) {
        values_set(values, METRIC_ENERGY, NULL, values_number(&later->values, METRIC_ENERGY));
        if (later->energy_method != ENERGY_UNMEASURED)
            device_set_energy_method(device, later->energy_method);
        values_set_text(values, METRIC_ENERGY_DOMAINS,
                        values_text(&later->values, METRIC_ENERGY_DOMAINS));
    }
}

bool describe_is_worth_waiting_for(const struct measured_device *measured,
                                   const struct erg_device *device, int64_t elapsed_ns)
{
    if (device->state != STATE_ACTIVE)
        return false;
    if (measured->joiner.last.time_ns)
        return values_has(&device->values, METRIC_POWER) || !find_missing_power(device);
    /* A counter that is seldom read has no steps until its second read. */
    return device->energy_method != ENERGY_UNMEASURED ||
           (device->awaits_sensor && elapsed_ns < FIRST_MOVE_NS);
}
