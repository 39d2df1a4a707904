/* What a timeline knows of a GPU. It is a path's `device` until the marks meet their power. */
#pragma once

#include "base/arena.h"

struct gpu_label {
    int pid; /* 0 if unknown */
    int ordinal;
    const char *identity; /* its PCI address or UUID, or NULL */
};

const char *gpu_label_write(struct arena *arena, struct gpu_label label);

/* False for any other text, and for NULL. The identity points into the text. */
bool gpu_label_read(const char *text, struct gpu_label *label);
