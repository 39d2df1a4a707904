/* The mean temperatures of the CPU and the GPU. */
#pragma once

#include <pthread.h>

#include "model/reading.h"
#include "sources/apple/smc.h"

/* The temperature sensors of IOHID, which older systems have in place of the SMC's. */

/* All zeroes has none. One thread at a time. */
struct hid {
    const struct apple_library *library;
    cf_ref client;
    cf_ref services;
    long count;
};

struct hid hid_open(const struct apple_library *library);
void hid_close(struct hid *hid);

struct os_name hid_name(const struct hid *hid, long index);
double hid_read_c(const struct hid *hid, long index); /* NaN on failure */

enum thermal_zone {
    ZONE_CPU,
    ZONE_GPU,
    ZONE_COUNT
};

struct zone_sensors {
    ARRAY(struct smc_key) keys;
    ARRAY(long) hid_places; /* only where the SMC has no key */
};

struct thermal {
    const struct smc *smc;
    atomic_bool is_cancelled;
    atomic_bool is_listed; /* until then, the rest is the lister's */
    struct zone_sensors zones[ZONE_COUNT];
    pthread_mutex_t hid_mutex;
    struct hid hid;
};

void thermal_open(struct thermal *thermal, const struct smc *smc);
void thermal_close(struct thermal *thermal);

/* Finds the sensors, once. It takes most of a second, and other threads may read meanwhile. */
void thermal_list(struct thermal *thermal);

void thermal_read(struct thermal *thermal, enum thermal_zone zone, struct reading *reading);
