#include "cli/tui/state/figures.h"

#include <math.h>

static bool is_share(enum metric metric)
{
    enum unit unit = metric_info(metric)->unit;
    return (unit == UNIT_WATTS || unit == UNIT_JOULES) && metric >= METRIC_CPU_POWER &&
           metric <= METRIC_COMMAND_ENERGY;
}

static bool is_client(const struct erg_values *values)
{
    return !values_has(values, METRIC_ID) && !values_has(values, METRIC_ELAPSED);
}

static const char *if_partial(const struct erg_values *values, enum metric method)
{
    return text_equal(values_text(values, method), "visible_clients") ? ">" : "";
}

static const char *mark_of(const struct erg_values *values, enum metric metric)
{
    const char *unmeasured = values_text(values, METRIC_UNMEASURED);
    if (unmeasured && *unmeasured && (metric == METRIC_POWER || metric == METRIC_ENERGY))
        return ">";
    switch (metric) {
    case METRIC_BUSY:
        return values_has(values, METRIC_BUSY_UNCERTAINTY) ? "~"
                                                           : if_partial(values, METRIC_BUSY_METHOD);
    case METRIC_ENGINE_BUSY:
        return values_has(values, METRIC_BUSY_UNCERTAINTY)
                   ? "~"
                   : if_partial(values, METRIC_ENGINE_BUSY_METHOD);
    case METRIC_MEAN_BUSY:
        return values_has(values, METRIC_MEAN_BUSY_UNCERTAINTY) ? "~" : "";
    case METRIC_POWER:
        return is_client(values) ? "~" : "";
    case METRIC_ENERGY:
        if (values_has(values, METRIC_UNMEASURED_TIME))
            return ">";
        return is_client(values) ||
                       text_equal(values_text(values, METRIC_ENERGY_METHOD), "integrated")
                   ? "~"
                   : "";
    default:
        return is_share(metric) ? "~" : "";
    }
}

static double number_of(const struct erg_values *values, enum metric metric, const char *label)
{
    return values_get(values, metric, label && *label ? label : NULL);
}

struct human_text figure_of(const struct erg_values *values, enum metric metric, const char *label)
{
    double number = number_of(values, metric, label);
    struct human_text plain = human_metric(metric, number), out;
    if (metric_info(metric)->unit == UNIT_WATTS && number >= 999.95)
        text_format(plain.text, sizeof plain.text, "%.0f W", number);
    const char *mark = isnan(number) ? "" : mark_of(values, metric);
    if (metric == METRIC_PCIE_SPEED || metric == METRIC_PCIE_MAX_SPEED)
        text_format(out.text, sizeof out.text, isnan(number) ? "-" : "%g GT/s", number / 1e9);
    else if (*mark)
        text_format(out.text, sizeof out.text, "%s%s", mark, plain.text);
    else
        return plain;
    return out;
}

struct human_text figure_against(const struct erg_values *values, enum metric metric,
                                 const char *label, double limit)
{
    if (isnan(limit))
        return figure_of(values, metric, label);
    return human_pair(metric_info(metric)->unit, number_of(values, metric, label), limit);
}

const char *figure_state(const struct erg_values *device)
{
    const char *state = values_text(device, METRIC_STATE);
    return text_equal(state, "active") ? NULL : state;
}

struct human_text figure_device_label(const struct erg_values *device)
{
    struct human_text out = figure_of(device, METRIC_INDEX, NULL);
    if (!values_has(device, METRIC_INDEX))
        text_copy(out.text, sizeof out.text, values_text(device, METRIC_ID));
    return out;
}
