/* Asks Prometheus about a long time, in pieces that stay within its limits. */
#pragma once

#include "cli/prometheus/client.h"
#include "model/marks.h"

/* Set the first two, and leave the rest zero. */
struct scanner {
    struct prometheus *client;
    const char *match; /* the user's label matchers, or NULL */

    int64_t piece_ns; /* the longest that is still tried; 0 before any was too long */
    bool has_failed;  /* it has said why, and asks no more */
};

struct scan {
    const char *metric;
    const char *labels;   /* that tell its series apart; copies that differ in others become one */
    const char *matchers; /* may be NULL */
    struct time_range time; /* without a length, only what is still being scraped at that instant */
    bool wants_lowest;      /* or else the highest value */
    /* A series can come more than once, with its value in each piece. False is for no memory. */
    bool (*take)(void *context, const struct label *labels, double value);
    void *context;
};

void scanner_scan(struct scanner *scanner, struct scan scan);

/* The same for any query, at one instant, or now for 0. */
void scanner_ask(struct scanner *scanner, const char *text, struct scan scan);
