/* The names of a pod and of a container, from the files that the kubelet, Docker and Podman keep.
 */
#pragma once

#include "base/os/os.h"

/* Kubernetes's own limits. A longer name counts as unknown. */
enum {
    NAMESPACE_MAX = 64,
    POD_NAME_MAX = 254,
    CONTAINER_NAME_MAX = 128
};

/* Each is empty while it is unknown. */
struct container_names {
    char pod_namespace[NAMESPACE_MAX];
    char pod[POD_NAME_MAX];
    char container[CONTAINER_NAME_MAX];
};

/* Looks for those that are still unknown. Either id may be empty. */
void container_names_find(struct container_names *names, struct os *os, const char *pod_uid,
                          const char *container_id);
