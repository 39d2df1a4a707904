#include "cli/serve/node_counts.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/os/clock.h"

static struct short_text id_of(const char *text)
{
    return short_text("%016" PRIx64, text_hash(text));
}

/* With it, a bill notices two processes that count the same GPUs. */
static struct short_text identify_gpus(const char *boot_id, const struct erg_snapshot *snapshot)
{
    struct short_text id = id_of(boot_id);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device_is_accelerator(device))
            id = id_of(TEXT("%s %.200s", id.text, device->id));
    }
    return id;
}

static void begin(struct node_counts *counts, const struct erg_snapshot *snapshot)
{
    const char *time = values_text(&snapshot->values, METRIC_TIME);
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    counts->since = short_text("%s", time ? time : "unknown");
    counts->host = short_text("%s", host ? host : "");
    counts->serve_id = id_of(TEXT("%" PRId64 " %" PRId64 " %d %.200s", clock_wall_ns(),
                                  clock_monotonic_ns(), (int)getpid(), counts->host.text));
    if (*counts->boot_id && !snapshot->is_simulated)
        counts->gpus_id = identify_gpus(counts->boot_id, snapshot);
    counts->used = UNKNOWN_CONSUMPTION;
    counts->drawn_j = NAN;
}

static const struct label *add_facts(struct arena *arena, const struct label *labels,
                                     const struct node_counts *counts, bool is_simulated)
{
    labels = labels_add(arena, labels, "host", *counts->host.text ? counts->host.text : NULL);
    labels =
        labels_add(arena, labels, "gpus_id", *counts->gpus_id.text ? counts->gpus_id.text : NULL);
    return labels_add(arena, labels, "simulated", is_simulated ? "true" : NULL);
}

void node_counts_add(struct node_counts *counts, const struct erg_snapshot *snapshot,
                     const group_members *clients, double drawn_j, struct series_list *series)
{
    if (!*counts->since.text)
        begin(counts, snapshot);
    consumption_add(&counts->used, node_gain(clients, drawn_j, series->arena));
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        counts->unmeasured_s +=
            device_misses_energy(snapshot, device) * seconds_of(snapshot->interval_ns);
    counts->drawn_j = add_known(counts->drawn_j, drawn_j);
    counts->sampled_s += seconds_of(snapshot->interval_ns);

    const struct label *labels = labels_add(series->arena, NULL, "since", counts->since.text);
    labels = labels_add(series->arena, labels, "serve_id", counts->serve_id.text);
    struct erg_values values = {.arena = series->arena};
    consumption_describe(counts->used, &values);
    ARRAY_EACH(const struct erg_value, value, &values.list)
        series_list_add_value(series, SERIES_ALL_METRIC, labels, value);
    if (!isnan(counts->drawn_j))
        series_list_add(series, SERIES_ALL_DRAWN, labels, counts->drawn_j);
    series_list_add(series, SERIES_ALL_UNMEASURED, labels, counts->unmeasured_s);
    series_list_add(series, SERIES_ALL_SAMPLED,
                    add_facts(series->arena, labels, counts, snapshot->is_simulated),
                    counts->sampled_s);
}
