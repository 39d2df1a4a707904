/* Tells a tool's samples from the holes between them, where it was stopped or the machine slept. */
#pragma once

#include <stddef.h>

/* NaN or 0 is an interval that is not known. */
struct pace {
    double usual_s;
};

/* Takes the usual interval from the first steps of a file, which it sorts, if they tell it. */
void pace_begin(struct pace *pace, double *steps_s, size_t count);

/*
 * How much of the step between two samples the later one stands for; NaN if nothing tells.
 * `beside_s` are the two steps before it, or after it, and NaN where there are none.
 */
double pace_interval_s(struct pace *pace, double step_s, const double beside_s[2]);
