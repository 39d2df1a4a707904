#include "support_invariants.h"

#include <math.h>

static bool is_sound(const struct erg_value *value, enum scope scope)
{
    const struct metric_info *info = metric_info(value->metric);
    if (!(info->scopes & scope) || info->per_name != (value->label != NULL))
        return false;
    if (info->unit == UNIT_TEXT || info->unit == UNIT_LIST)
        return value->text;
    /* The one figure that has a sign. */
    bool is_signed = value->metric == METRIC_ENERGY_ADJUSTMENT;
    return metric_is_plausible(value->metric, is_signed ? fabs(value->number) : value->number) ||
           (scope == SCOPE_SAMPLE && value->metric == METRIC_POWER && value->number > 0);
}

void check_values(const struct erg_values *values, enum scope scope, struct buffer *faults)
{
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        if (!is_sound(value, scope) || values_find(values, value->metric, value->label) != value)
            buffer_format(faults, "%s %s cannot be %g, or comes twice\n",
                          metric_info(value->metric)->key, value->label ? value->label : "",
                          value->number);
    }
}

void check_sample(const struct erg_snapshot *snapshot, struct buffer *faults)
{
    check_values(&snapshot->values, SCOPE_SAMPLE, faults);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (!device->id)
            buffer_add(faults, "a device has no id\n");
        check_values(&device->values, SCOPE_DEVICE, faults);
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            check_values(&client->values, SCOPE_CLIENT, faults);
    }
}

static double or_0(const struct erg_values *values, enum metric metric)
{
    return fmax(values_number(values, metric), 0);
}

static void check_sum(const char *owner, enum metric metric, double whole, double sum,
                      double tolerance, struct buffer *faults)
{
    if (fabs(whole - sum) > 1e-9 * whole + tolerance)
        buffer_format(faults, "%s of %s is %.12g, and its parts add up to %.12g\n",
                      metric_info(metric)->key, owner, whole, sum);
}

static const struct quantity {
    enum metric whole, idle, unattributed, other;
} QUANTITIES[] = {
    {METRIC_POWER, METRIC_IDLE_POWER, METRIC_UNATTRIBUTED_POWER, METRIC_OTHER_POWER},
    {METRIC_ENERGY, METRIC_IDLE_ENERGY, METRIC_UNATTRIBUTED_ENERGY, METRIC_OTHER_ENERGY}};

static void check_shares(const struct erg_device *device, const struct quantity *quantity,
                         double tolerance, struct buffer *faults)
{
    const struct erg_values *values = &device->values;
    if (!values_has(values, quantity->whole) || !values_has(values, quantity->other))
        return;
    double sum = or_0(values, quantity->idle) + or_0(values, quantity->unattributed) +
                 or_0(values, quantity->other);
    ARRAY_EACH(const struct erg_client, client, &device->clients)
        sum += or_0(&client->values, quantity->whole);
    check_sum(device->id, quantity->whole, or_0(values, quantity->whole), sum, tolerance, faults);
}

static void check_sums_within(const struct erg_snapshot *snapshot, double tolerance,
                              struct buffer *faults)
{
    for (size_t i = 0; i < COUNT_OF(QUANTITIES); i++) {
        enum metric metric = QUANTITIES[i].whole;
        double sum = 0;
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
            check_shares(device, &QUANTITIES[i], tolerance, faults);
            if (values_flag(&device->values, METRIC_IN_TOTAL))
                sum += or_0(&device->values, metric);
        }
        check_sum("the sample", metric, or_0(&snapshot->values, metric), sum, tolerance, faults);
    }
}

void check_sums(const struct erg_snapshot *snapshot, struct buffer *faults)
{
    check_sums_within(snapshot, 1e-9, faults);
}

void check_rounded_sums(const struct erg_snapshot *line, struct buffer *faults)
{
    check_sums_within(line, 0.003, faults);
}

static void check_totals(const char *owner, const struct erg_values *before,
                         const struct erg_values *after, struct buffer *faults)
{
    ARRAY_EACH(const struct erg_value, value, &after->list) {
        double earlier = values_get(before, value->metric, value->label);
        if (metric_info(value->metric)->kind == KIND_TOTAL && value->number < earlier)
            buffer_format(faults, "%s of %s fell from %.17g to %.17g\n",
                          metric_info(value->metric)->key, owner, earlier, value->number);
    }
}

/* Those of a recording have no keys. */
static void check_client_growth(const struct erg_device *before, const struct erg_client *client,
                                struct buffer *faults)
{
    ARRAY_EACH(const struct erg_client, earlier, &before->clients) {
        if (client->key && earlier->key == client->key)
            check_totals("a client", &earlier->values, &client->values, faults);
    }
}

void check_growth(const struct erg_snapshot *before, const struct erg_snapshot *after,
                  struct buffer *faults)
{
    ARRAY_EACH(const struct erg_device, device, &after->devices) {
        const struct erg_device *earlier = snapshot_find_device(before, device->id);
        if (!earlier)
            continue;
        check_totals(device->id, &earlier->values, &device->values, faults);
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            check_client_growth(earlier, client, faults);
    }
}

/* Either may be unknown. */
static void check_within(const char *what, double part, double whole, struct buffer *faults)
{
    if (part < 0 || isinf(part) || part > whole * (1 + 1e-9) + 1e-6)
        buffer_format(faults, "%s is %.12g, of at most %.12g\n", what, part, whole);
}

static void check_figures(const struct energy_figures *figures, struct buffer *faults)
{
    check_within("energy_j", figures->energy_j, NAN, faults);
    check_within("uncertainty_j", figures->uncertainty_j, NAN, faults);
    check_within("command_energy_j", figures->command_energy_j, figures->energy_j, faults);
    check_within("command_uncertainty_j", figures->command_uncertainty_j, NAN, faults);
    check_within("min_power_w", figures->min_power_w, figures->peak_power_w, faults);
    check_within("mean_power_w", figures->mean_power_w, NAN, faults);
    check_within("peak_power_w", figures->peak_power_w, NAN, faults);
    check_within("busy_ratio", figures->busy_ratio, 1, faults);
}

static void check_region(const struct region_result *region, struct buffer *faults)
{
    check_within("a region's calls", region->calls, NAN, faults);
    check_within("a region's self_time_s", region->self_time_s, region->time_s, faults);
    check_within("a region's self_energy_j", region->self.joules, region->energy.joules, faults);
    check_within("a region's uncertainty_j", region->energy.uncertainty_j, NAN, faults);
    check_within("a region's mean_power_w", region->mean_power_w, NAN, faults);
}

void check_result(const struct result *result, struct buffer *faults)
{
    check_within("duration_s", result->duration_s, NAN, faults);
    check_figures(&result->total, faults);
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        check_figures(&device->figures, faults);
        check_within("unmeasured_s", device->unmeasured_s, NAN, faults);
    }
    ARRAY_EACH(const struct node_result, node, &result->nodes)
        check_figures(&node->figures, faults);
    ARRAY_EACH(struct region_result *const, region, &result->regions.rows)
        check_region(*region, faults);
}
