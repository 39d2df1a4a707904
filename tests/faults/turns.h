/* Runs a trial undisturbed, and then with each of its calls failing in turn. It has one thread. */
#pragma once

#include "base/os/files.h"
#include "support_invariants.h"

enum fault_kind {
    FAULT_FILE,    /* opening and reading, listing, and following a link */
    FAULT_PROCESS, /* the calls about a process that are not reads */
    FAULT_DRIVER,  /* opening a node, ioctl and perf */
    FAULT_VENDOR,  /* opening a library, finding a function and calling it */
    FAULT_HEAP,    /* also starting a thread */
    FAULT_ARENA,   /* any allocation may be the one that needs a new block */
    FAULT_KIND_COUNT
};

struct turn {
    bool is_first; /* nothing fails, and the trial keeps its outcome for the others to match */
    bool is_armed; /* the trial sets this around what it tests */
    /* The call that has failed, if one has: */
    enum fault_kind kind;
    unsigned long number; /* from 1 */
    struct short_text call;
};

extern struct turn turn;

typedef void trial_fn(void *context, struct buffer *faults);

/*
 * Tries a few calls of each kind, evenly spread. ERGTOP_FAULTS says how many times as many, or
 * "all", or kinds such as "file,heap" for all of those. Prints what went wrong, and then gives 1.
 * The trials run in a child, so `context` stays as it was.
 */
int fail_in_turn(const char *title, trial_fn *trial, void *context);

/*
 * Each call asks this. When its turn has come the process forks, so that what led up to it need
 * not be done again: the call fails in the child, and then succeeds in the parent.
 */
bool turn_fails(enum fault_kind kind, const char *call, const char *process_set);
