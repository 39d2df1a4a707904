#include "sources/drm/gpu_metrics_layouts.h"

#include "base/array.h"

/* clang-format off */
#define CELSIUS(at, name)       {at, 2, ROLE_VALUE, METRIC_TEMPERATURE, name, 1}
#define CENTICELSIUS(at, name)  {at, 2, ROLE_VALUE, METRIC_TEMPERATURE, name, 0.01}
#define LOAD(at)                {at, 2, ROLE_VALUE, METRIC_BUSY, NULL, 0.01}
#define MEMORY_LOAD(at)         {at, 2, ROLE_VALUE, METRIC_MEMORY_BUSY, NULL, 0.01}
#define CLOCK(at, name)         {at, 2, ROLE_VALUE, METRIC_FREQUENCY, name, 1e6}
#define TOP_CLOCK(at, name)     {at, 2, ROLE_VALUE, METRIC_FREQUENCY_MAX, name, 1e6}
#define FAN(at)                 {at, 2, ROLE_VALUE, METRIC_FAN, "fan1", 1}
#define TRAFFIC(at, name)       {at, 2, ROLE_VALUE, METRIC_MEMORY_TRAFFIC, name, 1e6}
#define LINK(at, width)         {at, width, ROLE_VALUE, METRIC_PCIE_LANES, NULL, 1}, \
                                {(at) + (width), width, ROLE_VALUE, METRIC_PCIE_SPEED, NULL, 1e8}
#define WATTS(at)               {at, 2, ROLE_POWER, METRIC_DOMAIN_POWER, "socket", 1}
#define SOCKET_MILLIWATTS(at)   {at, 4, ROLE_POWER, METRIC_DOMAIN_POWER, "socket", 1e-3}
#define APU_MILLIWATTS(at)      {at, 4, ROLE_POWER_EXACT, METRIC_DOMAIN_POWER, "socket", 1e-3}
#define MAYBE_MILLIWATTS(at)    {at, 2, ROLE_POWER_IF_CLOSE, METRIC_DOMAIN_POWER, "socket", 1e-3}
#define MILLIWATTS(at, width, name) {at, width, ROLE_POWER_DETAIL, METRIC_DOMAIN_POWER, name, 1e-3}
#define ENERGY(at, width)       {at, width, ROLE_ENERGY, METRIC_DOMAIN_POWER, NULL, 1.0 / 65536}
#define FILTER_MICROSECONDS(at) {at, 4, ROLE_POWER_FILTER, METRIC_COUNT, NULL, 1e-6}
#define THROTTLE_BITS(at)       {at, 8, ROLE_THROTTLE_BITS, METRIC_THROTTLE, NULL, 1}
#define THROTTLE_ANY(at)        {at, 4, ROLE_THROTTLE_ANY, METRIC_THROTTLE, NULL, 1}
#define THROTTLED(at, name)     {at, 4, ROLE_THROTTLE_COUNTER, METRIC_THROTTLE, name, 1}
#define END                     {0, 0, ROLE_VALUE, METRIC_COUNT, NULL, 0}

/* Labels are hwmon's where hwmon has the same sensor, so that it is not given twice. */
static const struct field CARD_CLOCKS[] = {
    CLOCK(54, "sclk"), CLOCK(56, "socclk"), CLOCK(58, "mclk"), CLOCK(60, "vclk"), CLOCK(62, "dclk"),
    FAN(72), END};
static const struct field V1_0[] = {
    CELSIUS(16, "edge"), CELSIUS(18, "junction"), CELSIUS(20, "mem"), CELSIUS(22, "vrgfx"),
    CELSIUS(24, "vrsoc"), CELSIUS(26, "vrmem"), LOAD(28), MEMORY_LOAD(30), WATTS(34), ENERGY(36, 4),
    THROTTLE_ANY(68), LINK(74, 1), END};
static const struct field V1_1[] = {
    CELSIUS(4, "edge"), CELSIUS(6, "junction"), CELSIUS(8, "mem"), CELSIUS(10, "vrgfx"),
    CELSIUS(12, "vrsoc"), CELSIUS(14, "vrmem"), LOAD(16), MEMORY_LOAD(18), WATTS(22), ENERGY(24, 8),
    LINK(74, 2), END};
static const struct field V1_1_THROTTLE[] = {THROTTLE_ANY(68), END};
static const struct field V1_3_THROTTLE[] = {THROTTLE_BITS(112), END};

static const struct field INSTINCT[] = {
    CELSIUS(4, "junction"), CELSIUS(6, "mem"), CELSIUS(8, "vrsoc"), WATTS(10), LOAD(12),
    MEMORY_LOAD(14), END};
/* 1.4 and 1.5 have a throttle status, but the driver always writes 0 there. */
static const struct field V1_4[] = {
    ENERGY(24, 8), LINK(48, 2), CLOCK(240, "sclk"), CLOCK(280, "mclk"), END};
static const struct field V1_5[] = {
    ENERGY(88, 8), LINK(112, 2), CLOCK(312, "sclk"), CLOCK(352, "mclk"), END};
static const struct field V1_6[] = {
    ENERGY(16, 8), THROTTLED(36, "prochot"), THROTTLED(40, "ppt"), THROTTLED(44, "temp_socket"),
    THROTTLED(48, "temp_vr"), THROTTLED(52, "temp_mem"), LINK(60, 2), CLOCK(264, "sclk"),
    CLOCK(304, "mclk"), END};
static const struct field V1_7[] = {
    ENERGY(24, 8), THROTTLED(44, "prochot"), THROTTLED(48, "ppt"), THROTTLED(52, "temp_socket"),
    THROTTLED(56, "temp_vr"), THROTTLED(60, "temp_mem"), LINK(68, 2), CLOCK(296, "sclk"),
    CLOCK(336, "mclk"), END};

/* In 2.x the unit of load differs by chip, so it is not used. */
static const struct field V2_0[] = {
    CENTICELSIUS(16, "edge"), CENTICELSIUS(18, "soc"), MILLIWATTS(50, 2, "gfx"), CLOCK(80, "sclk"),
    CLOCK(68, "sclk"), MAYBE_MILLIWATTS(44), THROTTLE_ANY(112), END};
static const struct field V2_1[] = {
    CENTICELSIUS(4, "edge"), CENTICELSIUS(6, "soc"), MAYBE_MILLIWATTS(40), CLOCK(76, "sclk"),
    CLOCK(64, "sclk"), END};
/* The chips of 2.1 have one rail for cores and GPU, and the driver puts that in the GPU's field. */
static const struct field V2_1_ONLY[] = {MILLIWATTS(46, 2, "cores_gfx"), THROTTLE_ANY(108), END};
static const struct field V2_2[] = {MILLIWATTS(46, 2, "gfx"), THROTTLE_BITS(120), END};
/* The socket's figure, which hwmon gives too, adds a laptop's discrete GPU to the APU's. */
static const struct field V3_0[] = {
    CENTICELSIUS(4, "edge"), CENTICELSIUS(6, "soc"), LOAD(42), TRAFFIC(94, "read"),
    TRAFFIC(96, "write"), APU_MILLIWATTS(120), SOCKET_MILLIWATTS(112), MILLIWATTS(116, 2, "npu"),
    MILLIWATTS(124, 4, "gfx"), MILLIWATTS(132, 4, "cores"), CLOCK(174, "sclk"), CLOCK(180, "npuclk"),
    CLOCK(182, "fclk"), CLOCK(186, "mclk"), TOP_CLOCK(224, "sclk"), THROTTLED(228, "prochot"),
    THROTTLED(232, "spl"), THROTTLED(236, "fppt"), THROTTLED(240, "sppt"),
    THROTTLED(244, "temp_core"), THROTTLED(248, "temp_gpu"), THROTTLED(252, "temp_soc"),
    FILTER_MICROSECONDS(256), END};

static const struct layout LAYOUTS[] = {
    {1, 0, 80, {V1_0, CARD_CLOCKS}},
    {1, 1, 96, {V1_1, CARD_CLOCKS, V1_1_THROTTLE}},
    {1, 2, 104, {V1_1, CARD_CLOCKS, V1_1_THROTTLE}},
    {1, 3, 120, {V1_1, CARD_CLOCKS, V1_3_THROTTLE}},
    {1, 4, 288, {INSTINCT, V1_4}},
    {1, 5, 360, {INSTINCT, V1_5}},
    {1, 6, 1664, {INSTINCT, V1_6}},
    {1, 7, 2208, {INSTINCT, V1_7}},
    {1, 8, 3872, {INSTINCT, V1_7}},
    {1, 9, 8, {NULL}},
    {2, 0, 120, {V2_0}},
    {2, 1, 120, {V2_1, V2_1_ONLY}},
    {2, 2, 128, {V2_1, V2_2}},
    {2, 3, 152, {V2_1, V2_2}},
    {2, 4, 168, {V2_1, V2_2}},
    {3, 0, 264, {V3_0}},
};

/* Here the offset is the tag's id, and the tag gives the width. */
static const struct field TAGGED_FIELDS[] = {
    CELSIUS(0, "junction"), CELSIUS(1, "mem"), CELSIUS(2, "vrsoc"), WATTS(3), LOAD(4), MEMORY_LOAD(5),
    ENERGY(7, 8), THROTTLED(10, "prochot"), THROTTLED(11, "ppt"), THROTTLED(12, "temp_socket"),
    THROTTLED(13, "temp_vr"), THROTTLED(14, "temp_mem"), LINK(16, 1), CLOCK(33, "sclk"),
    CLOCK(37, "mclk")};

const char *const GPU_METRICS_THROTTLE_NAMES[64] = {
    [0] = "ppt0", "ppt1", "ppt2", "ppt3", "spl", "fppt", "sppt", "sppt_apu",
    [16] = "tdc_gfx", "tdc_soc", "tdc_mem", "tdc_vdd", "tdc_cvip", "edc_cpu", "edc_gfx", "apcc",
    [32] = "temp_gpu", "temp_core", "temp_mem", "temp_edge", "temp_hotspot", "temp_soc",
    "temp_vr_gfx", "temp_vr_soc", "temp_vr_mem0", "temp_vr_mem1", "temp_liquid0", "temp_liquid1",
    "vrhot0", "vrhot1", "prochot_cpu", "prochot_gfx",
    [56] = "ppm", "fit"};
/* clang-format on */

const struct layout *gpu_metrics_find_layout(unsigned format, unsigned content)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (LAYOUTS[i].format == format && LAYOUTS[i].content == content)
            return &LAYOUTS[i];
    }
    return NULL;
}

const struct field *gpu_metrics_find_tagged_field(unsigned id)
{
    for (size_t i = 0; i < COUNT_OF(TAGGED_FIELDS); i++) {
        if (TAGGED_FIELDS[i].offset == id)
            return &TAGGED_FIELDS[i];
    }
    return NULL;
}
