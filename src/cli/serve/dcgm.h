/* The default series of NVIDIA's dcgm-exporter, for every vendor's GPUs; see docs/kubernetes.md. */
#pragma once

#include "cli/serve/exporter.h"

/* Call it once the exporter has counted the snapshot. The arena fails if memory runs out. */
void dcgm_write(const struct exporter *exporter, const struct erg_snapshot *snapshot,
                struct arena *arena, struct buffer *out);
