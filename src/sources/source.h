/*
 * A source finds devices and reports their raw values. It keeps no globals, prints nothing and does
 * no arithmetic on counters. To add one, write its folder and give it a line in sources.def.
 *
 * `scan` runs on the source's own thread, and each device has a thread for the other calls. They
 * should share little but the `detail` that a scan hands to a device, so that a hung driver holds
 * up only one. A source is closed after the last of its devices.
 */
#pragma once

#include "base/os/os.h"
#include "model/reading.h"

/* Devices are listed in this order, and then by id. */
enum device_rank {
    RANK_NUMBERED_GPU = 5, /* its vendor's tools give it an index */
    RANK_GPU = 10,
    RANK_NPU = 20,
    RANK_DISPLAY = 30,
    RANK_CPU = 40,
    RANK_SYSTEM = 50
};

struct found_device {
    /* These three need not outlive scan_add_device(), which puts them among the facts. */
    const char *id;
    const char *kind;
    const char *name;
    const struct erg_values *facts; /* optional, unless the id and the kind are among them */
    enum device_rank rank;
    int index;       /* for RANK_NUMBERED_GPU; -1 for none */
    unsigned traits; /* those of enum device_trait that no fact implies */
    /*
     * The variables that choose such GPUs for a program, as a constant text, or NULL. Each word
     * narrows what the one before has left. Of names joined by "|", the first that is set counts.
     */
    const char *visibility_variables;
    uint64_t generation; /* a change closes the device and opens it again */
    const void *detail;  /* plain bytes, copied for the device's calls */
    size_t detail_size;
};

struct scan {
    struct arena arena;
    struct os *os;       /* given */
    int64_t interval_ns; /* given: the time until the next scan */
    bool is_hurried;     /* given: a command waits to be started, so leave out a costly search */
    ARRAY(struct found_device) devices;
    missing_readings missing;
};

struct read_request {
    struct os *os;
    void *source; /* its state, which a scan may be changing */
    const void *detail;
    int64_t sample_ns;      /* the same for every device of a sample */
    bool wants_holders;     /* `holder_pids`, as a command is measured */
    bool energy_only;       /* between samples, nothing else is wanted */
    bool rest;              /* read nothing that would keep the device awake */
    int only_pid;           /* clients outside this process's tree are `excluded`; 0 for none */
    double last_busy_ratio; /* of the previous sample; NaN if unknown */
    double last_awake_ratio;
};

/*
 * Only `name`, `scan` and `read_device` are needed. The state of the source and that of each device
 * begin as zeroed bytes, and are freed after `close` and `close_device`.
 */
struct source {
    const char *name;
    size_t size;
    size_t device_size;  /* if it is 0, `read_device` is given the state of the source */
    bool is_node_sensor; /* see sources/node_sensor.h */
    bool adds_to_gpus;   /* as a node sensor, it is also asked about other sources' GPUs */
    bool only_on_request;
    bool frees_itself; /* `close` sees to it, as a thread of the source may outlive the call */
    struct driver_files files;
    /* Whether it suits this machine, and so is used without being asked for. It may not block. */
    bool (*is_default)(struct os *os);
    /* Whether what another source found is only a side of this one's device, not to be listed. */
    bool (*replaces)(const struct erg_values *facts);
    /* `open` may not block. Both it and `open_device` give false without memory. */
    bool (*open)(void *source, struct os *os);
    void (*scan)(void *source, struct scan *scan);
    void (*close)(void *source);
    bool (*open_device)(void *device, const struct read_request *request);
    void (*read_device)(void *device, const struct read_request *request, struct reading *reading);
    void (*close_device)(void *device);
};

#define SOURCE(name) extern const struct source name;
#include "sources/sources.def"
#undef SOURCE

/* In that order, and then NULL. */
extern const struct source *const SOURCES[];

driver_files_fn sources_driver_files;

/* Adds a copy of the device, and gives its facts so that more can be set; NULL without memory. */
struct erg_values *scan_add_device(struct scan *scan, const struct found_device *device);
