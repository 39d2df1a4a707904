/* Tells a tool's samples from the holes between them, where it was stopped or the machine slept. */
#pragma once

#include <stddef.h>

/* The usual interval by the first steps of a file, which it sorts; `otherwise_s` if none tells. */
double pace_usual_s(double *steps_s, size_t count, double otherwise_s);

/*
 * How much of the step between two samples the later one stands for; NaN if nothing tells.
 * `*usual_s` follows a new pace, and is NaN or 0 while none is known.
 * `beside_s` are the two steps before it, or after it, and NaN where there are none.
 */
double pace_interval_s(double *usual_s, double step_s, const double beside_s[2]);
