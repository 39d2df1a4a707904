/* Reads the devices on a schedule, and makes snapshots of what they said. */
#pragma once

#include "base/buffer.h"
#include "base/os/os.h"
#include "model/snapshot.h"

#define DEFAULT_ENERGY_PERIOD_NS (20 * NS_PER_MS)
/* Without persistence mode, NVIDIA's driver takes up to 3 s for each GPU to start. */
#define START_PATIENCE_NS (90 * NS_PER_S)
#define SLOW_START_NS (4 * NS_PER_S)

struct sampler_settings {
    int64_t interval_ns;
    const char *sources; /* names, with commas; NULL for all */
    const char *devices; /* ids, indices or UUIDs, with commas; NULL for all */
    int only_pid;        /* 0 for every process */
    bool all;            /* also idle clients and bare display adapters */
    int64_t patience_ns; /* with a driver; 0 to derive it from the interval */
    /* While a command is measured; else 0. Devices then have points, and shares are left to it. */
    int64_t energy_period_ns;
    int64_t start_patience_ns;   /* with the first search for devices; 0 for START_PATIENCE_NS */
    void (*on_slow_start)(void); /* optional: called if that search outlasts SLOW_START_NS */
};

struct sampler;

/* Retains `os`. The strings in `settings` must outlive the sampler. */
int sampler_new(struct os *os, const struct sampler_settings *settings, struct sampler **created);
void sampler_free(struct sampler *sampler);

/*
 * Finds the devices, and takes the readings that the first sample starts from. An unknown source or
 * device gives -EINVAL and an unknown process -ESRCH; `message` then says which.
 */
int sampler_start(struct sampler *sampler, struct buffer *message);

/* The name of a source whose search for devices has never ended; else NULL. */
const char *sampler_unstarted_source(const struct sampler *sampler);

/* Gives what the start read, once, where a command is measured. It has no rates. */
struct erg_snapshot *sampler_take_baseline(struct sampler *sampler);

/* Samples now. */
int sampler_sample(struct sampler *sampler, struct erg_snapshot **snapshot);

/* Waits until a sample is due, and takes it. Gives -EINTR after sampler_interrupt(). */
int sampler_next(struct sampler *sampler, struct erg_snapshot **snapshot);

/* The next sample comes this long after the last one. Safe from any thread. */
void sampler_set_interval(struct sampler *sampler, int64_t interval_ns);

/* The next sample comes by then, if that is sooner than it is due. Safe from any thread. */
void sampler_hasten(struct sampler *sampler, int64_t time_ns);

/* Lists them from the next sample on, even without `all`. Safe from any thread. */
void sampler_list_idle_clients(struct sampler *sampler, bool wanted);

/* Ends the present or the next wait. Safe in a signal handler and from any thread. */
void sampler_interrupt(struct sampler *sampler);

/* Whether the process that was asked for has ended, and left no client behind. */
bool sampler_process_has_ended(struct sampler *sampler, const struct erg_snapshot *latest);
