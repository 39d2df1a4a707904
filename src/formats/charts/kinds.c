#include "formats/charts/kinds.h"

/* In a file, a part in another unit than the first is drawn only where the first is missing. */
/* clang-format off */
const struct chart_kind CHART_KINDS[CHART_NONE] = {
    [CHART_POWER] = {"Power", METRIC_POWER_LIMIT,
        {{METRIC_POWER, "total", "total", false}, {METRIC_DOMAIN_POWER, "", "", false}},
        "Power", "power", "power"},
    [CHART_ENERGY] = {NULL, METRIC_COUNT, {{METRIC_ENERGY, NULL, "energy", false}},
        "Energy", "energy", NULL},
    [CHART_LOAD] = {"Engines", METRIC_COUNT,
        {{METRIC_BUSY, "load", "device", false}, {METRIC_ENGINE_BUSY, "", "", false},
         {METRIC_SCALED_BUSY, NULL, "scaled by frequency", true}},
        "Load", "engines", "engines"},
    [CHART_MEMORY] = {"Memory", METRIC_MEMORY_TOTAL, {{METRIC_MEMORY_USED, "", "", false}},
        "Memory in use", "memory", "meminfo"},
    [CHART_FREQUENCY] = {"Frequency", METRIC_FREQUENCY_MAX,
        {{METRIC_FREQUENCY, "", "", false},
         {METRIC_FREQUENCY_REQUESTED, "requested", "requested", true}},
        "Frequency", "frequency", "freqs"},
    [CHART_TEMPERATURE] = {"Temperature", METRIC_COUNT, {{METRIC_TEMPERATURE, "", "", false}},
        "Temperature", "temperatures", "temps"},
    [CHART_FANS] = {"Fans", METRIC_COUNT,
        {{METRIC_FAN, "", "", false}, {METRIC_FAN_DUTY, NULL, "", false}},
        "Fan speed", "fans", "fans"},
    [CHART_FAN_DUTY] = {"Fan duty", METRIC_COUNT, .parts = {{METRIC_FAN_DUTY, .view_word = ""}}},
    [CHART_CLIENT_MEMORY] = {"Memory", METRIC_COUNT,
        .parts = {{METRIC_MEMORY_RESIDENT, .view_word = "resident"},
                  {METRIC_MEMORY_TOTAL, .view_word = "total"}}},
    [CHART_PLAIN_POWER] = {"Power", METRIC_COUNT, .parts = {{METRIC_POWER, .view_word = ""}}},
    [CHART_PLAIN_LOAD] = {"Load", METRIC_COUNT, .parts = {{METRIC_BUSY, .view_word = ""}}},
    [CHART_CPU] = {"CPU", METRIC_COUNT, .parts = {{METRIC_CPU, .view_word = ""}}},
};
/* clang-format on */

struct short_text label_with_word(const char *label, const char *word)
{
    if (!label || !*label)
        return short_text("%s", word);
    return short_text("%.200s%s%s", label, *word ? " " : "", word);
}
