/* What the GPUs of a host, a user or a job add up to, and which of them are free. */
#pragma once

#include "model/snapshot.h"

/* Of a GPU's partitions, the one that comes last here decides. */
enum gpu_use {
    GPU_FREE,
    GPU_UNKNOWN,
    GPU_IDLE, /* but held */
    GPU_IN_USE,
    GPU_USE_COUNT
};

#define GPU_USE_SIGNS ".?o#"

/* Each may be NULL, as all are for a holder that cannot be seen. */
struct gpu_holder {
    const char *user;
    const char *job; /* or else its pod */
    const char *program;
};

/* A whole GPU, with those who hold it or one of its partitions. The unknown is NaN. */
struct whole_gpu {
    const char *name;
    const char *model; /* without its brand */
    enum gpu_use use;
    bool has_hidden_load;
    double load;
    double used_bytes;
    double total_bytes;
    double power_w;
    ARRAY(struct gpu_holder) holders;
};

typedef ARRAY(struct whole_gpu) whole_gpus;

/* They lie in the sample's arena, and close together, as each key may add up thousands. */
whole_gpus whole_gpus_of(struct erg_snapshot *sample);

/* All zeroes is empty. */
struct partial_sum {
    double value;
    bool has_part;
    bool lacks_part;
};

void partial_sum_add(struct partial_sum *sum, double part, bool is_lower_bound);

/* All zeroes is empty. The names are the samples' own, and may repeat. */
struct host_tally {
    int gpu_count;
    int shared_count; /* of a group's GPUs, those that another group holds too */
    int use_counts[GPU_USE_COUNT];
    struct partial_sum load;
    struct partial_sum used_bytes;
    struct partial_sum total_bytes;
    struct partial_sum power_w;
    struct partial_sum energy_j;
    text_list hosts;
    text_list models;
    text_list users;
    text_list jobs;
};

/* Leaves out its power, as a host's total has that already. */
void tally_add_gpu(struct host_tally *tally, const struct whole_gpu *gpu, struct arena *arena);
void tally_add_holder(struct host_tally *tally, const struct gpu_holder *holder,
                      struct arena *arena);
