#include "cli/serve/exporter.h"

#include <stdlib.h>

#include "cli/serve/dcgm.h"
#include "cli/serve/holders.h"
#include "formats/write/jsonl.h"
#include "formats/write/prometheus.h"

void exporter_init(struct exporter *exporter, const struct exporter_settings *settings)
{
    *exporter = (struct exporter){.settings = *settings};
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        exporter->groups[grouping] =
            (struct group_counts){grouping, settings->limits,
                                  .names_owners = grouping == GROUP_JOB &&
                                                  settings->groupings & GROUPING_BIT(GROUP_USER)};
}

void exporter_release(struct exporter *exporter)
{
    ARRAY_EACH(struct device_counts, counts, &exporter->devices)
        free(counts->clients.items);
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        arena_release(&exporter->groups[grouping].arena);
    arena_release(&exporter->arena);
}

static void add_device_if_new(struct exporter *exporter, const struct erg_device *device)
{
    if (ARRAY_FIND(&exporter->devices, &device->id, order_texts))
        return;
    struct device_counts *counts = ARENA_PUSH(&exporter->arena, &exporter->devices);
    if (counts)
        device_counts_init(counts, &exporter->arena, device);
}

static void add_node(struct exporter *exporter, const struct erg_snapshot *snapshot,
                     struct series_list *series)
{
    exporter->elapsed_ns = snapshot->elapsed_ns;
    exporter->sample_count++;
    double due = floor(seconds_of(snapshot->elapsed_ns) / exporter->settings.interval_s);
    exporter->missed_samples = fmax(exporter->missed_samples, due - exporter->sample_count);

    const struct label *version = labels_add(series->arena, NULL, "version", ERGTOP_VERSION);
    series_list_add(series, SERIES_NODE_INFO,
                    labels_add_facts(series->arena, version, &snapshot->values), 1);
    series_list_add(series, SERIES_SAMPLES, NULL, exporter->sample_count);
    series_list_add(series, SERIES_MISSED_SAMPLES, NULL, exporter->missed_samples);
    series_list_add(series, SERIES_NODE_MISSING_READINGS, NULL, (double)snapshot->missing.count);
    ARRAY_EACH(const struct erg_value, value, &snapshot->values.list) {
        if (metric_info(value->metric)->kind != KIND_TOTAL)
            series_list_add_value(series, SERIES_NODE_METRIC, NULL, value);
    }
}

static void list_series(struct exporter *exporter, const struct erg_snapshot *snapshot,
                        struct series_list *series)
{
    add_node(exporter, snapshot, series);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        add_device_if_new(exporter, device);
    group_members clients = {0};
    double drawn_j = NAN;
    ARRAY_EACH(struct device_counts, counts, &exporter->devices) {
        device_counts_add(counts, snapshot, series, &clients);
        const struct erg_device *device = snapshot_find_device(snapshot, counts->id);
        if (!device)
            continue;
        if (device_draws_as_gpu(snapshot, device))
            drawn_j = add_known(drawn_j, counts->gained_j);
        holders_add(snapshot, device, counts->labels, &exporter->settings, series);
    }
    node_counts_add(&exporter->node, snapshot, &clients, drawn_j, series);
    for (enum grouping grouping = GROUP_PROCESS; grouping < GROUPING_COUNT; grouping++) {
        if (exporter->settings.groupings & GROUPING_BIT(grouping))
            group_counts_add(&exporter->groups[grouping], snapshot, &clients,
                             exporter->node.serve_id.text, series);
    }
}

static void write_and_release(struct series_list *series, struct buffer *out)
{
    prometheus_write(out, series);
    out->failed |= series->arena->failed;
    arena_release(series->arena);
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
    struct series_list series = {.arena = &(struct arena){0}};
    values_set_text(&snapshot->values, METRIC_HOST, exporter->settings.node_name);
    list_series(exporter, snapshot, &series);
    if (exporter->settings.has_dcgm_names)
        dcgm_write(exporter, snapshot, series.arena, metrics);
    write_and_release(&series, metrics);

    if (!exporter->settings.shows_command_lines)
        remove_command_lines(snapshot);
    jsonl_add_sample(json, snapshot);
    return !exporter->arena.failed && !metrics->failed && !json->failed;
}

void exporter_note_scrape(struct exporter *exporter)
{
    for (enum grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        exporter->groups[grouping].scraped_ns = exporter->elapsed_ns;
}

void exporter_write_ages(const struct exporter *exporter, double later_s, struct buffer *out)
{
    struct series_list series = {.arena = &(struct arena){0}};
    ARRAY_EACH(const struct device_counts, counts, &exporter->devices)
        series_list_add(&series, SERIES_SAMPLE_AGE, counts->labels,
                        seconds_of(exporter->elapsed_ns - counts->answered_ns) + later_s);
    write_and_release(&series, out);
}
