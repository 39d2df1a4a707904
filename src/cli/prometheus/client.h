/* Asks Prometheus. A module does the work, so that no other command pays for libcurl. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "formats/write/series.h"

#define PROMETHEUS_MODULE_FILE "libergtop-prometheus.so"
#define PROMETHEUS_MODULE_SYMBOL "ERGTOP_PROMETHEUS"
#define PROMETHEUS_TOKEN_VARIABLE "ERGTOP_PROMETHEUS_TOKEN"

struct prometheus_query {
    const char *text;        /* PromQL that gives an instant vector */
    int64_t time_ms;         /* since 1970; 0 is the server's now */
    double limit_s;          /* for the whole request */
    const atomic_bool *stop; /* NULL, or another thread sets it to end the request */
    /* For each series, as it arrives. The labels last for the call. False ends the request. */
    bool (*take)(void *context, const struct label *labels, double value);
    void *context;
};

enum prometheus_outcome {
    PROMETHEUS_DONE,
    PROMETHEUS_TOO_LARGE, /* for the time limit, or for the server's limit on samples */
    PROMETHEUS_FAILED
};

struct prometheus;

/* Connects to nothing yet. Without a file, the token is the variable's. NULL adds to `error`. */
struct prometheus *prometheus_open(const char *url, const char *token_file, struct buffer *error);

/*
 * One thread at a time may ask. Some series may have been taken before a failure. That adds to
 * `error`, unless the caller ended the request.
 */
enum prometheus_outcome prometheus_ask(struct prometheus *client,
                                       const struct prometheus_query *query, struct buffer *error);

/* The address without its password, for showing. */
const char *prometheus_name(const struct prometheus *client);
void prometheus_close(struct prometheus *client);

/* NULL if there is none. */
const char *prometheus_label(const struct label *labels, const char *name);

/* The labels of --match, without the braces that people paste with them. */
const char *prometheus_bare_match(const char *match, struct arena *arena);

struct prometheus_module {
    __typeof__(prometheus_open) *open;
    __typeof__(prometheus_ask) *ask;
    __typeof__(prometheus_name) *name;
    __typeof__(prometheus_close) *close;
};

extern const struct prometheus_module ERGTOP_PROMETHEUS;
