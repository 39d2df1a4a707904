#include "model/metric.h"

#include <math.h>

#include "base/text.h"

/* The short words that metrics.def is written in. */
enum {
    SAMPLE = SCOPE_SAMPLE,
    DEVICE = SCOPE_DEVICE,
    CLIENT = SCOPE_CLIENT
};
#define PER(label) , .per_name = true, .name_label = (label)
#define WORDS(label) , .word_label = (label)

static const struct metric_info METRICS[METRIC_COUNT] = {
#define METRIC(enumerator, key_, scopes_, unit_, kind_, title_, help_)                             \
    {.key = (key_),                                                                                \
     .title = (title_),                                                                            \
     .help = (help_),                                                                              \
     .scopes = (scopes_),                                                                          \
     .unit = UNIT_##unit_,                                                                         \
     .kind = KIND_##kind_},
#include "model/metrics.def"
#undef METRIC
};

static const struct unit_info UNITS[] = {
    [UNIT_TEXT] = {.symbol = ""},
    [UNIT_LIST] = {.symbol = ""},
    [UNIT_FLAG] = {.symbol = "", .highest = 1},
    [UNIT_COUNT] = {.symbol = "", .highest = 9e15},
    [UNIT_RATIO] = {.symbol = "ratio", .decimals = 4, .highest = 1},
    [UNIT_CORES] = {.symbol = "cores", .decimals = 4, .highest = 1e5},
    [UNIT_SECONDS] = {.symbol = "s", .decimals = 6, .highest = 1e12},
    [UNIT_PER_SECOND] = {.symbol = "1/s", .highest = 1e12},
    [UNIT_BYTES] = {.symbol = "B", .highest = 1e15},
    [UNIT_BYTES_PER_SECOND] = {.symbol = "B/s", .highest = 1e14},
    [UNIT_HERTZ] = {.symbol = "Hz", .highest = 2e10},
    [UNIT_WATTS] = {.symbol = "W", .decimals = 3, .highest = 5e4},
    [UNIT_JOULES] = {.symbol = "J", .decimals = 3, .highest = 1e15},
    [UNIT_CELSIUS] = {.symbol = "C", .decimals = 3, .lowest = -200, .highest = 200},
    [UNIT_RPM] = {.symbol = "rpm", .highest = 6e4},
    [UNIT_VOLTS] = {.symbol = "V", .decimals = 3, .highest = 60},
};

const struct metric_info *metric_info(enum metric metric)
{
    return &METRICS[metric];
}

const struct unit_info *metric_unit(enum metric metric)
{
    return &UNITS[METRICS[metric].unit];
}

enum metric metric_find(const char *key)
{
    enum metric metric = 0;
    while (metric < METRIC_COUNT && !text_equal(METRICS[metric].key, key))
        metric++;
    return metric;
}

bool metric_is_plausible(enum metric metric, double number)
{
    const struct unit_info *unit = metric_unit(metric);
    if (metric == METRIC_ENERGY_CORRECTION || metric == METRIC_CPU_ENERGY_CORRECTION)
        number = fabs(number);
    return number >= unit->lowest && number <= unit->highest;
}
