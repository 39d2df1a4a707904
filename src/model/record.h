/*
 * One entry of a recording. `run` makes records, formats/write stores them, formats/read gives them
 * back, and the analysis adds them up. A recording is a start, samples and marks, and an end.
 */
#pragma once

#include "model/marks.h"
#include "model/snapshot.h"

enum recording_kind {
    RECORDING_STREAM, /* of `pipe` or the live view, which watch no command */
    RECORDING_RUN,    /* of one command, with each step of its sensors */
    RECORDING_IMPORT  /* another monitor's log, which nothing ties to any other file */
};

/* What the start of a recording says. A text may be NULL. */
struct run_header {
    enum recording_kind kind;
    const char *file;
    const char *host;
    const char *boot_id;
    bool knows_suspension;
    int64_t
        suspended_ns; /* how far the clock that counts from boot was ahead of the monotonic one */
    const char *imported_from; /* the tool whose file it was */
    bool is_simulated;
    bool is_excerpt; /* so its ends are not those of the command */
    /* Marks that are dated in nanoseconds since 1970, and not by the samples' monotonic clock. */
    bool uses_wall_clock;
    bool gives_times_only; /* no sample will come, and its regions are wanted without energy */
    /* Of the timelines that have joined it. No file holds these, and they outlive the analysis. */
    const struct traced_range *traced;
    size_t traced_count;

    /* Only a RECORDING_RUN has the rest. */
    const char *const *command;
    size_t word_count;
    int pid; /* of a process that was running already; else 0 */
    const char *job;
    const char *launch; /* what tells a rank's launch from the others of its job */
    int rank;           /* -1 for none */
    int ranks;
    int repetition;
    int64_t energy_period_ns;
};

enum record_type {
    RECORD_START,
    RECORD_SAMPLE,
    RECORD_REGIONS,
    RECORD_END,
    RECORD_TYPE_COUNT
};

/* Only the members of its type hold anything. */
struct record {
    enum record_type type;
    const char *text; /* as it stands in a file of ours; else NULL */

    struct run_header header;      /* of a start; a reader sets `file` in every record */
    struct erg_snapshot *snapshot; /* of a sample */
    struct mark_batch marks;       /* of regions */
    int exit_status;               /* of an end; -1 for none */
    text_list losses;              /* of an end: what went wrong, in sentences */
};

/* To keep a record's snapshot, a receiver takes it and leaves NULL. */
typedef void record_receiver(void *context, struct record *record);

/* Whether it has the three times that place it in a recording. The rest need them. */
bool sample_has_times(const struct erg_snapshot *sample);

/* Whether its interval began when monitoring did. */
bool sample_is_first(const struct erg_snapshot *sample);

/* From a recording's first sample: whether its sums start from 0, and when its time begins. */
bool recording_has_beginning(const struct run_header *header, const struct erg_snapshot *first);
int64_t recording_start_ns(const struct run_header *header, const struct erg_snapshot *first);
