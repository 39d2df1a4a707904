/* What the kernel tells by name: IOKit's registry, and sysctl. An entry may be 0, for none. */
#pragma once

#include "sources/apple/cf.h"

/* Goes through a list of entries. Call registry_next() until it gives false, or handles leak. */
struct registry_walk {
    const struct apple_library *library;
    const char *class_name; /* NULL for any */
    bool is_listed;         /* the system gave the list */
    bool is_stopped;        /* set this to skip the rest */
    io_handle iterator;     /* an empty list may have none */
    io_handle entry;        /* lent until the next step */
};

struct registry_walk registry_services(const struct apple_library *library, const char *class_name);
struct registry_walk registry_children(const struct apple_library *library, io_handle parent,
                                       const char *class_name);
bool registry_next(struct registry_walk *walk);

/* The first of that class with that name, or with any for NULL. Release it. */
io_handle registry_find(const struct apple_library *library, const char *class_name,
                        const char *name);
void registry_release(const struct apple_library *library, io_handle entry);

/* The texts are empty, and the numbers NaN, where they are not known. */
struct os_name registry_name(const struct apple_library *library, io_handle entry);
cf_ref registry_new_property(const struct apple_library *library, io_handle entry, const char *key);
struct os_name registry_text(const struct apple_library *library, io_handle entry, const char *key);
double registry_number(const struct apple_library *library, io_handle entry, const char *key);

struct os_name sysctl_text(const struct apple_library *library, const char *name);
double sysctl_number(const struct apple_library *library, const char *name);
