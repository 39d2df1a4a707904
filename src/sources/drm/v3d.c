/* Broadcom VideoCore, as in the Raspberry Pi 4 and 5. Any user can read its whole load. */
#include "base/parse.h"
#include "sources/drm/drivers.h"

/* After a header, each line of gpu_stats holds a queue, a timestamp, its jobs and its runtime. */
static void read_device(struct drm_device *device, const struct read_request *request,
                        struct reading *reading)
{
    (void)request;
    char text[1024];
    struct short_text path = short_text("%s/gpu_stats", device->identity.path.text);
    int length = os_read_text(device->os, path.text, text, sizeof text);
    if (length < 0)
        sensor_put_failure(reading, METRIC_BUSY, NULL, path.text, length);

    struct raw_counter counter = {
        .metric = METRIC_ENGINE_BUSY, .time_ns = device->os->reading_ns(device->os), .scale = 1};
    char *cursor = text;
    for (char *line; (line = text_next(&cursor, '\n'));) {
        counter.label = text_next(&line, '\t');
        const char *numbers = line;
        uint64_t jobs;
        if (scan_u64(&numbers, &counter.clock) && scan_u64(&numbers, &jobs) &&
            parse_u64(numbers, &counter.count))
            reading_put_counter(reading, &reading->counters, &counter);
    }
}

static const struct drm_expectation EXPECTATIONS[] = {
    {METRIC_DOMAIN_POWER, ANY_FORM, "the GPU has no power sensor", NULL},
    {0},
};

const struct drm_driver V3D_DRIVER = {
    .name = "v3d",
    .counts_client_time = true,
    .expectations = EXPECTATIONS,
    .read = read_device,
};
