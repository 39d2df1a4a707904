/*
 * Adds up the lines of runs. `run` gives it its own and `report` those of recordings, so the two
 * agree. A device that several runs watched counts once, over the union of their time.
 *
 * Runs come one after another, and memory does not grow with their length.
 */
#pragma once

#include "analysis/fit/fit.h"
#include "analysis/result.h"

/* What a recording's `start` line says. A text may be NULL. */
struct run_header {
    const char *file;
    const char *host;
    const char *boot_id;
    const char *job;
    const char *imported_from; /* the tool whose file it was */
    const char *const *command;
    size_t word_count;
    int pid;  /* of a process that was running already; else 0 */
    int rank; /* -1 for none */
    int ranks;
    int repetition;
    int64_t energy_period_ns; /* 0 unless it is of `run` */
    bool has_start_line;
    bool is_excerpt; /* so its ends are not those of the command */
};

struct analysis;

/* NULL without memory. `lists_usage` also tabulates the clients, in memory that grows with them. */
struct analysis *analysis_new(bool lists_usage);
void analysis_free(struct analysis *analysis);

/* The header is copied. */
void analysis_begin_run(struct analysis *analysis, const struct run_header *header);

/* A line that goes back in time begins another run, as where `pipe` has added to a file. Gives
 * false for one without its times. */
bool analysis_add_sample(struct analysis *analysis, const struct erg_snapshot *line);

/* For a caller that must go on gathering marks while they are fitted. */
void analysis_set_pause(struct analysis *analysis, struct fit_pause pause);

/* Marks count once a line has come that reaches them. */
void analysis_add_marks(struct analysis *analysis, const struct mark_batch *batch);

/* `has_end_line` is false for a run that was cut short. `exit_status` is -1 for none. */
void analysis_end_run(struct analysis *analysis, bool has_end_line, int exit_status);

/* One that many ranks or repetitions have is kept once. */
void analysis_note_loss(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);
const result_words *analysis_losses(const struct analysis *analysis);

/* Call it once. The result is the analysis's. NULL if memory ran out at any time. */
const struct result *analysis_finish(struct analysis *analysis);
