/* The layouts of the versions are those of amd/include/kgd_pp_interface.h. */
#include "sources/drm/gpu_metrics.h"

#include <errno.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "base/parse.h"

enum field_role {
    ROLE_VALUE,           /* goes straight to its metric */
    ROLE_POWER,           /* of the whole socket */
    ROLE_POWER_EXACT,     /* the same, and better than hwmon's */
    ROLE_POWER_IF_CLOSE,  /* the same, but its unit and its range differ by chip */
    ROLE_POWER_DETAIL,    /* of one block */
    ROLE_ENERGY,          /* the accumulator */
    ROLE_POWER_FILTER,    /* the time constant of all its powers; it comes after them */
    ROLE_THROTTLE_BITS,   /* the same on every chip */
    ROLE_THROTTLE_ANY,    /* its bits differ by chip, so only zero or not can be told */
    ROLE_THROTTLE_COUNTER /* grows while its reason holds */
};

struct field {
    uint16_t offset;
    uint8_t width; /* 0 ends a list */
    enum field_role role;
    enum metric metric;
    const char *label;
    double scale;
};

struct layout {
    uint8_t format;
    uint8_t content;
    uint16_t size;
    const struct field *lists[3]; /* versions share most of their fields */
};

/* The name of a bit of ROLE_THROTTLE_BITS; NULL if it has none. */
extern const char *const GPU_METRICS_THROTTLE_NAMES[64];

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

enum {
    HEADER_BYTES = 4,
    FORMAT_OFFSET = 2,
    CONTENT_OFFSET = 3
};
enum {
    TAG_COUNT_OFFSET = 4,
    FIRST_TAG_OFFSET = 8,
    WIDEST_TAG_TYPE = 7
};
enum {
    THROTTLE_BIT_HOTSPOT = 36,
    LAST_CONTENT_WITH_32_BIT_ENERGY = 3
};

/* RDNA3 cards set the hotspot bit at any temperature; it is believed only this near the limit. */
static const double HOT_MARGIN_C = 5;
static const double LOWEST_HOTSPOT_LIMIT_C = 100;
static const double HIGHEST_POWER_W = 2000;
static const double LONGEST_FILTER_S = 10;

/* NULL for a version that is not known. */
static const struct layout *gpu_metrics_find_layout(unsigned format, unsigned content)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        if (LAYOUTS[i].format == format && LAYOUTS[i].content == content)
            return &LAYOUTS[i];
    }
    return NULL;
}

/* In version 1.9 each field is tagged with an id. NULL for one that is not used. */
static const struct field *gpu_metrics_find_tagged_field(unsigned id)
{
    for (size_t i = 0; i < COUNT_OF(TAGGED_FIELDS); i++) {
        if (TAGGED_FIELDS[i].offset == id)
            return &TAGGED_FIELDS[i];
    }
    return NULL;
}

static void add_value(struct gpu_metrics *table, const struct field *field, size_t offset,
                      size_t width)
{
    uint64_t value = load_little_endian(table->bytes, (unsigned)offset, (unsigned)width);
    /* The driver fills the table with ones, and the firmware overwrites what it has. */
    if (value != UINT64_MAX >> (64 - 8 * width))
        table->values[table->value_count++] = (struct field_value){field, value};
}

/* Walks version 1.9, and gives whether its records fill the table exactly, as they must. */
static bool decode_tagged_fields(struct gpu_metrics *table)
{
    size_t offset = FIRST_TAG_OFFSET;
    for (uint64_t left = load_little_endian(table->bytes, TAG_COUNT_OFFSET, 4); left; left--) {
        if (offset + GPU_METRICS_TAG_BYTES > table->length)
            return false;
        uint64_t tag = load_little_endian(table->bytes, (unsigned)offset, GPU_METRICS_TAG_BYTES);
        size_t instances = tag & 0x3FF;
        unsigned type = tag >> 20 & 0xF;
        size_t width = (size_t)1 << type / 2;
        offset += GPU_METRICS_TAG_BYTES;
        if (type > WIDEST_TAG_TYPE || offset + instances * width > table->length)
            return false;
        const struct field *known = gpu_metrics_find_tagged_field(tag >> 10 & 0x3FF);
        if (known && instances)
            add_value(table, known, offset, width);
        offset += instances * width;
    }
    return table->length - offset < GPU_METRICS_TAG_BYTES;
}

int gpu_metrics_decode(struct gpu_metrics *table)
{
    table->value_count = 0;
    if (table->length < HEADER_BYTES)
        return -EBADMSG;
    const struct layout *layout =
        gpu_metrics_find_layout(table->bytes[FORMAT_OFFSET], table->bytes[CONTENT_OFFSET]);
    if (!layout)
        return -EPROTONOSUPPORT;
    size_t size = load_little_endian(table->bytes, 0, 2);
    if (table->length < size || size < layout->size)
        return -EBADMSG;
    if (!layout->lists[0])
        return decode_tagged_fields(table) ? 0 : -EBADMSG;
    /* Another size under the same version is another layout. */
    if (size != layout->size)
        return -EPROTONOSUPPORT;
    for (size_t i = 0; i < COUNT_OF(layout->lists) && layout->lists[i]; i++) {
        for (const struct field *field = layout->lists[i]; field->width; field++)
            add_value(table, field, field->offset, field->width);
    }
    return 0;
}

static struct raw_energy *find_main_domain(const struct reading *reading)
{
    ARRAY_EACH(struct raw_energy, energy, &reading->energies) {
        if (energy->part == PART_MAIN)
            return energy;
    }
    return NULL;
}

/* The accumulator joins a reading of power, which it must agree with: its unit is not sure. */
static void put_accumulator(const struct gpu_metrics *table, const struct field *field,
                            uint64_t value, struct raw_energy *domain)
{
    if (!domain || domain->has_count || !value)
        return;
    bool may_have_32_bits = table->bytes[CONTENT_OFFSET] <= LAST_CONTENT_WITH_32_BIT_ENERGY;
    domain->has_count = true;
    domain->count = value;
    domain->time_ns = table->time_ns;
    domain->joules_per_count = field->scale;
    domain->traits = (struct counter_traits){
        .wrap = may_have_32_bits && value <= UINT32_MAX ? UINT64_C(1) << 32 : 0,
        .most_per_s = HIGHEST_POWER_W / field->scale,
    };
}

/*
 * On an APU, hwmon has the right whole watts, but gives the 256ths or hundredths after them as
 * milliwatts: 9.87 W reads 9.087 W. A figure that is close to it shows that its unit is right.
 */
static bool corrects_hwmon(const struct field *field, double power_w, double hwmon_w)
{
    bool is_close = fabs(power_w - hwmon_w) < 1 && power_w > hwmon_w / 2;
    return field->role == ROLE_POWER_EXACT || (field->role == ROLE_POWER_IF_CLOSE && is_close);
}

static void put_socket_power(const struct gpu_metrics *table, const struct field *field,
                             struct raw_energy power, struct reading *reading)
{
    struct raw_energy *known = find_main_domain(reading);
    power.domain = table->main_domain ? table->main_domain : field->label;
    power.part = PART_MAIN;
    if (!known && field->role != ROLE_POWER_IF_CLOSE)
        reading_put_energy(reading, &power);
    else if (known && corrects_hwmon(field, power.power_w, known->power_w))
        known->power_w = power.power_w;
}

/* hwmon's power is this table's too. */
static void put_filter(double time_constant_s, struct reading *reading)
{
    ARRAY_EACH(struct raw_energy, energy, &reading->energies)
        energy->filter_ns = time_constant_s <= LONGEST_FILTER_S ? ns_of(time_constant_s) : 0;
}

static void put_energy_field(const struct gpu_metrics *table, const struct field *field,
                             uint64_t value, struct reading *reading)
{
    struct raw_energy power = {.domain = field->label,
                               .part = PART_DETAIL,
                               .time_ns = table->time_ns,
                               .has_power = true,
                               .power_w = (double)value * field->scale};
    bool is_power = field->metric == METRIC_DOMAIN_POWER && power.power_w <= HIGHEST_POWER_W;
    if (field->role == ROLE_ENERGY)
        put_accumulator(table, field, value, find_main_domain(reading));
    else if (field->role == ROLE_POWER_FILTER)
        put_filter((double)value * field->scale, reading);
    else if (is_power && field->role == ROLE_POWER_DETAIL)
        reading_put_energy(reading, &power);
    else if (is_power && value)
        put_socket_power(table, field, power, reading);
}

void gpu_metrics_put_energy(const struct gpu_metrics *table, struct reading *reading)
{
    for (size_t i = 0; i < table->value_count; i++)
        put_energy_field(table, table->values[i].field, table->values[i].value, reading);
}

static void put_throttle_bits(uint64_t bits, struct erg_values *values)
{
    double limit_c = values_get(values, METRIC_TEMPERATURE_CRITICAL, "junction");
    double hot_c = (isnan(limit_c) ? LOWEST_HOTSPOT_LIMIT_C : limit_c) - HOT_MARGIN_C;
    if (!(values_get(values, METRIC_TEMPERATURE, "junction") >= hot_c))
        bits &= ~(UINT64_C(1) << THROTTLE_BIT_HOTSPOT);
    values_add_word(values, METRIC_THROTTLE, NULL, NULL);
    for (unsigned bit = 0; bit < 64; bit++) {
        const char *name = GPU_METRICS_THROTTLE_NAMES[bit];
        if (bits >> bit & 1)
            values_add_word(values, METRIC_THROTTLE, NULL, name ? name : "unspecified");
    }
}

/* Some firmware writes 0 for a sensor that it lacks. */
static bool zero_means_absent(enum metric metric)
{
    return metric == METRIC_TEMPERATURE || metric == METRIC_FREQUENCY_MAX ||
           metric == METRIC_PCIE_LANES || metric == METRIC_PCIE_SPEED || metric == METRIC_FAN;
}

static void put_sensor_field(const struct gpu_metrics *table, const struct field *field,
                             uint64_t value, struct reading *reading)
{
    struct raw_counter counter =
        counter_in_time(field->metric, field->label, value, table->time_ns, field->scale);
    if (field->role == ROLE_VALUE && (value || !zero_means_absent(field->metric)))
        reading_put(reading, field->metric, field->label, (double)value * field->scale);
    else if (field->role == ROLE_THROTTLE_BITS)
        put_throttle_bits(value, &reading->values);
    else if (field->role == ROLE_THROTTLE_ANY)
        values_add_word(&reading->values, METRIC_THROTTLE, NULL, value ? "unspecified" : NULL);
    else if (field->role == ROLE_THROTTLE_COUNTER)
        reading_put_counter(reading, &reading->counters, &counter);
}

void gpu_metrics_put_sensors(const struct gpu_metrics *table, struct reading *reading)
{
    for (size_t i = 0; i < table->value_count; i++)
        put_sensor_field(table, table->values[i].field, table->values[i].value, reading);
}
