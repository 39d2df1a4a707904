/* Each target gives one parser arbitrary bytes, and aborts where its result breaks a rule. */
#pragma once

#include "support_invariants.h"

/* The input is terminated, and is the target's to cut up. Parts of it end with this. */
#define PART_END '\f'

typedef void fuzz_fn(char *input, size_t size, struct buffer *faults);

fuzz_fn fuzz_fdinfo, fuzz_gpu_metrics, fuzz_cgroup, fuzz_variorum, fuzz_sysfs, fuzz_scenario,
    fuzz_marks, fuzz_recording, fuzz_qmassa, fuzz_intel_json, fuzz_intel_csv, fuzz_macmon,
    fuzz_nvidia_smi, fuzz_tegrastats, fuzz_kokkos, fuzz_kineto, fuzz_database, fuzz_rocprof_csv,
    fuzz_rocprof_json;

/* Ends the program if there is no target of that name. */
fuzz_fn *target_named(const char *name);
void target_run(fuzz_fn *target, const void *bytes, size_t size);

#define EXPECT(condition) buffer_add(faults, (condition) ? "" : "not so: " #condition "\n")

/* Writes it in every form, and checks those. */
void check_result_and_outputs(const struct result *result, struct buffer *faults);
void check_json(const struct buffer *text, struct buffer *faults);
