/* A client's load added up over time, and how sure that is where the driver only samples it. */
#pragma once

#include "model/reading.h"

/* All zeroes is a client that has just appeared. */
struct busy_time {
    double busy_s;
    double known_s;
    double device_busy_s; /* in the same intervals */
};

/* Takes in the interval's load from `client`, and gives it the sums. */
void busy_time_add(struct busy_time *sum, const struct reading *reading, double interval_s,
                   struct erg_values *client);
