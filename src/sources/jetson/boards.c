#include "sources/jetson/boards.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const struct jetson_board BOARDS[] = {
    /* Nano */
    {"POM_5V_GPU", "POM_5V_CPU", "POM_5V_IN", ALONE, ALONE},
    /* TX1, and TX2 in tegrastats; TX2 in sysfs; TX2 NX */
    {"VDD_GPU", "VDD_CPU", "VDD_IN", ALONE, ALONE},
    {"VDD_SYS_GPU", "VDD_SYS_CPU", "VDD_IN", ALONE, ALONE},
    {"VDD_CPU_GPU", NULL, "VDD_IN", WITH_CPU, ALONE},
    /* AGX Xavier */
    {"GPU", "CPU", "GPU CPU SOC CV VDDRQ SYS5V", ALONE, ALONE},
    /* Xavier NX, Orin NX and Orin Nano */
    {"VDD_CPU_GPU_CV", NULL, "VDD_IN", WITH_CPU, ALONE},
    /* AGX Orin. Its fourth rail, VDDQ_VDD2_1V8AO, is fed from the third. */
    {"VDD_GPU_SOC", "VDD_CPU_CV", "VDD_GPU_SOC VDD_CPU_CV VIN_SYS_5V0", WITH_SOC, ALONE},
    /* Thor */
    {"VDD_GPU", "VDD_CPU_SOC_MSS", "VIN", ALONE, WITH_SOC},
};

static size_t place_of(const struct jetson_powers *powers, const char *name)
{
    size_t place = 0;
    while (place < powers->count && !text_equal(powers->names[place], name))
        place++;
    return place;
}

static bool has_rail(const struct jetson_powers *powers, const char *name)
{
    return place_of(powers, name) < powers->count;
}

bool jetson_add_rail(struct jetson_powers *powers, const char *name, double watts)
{
    size_t length = strlen(name);
    if (!length || length >= JETSON_RAIL_NAME_MAX || text_equal(name, "NC") ||
        text_equal(name, "module") || has_rail(powers, name) || powers->count == JETSON_MOST_RAILS)
        return false;
    text_copy(powers->names[powers->count], JETSON_RAIL_NAME_MAX, name);
    powers->watts[powers->count++] = watts;
    return true;
}

const struct jetson_board *jetson_find_board(const struct jetson_powers *powers)
{
    static const struct jetson_board unknown = {0};
    for (const struct jetson_board *board = BOARDS; board < BOARDS + COUNT_OF(BOARDS); board++) {
        if (has_rail(powers, board->gpu_rail) &&
            (!board->cpu_rail || has_rail(powers, board->cpu_rail)))
            return board;
    }
    return &unknown;
}

const char *jetson_rails_of(const struct jetson_board *board, enum device_kind kind)
{
    if (kind == DEVICE_KIND_SYSTEM)
        return board->module_rails;
    return kind == DEVICE_KIND_GPU ? board->gpu_rail : board->cpu_rail;
}

const char *jetson_domain_of(const char *rails)
{
    return strchr(rails, ' ') ? "module" : rails;
}

double jetson_add_up(const struct jetson_powers *powers, const char *rails)
{
    struct short_text names = short_text("%s", rails);
    double watts = 0;
    for (char *cursor = names.text, *name; (name = text_next(&cursor, ' '));)
        watts += has_rail(powers, name) ? powers->watts[place_of(powers, name)] : NAN;
    return watts;
}

const char *jetson_gpu_id(const struct jetson_board *board)
{
    static const char *const ids[] = {"gpu0", [WITH_CPU] = "gpu+cpu", [WITH_SOC] = "gpu+soc"};
    return ids[board->gpu_company];
}

/* Before Linux 6.0 each cluster of cores passes for a package, and one rail feeds them all. */
static void cover_cpus(unsigned first, unsigned count, struct erg_values *values)
{
    for (unsigned cpu = first; cpu < count; cpu++)
        values_add_word(values, METRIC_COVERS, NULL, TEXT("cpu%u", cpu));
}

void jetson_describe_gpu(const struct jetson_board *board, const char *chip, unsigned cpu_count,
                         struct erg_values *values)
{
    static const char *const remarks[] = {"", [WITH_CPU] = " (with CPU)", " (with SoC)"};
    values_set_text(values, METRIC_NAME, TEXT("%s%s", chip, remarks[board->gpu_company]));
    values_set_text(values, METRIC_VENDOR, "NVIDIA");
    values_set_text(values, METRIC_FORM, "integrated");
    if (board->gpu_company == WITH_CPU)
        cover_cpus(0, cpu_count ? cpu_count : 1, values);
    if (board->gpu_company == WITH_SOC)
        values_add_word(values, METRIC_COVERS, NULL, "soc");
}

void jetson_describe_cpu(const struct jetson_board *board, unsigned cpu_count,
                         struct erg_values *values)
{
    if (board->cpu_rail)
        cover_cpus(1, cpu_count, values);
    if (board->cpu_company != WITH_SOC)
        return;
    values_set_text(values, METRIC_NAME, "CPU (with SoC)");
    values_add_word(values, METRIC_COVERS, NULL, "soc");
}
