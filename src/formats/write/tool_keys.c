#include "formats/write/tool_keys.h"

#include <math.h>

#include "formats/write/json.h"

const struct tool_key INTEL_MEMORY[] = {{"total", METRIC_MEMORY_TOTAL, .scale = 1},
                                        {"shared", METRIC_MEMORY_SHARED, .scale = 1},
                                        {"resident", METRIC_MEMORY_RESIDENT, .scale = 1},
                                        {"purgeable", METRIC_MEMORY_PURGEABLE, .scale = 1},
                                        {"active", METRIC_MEMORY_ACTIVE, .scale = 1},
                                        {0}};

const struct tool_key MACMON_MEMORY[] = {{"ram_total", METRIC_MEMORY_TOTAL, .scale = 1},
                                         {"ram_usage", METRIC_MEMORY_USED, .scale = 1},
                                         {"swap_total", METRIC_SWAP_TOTAL, .scale = 1},
                                         {"swap_usage", METRIC_SWAP_USED, .scale = 1},
                                         {0}};
const struct tool_key MACMON_TIER[] = {{"freq_mhz", METRIC_FREQUENCY, .scale = 1e6},
                                       {"scaled_ratio", METRIC_ENGINE_SCALED_BUSY, .scale = 1},
                                       {"active_ratio", METRIC_ENGINE_BUSY, .scale = 1},
                                       {0}};

const struct tool_key QMASSA_CLOCK[] = {
    {"min_freq", METRIC_FREQUENCY_MIN, 1e6, .is_0_unknown = true},
    {"cur_freq", METRIC_FREQUENCY_REQUESTED, .scale = 1e6},
    {"act_freq", METRIC_FREQUENCY, .scale = 1e6},
    {"max_freq", METRIC_FREQUENCY_MAX, .scale = 1e6},
    {0}};
const struct tool_key QMASSA_LIMITS[] = {
    {"minimum", METRIC_FREQUENCY_HARDWARE_MIN, 1e6, .is_0_unknown = true},
    {"efficient", METRIC_FREQUENCY_EFFICIENT, 1e6, .is_0_unknown = true},
    {"maximum", METRIC_FREQUENCY_HARDWARE_MAX, 1e6, .is_0_unknown = true},
    {0}};
const struct tool_key QMASSA_RAM[] = {{"smem_total", METRIC_MEMORY_TOTAL, 1, .is_0_unknown = true},
                                      {"smem_used", METRIC_MEMORY_USED, 1, .is_0_unknown = true},
                                      {0}};
const struct tool_key QMASSA_VRAM[] = {{"vram_total", METRIC_MEMORY_TOTAL, 1, .is_0_unknown = true},
                                       {"vram_used", METRIC_MEMORY_USED, 1, .is_0_unknown = true},
                                       {0}};
const struct tool_key QMASSA_CLIENT_RAM[] = {{"smem_used", METRIC_MEMORY_TOTAL, .scale = 1},
                                             {"smem_rss", METRIC_MEMORY_RESIDENT, .scale = 1},
                                             {0}};
const struct tool_key QMASSA_CLIENT_VRAM[] = {{"vram_used", METRIC_MEMORY_TOTAL, .scale = 1},
                                              {"vram_rss", METRIC_MEMORY_RESIDENT, .scale = 1},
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

const struct intel_group INTEL_FREQUENCY = {
    "frequency",
    "Freq",
    " MHz",
    "MHz",
    1e6,
    .gt_width = 6,
    .members = {{"requested", "req", 4, 0, METRIC_FREQUENCY_REQUESTED},
                {"actual", "act", 4, 0, METRIC_FREQUENCY}}};
const struct intel_group INTEL_INTERRUPTS = {
    "interrupts", "IRQ", "", "irq/s", 1, .members = {{"count", "/s", 8, 0, METRIC_INTERRUPTS}}};
const struct intel_group INTEL_RC6 = {
    "rc6", "RC6", "", "%", 0.01, .gt_width = 8, .members = {{"value", "%", 3, 0, METRIC_IDLE}}};
const struct intel_group INTEL_POWER = {
    "power",
    "Power",
    " W",
    "W",
    1,
    .members = {{"GPU", "gpu", 5, 2, METRIC_POWER}, {"Package", "pkg", 5, 2, METRIC_POWER}}};
const struct intel_group INTEL_TRAFFIC = {
    "imc-bandwidth",
    "IMC",
    " MiB/s",
    "MiB/s",
    1024 * 1024,
    .members = {{"reads", "rd", 6, 0, METRIC_MEMORY_TRAFFIC},
                {"writes", "wr", 6, 0, METRIC_MEMORY_TRAFFIC}}};
const struct intel_group INTEL_ENGINE = {.unit = "%",
                                         .scale = 0.01,
                                         .members = {{"busy", "%", 7, 2, METRIC_ENGINE_BUSY},
                                                     {"sema", "se", 3, 0, METRIC_ENGINE_SEMA},
                                                     {"wait", "wa", 3, 0, METRIC_ENGINE_WAIT}}};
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
        text_format(figure.heading, sizeof figure.heading, "%s%s", heading,
                    engine ? "" : group->heading_end);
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
