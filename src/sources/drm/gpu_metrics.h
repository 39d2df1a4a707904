/* amdgpu's gpu_metrics: the firmware's table of sensors, in versions 1.0 to 3.0. */
#pragma once

#include "model/reading.h"

enum {
    GPU_METRICS_BYTES = 4096,
    GPU_METRICS_TAG_BYTES = 8 /* of version 1.9, which has room for the most values */
};

struct field_value {
    const struct field *field;
    uint64_t value;
};

struct gpu_metrics {
    unsigned char bytes[GPU_METRICS_BYTES];
    size_t length;
    int64_t time_ns;
    const char *main_domain; /* hwmon's name for the socket's power, which is the same sensor */
    struct field_value values[GPU_METRICS_BYTES / GPU_METRICS_TAG_BYTES];
    size_t value_count;
};

/* Gives -EBADMSG for a cut table, and -EPROTONOSUPPORT for a version that is not known. */
int gpu_metrics_decode(struct gpu_metrics *table);

/* These need a table that was decoded. They add to hwmon, and correct an APU's power. */
void gpu_metrics_put_energy(const struct gpu_metrics *table, struct reading *reading);
void gpu_metrics_put_sensors(const struct gpu_metrics *table, struct reading *reading);
