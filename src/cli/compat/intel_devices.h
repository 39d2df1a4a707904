/* intel_gpu_top's list of devices, and its filters. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

void intel_devices_list(const struct erg_snapshot *snapshot, struct buffer *out);

/* With a NULL filter, an Intel GPU if there is one. NULL, once it has said why. */
const struct erg_device *intel_devices_choose(const struct erg_snapshot *snapshot,
                                              const char *filter);
