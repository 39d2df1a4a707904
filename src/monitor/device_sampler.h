/* One device under watch: its worker, and what has been learnt from its readings. */
#pragma once

#include "base/os/worker.h"
#include "monitor/energy/account.h"
#include "monitor/open_source.h"
#include "monitor/rates.h"
#include "monitor/rest.h"

struct watch {
    struct arena arena;
    struct erg_values facts;
    struct instance *instance; /* the roster's */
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

struct watch *watch_new(void);
void watch_free(struct watch *watch);
const char *watch_id(const struct watch *watch);

/* Takes over what a scan found. */
int watch_update(struct watch *watch, struct instance *instance, const struct found_device *found);

/* The device has gone. Its energy stays, and it can be found again. */
void watch_close(struct watch *watch);

/* Gives whether its worker may now be run. `request` needs its time and its wishes. */
bool watch_prepare_read(struct watch *watch, struct read_request request);

/* Waits for that read, unless this device is known to need longer than `patience_ns`. */
void watch_await_read(struct watch *watch, int64_t deadline_ns, int64_t patience_ns,
                      const atomic_bool *cancel);

/* Whether a read for energy alone could find anything. */
bool watch_has_energy_due(const struct watch *watch, int64_t now_ns);

/* Ends a round that was for energy only. */
void watch_take_energy(struct watch *watch, int64_t now_ns);

/* Ends a sample's round, and describes the device. Idle clients come only with `all`. */
void watch_report(struct watch *watch, int64_t now_ns, bool all, struct erg_device *device);
