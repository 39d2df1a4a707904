/*
 * A program that measures itself. All of that happens on threads of ours, which take no signals and
 * have their own locale, so that no closed pipe, full disk or decimal comma touches the program.
 */
#pragma once

#include "run/measure/demo_process.h"
#include "run/measure/tree.h"
#include "run/run.h"
#include "run/sampler_thread.h"

struct background;

/* Each is optional, and runs on our thread. */
struct background_hooks {
    /* With the outcome of starting the monitor. Gives 0 to go on, even without sensors. */
    int (*prepare)(struct background *background, int error);
    void (*conclude)(struct background *background);
};

struct background {
    const struct background_hooks *hooks;
    erg_monitor *monitor;
    struct own_supply supply;
    struct session session;
    struct os *os;
    struct tree tree;
    struct stand_in stand_in;
    struct worker *worker;
    struct waker stop;
    int error;
    int64_t start_ns; /* 0 until the preparing is done */
    _Atomic int64_t end_ns;
    const struct result *result;
};

/* Takes the monitor, which has not started. NULL without memory. */
struct background *background_new(erg_monitor *monitor, const struct background_hooks *hooks);

/* Returns once measuring has begun. After a failure, `supply` may have a complaint. */
int background_start(struct background *background);

/* Waits for the sensors and the conclusion. After 0, `result` is there. */
int background_stop(struct background *background);

void background_free(struct background *background);
