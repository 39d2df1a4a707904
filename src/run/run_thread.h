/*
 * A program that measures itself. All of that happens on threads of ours, which take no signals and
 * have their own locale, so that no closed pipe, full disk or decimal comma touches the program.
 */
#pragma once

#include "run/run.h"
#include "run/sampler_thread.h"

struct run_thread;

/* Each is optional, and runs on our thread. */
struct run_thread_hooks {
    /* With the outcome of starting the monitor. Gives 0 to go on, even without sensors. */
    int (*prepare)(struct run_thread *thread, int error);
    void (*report)(struct run_thread *thread);
};

struct run_thread {
    const struct run_thread_hooks *hooks;
    erg_monitor *monitor;
    struct sampler_thread stream;
    struct run run;
    struct worker *worker;
    struct waker stop;
    int error;
    int64_t start_ns; /* 0 until the preparing is done */
    _Atomic int64_t end_ns;
    const struct result *result;
};

/* Takes the monitor, which has not started. NULL without memory. */
struct run_thread *run_thread_new(erg_monitor *monitor, const struct run_thread_hooks *hooks);

/* Returns once measuring has begun. After a failure, the stream's `error` may say why. */
int run_thread_start(struct run_thread *thread);

/* Waits for the sensors and the files. After 0, `result` is there. */
int run_thread_stop(struct run_thread *thread);

void run_thread_free(struct run_thread *thread);
