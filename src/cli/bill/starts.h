/*
 * A start is one run of `serve` on a node. Its counters begin at 0 and never fall, so a period's
 * use is the last value up to its end, less the last value up to its beginning.
 */
#pragma once

#include "cli/bill/bill.h"
#include "cli/bill/scan.h"

/* How far the counters of a node, or of a holder on it, have been counted. */
struct counters {
    double counted[FIGURE_COUNT];
    unsigned seen_bits;
};

struct serve_start {
    const char *id;
    const char *gpus_id; /* the same for each start on the same GPUs; may be NULL */
    const char *host;
    const char *instance;
    const char *key; /* by which they are being compared */
    const struct serve_start *rival;
    struct ledger *ledger;
    struct bill_node *node;
    int64_t since_ns;
    double first_s, last_s; /* the time that it had sampled at the period's two ends */
    bool is_live_at_from, is_live_at_to;
    bool follows_another; /* on its node, in the period. So it began in it, whatever its clock says
                           */
    bool has_base;        /* a scrape is known from which its counters count */
    bool is_cut;          /* that scrape is within the period */
    unsigned chunk;       /* the latest in which one of its holders was seen */
    struct counters counters;
};

typedef ARRAY(struct serve_start *) serve_starts;

/* Set the first two, and leave the rest zero. */
struct roster {
    struct bill *bill;
    struct scanner scanner;

    struct index by_id;
    struct index instances; /* that have a start */
    serve_starts starts;
    size_t old_node_count; /* whose `serve` has no counters for a bill */
};

#define SAMPLED_METRIC "ergtop_all_sampled_seconds_total"

/* A longer time between two scrapes is an outage, as it is for Prometheus itself. */
#define LONGEST_SCRAPE_INTERVAL_NS (300 * NS_PER_S)

static inline bool is_count(double value)
{
    return value >= 0 && value < 1e18;
}

/* Finds the starts that were scraped in the period, and the nodes that have none. */
void roster_fill(struct roster *roster);

/* NULL for a series of none of them, and for a value that no counter can have. */
struct serve_start *roster_start_of(const struct roster *roster, const struct label *labels,
                                    double value);

/* Gives the nodes their time with data. False, once it has said so, if GPUs were counted twice. */
bool roster_cover_nodes(struct roster *roster);

void roster_release(struct roster *roster);
