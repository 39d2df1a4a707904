#include "formats/write/tool_keys.h"

#include <math.h>

#include "formats/write/json.h"

const struct tool_key INTEL_MEMORY[] = {{"total", 1, .metric = METRIC_MEMORY_TOTAL},
                                        {"shared", 1, .metric = METRIC_MEMORY_SHARED},
                                        {"resident", 1, .metric = METRIC_MEMORY_RESIDENT},
                                        {"purgeable", 1, .metric = METRIC_MEMORY_PURGEABLE},
                                        {"active", 1, .metric = METRIC_MEMORY_ACTIVE},
                                        {0}};

const struct tool_key MACMON_MEMORY[] = {{"ram_total", 1, .metric = METRIC_MEMORY_TOTAL},
                                         {"ram_usage", 1, .metric = METRIC_MEMORY_USED},
                                         {"swap_total", 1, .metric = METRIC_SWAP_TOTAL},
                                         {"swap_usage", 1, .metric = METRIC_SWAP_USED},
                                         {0}};
const struct tool_key MACMON_TIER[] = {{"freq_mhz", 1e6, .metric = METRIC_FREQUENCY},
                                       {"scaled_ratio", 1, .metric = METRIC_ENGINE_SCALED_BUSY},
                                       {"active_ratio", 1, .metric = METRIC_ENGINE_BUSY},
                                       {0}};

const struct tool_key QMASSA_CLOCK[] = {
    {"min_freq", 1e6, METRIC_FREQUENCY_MIN, .is_0_unknown = true},
    {"cur_freq", 1e6, .metric = METRIC_FREQUENCY_REQUESTED},
    {"act_freq", 1e6, .metric = METRIC_FREQUENCY},
    {"max_freq", 1e6, .metric = METRIC_FREQUENCY_MAX},
    {0}};
const struct tool_key QMASSA_LIMITS[] = {
    {"minimum", 1e6, METRIC_FREQUENCY_HARDWARE_MIN, .is_0_unknown = true},
    {"efficient", 1e6, METRIC_FREQUENCY_EFFICIENT, .is_0_unknown = true},
    {"maximum", 1e6, METRIC_FREQUENCY_HARDWARE_MAX, .is_0_unknown = true},
    {0}};
const struct tool_key QMASSA_RAM[] = {{"smem_total", 1, METRIC_MEMORY_TOTAL, .is_0_unknown = true},
                                      {"smem_used", 1, METRIC_MEMORY_USED, .is_0_unknown = true},
                                      {0}};
const struct tool_key QMASSA_VRAM[] = {{"vram_total", 1, METRIC_MEMORY_TOTAL, .is_0_unknown = true},
                                       {"vram_used", 1, METRIC_MEMORY_USED, .is_0_unknown = true},
                                       {0}};
const struct tool_key QMASSA_CLIENT_RAM[] = {{"smem_used", 1, .metric = METRIC_MEMORY_TOTAL},
                                             {"smem_rss", 1, .metric = METRIC_MEMORY_RESIDENT},
                                             {0}};
const struct tool_key QMASSA_CLIENT_VRAM[] = {{"vram_used", 1, .metric = METRIC_MEMORY_TOTAL},
                                              {"vram_rss", 1, .metric = METRIC_MEMORY_RESIDENT},
                                              {0}};
const struct tool_word QMASSA_FORMS[] = {
    {"integrated", "Integrated"}, {"discrete", "Discrete"}, {0}};
const struct tool_word QMASSA_ROLES[] = {
    {"pf", "SriovPF"}, {"vf", "SriovVF"}, {"vfio", "VFIO"}, {0}};

double tool_key_get(const struct tool_key *key, const struct erg_values *values, const char *label)
{
    return values_get(values, key->metric, metric_info(key->metric)->per_name ? label : NULL) /
           key->scale;
}

void tool_keys_write(struct buffer *out, const struct tool_key *keys,
                     const struct erg_values *values, const char *label, const char *unknown)
{
    for (const struct tool_key *key = keys; key->key; key++) {
        double number = tool_key_get(key, values, label);
        json_key(out, key->key);
        if (isnan(number))
            buffer_add(out, unknown);
        else
            buffer_add_number(out, number, metric_info(key->metric)->unit == UNIT_RATIO ? 6 : 0);
    }
}

const struct intel_engine INTEL_ENGINES[INTEL_ENGINE_COUNT] = {
    {"Render/3D", "RCS", "render", "rcs", "gfx sm gpu fragment vertex-tiler panthor bin"},
    {"Blitter", "BCS", "copy", "bcs", "dma"},
    {"Video", "VCS", "video", "vcs", "dec enc enc_1 jpeg"},
    {"VideoEnhance", "VECS", "video-enhance", "vecs", "vpe"},
    {"Compute", "CCS", "compute", "ccs", "csd"},
};

static const struct intel_member CLOCKS[] = {{"requested", "req", 4, 0, METRIC_FREQUENCY_REQUESTED},
                                             {"actual", "act", 4, 0, METRIC_FREQUENCY},
                                             {0}};
static const struct intel_member INTERRUPTS[] = {{"count", "/s", 8, 0, METRIC_INTERRUPTS}, {0}};
static const struct intel_member IDLE[] = {{"value", "%", 3, 0, METRIC_IDLE}, {0}};
static const struct intel_member POWERS[] = {
    {"GPU", "gpu", 5, 2, METRIC_POWER}, {"Package", "pkg", 5, 2, METRIC_POWER}, {0}};
static const struct intel_member FLOWS[] = {{"reads", "rd", 6, 0, METRIC_MEMORY_TRAFFIC},
                                            {"writes", "wr", 6, 0, METRIC_MEMORY_TRAFFIC},
                                            {0}};
static const struct intel_member LOADS[] = {{"busy", "%", 7, 2, METRIC_ENGINE_BUSY},
                                            {"sema", "se", 3, 0, METRIC_ENGINE_SEMA},
                                            {"wait", "wa", 3, 0, METRIC_ENGINE_WAIT},
                                            {0}};

const struct intel_group INTEL_FREQUENCY = {"frequency", "Freq", " MHz", "MHz", 1e6, 6, CLOCKS};
const struct intel_group INTEL_INTERRUPTS = {"interrupts", "IRQ", "", "irq/s", 1, 0, INTERRUPTS};
const struct intel_group INTEL_RC6 = {"rc6", "RC6", "", "%", 0.01, 8, IDLE};
const struct intel_group INTEL_POWER = {"power", "Power", " W", "W", 1, 0, POWERS};
const struct intel_group INTEL_TRAFFIC = {"imc-bandwidth", "IMC", " MiB/s", "MiB/s",
                                          1 << 20,         0,     FLOWS};
const struct intel_group INTEL_ENGINE = {NULL, NULL, "", "%", 0.01, 0, LOADS};
const struct intel_group *const INTEL_GROUPS[] = {&INTEL_FREQUENCY, &INTEL_INTERRUPTS, &INTEL_RC6,
                                                  &INTEL_POWER,     &INTEL_TRAFFIC,    NULL};

struct intel_figure intel_figure(const struct intel_group *group, const struct intel_engine *engine,
                                 int instance)
{
    struct intel_figure figure = {group, instance, .numbers = {NAN, NAN, NAN}};
    const char *key = engine ? engine->title : group->key;
    const char *heading = engine ? engine->short_title : group->heading;
    if (instance == INTEL_WHOLE) {
        text_copy(figure.key, sizeof figure.key, key);
        text_format(figure.heading, sizeof figure.heading, "%s%s", heading, group->heading_end);
    } else if (engine) {
        text_format(figure.key, sizeof figure.key, "%s/%d", key, instance);
        text_format(figure.heading, sizeof figure.heading, "%s/%d", heading, instance);
    } else {
        text_format(figure.key, sizeof figure.key, "%s-gt%d", key, instance);
        text_format(figure.heading, sizeof figure.heading, "%s GT%d%s", heading, instance,
                    group->heading_end);
    }
    return figure;
}
