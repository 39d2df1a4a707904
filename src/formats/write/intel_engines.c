#include "formats/write/intel_engines.h"

const struct intel_engine INTEL_ENGINES[INTEL_ENGINE_COUNT] = {
    {"Render/3D", "RCS", "render", "rcs", "gfx sm gpu fragment vertex-tiler panthor bin"},
    {"Blitter", "BCS", "copy", "bcs", "dma"},
    {"Video", "VCS", "video", "vcs", "dec enc enc_1 jpeg"},
    {"VideoEnhance", "VECS", "video-enhance", "vecs", "vpe"},
    {"Compute", "CCS", "compute", "ccs", "csd"},
};

const struct intel_memory INTEL_MEMORY[INTEL_MEMORY_COUNT] = {
    {"total", METRIC_MEMORY_TOTAL},       {"shared", METRIC_MEMORY_SHARED},
    {"resident", METRIC_MEMORY_RESIDENT}, {"purgeable", METRIC_MEMORY_PURGEABLE},
    {"active", METRIC_MEMORY_ACTIVE},
};
