#include "targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    fuzz_fn *run;
} TARGETS[] = {
    {"cgroup", fuzz_cgroup},           {"database", fuzz_database},
    {"fdinfo", fuzz_fdinfo},           {"gpu_metrics", fuzz_gpu_metrics},
    {"intel_csv", fuzz_intel_csv},     {"intel_json", fuzz_intel_json},
    {"kineto", fuzz_kineto},           {"kokkos", fuzz_kokkos},
    {"macmon", fuzz_macmon},           {"marks", fuzz_marks},
    {"qmassa", fuzz_qmassa},           {"recording", fuzz_recording},
    {"rocprof_csv", fuzz_rocprof_csv}, {"rocprof_json", fuzz_rocprof_json},
    {"scenario", fuzz_scenario},       {"sysfs", fuzz_sysfs},
    {"variorum", fuzz_variorum},       {"nvidia_smi", fuzz_nvidia_smi},
    {"tegrastats", fuzz_tegrastats},
};

fuzz_fn *target_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(TARGETS); i++) {
        if (text_equal(TARGETS[i].name, name))
            return TARGETS[i].run;
    }
    fprintf(stderr, "there is no target '%s'\n", name);
    exit(EXIT_FAILURE);
}

void target_run(fuzz_fn *target, const void *bytes, size_t size)
{
    /* With no room to spare, so that ASan sees a read past its end. */
    char *input = calloc(size + 1, 1);
    if (!input)
        abort();
    struct buffer faults = {0};
    target(memcpy(input, bytes, size), size, &faults);
    if (faults.length) {
        fputs(faults.bytes, stderr);
        abort();
    }
    buffer_release(&faults);
    free(input);
}
