/* A PCI function in sysfs: what it is, its SR-IOV role, its link and whether it sleeps. */
#pragma once

#include "base/os/files.h"
#include "model/reading.h"

enum {
    PCI_VENDOR_AMD = 0x1002,
    PCI_VENDOR_INTEL = 0x8086,
    PCI_UNKNOWN = -1
};

struct pci_ids {
    int vendor; /* each may be PCI_UNKNOWN */
    int device;
    int revision;
    int subsystem_vendor;
    int subsystem_device;
};

struct pci_function {
    struct pci_ids ids;
    bool is_unlisted;                /* no list has its name */
    int sriov_function;              /* 0 for a PF, from 1 for a VF, PCI_UNKNOWN for neither */
    unsigned virtual_count;          /* the VFs that a PF has enabled */
    struct short_text physical_path; /* the PF of a VF; else the function itself */
};

/* Each is 0 where it is not known. */
struct pci_link {
    double transfers_per_s;
    uint64_t lanes;
};

struct pci_port {
    struct short_text path; /* empty if there is none */
    struct pci_link top;    /* read until it is known, as it never changes */
};

/* As Linux spells it: "0000:3b:00.0" for "00000000:3B:00.0". Empty for what is no address. */
struct os_name pci_spell_address(const char *text);

/* Reads only files that never wake a device, and adds the ids, names and role to `facts`. */
void pci_describe(struct os *os, const char *path, struct pci_function *function,
                  struct erg_values *facts);

/* Adds the product's name, its vendor and the board's maker, from the system's lists.
 * False if they lack the product, whose name is then its ids. */
bool pci_name(struct os *os, const struct pci_ids *ids, struct erg_values *facts);

/*
 * The physical id of the package that a logical CPU is in; 0 if the kernel does not say. Where the
 * kernel has one that cannot be read, it sets `is_guess`, which may be NULL.
 */
unsigned package_of_cpu(struct os *os, unsigned cpu, bool *is_guess);

/* The id of the CPU package that the device hangs on: "cpu0", unless it is known to be another. */
struct short_text pci_find_package(struct os *os, const char *path);

/* The function whose link is the card's; empty if there is none. Both calls wake the device. */
struct short_text pci_find_link(struct os *os, const char *path, int vendor);
void pci_read_link(struct os *os, struct pci_port *port, struct reading *reading);

/*
 * Sets the reading's state, epoch and sleep delay, and never wakes the device. An awake one is
 * STATE_RESTING if `rest` asks for that. `usual_delay_ns` stands in where the kernel does not tell
 * the idle delay.
 */
void runtime_pm_read(struct os *os, const char *device_path, int64_t usual_delay_ns, bool rest,
                     struct reading *reading);
