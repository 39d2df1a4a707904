#include "formats/read/import/import.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/parse.h"
#include "base/text.h"
#include "monitor/energy/totals.h"

struct device_sums {
    double energy_j;
    double unmeasured_s;
    const char *package; /* the CPU that it was last seen to be part of */
};

/* Without a boot id of its own, two such files would be taken for one machine at one time. */
static void start(struct reader *reader, struct import *import)
{
    reader->line.type = RECORD_START;
    reader->line.header.kind = RECORDING_IMPORT;
    import->has_started = true;
    reader->line.header.imported_from = reader->format->name;
    reader->line.header.boot_id = arena_format(&import->arena, "%016" PRIx64, reader->fingerprint);
    reader->line.header.is_simulated = values_flag(&import->first->values, METRIC_SIMULATED);
}

bool import_next_line(struct reader *reader, struct erg_snapshot *(*next_sample)(struct reader *))
{
    struct import *import = reader->state;
    if (import->has_ended)
        return false;
    struct erg_snapshot *snapshot = import->first ? import->first : next_sample(reader);
    import->first = NULL;
    if (snapshot && !import->has_started) {
        import->first = snapshot;
        start(reader, import);
        return reader_accepts(reader, snapshot);
    }
    reader->line.snapshot = snapshot;
    reader->line.type = snapshot ? RECORD_SAMPLE : RECORD_END;
    import->has_ended = !snapshot;
    record_add_loss(&reader->line, import->has_ended ? import->loss : NULL);
    if (import->arena.failed)
        return reader_fail(reader, ENOMEM);
    return snapshot ? reader_accepts(reader, snapshot)
                    : import->has_started && !reader->input.error;
}

/* A sample that lacks the package's power must not put its GPU in the total beside it. */
static void keep_packages(const struct import *import, struct erg_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->devices.count; i++) {
        const char *id = snapshot->devices.items[i].id;
        const struct device_sums *sums = id ? index_find(&import->sums, id) : NULL;
        if (!sums || !sums->package)
            continue;
        values_set_text(&snapshot->devices.items[i].values, METRIC_PART_OF, sums->package);
        import_device(snapshot, sums->package, "cpu");
    }
}

/* `unmeasured_s` grows only by time since the line before, as a reader takes it off that time. */
static void add_energy(struct import *import, struct erg_values *device, double interval_s,
                       double gap_s)
{
    const char *id = values_text(device, METRIC_ID);
    double power_w = values_number(device, METRIC_POWER);
    struct device_sums *sums = id ? index_find(&import->sums, id) : NULL;
    if (id && !sums && !isnan(power_w) && import->sums.count < READER_MOST_DEVICES)
        sums = index_add(&import->sums, &import->arena, id, sizeof *sums);
    if (!sums)
        return;
    if (!sums->package)
        sums->package = arena_copy(&import->arena, values_text(device, METRIC_PART_OF));
    sums->energy_j += isnan(power_w) ? 0 : power_w * interval_s;
    sums->unmeasured_s += isnan(power_w) ? gap_s + interval_s : gap_s;
    values_set(device, METRIC_ENERGY, NULL, sums->energy_j);
    values_set_text(device, METRIC_ENERGY_METHOD, "integrated");
    if (sums->unmeasured_s > 0)
        values_set(device, METRIC_UNMEASURED_TIME, NULL, sums->unmeasured_s);
    if (gap_s > 0)
        values_set_text(device, METRIC_UNMEASURED_CAUSE, "the file has no samples of that time");
}

static void add_busy_time(struct import *import, const struct erg_device *device,
                          struct erg_values *client, double interval_s)
{
    double busy_ratio = values_number(client, METRIC_BUSY);
    enum metric name = values_has(client, METRIC_CLIENT_ID) ? METRIC_CLIENT_ID : METRIC_PID;
    struct short_text key =
        short_text("%d %.0f %.200s", name, values_number(client, name), device->id);
    double *busy_s = index_find(&import->busy_times, key.text);
    if (!busy_s && !isnan(busy_ratio))
        busy_s = index_add(&import->busy_times, &import->arena, key.text, sizeof *busy_s);
    if (!busy_s)
        return;
    *busy_s += fmax(busy_ratio, 0) * interval_s;
    values_set(client, METRIC_BUSY_TIME, NULL, *busy_s);
}

static void drop_energy(struct erg_snapshot *snapshot)
{
    values_remove(&snapshot->values, METRIC_ENERGY);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        values_remove(&device->values, METRIC_ENERGY);
        values_remove(&device->values, METRIC_ENERGY_METHOD);
        values_set_text(&device->values, METRIC_UNMEASURED_CAUSE, "the file has no times");
    }
}

void import_finish_sample(struct import *import, struct erg_snapshot *snapshot, double interval_s,
                          double gap_s)
{
    interval_s = fmax(round(interval_s * 1e6), 1) / 1e6;
    gap_s = fmax(round(gap_s * 1e6), 0) / 1e6;
    import->elapsed_s = round((import->elapsed_s + gap_s + interval_s) * 1e6) / 1e6;
    values_set(&snapshot->values, METRIC_MONOTONIC, NULL, import->elapsed_s);
    values_set(&snapshot->values, METRIC_ELAPSED, NULL, import->elapsed_s);
    values_set(&snapshot->values, METRIC_INTERVAL, NULL, interval_s);
    keep_packages(import, snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        add_energy(import, &device->values, interval_s, gap_s);
        ARRAY_EACH(struct erg_client, client, &device->clients)
            add_busy_time(import, device, &client->values, interval_s);
    }
    snapshot_parse_values(snapshot);
    totals_add_up(snapshot);
    if (import->lacks_times)
        drop_energy(snapshot);
}

void import_release(struct import *import)
{
    snapshot_free(import->first);
    index_release(&import->sums);
    index_release(&import->busy_times);
    arena_release(&import->arena);
}

/* Without memory the snapshot has failed, and what is written to its own values is never used. */
struct erg_values *import_device(struct erg_snapshot *snapshot, const char *id, const char *kind)
{
    const struct erg_device *known = snapshot_find_device(snapshot, id);
    if (known)
        return &snapshot->devices.items[known - snapshot->devices.items].values;
    double index = 0;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices)
        index += values_has(&other->values, METRIC_INDEX);
    struct erg_device *device = snapshot_add_device(snapshot);
    if (!device)
        return &snapshot->values;
    values_set_text(&device->values, METRIC_ID, id);
    values_set_text(&device->values, METRIC_KIND, kind);
    values_set_text(&device->values, METRIC_STATE, "active");
    device_parse_values(device);
    if (device_is_accelerator(device))
        values_set(&device->values, METRIC_INDEX, NULL, index);
    return &device->values;
}

struct erg_values *import_client(struct erg_snapshot *snapshot, const char *id)
{
    const struct erg_device *device = snapshot_find_device(snapshot, id);
    struct erg_client *client =
        device ? device_add_client(&snapshot->devices.items[device - snapshot->devices.items])
               : NULL;
    return client ? &client->values : &snapshot->values;
}

void import_set(struct erg_values *values, enum metric metric, const char *label, double number)
{
    if (isnan(number))
        return;
    if (metric_info(metric)->unit == UNIT_RATIO && number > 1 && number < 1.05)
        number = 1;
    bool has_room = values->list.count < READER_MOST_NAMES || !label ||
                    values_of(values, metric).count < READER_MOST_NAMES;
    if (has_room && metric_is_plausible(metric, number) && metric_info(metric)->per_name == !!label)
        values_set(values, metric, label, number);
}

double import_number(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    const char *text = json_string_value(member);
    double number;
    return json_is_number(member)                        ? json_number_value(member)
           : text && scan_real(&text, &number) && !*text ? number
                                                         : NAN;
}

const char *import_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double import_unless_0(double number)
{
    return number == 0 ? NAN : number;
}
