/*
 * Finds how recordings belong together. The ranks of a launch, the repetitions of a command and
 * copies of either are one run, and marks that come without samples belong to the power of their
 * machine and time. The survey has to see all recordings first, as any one may join two others.
 */
#pragma once

#include "base/index.h"
#include "formats/read/timeline/gpu_label.h"
#include "model/record.h"

struct surveyed_process {
    int pid;
    bool has_worked;
};

struct gpu_reading {
    struct time_range time;
    double value;
};

typedef ARRAY(struct gpu_reading) gpu_readings; /* by their ends */

/* A GPU in a recording of power. */
struct surveyed_gpu {
    const char *id;
    const char *uuid;
    const char *driver;
    double visible_index;
    bool is_used; /* by the command */
    ARRAY(struct surveyed_process) processes;
    /* Only of the recording's `compared_times`. */
    gpu_readings powers;
    gpu_readings loads;
    struct energy_point last_point;
};

/* How a recorded GPU behaved while a timeline's kernels ran. */
struct gpu_evidence {
    double correlation; /* of its power with their busy time, at the best lag; from 0 up */
    double reading_count;
    double mean_w;
    double missing_load; /* their busy ratio less its load; NaN if unknown */
};

struct candidate_gpu {
    const struct surveyed_gpu *gpu;
    struct gpu_evidence evidence;
    bool is_taken;
};

/* A GPU in a timeline. */
struct timeline_gpu {
    const char *text; /* as its paths have it */
    struct gpu_label label;
    const char *target;  /* what they are to have, once they meet their power */
    bool is_by_number;   /* nothing but its number told the target */
    bool has_odd_number; /* that of the wrong GPU, so the process counted its own way */
    ARRAY(struct candidate_gpu) candidates; /* where it came down to the number */
    uint16_t *busy_us;                      /* with computing, in each of its first bins; or NULL */
    int64_t busy_from_ns;
};

/* From this date on, the wall clock was that far ahead of the monotonic one. */
struct clock_setting {
    int64_t wall_ns;
    int64_t booted_ns;
};

/* A start and what follows it up to an end, or a stretch of samples that has neither. */
struct recording {
    struct run_header header; /* without its command */
    const char *launch;       /* all that the ranks of one launch agree on */
    uint64_t command_hash;
    bool can_be_read_again;
    bool has_end;
    bool is_timeline; /* of a profiler */
    text_list losses;

    struct time_range samples; /* by the monotonic clock */
    struct time_range dates;   /* the same by the wall clock, if they have dates */
    int64_t booted_ns;         /* the wall clock less the monotonic one, at the latest sample */
    bool repeats_dates;        /* the wall clock was set back */
    int64_t began_ns;          /* when monitoring did, which is earlier in an excerpt */
    struct time_range marks;   /* by the clock that the header names */
    uint64_t marks_hash;
    int64_t stored_at; /* where the merge keeps the batches that came before any sample */
    size_t stored_count;
    ARRAY(struct clock_setting) clock_settings;
    ARRAY(struct surveyed_gpu) gpus;
    ARRAY(struct timeline_gpu) timeline_gpus;
    ARRAY(uint16_t) kernel_gpus; /* by a path's id: a place in those, from 1; or 0 */

    /* survey_find_power() and survey_finish() set the rest. */
    bool is_copy;
    bool is_seen;                  /* of a timeline: its power lists its process on a GPU */
    struct recording *leader;      /* the one whose run it shares, which may be itself */
    struct recording *power;       /* of marks without samples: the recording that they meet */
    struct recording *first_marks; /* of that recording: a list of them */
    struct recording *next_marks;
    const char *note; /* what such marks have lost, and why; or NULL */
    size_t run;       /* its place in `runs`; a stream has none */
    int64_t shift_ns; /* of a timeline: from its clock to the monotonic one of its power */
    ARRAY(struct traced_range) traced;       /* of that power */
    ARRAY(struct time_range) compared_times; /* of that power: when evidence is wanted */
};

struct surveyed_run {
    const char *job;  /* empty for none */
    const char *step; /* likewise */
    int64_t start_ns; /* since 1970; 0 without dates */
    bool has_samples;
    text_list files;
};

/* All zeroes has seen nothing. */
struct survey {
    struct arena arena;
    ARRAY(struct recording *) recordings; /* in the order in which they were read */
    ARRAY(struct surveyed_run) runs;      /* once it is finished; the earliest first */
};

static inline bool sample_has_date(const struct erg_snapshot *sample)
{
    return sample->wall_ns > 0 && seconds_of(sample->wall_ns) < LATEST_MONOTONIC_S;
}

static inline bool recording_has_samples(const struct recording *recording)
{
    return recording->samples.to_ns > 0;
}

static inline bool recording_has_only_marks(const struct recording *recording)
{
    return recording->header.kind != RECORDING_STREAM && recording->marks.to_ns > 0 &&
           !recording_has_samples(recording);
}

/* Adds the recording that begins with this record. NULL without memory. */
struct recording *survey_begin(struct survey *survey, const struct record *record);
void survey_add(struct survey *survey, struct recording *recording, const struct record *record);

/* Once all is added. Each recording with `compared_times` must then give its samples again. */
void survey_find_power(struct survey *survey);
void survey_add_evidence(struct survey *survey, struct recording *power,
                         const struct erg_snapshot *sample);

/* Comes last. False if memory ran out at any time. */
bool survey_finish(struct survey *survey);

/* The steps of these, in survey_marks.c, survey_timelines.c and survey_runs.c. */
void survey_match_marks(struct survey *survey);
void survey_find_timelines_power(struct survey *survey);
void survey_join_timelines(struct survey *survey);
void survey_find_runs(struct survey *survey);
void survey_join(struct arena *arena, struct recording *marks, struct recording *power);

/* In survey_gpus.c. The last gives a device's id, or MARK_ON_SOME_GPU if nothing tells. */
void survey_add_gpus(struct arena *arena, struct recording *recording,
                     const struct erg_snapshot *sample);
bool survey_sees_process(const struct recording *power, const struct recording *timeline);
void survey_find_gpu(struct arena *arena, const struct recording *power,
                     const struct recording *timeline, struct timeline_gpu *wanted);

/* In survey_evidence.c. The time is by the clock of the power. */
void survey_add_kernel_path(struct arena *arena, struct recording *timeline,
                            const struct mark_path *path);
void survey_add_busy_time(struct arena *arena, struct recording *timeline,
                          const struct mark_batch *batch);
struct time_range survey_compared_time(const struct recording *timeline,
                                       const struct timeline_gpu *gpu);
void survey_weigh_evidence(struct survey *survey, struct recording *timeline);

/* In survey_numbers.c. Each comes once the step before it is done for all timelines. */
void survey_choose_gpus(struct survey *survey, struct recording *timeline);
void survey_check_numbers(struct survey *survey, struct recording *timeline);

/* NULL if the timeline has no GPU that its paths call so. */
const struct timeline_gpu *recording_find_gpu(const struct recording *timeline, const char *text);

/* Whether the two headers agree on the launch, the rank and the command. */
bool recordings_are_alike(const struct recording *a, const struct recording *b);
