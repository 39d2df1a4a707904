/* Turns each sample into the answers that scrapes get until the next one. */
#pragma once

#include "cli/serve/groups.h"

struct exporter_settings {
    double interval_s;
    unsigned groupings; /* a bit for each */
    struct group_limits limits;
    bool shows_command_lines;
};

struct exporter {
    struct exporter_settings settings;
    struct arena arena;
    ARRAY(struct device_counts) devices; /* all that there have been */
    struct groups groups[GROUPING_COUNT];
    double elapsed_s;
    uint64_t sample_count;
    double missed_samples;
};

void exporter_init(struct exporter *exporter, const struct exporter_settings *settings);
void exporter_release(struct exporter *exporter);

/*
 * Give it every sample from the first on, with idle clients listed. It takes the command lines out
 * of the snapshot, unless they are wanted. False without memory, after which the counts are wrong.
 */
bool exporter_add(struct exporter *exporter, struct erg_snapshot *snapshot, struct buffer *metrics,
                  struct buffer *json);

/* The rest of the metrics, for a scrape that comes this long after the latest sample. */
void exporter_write_ages(const struct exporter *exporter, double later_s, struct buffer *out);
