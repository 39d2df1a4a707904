/*
 * The two ends of a run. A sensor's step that straddles one holds some of the command's energy and
 * some of the time outside, and it may show late. So the record is followed outwards until it is
 * clear of the command, and the power beyond that, the floor, is taken off for the time outside.
 */
#pragma once

#include "model/snapshot.h"

struct sensor {
    int64_t period_ns;
    int64_t window_ns;
    int64_t poll_ns;
    double step_j;      /* of coarse power, magnified by undoing a filter; or 0 */
    bool follows_power; /* its steps are power times their own length */
    double limit_w;     /* of the device; 0 if unknown */
    double rounding_j2; /* the variance of one count, where those are whole joules */
};

/* With a `poll_ns` of 0, the default is assumed. */
struct sensor sensor_of(const struct erg_device *device, int64_t poll_ns);

/* A counter that is read more often than it moves. */
bool sensor_is_slow(struct sensor sensor);

/* A slow counter that moves once a period, so that each step holds whole periods. */
bool sensor_holds_whole_periods(struct sensor sensor);

/* A slow counter whose steps are uneven, up to its window, and whose driver tells their times. */
bool sensor_is_batched(struct sensor sensor);

/* A slow counter's moves are seen up to a poll late, which would show as a swing of power. */
double sensor_power_w(struct sensor sensor, const struct energy_step *step);

/* A step far longer than the sensor's usually are, as the sampler was held up. */
bool sensor_is_late(struct sensor sensor, int64_t span_ns);

/* A slow counter's step that was read so late that it may hold one period more or less. */
bool sensor_is_unsure_of_periods(struct sensor sensor, int64_t step_ns);

/* The variance from not knowing when power changed between two steps that follow each other. */
double sensor_change_variance_j2(struct sensor sensor, const struct energy_step *before,
                                 const struct energy_step *step);

/* The variance from the noise of readings of power. */
double sensor_noise_variance_j2(struct sensor sensor, const struct energy_step *step);

/*
 * What rounded readings of power leave in doubt of `part_s` of a run's `whole_s`, given the doubt
 * of all of it. A steady power is rounded the same way throughout, so this does not average out.
 */
double sensor_rounding_j(struct sensor sensor, double doubt_j, double part_s, double whole_s);

/* By how much a count can be older than the time at which it was seen. */
int64_t sensor_jitter_ns(struct sensor sensor);

/* Its period is so near that of the polls that a step does not tell how many periods it holds. */
bool sensor_beats_with_polls(struct sensor sensor);

/* The shortest time over which a mean power is not mostly the error of the steps' times. */
int64_t sensor_shortest_mean_ns(struct sensor sensor);

/* How far outside a run its energy can show. */
int64_t sensor_blur_ns(struct sensor sensor);

/* What to add to the energy that lies between the ends by the steps' own times. */
struct edge {
    double joules;
    double variance_j2;
    double floor_w; /* beyond that end; 0 if unknown */
};

/* How far past the end the record should reach. */
int64_t edge_reach_ns(struct sensor sensor);

struct edge_evidence {
    struct sensor sensor;
    const energy_steps *head; /* around the start */
    const energy_steps *tail;
    int64_t start_ns;
    int64_t end_ns;
    bool was_running;     /* before the start, so it may have been at work then */
    double first_inner_w; /* of the first step that lies wholly in the run; 0 if there is none */
};

struct edge edge_at_start(const struct edge_evidence *evidence);
struct edge edge_at_end(const struct edge_evidence *evidence);

/* Where the work goes on beyond the end, and `step` is the one nearest to it. */
struct edge edge_of_cut(struct sensor sensor, const struct energy_step *step);
