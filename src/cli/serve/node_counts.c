#include "cli/serve/node_counts.h"

void node_counts_add(struct node_counts *counts, const struct erg_snapshot *snapshot,
                     const group_members *clients, double drawn_j, struct series_list *series)
{
    if (!*counts->since.text) {
        const char *time = values_text(&snapshot->values, METRIC_TIME);
        *counts = (struct node_counts){short_text("%s", time ? time : "unknown"),
                                       UNKNOWN_CONSUMPTION, .drawn_j = NAN};
    }
    consumption_add(&counts->used, client_group_gain(&(struct client_group){
                                       .members = *clients, .sums.arena = series->arena}));
    counts->drawn_j = add_known(counts->drawn_j, drawn_j);
    counts->sampled_s += seconds_of(snapshot->interval_ns);

    const struct label *labels = labels_add(series->arena, NULL, "since", counts->since.text);
    struct erg_values values = {.arena = series->arena};
    consumption_describe(counts->used, &values);
    ARRAY_EACH(const struct erg_value, value, &values.list)
        series_list_add_value(series, SERIES_ALL_METRIC, labels, value);
    if (!isnan(counts->drawn_j))
        series_list_add(series, SERIES_ALL_DRAWN, labels, counts->drawn_j);
    series_list_add(series, SERIES_ALL_SAMPLED, labels, counts->sampled_s);
}
