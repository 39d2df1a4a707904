#include "sources/linux/hwmon.h"

#include <stdlib.h>

#include "base/parse.h"

/* Intel's register has 32 bits of 2^-14 J, and the driver sees it turn over only when asked. */
static const uint64_t ENERGY_TURN_UJ = UINT64_C(262144) * 1000000;
static const double HIGHEST_CARD_POWER_W = 1500;
static const double HEADROOM_OVER_CRITICAL_LIMIT = 2;
/* Wide enough for bursts, and for a limit that has been turned down and is raised later. */
static const double HEADROOM_OVER_SUSTAINED_LIMIT_W = 400;

/* A file named CHANNEL, a number, SUFFIX. */
static const struct hwmon_file {
    const char *channel;
    const char *suffix;
    enum metric metric;
    bool zero_is_unset;
    double scale;
    int64_t refresh_ns;
} PLAIN_FILES[] = {
    {"temp", "_input", METRIC_TEMPERATURE, .scale = 1e-3},
    {"temp", "_crit", METRIC_TEMPERATURE_CRITICAL, .scale = 1e-3, .refresh_ns = REFRESH_NEVER,
     .zero_is_unset = true},
    {"fan", "_input", METRIC_FAN, .scale = 1},
    {"pwm", "", METRIC_FAN_DUTY, .scale = 1.0 / 255},
    /* Strix Point has the files, and says 0 V in them while it runs. */
    {"in", "_input", METRIC_VOLTAGE, .scale = 1e-3, .zero_is_unset = true},
    {"freq", "_input", METRIC_FREQUENCY, .scale = 1},
};

/* Intel's sustained limit is `max` and its burst limit `cap`; amdgpu has only `cap`. */
static const char *const LIMIT_FILES[] = {"max", "cap", "crit", "rated_max"};
enum {
    SUSTAINED_LIMIT_FILES = 2,
    HIGHEST_POWER_CHANNEL = 8
};

struct chip {
    struct os *os;
    const char *path;
    struct os_name driver;
    os_names files;
    const char *tile; /* "gt1" for a chip that measures one tile; else NULL */
    struct sensors *sensors;
};

static bool has_file(const struct chip *chip, const char *name)
{
    return ARRAY_FIND(&chip->files, name, order_names);
}

static bool read_label(const struct chip *chip, const char *channel, int number,
                       struct os_name *label)
{
    struct short_text file = short_text("%s%d_label", channel, number);
    return has_file(chip, file.text) && os_read_line(chip->os, PATH("%s/%s", chip->path, file.text),
                                                     label->text, sizeof label->text) == 0;
}

static void add_plain_file(const struct chip *chip, const struct hwmon_file *kind, const char *name)
{
    int number = parse_numbered(name, kind->channel, kind->suffix);
    if (number < 0)
        return;
    const char *channel = kind->metric == METRIC_FAN_DUTY ? "fan" : kind->channel;
    struct os_name label;
    if (!read_label(chip, channel, number, &label))
        text_format(label.text, sizeof label.text, "%s%d", channel, number);
    bool is_percent = kind->metric == METRIC_FAN_DUTY && text_equal(chip->driver.text, "nouveau");
    sensors_add(chip->sensors, &(struct sensor){.metric = kind->metric,
                                                .label = label.text,
                                                .path = PATH("%s/%s", chip->path, name),
                                                .scale = is_percent ? 0.01 : kind->scale,
                                                .refresh_ns = kind->refresh_ns,
                                                .zero_is_unset = kind->zero_is_unset});
}

static const char *keep_path(const struct chip *chip, const char *name)
{
    return has_file(chip, name) ? arena_format(&chip->sensors->arena, "%s/%s", chip->path, name)
                                : NULL;
}

static void add_limits(const struct chip *chip, int number, const struct hwmon_domain *domain)
{
    for (size_t i = 0; i < COUNT_OF(LIMIT_FILES); i++) {
        struct short_text label = short_text("%s_%s", domain->name, LIMIT_FILES[i]);
        struct sensor limit = {.metric = METRIC_DOMAIN_POWER_LIMIT,
                               .label = label.text,
                               .path = keep_path(chip, PATH("power%d_%s", number, LIMIT_FILES[i])),
                               .scale = 1e-6,
                               .refresh_ns = REFRESH_SELDOM,
                               .zero_is_unset = true};
        if (!limit.path)
            continue;
        sensors_add(chip->sensors, &limit);
        limit.metric = METRIC_POWER_LIMIT;
        limit.label = NULL;
        if (i < SUSTAINED_LIMIT_FILES && domain->part == PART_MAIN)
            sensors_add(chip->sensors, &limit);
    }
}

/* Of the card, else of its chip; 0 for none. */
static double read_limit_w(const struct chip *chip, const char *kind)
{
    uint64_t limit_uw;
    for (int number = 1; number <= 2; number++) {
        const char *path = keep_path(chip, PATH("power%d_%s", number, kind));
        if (path && os_read_u64(chip->os, path, &limit_uw) == 0 && limit_uw)
            return (double)limit_uw / 1e6;
    }
    return 0;
}

static double highest_power_w(const struct chip *chip)
{
    double critical_w = read_limit_w(chip, "crit");
    if (critical_w > 0)
        return HEADROOM_OVER_CRITICAL_LIMIT * critical_w;
    double sustained_w = read_limit_w(chip, "max");
    return sustained_w > 0 ? sustained_w + HEADROOM_OVER_SUSTAINED_LIMIT_W : HIGHEST_CARD_POWER_W;
}

static struct os_name name_domain(const struct chip *chip, int number)
{
    struct os_name name;
    if (chip->tile)
        text_copy(name.text, sizeof name.text, chip->tile);
    else if (!read_label(chip, "energy", number, &name) &&
             !read_label(chip, "power", number, &name))
        text_copy(name.text, sizeof name.text, number == 1 ? "card" : PATH("power%d", number));
    return name;
}

static void add_domain(const struct chip *chip, int number, hwmon_domains *domains)
{
    struct arena *arena = &chip->sensors->arena;
    struct hwmon_domain domain = {
        .name = arena_copy(arena, name_domain(chip, number).text),
        .part = chip->tile ? PART_DETAIL : PART_MAIN,
        .energy_path = keep_path(chip, PATH("energy%d_input", number)),
        .power_paths = {keep_path(chip, PATH("power%d_average", number)),
                        keep_path(chip, PATH("power%d_input", number))},
        /* An idle NPU is switched off, and its firmware says so. */
        .may_draw_nothing = text_equal(chip->driver.text, "amdxdna"),
    };
    if (!domain.name)
        return;
    add_limits(chip, number, &domain);
    if (domain.energy_path)
        domain.traits = (struct counter_traits){.turn = ENERGY_TURN_UJ,
                                                .most_per_s = highest_power_w(chip) * 1e6};
    if (domain.energy_path || domain.power_paths[0] || domain.power_paths[1])
        ARENA_APPEND(arena, domains, &domain);
}

static void probe_chip(struct os *os, const char *path, struct sensors *sensors,
                       hwmon_domains *domains)
{
    struct chip chip = {
        .os = os, .path = path, .files = os_list_names(os, path), .sensors = sensors};
    if (os_read_line(os, PATH("%s/name", path), chip.driver.text, sizeof chip.driver.text) == 0)
        chip.tile = text_after(chip.driver.text, "i915_");
    ARRAY_EACH(const struct os_name, file, &chip.files) {
        for (size_t i = 0; i < COUNT_OF(PLAIN_FILES); i++)
            add_plain_file(&chip, &PLAIN_FILES[i], file->text);
    }
    for (int number = 1; number <= HIGHEST_POWER_CHANNEL; number++)
        add_domain(&chip, number, domains);
    free(chip.files.items);
}

void hwmon_probe(struct os *os, const char *device_path, struct sensors *sensors,
                 hwmon_domains *domains)
{
    for (struct os_walk chip = os_walk(os, PATH("%s/hwmon", device_path)); os_walk_next(&chip);)
        probe_chip(os, PATH("%s/hwmon/%s", device_path, chip.name), sensors, domains);
    /* An inner domain would pass for the outer one that found no memory. */
    if (sensors->arena.failed)
        domains->count = 0;
}

static bool read_power_w(struct os *os, const struct hwmon_domain *domain, struct reading *reading,
                         double *power_w)
{
    for (size_t i = 0; i < COUNT_OF(domain->power_paths); i++) {
        uint64_t power_uw;
        const char *path = domain->power_paths[i];
        if (!path ||
            !sensor_read_u64(os, path, METRIC_DOMAIN_POWER, domain->name, reading, &power_uw))
            continue;
        /* A chip that answers draws something: 0 is how firmware says that it does not know. */
        *power_w = (double)power_uw / 1e6;
        if ((power_uw || domain->may_draw_nothing) && *power_w <= HIGHEST_CARD_POWER_W)
            return true;
        const char *cause = arena_format(&reading->arena, "%s says %g W", path, *power_w);
        reading_put_cause(reading, METRIC_DOMAIN_POWER, domain->name, cause);
    }
    return false;
}

static bool read_energy_uj(struct os *os, const struct hwmon_domain *domain,
                           struct reading *reading, uint64_t *energy_uj)
{
    const char *path = domain->energy_path;
    if (!path || !sensor_read_u64(os, path, METRIC_DOMAIN_POWER, domain->name, reading, energy_uj))
        return false;
    if (*energy_uj)
        return true;
    /* xe gives 0 and no error when the card's telemetry does not answer, and then counts on. */
    const char *cause = arena_format(
        &reading->arena, "%s says 0 J: it does not move, or the card did not answer", path);
    reading_put_cause(reading, METRIC_DOMAIN_POWER, domain->name, cause);
    return false;
}

void hwmon_read_energy(struct os *os, const hwmon_domains *domains, struct reading *reading)
{
    ARRAY_EACH(const struct hwmon_domain, domain, domains) {
        struct raw_energy energy = {.domain = domain->name,
                                    .part = domain->part,
                                    .joules_per_count = 1e-6,
                                    .traits = domain->traits};
        energy.has_power = read_power_w(os, domain, reading, &energy.power_w);
        energy.has_count = read_energy_uj(os, domain, reading, &energy.count);
        energy.time_ns = os->reading_ns(os);
        if (energy.has_power || energy.has_count)
            reading_put_energy(reading, &energy);
    }
}

void hwmon_check_fan_duty(struct reading *reading)
{
    bool is_false = false;
    struct value_range duties = values_of(&reading->values, METRIC_FAN_DUTY);
    ARRAY_EACH(const struct erg_value, duty, &duties)
        is_false |= duty->number == 0 && values_get(&reading->values, METRIC_FAN, duty->label) > 0;
    if (!is_false)
        return;
    values_remove(&reading->values, METRIC_FAN_DUTY);
    reading_put_cause(reading, METRIC_FAN_DUTY, NULL, "the driver says 0 while the fan turns");
}

static os_names list_chips(struct os *os, const char *name)
{
    os_names chips = os_list_names(os, "/sys/class/hwmon");
    ARRAY_KEEP(const struct os_name, chip, &chips,
               os_file_says(os, PATH("/sys/class/hwmon/%s/name", chip->text), name));
    return chips;
}

static void add_cpu_temperature(const char *chip, const char *label, struct sensors *sensors)
{
    sensors_add(sensors, &(struct sensor){.metric = METRIC_TEMPERATURE,
                                          .label = label,
                                          .path = PATH("/sys/class/hwmon/%s/temp1_input", chip),
                                          .scale = 1e-3});
}

/* Both drivers have a chip for each die, and the first EPYC has four dies in a package. */
static size_t first_die(unsigned package_id, unsigned package_count, size_t die_count)
{
    bool has_many = package_count && die_count > package_count;
    return has_many ? package_id * (die_count / package_count) : package_id;
}

void hwmon_probe_cpu_temperature(struct os *os, unsigned package_id, unsigned package_count,
                                 struct sensors *sensors)
{
    os_names amd = list_chips(os, "k10temp");
    size_t die = first_die(package_id, package_count, amd.count);
    if (die < amd.count)
        add_cpu_temperature(amd.items[die].text, "Tctl", sensors);
    free(amd.items);

    /* The label says "Package", but its number is the die's. */
    os_names intel = list_chips(os, "coretemp");
    die = first_die(package_id, package_count, intel.count);
    ARRAY_EACH(const struct os_name, chip, &intel) {
        if (os_file_says(os, PATH("/sys/class/hwmon/%s/temp1_label", chip->text),
                         PATH("Package id %zu", die)))
            add_cpu_temperature(chip->text, "package", sensors);
    }
    free(intel.items);
}
