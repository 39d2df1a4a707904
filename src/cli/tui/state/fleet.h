/* Many hosts in one view. It knows nothing of where their samples come from. */
#pragma once

#include "base/index.h"
#include "cli/tui/state/host_rows.h"
#include "cli/tui/state/host_tally.h"

/* Only a host that is up has figures that hold now. */
enum host_state {
    HOST_WAITING,
    HOST_UP,
    HOST_SLOW,
    HOST_DOWN,
    HOST_ENDED /* its recording has */
};

struct host {
    const char *name;
    enum host_state state;
    char remark[256];            /* why it is not up; may be "" */
    struct erg_snapshot *sample; /* its latest, or NULL */
    whole_gpus gpus;             /* of that sample */
    struct history *history;     /* or NULL; the view has its content while the host is open */
    bool is_older;               /* than this release, so that its samples lack some figures */
    uint64_t machine_hash;       /* from fleet_identify(); or 0 */
    double earlier_energy_j;     /* of its recordings that have ended, beyond the sample's */
};

/* All zeroes has no host. */
struct fleet {
    struct arena arena;
    struct index by_name;
    ARRAY(struct host *) hosts;
    struct host *open; /* NULL while the list of hosts is shown */
    struct host_rows rows;
    char filter[VIEW_TEXT_MAX]; /* of the list, while a host is open */
    bool keeps_histories;       /* also of the hosts that are not open */
    bool has_news;              /* since the rows were made */
    bool is_settled;            /* each host has answered, or has had its time */
};

/* Finds the host, or adds it. NULL without memory. */
struct host *fleet_host(struct fleet *fleet, const char *name);

/* Takes the snapshot over, and marks the host as up. */
void fleet_take(struct view *view, struct host *host, struct erg_snapshot *snapshot);
void fleet_forget_sample(struct view *view, struct host *host);

/*
 * The same for each name of one machine, and 0 if nothing tells. `boot` is the same while the
 * machine runs, or NULL; it parts namesakes whose GPUs have no UUID.
 */
uint64_t fleet_identify(const struct erg_snapshot *sample, const char *own_name, const char *boot);

void fleet_set_state(struct fleet *fleet, struct host *host, enum host_state state,
                     const char *remark);

/* A channel's last step in an update. Gives whether there is anything new to draw. */
bool fleet_publish(struct view *view);

void fleet_open_host(struct view *view, struct host *host);
void fleet_close_host(struct view *view);
void fleet_release(struct fleet *fleet);

const char *host_state_name(const struct host *host);

/* Copies a device with its clients. Call fleet_finish_sample() after the last. */
void fleet_copy_device(struct erg_snapshot *to, const struct erg_device *device);

/* Fills in the typed members of a snapshot that was put together from values. */
void fleet_finish_sample(struct erg_snapshot *snapshot);
