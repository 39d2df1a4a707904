#include "run/measure/describe.h"

#include <math.h>

#include "base/text.h"
#include "monitor/energy/warnings.h"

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

void describe_follow_sampler(struct measured_device *measured, struct erg_device *device,
                             bool is_before_start)
{
    struct erg_values *values = &device->values;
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
