/* Samples one device: it has a worker, and what has been learnt from the readings. It may move. */
#pragma once

#include "base/os/worker.h"
#include "monitor/energy/account.h"
#include "monitor/open_source.h"
#include "monitor/rates.h"

/*
 * Lets an idle device fall asleep. Most reads restart the driver's idle timer, so a monitor that
 * merely spares sleeping GPUs still keeps an awake one awake for ever. It starts as all zeroes.
 */
struct rest {
    bool idle;
    bool resting;
    int64_t idle_since_ns;
    int64_t until_ns;
    int64_t not_before_ns;
    int64_t backoff_ns;
    size_t holder_count;
};

struct device_sampler {
    struct arena arena;
    struct erg_values facts; /* read only */
    const char *id;
    struct open_source *opened; /* the device list holds it */
    const char *visibility_variables;
    unsigned traits;
    enum device_rank rank;
    int index; /* -1 for what is no GPU or NPU */
    int wanted_index;
    bool selected;

    uint64_t generation;
    void *detail; /* from the latest scan */
    size_t detail_size;
    bool found; /* by that scan */
    int64_t found_ns;

    struct worker *worker;
    struct read_job *job;
    bool pending; /* a read has been started, and its result not yet taken */
    bool overdue; /* that read belongs to an earlier round */

    uint64_t epoch;
    int64_t energy_due_ns;
    struct rates rates;
    struct energy_account account;
    struct rest rest;
    double last_busy_ratio;
    double last_awake_ratio;
};

void device_sampler_release(struct device_sampler *sampler);

/* Takes over what a scan found. */
int device_sampler_update(struct device_sampler *sampler, struct open_source *opened,
                          const struct found_device *found);

/* The device has gone. Its energy stays, and it can be found again. */
void device_sampler_close(struct device_sampler *sampler);

/* Gives whether its worker may now be run. `request` needs its time and what is wanted. */
bool device_sampler_prepare_read(struct device_sampler *sampler, struct read_request request);

/* Waits for that read, unless this device is known to need longer than `patience_ns`. */
void device_sampler_await_read(struct device_sampler *sampler, int64_t deadline_ns,
                               int64_t patience_ns, const atomic_bool *cancel);

/* Whether a read for energy alone could find anything. */
bool device_sampler_has_energy_due(const struct device_sampler *sampler, int64_t now_ns);

/* Ends a round that was for energy only. */
void device_sampler_take_energy(struct device_sampler *sampler, int64_t now_ns);

/* Ends a sample's round, and describes the device. Idle clients come only with `all`. */
void device_sampler_report(struct device_sampler *sampler, int64_t now_ns, bool all,
                           struct erg_device *device);
