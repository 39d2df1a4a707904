/* The load of a device and of its clients as single figures, and where each came from. */
#pragma once

#include "model/reading.h"

/* A client's load added up over time. All zeroes is a client that has just appeared. */
struct busy_time {
    double busy_s;
    double known_s;
    double device_busy_s; /* in the same intervals */
};

/*
 * Gives a client that has its rates its load, the sums over time, and how sure those are where the
 * driver only samples. Says whether every engine that the client counts has a rate.
 */
bool load_sum_up_client(const struct reading *reading, const struct raw_client *raw,
                        double interval_s, struct busy_time *sum, struct erg_values *client);

/* `device` has its rates and clients. `complete` says that the load of every client is known. */
void load_sum_up(const struct reading *reading, bool complete, struct erg_device *device);
