#include "formats/read/import/import.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

#include "base/parse.h"
#include "monitor/energy/totals.h"
#include "sources/pools.h"

/* A step of more than this many usual intervals holds a hole. */
static const double HOLE_INTERVALS = 3;
static const double STEADY_RATIO = 1.5;
/* A sleeping Mac wakes at regular times too, so longer steps set no pace. */
static const double LONGEST_FIRST_INTERVAL_S = 330;
static const double LONGEST_NEW_INTERVAL_S = 30;

struct device_sums {
    double energy_j;
    double unmeasured_s;
    double last_w;
    bool has_last;
    bool is_in_package; /* in any sample so far */
};

double pace_usual_s(double *steps_s, size_t count, double otherwise_s)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (steps_s[i] > 0 && steps_s[i] <= LONGEST_FIRST_INTERVAL_S)
            steps_s[kept++] = steps_s[i];
    }
    array_sort(steps_s, kept, sizeof *steps_s, order_doubles);
    /* The lower third, as holes may outnumber the samples between them. */
    return kept ? steps_s[(kept - 1) / 3] : otherwise_s;
}

static bool are_alike(double a_s, double b_s)
{
    return a_s < STEADY_RATIO * b_s && b_s < STEADY_RATIO * a_s;
}

bool pace_is_steady(double step_s, const double beside_s[2])
{
    return are_alike(step_s, beside_s[0]) && are_alike(step_s, beside_s[1]);
}

double pace_interval_s(double *usual_s, double step_s, const double beside_s[2])
{
    if (step_s <= LONGEST_NEW_INTERVAL_S && pace_is_steady(step_s, beside_s))
        *usual_s = step_s;
    if (!(*usual_s > 0))
        return NAN;
    return step_s > 0 && step_s <= HOLE_INTERVALS * *usual_s ? step_s : *usual_s;
}

/* Without a boot id of its own, two such files would be taken for one machine at one time. */
static void start(struct reader *reader, struct import *import)
{
    struct run_header *header = &reader->record.header;
    reader->record.type = RECORD_START;
    header->kind = RECORDING_IMPORT;
    header->imported_from = reader->format->name;
    header->boot_id = arena_format(&import->arena, "%016" PRIx64, reader->fingerprint);
    header->is_simulated = import->first->is_simulated;
    import->has_started = true;
}

bool import_next(struct reader *reader)
{
    struct import *import = reader->state;
    if (import->has_ended)
        return false;
    struct erg_snapshot *snapshot =
        import->first ? import->first : reader->format->next_sample(reader);
    import->first = NULL;
    if (!snapshot) {
        import->has_ended = true;
        reader->record.type = RECORD_END;
        text_list_add(&reader->record.losses, &reader->record.marks.arena, import->loss);
        return import->has_started && !reader->input.error;
    }
    if (import->has_started) {
        reader->record.type = RECORD_SAMPLE;
        reader->record.snapshot = snapshot;
    } else {
        import->first = snapshot;
        start(reader, import);
    }
    return import->arena.failed ? reader_fail(reader, ENOMEM) : reader_accepts(reader, snapshot);
}

/* A sample that lacks the package's power must not put its GPU in the total beside it. */
static void keep_package(const struct import *import, struct erg_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->devices.count; i++) {
        const struct device_sums *sums = index_find(&import->sums, snapshot->devices.items[i].id);
        if (sums && sums->is_in_package) {
            import_put_in_package(&snapshot->devices.items[i]);
            import_device(snapshot, IMPORT_PACKAGE_ID, DEVICE_KIND_CPU);
        }
    }
}

/* `unmeasured_s` grows only by time since the sample before, as a reader takes it off that time. */
static void add_energy(struct import *import, struct erg_device *device, double interval_s,
                       double gap_s)
{
    struct erg_values *values = &device->values;
    double power_w = values_number(values, METRIC_POWER);
    struct device_sums *sums = index_find(&import->sums, device->id);
    if (!sums && !isnan(power_w) && import->sums.count < READER_MOST_DEVICES)
        sums = index_add(&import->sums, &import->arena, device->id, sizeof *sums);
    if (!sums)
        return;
    sums->is_in_package |= device->part_of != NULL;
    double mean_w = import->has_instants && sums->has_last ? (sums->last_w + power_w) / 2 : power_w;
    sums->last_w = power_w;
    sums->has_last = !isnan(power_w);
    sums->energy_j += isnan(power_w) ? 0 : mean_w * interval_s;
    sums->unmeasured_s += isnan(power_w) ? gap_s + interval_s : gap_s;
    values_set(values, METRIC_ENERGY, NULL, sums->energy_j);
    device_set_energy_method(device, ENERGY_INTEGRATED);
    if (sums->unmeasured_s > 0)
        values_set(values, METRIC_UNMEASURED_TIME, NULL, sums->unmeasured_s);
    if (gap_s > 0)
        values_set_text(values, METRIC_UNMEASURED_CAUSE, "the file has no samples of that time");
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

static void drop_energy(struct erg_snapshot *snapshot, const char *cause)
{
    values_remove(&snapshot->values, METRIC_ENERGY);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        values_remove(&device->values, METRIC_ENERGY);
        values_remove(&device->values, METRIC_ENERGY_METHOD);
        device->energy_method = ENERGY_UNMEASURED;
        values_set_text(&device->values, METRIC_UNMEASURED_CAUSE, cause);
    }
}

void import_finish_sample(struct import *import, struct erg_snapshot *snapshot, double interval_s,
                          double gap_s)
{
    interval_s = fmax(round(interval_s * 1e6), 1) / 1e6;
    gap_s = fmax(round(gap_s * 1e6), 0) / 1e6;
    import->elapsed_s = round((import->elapsed_s + gap_s + interval_s) * 1e6) / 1e6;
    int64_t elapsed_ns = ns_of_written(fmin(import->elapsed_s, LATEST_MONOTONIC_S));
    snapshot_set_times(snapshot, elapsed_ns, elapsed_ns,
                       ns_of_written(fmin(interval_s, LATEST_MONOTONIC_S)));
    keep_package(import, snapshot);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        pools_choose_main(device);
        add_energy(import, device, interval_s, gap_s);
        ARRAY_EACH(struct erg_client, client, &device->clients)
            add_busy_time(import, device, &client->values, interval_s);
    }
    totals_add_up(snapshot);
    if (import->no_energy_cause)
        drop_energy(snapshot, import->no_energy_cause);
}

void import_release(void *state)
{
    struct import *import = state;
    buffer_release(&import->objects.text);
    buffer_release(&import->objects.repaired);
    buffer_release(&import->row.text);
    snapshot_free(import->first);
    index_release(&import->sums);
    index_release(&import->busy_times);
    arena_release(&import->arena);
}

json_t *import_json_line(struct reader *reader)
{
    size_t length;
    for (char *text; !reader_failed(reader) && (text = text_input_next(&reader->input, &length));) {
        json_t *value = reader_parse_json(reader, text, length);
        if (value)
            return value;
        reader_note_damage(reader, reader->input.place);
    }
    return NULL;
}

struct erg_device *import_device(struct erg_snapshot *snapshot, const char *id,
                                 enum device_kind kind)
{
    double index = 0;
    ARRAY_EACH(struct erg_device, known, &snapshot->devices) {
        if (text_equal(known->id, id))
            return known;
        index += device_is_accelerator(known);
    }
    const char *own_id = arena_copy(&snapshot->arena, id);
    struct erg_device *device = own_id ? snapshot_add_device(snapshot) : NULL;
    if (!device)
        return NULL;
    device->id = own_id;
    device->kind = kind;
    values_set_text(&device->values, METRIC_ID, id);
    values_set_text(&device->values, METRIC_KIND, device_kind_name(kind));
    device_set_state(device, STATE_ACTIVE);
    if (device_is_accelerator(device))
        values_set(&device->values, METRIC_INDEX, NULL, index);
    return device;
}

void import_put_in_package(struct erg_device *gpu)
{
    gpu->part_of = IMPORT_PACKAGE_ID;
    gpu->traits |= TRAIT_IN_CPU;
    values_set_text(&gpu->values, METRIC_PART_OF, gpu->part_of);
}

void import_package_power(struct erg_snapshot *snapshot, double watts)
{
    struct erg_device *cpu =
        isnan(watts) ? NULL : import_device(snapshot, IMPORT_PACKAGE_ID, DEVICE_KIND_CPU);
    if (cpu)
        import_set(&cpu->values, METRIC_POWER, NULL, watts);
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

void import_keys(struct erg_values *values, const struct tool_key *keys, const char *label,
                 const json_t *object)
{
    for (const struct tool_key *key = keys; key->key; key++) {
        double number = import_number(object, key->key) * key->scale;
        if (number != 0 || !key->is_0_unknown)
            import_set(values, key->metric, metric_info(key->metric)->per_name ? label : NULL,
                       number);
    }
}

double import_number(const json_t *object, const char *key)
{
    const char *text = member_text(object, key);
    double number;
    if (text && scan_real(&text, &number) && !*text)
        return number;
    return number_of_json(json_object_get(object, key));
}

double import_unless_0(const json_t *object, const char *key)
{
    double number = import_number(object, key);
    return number == 0 ? NAN : number;
}
