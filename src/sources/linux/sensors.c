#include "sources/linux/sensors.h"

#include <errno.h>

#include "sources/linux/remedies.h"

void sensors_add(struct sensors *sensors, const struct sensor *sensor)
{
    struct sensor copy = *sensor;
    copy.label = arena_copy(&sensors->arena, sensor->label);
    copy.path = arena_copy(&sensors->arena, sensor->path);
    if (!sensors->arena.failed)
        ARENA_APPEND(&sensors->arena, &sensors->list, &copy);
}

void sensors_add_files(struct sensors *sensors, struct os *os, const char *directory,
                       const struct sensor *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct short_text path = short_text("%s/%s", directory, files[i].path);
        struct sensor sensor = files[i];
        sensor.path = path.text;
        if (os_exists(os, sensor.path))
            sensors_add(sensors, &sensor);
    }
}

static int refresh(struct sensor *sensor, struct os *os, int64_t now_ns)
{
    if (sensor->has_value && sensor->refresh_ns && now_ns - sensor->read_ns < sensor->refresh_ns)
        return 0;
    int error = os_read_i64(os, sensor->path, &sensor->value);
    if (!error && sensor->is_counter && sensor->value < 0)
        error = -EBADMSG;
    sensor->has_value = !error;
    sensor->read_ns = os->reading_ns(os);
    return error;
}

static void put_value(const struct sensor *sensor, struct reading *reading)
{
    if (sensor->is_counter) {
        struct raw_counter counter = counter_in_time(
            sensor->metric, sensor->label, (uint64_t)sensor->value, sensor->read_ns, sensor->scale);
        reading_put_counter(reading, &reading->counters, &counter);
    } else if (sensor->value || !sensor->zero_is_unset) {
        double number = (double)sensor->value * sensor->scale;
        bool is_capped = sensor->ceiling > 0 && number > sensor->ceiling;
        reading_put(reading, sensor->metric, sensor->label, is_capped ? sensor->ceiling : number);
    }
}

void sensor_put_failure(struct reading *reading, enum metric metric, const char *label,
                        const char *path, int error)
{
    /* A file's mode gives EACCES. amdgpu gives EPERM, also to root, during a reset or a suspend. */
    reading_put_failure(reading, metric, label, path, error,
                        error == -EACCES ? REMEDY_READABLE_FILE : NULL);
}

void sensors_read(struct sensors *sensors, struct os *os, bool harmless_only,
                  struct reading *reading)
{
    ARRAY_EACH(struct sensor, sensor, &sensors->list) {
        if ((harmless_only && !sensor->is_harmless) ||
            values_find(&reading->values, sensor->metric, sensor->label))
            continue;
        int error = refresh(sensor, os, reading->time_ns);
        if (error)
            sensor_put_failure(reading, sensor->metric, sensor->label, sensor->path, error);
        else
            put_value(sensor, reading);
    }
}

bool sensor_read_u64(struct os *os, const char *path, enum metric metric, const char *label,
                     struct reading *reading, uint64_t *value)
{
    int error = os_read_u64(os, path, value);
    if (error)
        sensor_put_failure(reading, metric, label, path, error);
    return !error;
}
