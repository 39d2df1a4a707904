/* Turns each sample into the answers that scrapes get until the next one. */
#pragma once

#include "base/buffer.h"
#include "cli/serve/device_counts.h"
#include "cli/serve/group_counts.h"
#include "cli/serve/node_counts.h"

struct exporter_settings {
    double interval_s;
    unsigned groupings; /* a bit for each */
    struct group_limits limits;
    bool shows_command_lines;
    bool has_dcgm_names;
    const char *node_name; /* replaces the host's name, unless it is NULL */
};

struct exporter {
    struct exporter_settings settings;
    struct arena arena;
    ARRAY(struct device_counts) devices; /* all that there have been */
    struct group_counts groups[GROUPING_COUNT];
    struct node_counts node;
    int64_t elapsed_ns;
    double sample_count;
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

/* Says that the latest metrics have been fetched, so that groups which have ended may go. */
void exporter_note_scrape(struct exporter *exporter);

/* The rest of the metrics, for a scrape that comes this long after the latest sample. */
void exporter_write_ages(const struct exporter *exporter, double later_s, struct buffer *out);
