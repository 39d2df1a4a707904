/* The kinds of engine that intel_gpu_top knows, and what each driver calls them. */
#pragma once

#include "model/metric.h"

struct intel_engine {
    const char *title;       /* in its JSON */
    const char *short_title; /* in its text and CSV */
    const char *name;        /* i915's */
    const char *short_name;  /* xe's, and that of a single engine */
    const char *others;      /* other drivers' names, with spaces between them */
};

enum {
    INTEL_ENGINE_COUNT = 5,
    INTEL_MEMORY_COUNT = 5
};

extern const struct intel_engine INTEL_ENGINES[INTEL_ENGINE_COUNT];

/* The figures that it gives of a client's memory. */
struct intel_memory {
    const char *key;
    enum metric metric;
};

extern const struct intel_memory INTEL_MEMORY[INTEL_MEMORY_COUNT];
