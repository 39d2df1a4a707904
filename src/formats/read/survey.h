/*
 * Finds which recordings of `run` are of one run: the ranks of a launch, the repetitions of a
 * command, and copies of either. It has to see them all first, as any rank may be the one whose
 * time joins two others.
 */
#pragma once

#include "formats/read/reader.h"

struct surveyed_run {
    const char *job; /* empty for none */
    double start_s;  /* since 1970; NaN without dates */
    ARRAY(const char *) files;
};

/* What one process of ergtop recorded: a rank or a lone command, with its repetitions. */
struct surveyed_track {
    const char *launch; /* all that the ranks of one launch agree on */
    const char *job;
    const char *machine;
    const char *file;
    uint64_t command_hash;
    uint64_t origin_hash; /* of its folder and command, where nothing else tells launches apart */
    int rank;
    int repetition;    /* the latest */
    double lateness_s; /* how long after the other ranks have ended it may yet begin */
    double from_s;     /* infinite before its first sample */
    double to_s;
    bool has_dates;
    size_t number;
    const struct surveyed_track *original; /* of a copy */
    size_t run;
};

/* All zeroes has seen nothing. */
struct survey {
    struct arena arena;
    struct index originals;
    ARRAY(struct surveyed_track *) tracks;
    ARRAY(struct surveyed_track *) starts; /* for each line that starts a run */
    bool is_in_run;
    bool has_several_runs;           /* known early where it is plain to see, else at the end */
    ARRAY(struct surveyed_run) runs; /* once concluded; the earliest first */
};

/* Not a recording of `pipe`. Another tool's file is a run, as nothing ties it to any other. */
bool record_starts_run(const struct record *line);

/* Gives whether the line is of a run. */
bool survey_add_record(struct survey *survey, const struct record *line);
void survey_end_file(struct survey *survey);

/* In survey_finish.c. Sets the runs, and each track's. False if memory ran out at any time. */
bool survey_finish(struct survey *survey);

void survey_release(struct survey *survey);
