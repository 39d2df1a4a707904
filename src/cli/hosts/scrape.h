/* What Prometheus last scraped from each `ergtop serve`, as samples. */
#pragma once

#include "base/index.h"
#include "cli/prometheus/client.h"
#include "model/snapshot.h"

struct scraped_node {
    const char *instance;
    const char *host;            /* as it names itself; or NULL */
    const char *gpus_id;         /* the same for each `serve` of one machine; or NULL */
    struct erg_snapshot *sample; /* NULL if its scrapes fail; the caller may take it */
    double age_s;                /* by the server's own clock */
    bool is_current_release;
};

/* Set the first three members, and zero the rest. */
struct scrape {
    struct prometheus *client;
    const char *match;       /* further labels that the series must have; or NULL */
    char open_instance[256]; /* of which all figures are wanted; or "" */

    atomic_bool stop;
    struct buffer error; /* empty if the latest round succeeded */
    struct arena arena;
    ARRAY(struct scraped_node *) nodes;
    struct index nodes_by_instance;
    struct index metrics_by_name;
    struct arena names_arena;
};

/* Asks for one round, in place of the last. It waits for the server. */
void scrape_ask(struct scrape *scrape);
void scrape_release(struct scrape *scrape);
