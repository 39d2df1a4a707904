/* Answers scrapes on a thread of its own, from the latest sample that it was given. */
#pragma once

#include <pthread.h>

#include "base/os/clock.h"
#include "base/os/files.h"
#include "base/os/worker.h"
#include "cli/serve/exporter.h"
#include "cli/serve/http.h"

struct service_settings {
    const char *address;
    double idle_s;
    struct exporter_settings exporter;
};

struct service {
    int listener_fd;
    struct short_text address; /* in numbers, with the port that 0 has become */
    const struct http_module *module;
    struct http_server *server;
    struct worker *worker;
    struct waker stop;
    struct buffer ages; /* the worker's */
    _Atomic uint64_t scrape_count;

    pthread_mutex_t mutex; /* guards the rest */
    struct exporter exporter;
    struct buffer metrics;
    struct buffer json;
    bool has_sample;
    int64_t published_ns;
};

/* Gives an exit status, once it has said what is wrong. Close the service either way. */
int service_open(struct service *service, const struct service_settings *settings);

/* See exporter_add() for what it needs. Gives an exit status likewise. */
int service_publish(struct service *service, struct erg_snapshot *snapshot);

void service_close(struct service *service);
