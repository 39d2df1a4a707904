/* What the kernel shows of NVIDIA's GPUs and driver. Nothing here wakes a GPU. */
#pragma once

#include "base/os/files.h"
#include "model/snapshot.h"

struct nv_function_on_bus {
    struct os_name address; /* first, to be found by it */
    struct short_text path;
    struct erg_values facts;
};

/* All zeroes but the os has not looked yet. */
struct nv_bus {
    struct os *os;
    struct arena arena;
    bool has_looked;
    int64_t looked_ns;
    uint64_t signature;
    bool has_driver;
    ARRAY(struct nv_function_on_bus) gpus; /* those that the driver has, by address */
    struct missing_reading absence;        /* without a driver: why there is nothing to read */
};

/* Gives whether anything has changed. */
bool nv_bus_refresh(struct nv_bus *bus);

/* False without any GPU on the bus, as under WSL2. */
bool nv_bus_is_all_asleep(const struct nv_bus *bus);

/* By NVML's address, whose domain may have only the low 16 bits of the kernel's. Else NULL. */
const struct nv_function_on_bus *nv_bus_find(const struct nv_bus *bus, const char *address);
