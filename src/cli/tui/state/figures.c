#include "cli/tui/state/figures.h"

#include <math.h>

struct holder device_holder(const struct erg_device *device)
{
    return (struct holder){&device->values, device, false};
}

static bool is_lower_bound(struct holder holder, enum metric metric)
{
    const char *unmeasured = values_text(holder.values, METRIC_UNMEASURED);
    if (unmeasured && *unmeasured)
        return metric == METRIC_POWER || metric == METRIC_ENERGY;
    if (!holder.device)
        return false;
    if (metric == METRIC_BUSY)
        return holder.device->busy_method == BUSY_FROM_VISIBLE_CLIENTS;
    if (metric == METRIC_ENGINE_BUSY)
        return holder.device->engine_busy_method == BUSY_FROM_VISIBLE_CLIENTS;
    return metric == METRIC_ENERGY && values_has(holder.values, METRIC_UNMEASURED_TIME);
}

static bool is_estimate(struct holder holder, enum metric metric)
{
    if (metric == METRIC_BUSY || metric == METRIC_ENGINE_BUSY)
        return values_has(holder.values, METRIC_BUSY_UNCERTAINTY);
    if (metric == METRIC_MEAN_BUSY)
        return values_has(holder.values, METRIC_MEAN_BUSY_UNCERTAINTY);
    if (metric == METRIC_ENERGY && holder.device)
        return holder.device->energy_method == ENERGY_INTEGRATED;
    if (metric == METRIC_POWER || metric == METRIC_ENERGY)
        return holder.is_client;
    /* The shares of a device's power and energy stand together in the metric table. */
    enum unit unit = metric_info(metric)->unit;
    return (unit == UNIT_WATTS || unit == UNIT_JOULES) && metric >= METRIC_CPU_POWER &&
           metric <= METRIC_COMMAND_ENERGY;
}

struct human_text figure_in(struct holder holder, enum metric metric, const char *label,
                            double limit)
{
    enum unit unit = metric_info(metric)->unit;
    double number = values_get(holder.values, metric, label && *label ? label : NULL);
    if (!isnan(limit))
        return human_pair(unit, number, limit);
    struct human_text plain = human_number(unit, number), marked;
    if (isnan(number))
        return plain;
    if (unit == UNIT_WATTS && number >= 999.95)
        text_format(plain.text, sizeof plain.text, "%.0f W", number);
    if (metric == METRIC_PCIE_SPEED || metric == METRIC_PCIE_MAX_SPEED)
        text_format(plain.text, sizeof plain.text, "%g GT/s", number / 1e9);
    bool is_low = is_lower_bound(holder, metric);
    if (!is_low && !is_estimate(holder, metric))
        return plain;
    text_format(marked.text, sizeof marked.text, "%s%s", is_low ? ">" : "~", plain.text);
    return marked;
}

struct human_text figure_of(const struct erg_values *client, enum metric metric, const char *label)
{
    return figure_in((struct holder){client, .is_client = true}, metric, label, NAN);
}

const char *figure_state(const struct erg_device *device)
{
    return device->state == STATE_ACTIVE ? NULL : values_text(&device->values, METRIC_STATE);
}

struct human_text figure_device_label(const struct erg_device *device)
{
    struct human_text out = figure_in(device_holder(device), METRIC_INDEX, NULL, NAN);
    if (!values_has(&device->values, METRIC_INDEX))
        text_copy(out.text, sizeof out.text, device->id);
    return out;
}

struct short_text figure_device_title(const struct erg_device *device)
{
    const char *kind = device->kind == DEVICE_KIND_NPU ? "NPU " : "GPU ";
    return short_text("%s%s", values_has(&device->values, METRIC_INDEX) ? kind : "",
                      figure_device_label(device).text);
}

const char *machine_name(const struct erg_snapshot *snapshot)
{
    if (snapshot->is_simulated)
        return "SIMULATED";
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    return host ? host : "";
}
