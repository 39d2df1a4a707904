/* A sample in intel_gpu_top's terms, and in each of its formats. NaN is unknown. */
#pragma once

#include "formats/write/tool_keys.h"
#include "model/snapshot.h"

enum intel_style {
    INTEL_CLASSES,
    INTEL_INSTANCES, /* single engines and GTs */
    INTEL_1_27       /* single engines, and JSON as versions up to 1.27 wrote it */
};

struct intel_figures {
    enum intel_style style;
    const struct erg_snapshot *snapshot;
    const struct erg_device *gpu; /* NULL while it is gone */
    struct intel_figure items[48];
    size_t count;
};

void intel_figures_make(struct intel_figures *figures, const struct erg_snapshot *snapshot,
                        const char *id, enum intel_style style);

/* How many single engines of that class the GPU has. */
double intel_instance_count(const struct erg_values *gpu, const struct intel_engine *engine);

/* The load on a class of engines, in a client or a device. */
double intel_class_ratio(const struct erg_values *values, enum metric metric,
                         const struct intel_engine *engine);

/* The original gives the package's power only where that includes the GPU's. */
bool intel_is_beside_package(const struct intel_figures *figures);

/* Without the newline after the last brace. */
void intel_add_json(struct buffer *out, const struct intel_figures *figures);

/* The columns are those of `first`, so that they stay under their header. */
void intel_add_header(struct buffer *out, const struct intel_figures *first, bool as_csv);
void intel_add_row(struct buffer *out, const struct intel_figures *first,
                   const struct intel_figures *figures, bool as_csv);
