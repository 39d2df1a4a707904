/* Between a test's program, the stand-in for NVIDIA's driver, and that for CUPTI. */
#pragma once

#include <stdint.h>

struct stand_in_work {
    uint32_t kind; /* of CUPTI's record */
    uint32_t device;
    uint32_t correlation;
    int64_t from_ns; /* monotonic */
    int64_t to_ns;
    const char *name; /* it must last; a copy's is the number of its direction */
};

/* The stand-in for CUPTI fills this in once it has a subscriber. */
extern struct stand_in_tracer {
    void (*call)(const char *function, uint32_t correlation);
    void (*add)(struct stand_in_work work);
    _Atomic long delivered_count;
} stand_in_tracer;

/* As cuInit(): loads CUDA_INJECTION64_PATH. */
void stand_in_start(void);

/* Both do nothing while nobody traces. */
void stand_in_call(const char *function, uint32_t correlation);
void stand_in_add(struct stand_in_work work);
