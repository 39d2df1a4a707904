/* A sample in intel_gpu_top's terms, and in each of its formats. NaN is unknown. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

enum {
    INTEL_MOST_GROUPS = 48
};

/* One object of the JSON, and the columns under one heading of the text. */
struct intel_group {
    char key[40];
    char heading[40];
    const char *unit;
    bool is_engine;
    bool is_optional; /* it is left out where nothing is known, as by the original */
    struct intel_member {
        const char *key; /* NULL ends the list */
        const char *title;
        int width;
        int decimals;
        double value;
    } members[4];
};

struct intel_figures {
    const struct erg_snapshot *snapshot;
    const struct erg_device *gpu; /* NULL while it is gone */
    struct intel_group groups[INTEL_MOST_GROUPS];
    size_t count;
};

void intel_figures_make(struct intel_figures *figures, const struct erg_snapshot *snapshot,
                        const char *id, bool by_instance);

/* How many engines a class has, and its load in a client or device; INTEL_ENGINES has the classes.
 */
double intel_instance_count(const struct erg_device *gpu, size_t engine);
double intel_class_ratio(const struct erg_values *values, enum metric metric, size_t engine);

/* The original gives the package's power only where that includes the GPU's. */
bool intel_is_beside_package(const struct intel_figures *figures);

/* Without the newline after the last brace. */
void intel_add_json(struct buffer *out, const struct intel_figures *figures);

/* The columns are those of `first`, so that they stay under their header. */
void intel_add_header(struct buffer *out, const struct intel_figures *first, bool as_csv);
void intel_add_row(struct buffer *out, const struct intel_figures *first,
                   const struct intel_figures *figures, bool as_csv);
