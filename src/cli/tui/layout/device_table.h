/* The overview's table: a row for each device and tier of cores, and one for the total. */
#pragma once

#include "formats/write/table.h"
#include "model/snapshot.h"

enum device_column {
    DEVICE_LABEL,
    DEVICE_NAME,
    DEVICE_LOAD,
    DEVICE_LOAD_BAR,
    DEVICE_MEMORY,
    DEVICE_MEMORY_BAR,
    DEVICE_POWER,
    DEVICE_POWER_BAR,
    DEVICE_ENERGY,
    DEVICE_CLOCK,
    DEVICE_TEMPERATURE,
    DEVICE_FAN,
    DEVICE_HELD_IDLE,
    DEVICE_COLUMN_COUNT
};

struct device_row {
    bool is_unread; /* for now, as while it sleeps */
    int device;     /* its place in the snapshot */
    struct device_cell {
        const char *text; /* NULL for nothing */
        double ratio;     /* in a bar's column */
        enum style style;
    } cells[DEVICE_COLUMN_COUNT];
};

struct device_table {
    ARRAY(struct device_row) rows; /* as in the snapshot, and then the total */
    int widths[DEVICE_COLUMN_COUNT];
    int spacing;
};

extern const struct table_column DEVICE_COLUMNS[DEVICE_COLUMN_COUNT];

bool device_column_is_bar(enum device_column column);
void device_table_make(struct device_table *table, struct arena *arena,
                       const struct erg_snapshot *snapshot, int width);

/* The sensor that TEMP names, or NULL if it gives that of the chip itself. */
const char *device_named_sensor(const struct erg_device *device);
