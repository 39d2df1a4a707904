/* A device's clients, added up by process as intel_gpu_top and qmassa -g do. */
#pragma once

#include "analysis/clients.h"

/* Clients without a PID are left out. Without `merges`, each client stands alone. */
client_groups compat_list_processes(const struct erg_device *device, struct arena *arena,
                                    bool merges);
