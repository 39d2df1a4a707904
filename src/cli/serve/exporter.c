#include "cli/serve/exporter.h"

#include <math.h>

#include "base/text.h"
#include "formats/write/jsonl.h"
#include "model/reading.h"

void exporter_init(struct exporter *exporter, const struct exporter_settings *settings)
{
    *exporter = (struct exporter){.settings = *settings};
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        exporter->groups[grouping] =
            (struct groups){.grouping = grouping, .limits = settings->limits};
}

void exporter_release(struct exporter *exporter)
{
    ARRAY_EACH(struct device_counts, counts, &exporter->devices)
        device_counts_release(counts);
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        groups_release(&exporter->groups[grouping]);
    arena_release(&exporter->arena);
}

static struct device_counts *counts_of(struct exporter *exporter, const struct erg_device *device)
{
    ARRAY_EACH(struct device_counts, counts, &exporter->devices) {
        if (text_equal(counts->id, device->id))
            return counts;
    }
    struct device_counts *counts = ARENA_PUSH(&exporter->arena, &exporter->devices);
    if (counts)
        device_counts_init(counts, &exporter->arena, device);
    return counts;
}

/* Each client repeats the CPU energy of its process, which must count once. */
static void count_processes_once(client_gains *gains, struct arena *scratch)
{
    struct index processes = {0};
    ARRAY_EACH(struct client_gain, gain, gains) {
        if (!(gain->cpu_energy_j > 0) || values_has(gain->client, METRIC_CPU_ENERGY_CORRECTION))
            continue;
        struct short_text pid = short_text("%.0f", values_number(gain->client, METRIC_PID));
        if (index_find(&processes, pid.text))
            gain->cpu_energy_j = 0;
        else
            index_add(&processes, scratch, pid.text, 1);
    }
    index_release(&processes);
}

static void count(struct exporter *exporter, const struct erg_snapshot *snapshot,
                  struct arena *scratch)
{
    const struct erg_values *sample = &snapshot->values;
    client_gains gains = {0};
    ARRAY_EACH(struct device_counts, counts, &exporter->devices)
        counts->latest = NULL;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        struct device_counts *counts = counts_of(exporter, device);
        if (counts)
            device_counts_add(counts, sample, device, scratch, &gains);
    }
    count_processes_once(&gains, scratch);
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++) {
        if (exporter->settings.groupings & 1U << grouping)
            groups_add(&exporter->groups[grouping], sample, &gains, scratch);
    }
    exporter->elapsed_s = values_number(sample, METRIC_ELAPSED);
    double due = floor(exporter->elapsed_s / exporter->settings.interval_s);
    exporter->missed_samples =
        fmax(exporter->missed_samples, due - (double)++exporter->sample_count);
}

/* The device's own labels, and one more. */
static const char *labels_of(struct arena *arena, const struct device_counts *counts,
                             const char *name, const char *text)
{
    struct buffer labels = {0};
    buffer_add(&labels, counts->labels);
    prometheus_add_label(&labels, name, text);
    return prometheus_keep_labels(arena, &labels);
}

static void write_single(struct buffer *out, const char *name, const char *help, const char *labels,
                         double number)
{
    prometheus_begin_family(out, name, help);
    prometheus_add_series(out, name, labels, number, 0);
}

static void write_node(const struct exporter *exporter, const struct erg_snapshot *snapshot,
                       struct arena *scratch, struct buffer *out)
{
    struct buffer labels = {0};
    prometheus_add_label(&labels, "version", ERGTOP_VERSION);
    prometheus_add_facts(&labels, &snapshot->values);
    write_single(out, "ergtop_node_info", "The machine's name and ergtop's version.",
                 prometheus_keep_labels(scratch, &labels), 1);
    write_single(out, "ergtop_samples_total", "Samples taken.", "", (double)exporter->sample_count);
    write_single(out, "ergtop_missed_samples_total", "Intervals that passed without a sample.", "",
                 exporter->missed_samples);
    write_single(out, "ergtop_node_missing_readings",
                 "What could not be read of the machine as a whole; `ergtop doctor` says why.", "",
                 (double)snapshot->missing.count);

    struct prometheus_row row = {.labels = "", .gauges = &snapshot->values};
    prometheus_add_table(
        out, &(struct prometheus_table){.prefix = "ergtop_node_", .rows = {&row, 1, 1}});
}

static void write_infos(const struct exporter *exporter, struct arena *scratch, struct buffer *out)
{
    prometheus_begin_family(out, "ergtop_device_info", "What each device is.");
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices) {
        if (!counts->latest)
            continue;
        struct buffer labels = {0};
        buffer_add(&labels, counts->labels);
        prometheus_add_facts(&labels, &counts->latest->values);
        prometheus_add_series(out, "ergtop_device_info", prometheus_keep_labels(scratch, &labels),
                              1, 0);
    }
}

static void write_states(const struct exporter *exporter, struct arena *scratch, struct buffer *out)
{
    prometheus_begin_family(out, "ergtop_device_state",
                            "1 for the state that the device is in, and 0 for the others.");
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices) {
        const char *present = counts->latest ? values_text(&counts->latest->values, METRIC_STATE)
                                             : device_state_name(STATE_LOST);
        for (enum device_state state = STATE_ACTIVE; state <= STATE_LOST; state++) {
            const char *name = device_state_name(state);
            prometheus_add_series(out, "ergtop_device_state",
                                  labels_of(scratch, counts, "state", name),
                                  text_equal(name, present), 0);
        }
    }
}

static void write_health(const struct exporter *exporter, struct buffer *out)
{
    prometheus_begin_family(out, "ergtop_read_errors_total",
                            "Failed reads of values that the device has given before, and samples "
                            "in which it did not answer.");
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices)
        prometheus_add_series(out, "ergtop_read_errors_total", counts->labels,
                              (double)counts->read_errors, 0);
    prometheus_begin_family(out, "ergtop_missing_readings",
                            "What could not be read of the device; `ergtop doctor` says why.");
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices) {
        if (counts->latest)
            prometheus_add_series(out, "ergtop_missing_readings", counts->labels,
                                  (double)counts->latest->missing.count, 0);
    }
}

static void push_row(struct prometheus_table *table, struct arena *arena, struct prometheus_row row)
{
    struct prometheus_row *added = ARENA_PUSH(arena, &table->rows);
    if (added)
        *added = row;
}

/* Joules stay under the `in_total` that they were gathered with. */
static void add_rows(struct prometheus_table *table, const struct device_counts *counts,
                     struct arena *scratch)
{
    const struct erg_values *latest = counts->latest ? &counts->latest->values : NULL;
    const char *labels = counts->labels;
    push_row(table, scratch, (struct prometheus_row){.labels = labels, .counters = &counts->sums});
    for (int in_total = 0; in_total < 2; in_total++) {
        bool is_current = latest && values_flag(latest, METRIC_IN_TOTAL) == in_total;
        push_row(table, scratch,
                 (struct prometheus_row){.labels = labels,
                                         .energy_labels = labels_of(scratch, counts, "in_total",
                                                                    in_total ? "true" : "false"),
                                         .gauges = is_current ? latest : NULL,
                                         .counters = &counts->energy_sums[in_total]});
    }
}

static void write_metrics(struct exporter *exporter, const struct erg_snapshot *snapshot,
                          struct arena *scratch, struct buffer *out)
{
    write_node(exporter, snapshot, scratch, out);
    write_infos(exporter, scratch, out);
    write_states(exporter, scratch, out);
    struct prometheus_table table = {.prefix = "ergtop_"};
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices)
        add_rows(&table, counts, scratch);
    prometheus_add_table(out, &table);
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        groups_write(&exporter->groups[grouping], scratch, out);
    write_health(exporter, out);
}

static void remove_command_lines(struct erg_snapshot *snapshot)
{
    ARRAY_EACH(struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(struct erg_client, client, &device->clients)
            values_remove(&client->values, METRIC_COMMAND_LINE);
    }
}

bool exporter_add(struct exporter *exporter, struct erg_snapshot *snapshot, struct buffer *metrics,
                  struct buffer *json)
{
    struct arena scratch = {0};
    count(exporter, snapshot, &scratch);
    write_metrics(exporter, snapshot, &scratch, metrics);
    bool has_failed = scratch.failed || exporter->arena.failed || metrics->failed;
    arena_release(&scratch);

    if (!exporter->settings.shows_command_lines)
        remove_command_lines(snapshot);
    jsonl_add_sample(json, snapshot);
    return !has_failed && !json->failed;
}

void exporter_write_ages(const struct exporter *exporter, double later_s, struct buffer *out)
{
    prometheus_begin_family(out, "ergtop_sample_age_seconds",
                            "Time since the device's driver last answered.");
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices)
        prometheus_add_series(out, "ergtop_sample_age_seconds", counts->labels,
                              exporter->elapsed_s - counts->answered_s + later_s, 3);
}
