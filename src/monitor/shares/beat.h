/*
 * Finds the period of an energy counter that is read less often than it moves.
 *
 * Each read sees whole periods. So a steady power has a lone reading now and then that is one
 * period higher or lower, and the size of that tells the period.
 */
#pragma once

/* All zeroes has seen nothing. */
struct beat {
    double watts[2]; /* the latest two readings, the older first */
    double count;    /* of whole periods in a reading, as the lone readings have it on average */
    int votes;       /* the lone readings that agree with that, less the others */
    double period_s; /* 0 unless it is known */
};

/* `watts` is NaN for an interval in which the power need not have been steady. */
void beat_follow(struct beat *beat, double watts, double span_s);
