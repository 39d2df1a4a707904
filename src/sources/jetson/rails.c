#include "sources/jetson/rails.h"

#include <errno.h>
#include <math.h>

#include "base/duration.h"

enum {
    CHANNELS = 3, /* hwmon's later ones are shunt voltages and their sum */
    LONGEST_ROUND_MS = 50,
    MOST_SAMPLES = 1024,
    SHUNT_STEP_UV = 40,
    USUAL_SHUNT_UOHM = 5000,
    SMALLEST_SHUNT_UOHM = 2000,
    HIGHEST_SUPPLY_MV = 20000
};

/* The chip's fastest round of three channels, which `update_interval` shows as 1 ms. */
static const int64_t FASTEST_ROUND_NS = 840 * NS_PER_US;

struct search {
    struct jetson_rails *rails;
    struct os *os;
    int error;
};

typedef void chip_fn(struct search *search, const char *directory);

static void add_rail(struct search *search, const char *name, const struct rail_files *files)
{
    struct jetson_powers *names = &search->rails->names;
    if (jetson_add_rail(names, name, NAN))
        search->rails->files[names->count - 1] = *files;
}

static void add_labelled(struct search *search, const char *label, const struct rail_files *files)
{
    char name[OS_NAME_MAX];
    int error = os_read_line(search->os, label, name, sizeof name);
    if (!error)
        add_rail(search, name, files);
    else if (error != -ENOENT)
        search->error = error;
}

/*
 * In each round of its channels the chip moves its figure by 1/`samples` of the way to the truth.
 * `update_interval` is one round, and before Linux 5.13 that times `samples`.
 */
static int64_t read_filter_ns(struct os *os, const char *directory)
{
    uint64_t samples, interval_ms;
    if (os_read_u64(os, PATH("%s/samples", directory), &samples) ||
        os_read_u64(os, PATH("%s/update_interval", directory), &interval_ms) || samples < 2 ||
        samples > MOST_SAMPLES || interval_ms > (uint64_t)LONGEST_ROUND_MS * samples)
        return 0;
    if (interval_ms > LONGEST_ROUND_MS)
        return (int64_t)interval_ms * NS_PER_MS;
    return (int64_t)samples *
           (interval_ms > 1 ? (int64_t)interval_ms * NS_PER_MS : FASTEST_ROUND_NS);
}

/*
 * The chip reads its shunt in steps, each of which is 0.4 W on a 20 V rail of an AGX Orin. What
 * cannot be read is taken at its coarsest, so that no interval is too narrow.
 */
static double read_step_w(struct os *os, const char *voltage_path, const char *shunt_path)
{
    uint64_t millivolts, shunt_uohm = USUAL_SHUNT_UOHM;
    if (shunt_path && (os_read_u64(os, shunt_path, &shunt_uohm) || !shunt_uohm))
        shunt_uohm = SMALLEST_SHUNT_UOHM;
    if (os_read_u64(os, voltage_path, &millivolts))
        millivolts = HIGHEST_SUPPLY_MV;
    return (double)millivolts / 1000 * SHUNT_STEP_UV / (double)shunt_uohm;
}

static void add_ina3221(struct search *search, const char *directory)
{
    int64_t filter_ns = read_filter_ns(search->os, directory);
    for (int i = 1; i <= CHANNELS; i++) {
        struct rail_files files = {short_text("%s/in%d_input", directory, i),
                                   short_text("%s/curr%d_input", directory, i), 1e-6,
                                   .filter_ns = filter_ns};
        files.step_w =
            read_step_w(search->os, files.first.text, PATH("%s/shunt%d_resistor", directory, i));
        add_labelled(search, PATH("%s/in%d_label", directory, i), &files);
    }
}

static void add_ina3221_of_jetpack_4(struct search *search, const char *directory)
{
    for (int i = 0; i < CHANNELS; i++) {
        struct rail_files files = {
            short_text("%s/in_power%d_input", directory, i), .watts_per_unit = 1e-3,
            .step_w = read_step_w(search->os, PATH("%s/in_voltage%d_input", directory, i), NULL)};
        add_labelled(search, PATH("%s/rail_name_%d", directory, i), &files);
    }
}

/* On Thor's developer kit it is at the input. Another carrier's could be anywhere. */
static void add_ina238(struct search *search, const char *directory)
{
    add_labelled(
        search, PATH("%s/label", directory),
        &(struct rail_files){short_text("%s/power1_input", directory), .watts_per_unit = 1e-6});
}

static void visit_chips(struct search *search, const char *driver, const char *folder,
                        const char *prefix, chip_fn *add)
{
    struct short_text chips = short_text("/sys/bus/i2c/drivers/%s", driver);
    for (struct os_walk chip = os_walk(search->os, chips.text); os_walk_next(&chip);) {
        struct short_text path = short_text("%s/%s%s", chips.text, chip.name, folder);
        for (struct os_walk entry = os_walk(search->os, path.text); os_walk_next(&entry);) {
            if (text_after(entry.name, prefix))
                add(search, PATH("%s/%s", path.text, entry.name));
        }
    }
}

int rails_find(struct jetson_rails *rails, struct os *os)
{
    struct search search = {rails, os, -ENOENT};
    rails->names.count = 0;
    visit_chips(&search, "ina3221", "/hwmon", "hwmon", add_ina3221);
    visit_chips(&search, "ina3221x", "", "iio", add_ina3221_of_jetpack_4);
    if (!rails->names.count)
        return search.error;
    visit_chips(&search, "ina238", "/hwmon", "hwmon", add_ina238);
    rails->board = jetson_find_board(&rails->names);
    return 0;
}

/* NaN, with the cause noted, if it cannot be read. */
static double read_rail_w(struct os *os, const char *name, const struct rail_files *files,
                          struct reading *reading)
{
    double watts = files->watts_per_unit;
    const char *const paths[] = {files->first.text, files->factor.text};
    for (size_t i = 0; i < COUNT_OF(paths) && *paths[i]; i++) {
        int64_t number;
        int error = os_read_i64(os, paths[i], &number);
        if (error) {
            sensor_put_failure(reading, METRIC_DOMAIN_POWER, name, paths[i], error);
            return NAN;
        }
        watts *= (double)number;
    }
    /* A rail that is off can read a step below 0. */
    return fmax(watts, 0);
}

void rails_read(const struct jetson_rails *rails, struct os *os, enum device_kind kind,
                struct reading *reading)
{
    const char *own = jetson_rails_of(rails->board, kind);
    struct jetson_powers powers = rails->names;
    struct raw_energy sum = {.time_ns = reading->time_ns, .has_power = true};
    for (size_t i = 0; i < powers.count; i++) {
        bool is_own = own && text_lists(own, ' ', powers.names[i]);
        if (is_own || kind == DEVICE_KIND_SYSTEM)
            powers.watts[i] = read_rail_w(os, powers.names[i], &rails->files[i], reading);
        if (is_own) {
            sum.domain = jetson_domain_of(own);
            sum.step_w += rails->files[i].step_w;
            sum.filter_ns = max_ns(sum.filter_ns, rails->files[i].filter_ns);
        }
    }
    sum.power_w = own ? jetson_add_up(&powers, own) : NAN;
    if (!isnan(sum.power_w))
        reading_put_energy(reading, &sum);
    for (size_t i = 0; i < powers.count; i++) {
        struct raw_energy rail = {powers.names[i],
                                  PART_DETAIL,
                                  reading->time_ns,
                                  .has_power = true,
                                  .power_w = powers.watts[i],
                                  .filter_ns = rails->files[i].filter_ns,
                                  .step_w = rails->files[i].step_w};
        if (!isnan(rail.power_w) && !text_equal(rail.domain, own))
            reading_put_energy(reading, &rail);
    }
}
