/* Takes marks out of shared memory. Any bug of the program can reach that, so none is trusted. */
#pragma once

#include "run/marks/shared_marks.h"

/* Start with all zeroes, and set `shared`. */
struct collector {
    struct shared_marks *shared;
    struct mark_batch batch; /* grows until the caller clears it */
    int64_t end_ns;          /* nothing later counts; 0 while that is not known */
    bool is_path_told[MARK_PATH_LIMIT];
    int64_t told_until_ns[MARK_TRACK_LIMIT];
    int pids[MARK_TRACK_LIMIT];
    uint64_t told_faults[MARK_FAULT_COUNT];
    unsigned told_timing;

    /* Then only kernels and copies have time. Any other path is told once it has launched one. */
    bool takes_gpu_work;
    uint32_t held_calls[MARK_PATH_LIMIT];
    uint32_t last_bins[MARK_PATH_LIMIT]; /* where in the batch each may have its latest bin */
};

/* Whether any thread has made a mark. */
bool collector_is_needed(const struct collector *collector);

/* A region that is still open is given in pieces. */
void collector_gather(struct collector *collector, int64_t now_ns);

/* Takes the work that has been added since the last time, as if it was all done then. */
void collector_gather_work(struct collector *collector, int64_t at_ns);

/* The last call: takes all that there is, and ends what is open. */
void collector_finish(struct collector *collector, int64_t end_ns);

/* Makes kernels and copies the rows. Call it before the command starts. */
void collector_take_gpu_work(struct collector *collector);

struct analysis;

/* At the end: says why any of those are missing. */
void collector_note_missing_gpu_work(const struct collector *collector, struct analysis *analysis);
