#include "sources/drm/gpu_metrics.h"

#include <errno.h>
#include <math.h>

#include "base/parse.h"
#include "sources/drm/gpu_metrics_layouts.h"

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

/* RDNA3 cards set the hotspot bit while they are cold; it is believed only above this. */
static const double HOT_C = 80;
static const double HIGHEST_POWER_W = 2000;
static const double LONGEST_FILTER_S = 10;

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
    if (!(values_get(values, METRIC_TEMPERATURE, "junction") >= HOT_C))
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
    struct raw_counter counter = {.metric = field->metric,
                                  .label = field->label,
                                  .count = value,
                                  .clock = (uint64_t)table->time_ns,
                                  .time_ns = table->time_ns,
                                  .scale = field->scale};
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
