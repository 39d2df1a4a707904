/* Reads Prometheus's JSON as it arrives, and keeps no more than one series of it. */
#pragma once

#include <yajl/yajl_parse.h>

#include "cli/prometheus/client.h"

enum {
    REPLY_DEPTH = 5 /* that of a label: data, result, an item, metric, its name */
};

struct reply {
    bool is_success;
    bool is_vector;
    bool is_damaged;
    bool is_ended; /* by the query's `take` */
    struct short_text error;
    struct short_text warning;

    const struct prometheus_query *query;
    yajl_handle parser;
    size_t held_bytes; /* that have come since the latest series */
    int depth;
    struct short_text keys[REPLY_DEPTH];
    struct arena arena;
    ARRAY(struct label) labels;
    double value;
    bool has_value;
};

bool reply_open(struct reply *reply, const struct prometheus_query *query);

/* Both give false once there is no use in reading on. */
bool reply_add(struct reply *reply, const char *bytes, size_t length);
bool reply_finish(struct reply *reply);

void reply_close(struct reply *reply);
