#include "run/measure/describe.h"

#include <math.h>

enum {
    ALWAYS_NAMED_NEIGHBOURS = 8
};
static const double LEAST_HIDDEN_LOAD = 0.02;
/* Of the device's energy: less than this does not show that a command which holds it has used it.
 */
static const double LEAST_TELLING_RATIO = 0.05;
/* A stretch needs a few samples more than its length, as the first ones straddle the end. */
static const double SETTLING_S = 0.1;
/* There is no need to wait for a device that is back at an idle draw seen for this long. */
static const double LONG_ENOUGH_S = 0.29;
static const double AS_BEFORE_RATIO = 0.1;

struct estimate {
    double joules;
    double uncertainty_j;
};

/* A counter that has not moved by then is not waited for. */
static const int64_t FIRST_MOVE_NS = 600 * NS_PER_MS;

static struct estimate estimate_share(const struct charges *charges, bool is_last)
{
    unsigned parties = charges_command_parties(charges);
    struct split split = model_split_open(&charges->model);
    struct estimate estimate = {split_sum_j(split, parties),
                                model_uncertainty_j(&charges->model, parties, is_last)};
    if (!(parties & PARTY_BIT(PARTY_COMMAND_UNSEEN)))
        estimate.uncertainty_j += split.joules[PARTY_COMMAND_UNSEEN];
    /* The command's work may be that of any client that the driver has not named. */
    if (charges->member_list.adoption_is_unsure) {
        double others_j = 0;
        for (int i = PARTY_CROWD; i < PARTY_COUNT; i++)
            others_j += split.joules[i];
        estimate.uncertainty_j += fabs(estimate.joules - others_j - split.joules[PARTY_UNKNOWN]);
    }
    return estimate;
}

static void name_processes(const struct device_share *share, struct erg_values *values)
{
    const struct member_list *member_list = &share->charges.member_list;
    size_t neighbour_count = 0;
    ARRAY_EACH(const struct member, member, &member_list->members) {
        bool is_named = member->is_neighbour &&
                        (neighbour_count++ < ALWAYS_NAMED_NEIGHBOURS ||
                         member->worked_s == member_list->now_s || !member->has_had_load);
        if (is_named)
            values_add_word(values, METRIC_SHARED_WITH, NULL,
                            member->has_host_pid ? "unknown" : TEXT("%d", member->pid));
        if (member->is_commands && !member->has_host_pid && member_is_listed(member_list, member))
            values_add_word(values, METRIC_COMMAND_PIDS, NULL, TEXT("%d", member->pid));
    }
    if (model_hidden_s(&share->charges.model) >
        LEAST_HIDDEN_LOAD * (member_list->now_s - member_list->command_began_s))
        values_add_word(values, METRIC_SHARED_WITH, NULL, "unknown");
}

static bool has_used_gpu(const struct device_share *share, struct estimate estimate)
{
    const struct member_list *member_list = &share->charges.member_list;
    return member_list->command_was_seen ||
           (member_list->command_has_held &&
            estimate.joules > fmax(estimate.uncertainty_j, LEAST_TELLING_RATIO * share->energy_j));
}

void command_share_describe(struct device_share *share, bool has_cpu_time, bool is_last,
                            struct erg_device *device)
{
    struct erg_values *values = &device->values;
    bool is_cpu = device->kind == DEVICE_KIND_CPU;
    if (!is_cpu && !device_is_accelerator(device))
        return;
    struct estimate estimate = estimate_share(&share->charges, is_last);
    bool is_known =
        is_cpu ? has_cpu_time && !isnan(share->hidden_cpu_load) : has_used_gpu(share, estimate);
    if (!is_cpu)
        name_processes(share, values);
    if (!is_cpu && is_known)
        device_set_role(device, ROLE_USED);
    if (!values_has(values, METRIC_ENERGY))
        return;
    values_set_text(values, METRIC_SHARE_METHOD, share_method_of(share));
    if (is_known) {
        values_set(values, METRIC_COMMAND_ENERGY, NULL, estimate.joules);
        values_set(values, METRIC_COMMAND_UNCERTAINTY, NULL, estimate.uncertainty_j);
    }
    if (is_last && (!is_cpu || values_flag(values, METRIC_IN_TOTAL)))
        charges_settle(&share->charges, device);
}

double command_share_wait_s(const struct device_share *share, const struct erg_device *device,
                            double span_s)
{
    const struct charges *charges = &share->charges;
    const struct power_model *model = &charges->model;
    if (device->kind != DEVICE_KIND_CPU && !charges->member_list.command_was_seen &&
        !charges->member_list.command_has_held)
        return 0;
    bool is_alone =
        model->idle_source == IDLE_SEEN && !charges->parties.taken && model_hidden_s(model) == 0;
    bool is_as_before =
        fabs(model_misfit_w(model)) < AS_BEFORE_RATIO * model->watts[PARTY_IDLE] &&
        model->present.sums.excess_s <= model->traits.quiet_load * model->present.sums.span_s;
    if (is_alone && is_as_before && model->calmest.sums.span_s >= fmin(span_s, LONG_ENOUGH_S))
        return 0;
    return model->traits.linger_s + SETTLING_S + span_s;
}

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
