/* A thread that runs one job at a time, and that can be left behind when the job hangs. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct worker;

/*
 * The worker owns `job` from a successful call on: `finish`, if not NULL, runs on its thread at the
 * end. The caller may touch `job` only while the worker is idle. The thread takes no signals.
 */
int worker_create(void (*run)(void *job), void (*finish)(void *job), void *job,
                  struct worker **created);

bool worker_is_idle(struct worker *worker);

/* Runs the job once. The worker must be idle. */
void worker_start(struct worker *worker);

/* In turn, these run the job on this thread, to save waking another. The first makes it busy. */
void worker_borrow(struct worker *worker);
void worker_run_here(struct worker *worker);

/* Waits until the worker is idle, the monotonic deadline passes or *cancel, if given, is set. */
bool worker_wait(struct worker *worker, int64_t deadline_ns, const atomic_bool *cancel);

/* How long the last run took. */
int64_t worker_last_duration_ns(struct worker *worker);

/* Ends the worker. One that is busy, or not done by the deadline, cleans up after itself. */
void worker_dismiss(struct worker *worker, int64_t deadline_ns);
