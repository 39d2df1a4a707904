/*
 * Turns a sampler's snapshots into the records of a run: energy from the command's start, the
 * command's share, and each sensor's steps from a little before the start to a little after the
 * end.
 *
 * Give it every snapshot, from before the command starts until it is settled after the end.
 */
#pragma once

#include "monitor/shares/shares.h"
#include "run/measure/energy_joiner.h"

struct measured_device {
    char id[OS_NAME_MAX]; /* first, to be found by it */
    struct energy_joiner joiner;
    struct energy_point baseline_origin;
    double baseline_w;
    double unmeasured_s; /* the sampler's, at the start */
    char cause[256];
    int64_t awaited_ns; /* after the end: up to where its steps must reach; 0 for no wait */
};

enum measurement_phase {
    PHASE_BEFORE,
    PHASE_RUNNING,
    PHASE_CLOSING
};

/* All zeroes has seen nothing. One measurement serves the repetitions of a command. */
struct measurement {
    bool takes_all_devices; /* the user has chosen them */
    enum measurement_phase phase;
    struct process_set *process_set;
    struct shares shares;
    ARRAY(struct measured_device) devices;
    bool is_in_baseline;
    bool has_lost_work; /* for want of memory; every later record has failed */
    int64_t start_ns;
    int64_t end_ns;
    int64_t sampled_ns;
    int64_t record_ns;
    int64_t watched_until_ns;         /* after the end, for the sake of the command's share */
    struct erg_snapshot *last_record; /* held while closing */

    double cpu_s; /* the command's, so far */
    double final_cpu_s;
    bool has_cpu_time;
};

void measurement_note_new_sampler(struct measurement *measurement);

/* Takes the snapshot. Gives it back as a record, for the caller to free, or NULL. */
struct erg_snapshot *measurement_add(struct measurement *measurement,
                                     struct erg_snapshot *snapshot);

/* The time from now until the command begins is its baseline. */
void measurement_begin_baseline(struct measurement *measurement);

void measurement_begin(struct measurement *measurement, struct process_set *process_set,
                       int64_t start_ns);

/* `cpu_s` is all the command's CPU time, or NaN. */
void measurement_end(struct measurement *measurement, int64_t end_ns, double cpu_s);

/* When it would like a sample ahead of the schedule; INT64_MAX for no request. */
int64_t measurement_next_sample_ns(const struct measurement *measurement);

/* After the end, the sensors still have to show the last of the command's energy. */
bool measurement_is_settled(const struct measurement *measurement, int64_t now_ns);
int64_t measurement_deadline_ns(const struct measurement *measurement);

/* Gives the last record, or NULL without memory. The command can then begin again. */
struct erg_snapshot *measurement_finish(struct measurement *measurement);

void measurement_release(struct measurement *measurement);
