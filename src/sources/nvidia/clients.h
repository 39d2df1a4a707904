/* A device's clients: NVML's processes, with who they are, their load and their records. */
#pragma once

#include "sources/nvidia/accounting.h"
#include "sources/nvidia/process_load.h"
#include "sources/owners.h"
#include "sources/source.h"

enum {
    NVIDIA_MAJOR = 195
};

struct nv_clients {
    struct owners owners;
    struct nv_process_load load;
    struct nv_accounts accounts;
    nv_pids proved; /* in a container: seen to have the GPU open */
    bool has_compute;
};

/* Both come after the device's load and memory have been read. */
void nv_clients_read(struct nv_clients *clients, struct nv_caller *caller,
                     const struct read_request *request, struct reading *reading);
void nv_clients_read_slice(struct nv_clients *clients, struct nv_caller *caller,
                           const struct read_request *request, struct reading *reading);

void nv_clients_stop(struct nv_clients *clients);
