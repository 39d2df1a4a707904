/* What the power rails of each Jetson feed. The source and the reader of tegrastats share it. */
#pragma once

#include "model/device.h"

enum {
    JETSON_MOST_RAILS = 16,
    JETSON_RAIL_NAME_MAX = 32
};

/* What else a rail feeds. */
enum jetson_company {
    ALONE,
    WITH_CPU,
    WITH_SOC
};

/* A rail is NULL where the board has none, or is not known. */
struct jetson_board {
    const char *gpu_rail;
    const char *cpu_rail;
    const char *module_rails; /* these add up to the whole, and have spaces between them */
    enum jetson_company gpu_company;
    enum jetson_company cpu_company;
};

/* One reading of every rail. A power is NaN if it was not read. */
struct jetson_powers {
    size_t count;
    char names[JETSON_MOST_RAILS][JETSON_RAIL_NAME_MAX];
    double watts[JETSON_MOST_RAILS];
};

/* Gives false for a channel that is not connected, an odd name, a repeat, and one too many. */
bool jetson_add_rail(struct jetson_powers *powers, const char *name, double watts);

/* Never NULL. A board is known by the names of its rails alone. */
const struct jetson_board *jetson_find_board(const struct jetson_powers *powers);

/* The rails whose sum is the draw of that kind of device, or NULL; and the name of that domain. */
const char *jetson_rails_of(const struct jetson_board *board, enum device_kind kind);
const char *jetson_domain_of(const char *rails);

/* NaN unless each of them has a power. */
double jetson_add_up(const struct jetson_powers *powers, const char *rails);

/* The id, the name and `covers` all say what else is in the GPU's figures. */
const char *jetson_gpu_id(const struct jetson_board *board);
void jetson_describe_gpu(const struct jetson_board *board, const char *chip, unsigned cpu_count,
                         struct erg_values *values);
void jetson_describe_cpu(const struct jetson_board *board, unsigned cpu_count,
                         struct erg_values *values);
