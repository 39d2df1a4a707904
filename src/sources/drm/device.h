/* A DRM device, and what a driver adds to the readings that all of them share. */
#pragma once

#include "sources/linux/hwmon.h"
#include "sources/linux/pci.h"
#include "sources/owners.h"
#include "sources/source.h"

enum {
    DRM_NODE_LIMIT = 4
};

struct drm_node {
    unsigned major;
    unsigned minor;
};

/* What discovery learns without waking the device. Plain bytes, to be copied between threads. */
struct drm_identity {
    const struct drm_driver *driver;
    struct os_name address;      /* on PCI, as in fdinfo's drm-pdev; else empty */
    struct short_text path;      /* the device in sysfs */
    struct short_text card_path; /* its card node there; may be empty */
    struct short_text node_path; /* in /dev, for queries; may be empty */
    struct drm_node nodes[DRM_NODE_LIMIT];
    size_t node_count;
    struct pci_function pci;
    bool is_npu;
    bool integrated;
    bool form_is_unknown; /* then it counts as not integrated, and the driver is asked later */
    bool is_part;         /* a virtual function or a partition: it has no sensors of its own */
    uint32_t kfd_gpu_id;
};

/* A descriptor of one of the device's nodes. */
struct drm_holder {
    int pid;
    int fd;
    unsigned minor;
};

/* What each scan hands to the device. */
struct drm_detail {
    struct drm_identity identity;
    bool sees_all_processes;
    size_t holder_count;
    struct drm_holder holders[]; /* by PID */
};

struct drm_device {
    struct os *os;
    struct drm_identity identity;
    bool has_harmless_sensors; /* they have been looked for */
    bool probed;
    bool stays_awake; /* as the last sample found it */
    uint64_t epoch;
    uint64_t active_ms; /* its time awake, at the last sample */
    struct sensors sensors;
    hwmon_domains domains;
    struct pci_port port;
    struct owners owners;
    void *state; /* the driver's own: `state_size` bytes, zeroed */
};

/* A reading that the driver can give, and why it may be missing without any error. */
struct drm_expectation {
    enum metric metric;
    enum {
        ANY_FORM,
        DISCRETE_ONLY
    } applies_to;
    const char *cause;
    const char *remedy;
};

/* Every member is optional. A sleeping device gets `describe`, `probe_harmless`, `read_clients`. */
struct drm_driver {
    const char *name;                 /* in sysfs */
    const char *aliases;              /* other names there, with spaces between them */
    const char *visibility_variables; /* see struct found_device */
    size_t state_size;
    int64_t sleep_delay_ns;  /* its usual one; 0 if no read keeps the device awake */
    bool counts_client_time; /* so that without clients the device is known to be idle */
    bool omits_unused_engines;
    bool fdinfo_wakes;
    bool counts_energy_asleep; /* `read_energy` reads a counter outside the device */
    const struct drm_expectation *expectations; /* ends with a NULL cause */

    void (*describe)(struct os *os, struct drm_identity *identity, struct erg_values *facts);
    /* Adds the sensors that can be read asleep. `probe` may, if no read wakes the device. */
    void (*probe_harmless)(struct drm_device *device);
    void (*probe)(struct drm_device *device);
    /* Comes after hwmon's energy; at every read. */
    void (*read_energy)(struct drm_device *device, struct reading *reading);
    /* Comes after the sensors; at every sample. */
    void (*read)(struct drm_device *device, const struct read_request *request,
                 struct reading *reading);
    /* Adds clients that fdinfo does not show. `pasids` has one for each that it does, or 0. */
    void (*read_clients)(struct drm_device *device, const uint64_t *pasids,
                         struct reading *reading);
    /* Lets go of whatever keeps the device awake. */
    void (*rest)(struct drm_device *device);
    void (*close)(struct drm_device *device);
};

bool drm_has_node(const struct drm_identity *identity, unsigned major, unsigned minor);

bool drm_device_open(void *opaque, const struct read_request *request);
void drm_device_read(void *opaque, const struct read_request *request, struct reading *reading);
void drm_device_close(void *opaque);

/* The clients of a DRM device: each once, however many descriptors and processes hold it. */

/* The key of a client that is known only by its process. */
uint64_t drm_client_key_of_process(int pid);

void drm_clients_read(struct drm_device *device, const struct read_request *request,
                      struct reading *reading);
