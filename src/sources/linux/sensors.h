/* Files that hold one number each. A driver lists them once, and they are then read in a loop. */
#pragma once

#include "base/os/files.h"
#include "model/reading.h"

/* For values that never change, and for limits, which seldom do. */
#define REFRESH_NEVER INT64_MAX
#define REFRESH_SELDOM (5 * INT64_C(1000000000))

struct sensor {
    const char *label;
    const char *path;
    enum metric metric;
    bool is_counter;    /* the metric is its rate, and `scale` leads to nanoseconds */
    bool zero_is_unset; /* as with a limit that is switched off */
    bool is_harmless;   /* reading neither wakes the device nor keeps it awake */
    bool has_value;     /* from the latest read, which `value` and `read_ns` describe */
    double scale;       /* from the file's unit to the metric's */
    double ceiling;     /* in the metric's unit, unless it is 0 or NaN */
    int64_t refresh_ns; /* an older value is repeated for this long; 0 reads it each time */
    int64_t value;
    int64_t read_ns;
};

/* All zeroes is empty. The arena holds all of its memory. */
struct sensors {
    struct arena arena;
    ARRAY(struct sensor) list;
};

/* Copies the sensor and its strings. Of two for the same value, the first that can be read wins. */
void sensors_add(struct sensors *sensors, const struct sensor *sensor);

/* Adds those of `files` that exist. Their paths are names in `directory`. */
void sensors_add_files(struct sensors *sensors, struct os *os, const char *directory,
                       const struct sensor *files, size_t count);

void sensors_read(struct sensors *sensors, struct os *os, bool harmless_only,
                  struct reading *reading);

/* Reads one number, and notes it as missing if that fails. */
bool sensor_read_u64(struct os *os, const char *path, enum metric metric, const char *label,
                     struct reading *reading, uint64_t *value);

/* Notes why a file of sysfs could not be read. */
void sensor_put_failure(struct reading *reading, enum metric metric, const char *label,
                        const char *path, int error);
