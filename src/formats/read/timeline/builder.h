/*
 * Joins what a profiler saw on the host and on the GPUs, whatever its file's format. A reader adds
 * ranges, launches and work in any order. Each piece of work then gets a path: the annotations,
 * modules and operators around its launch, and its own name.
 *
 * The calls that add return nothing. Once `arena.failed` or `refusal` is set, they do nothing.
 */
#pragma once

#include "base/index.h"
#include "model/marks.h"

/* A range of a thread. Of two with the same times, the one that is added first is the outer. */
struct host_range {
    int64_t from_ns;
    int64_t to_ns;
    int pid;
    int64_t tid;
    /* MARK_ANNOTATION, MARK_MODULE or MARK_OPERATOR; but "nn.Module: NAME" is always a module. */
    enum mark_kind kind;
    const char *name;
    /* PyTorch's sequence number, which a backward operator shares with its forward one. */
    bool has_sequence;
    bool is_backward;
    uint32_t sequence;
};

/* The call that started all work of its process with that correlation. */
struct launch {
    int64_t at_ns;
    int pid;
    int64_t tid;
    uint64_t correlation;
};

struct gpu_work {
    int64_t from_ns;
    int64_t to_ns;
    int pid;    /* 0 if the file names none: the work is then of the process that launches */
    int device; /* as that process numbers its GPUs, from 0 */
    uint32_t stream;
    uint64_t correlation; /* 0 for none */
    enum mark_kind kind;  /* MARK_KERNEL, or MARK_COPY for a copy or a memset */
    const char *name;
};

/* The builder keeps things in these smaller forms, which number their names, threads and GPUs. */
#define BUILDER_NONE UINT32_MAX

struct kept_name {
    const char *text;
    enum mark_kind kind;
};

struct kept_thread {
    int pid;
    int64_t tid;
    uint32_t caller; /* the thread whose backward passes it runs, or BUILDER_NONE */
};

struct kept_gpu {
    int pid;
    int device;
    const char *identity; /* NULL if unknown */
};

struct kept_range {
    int64_t from_ns;
    int64_t to_ns;
    uint32_t thread;
    uint32_t name;
    uint32_t parent;   /* its place in `ranges`, or BUILDER_NONE */
    uint32_t sequence; /* or BUILDER_NONE */
    uint32_t forward;  /* the place of a backward operator's forward one, or BUILDER_NONE */
    uint8_t level;     /* how many backward operators are around it */
    bool is_backward;
    bool is_counted;
};

struct kept_launch {
    int64_t at_ns;
    uint64_t correlation;
    int pid;
    uint32_t thread;
};

struct kept_work {
    int64_t from_ns;
    int64_t to_ns;
    uint64_t correlation;
    uint32_t gpu;
    uint32_t stream;
    uint32_t name;
    uint32_t path;
};

/* All zeroes is empty. */
struct builder {
    /* A reader sets what its file tells, at any time. Texts must be in `arena`. */
    int64_t base_ns;      /* is added to every time */
    bool uses_boot_clock; /* times count from the machine's start, and not from 1970 */
    const char *host;
    int rank;
    int ranks; /* 0 if the file has no rank */

    struct arena arena;
    const char *refusal;  /* the limit that the file is past, after "has" */
    struct index numbers; /* of names, threads, GPUs and paths */
    uint32_t last_thread;
    ARRAY(struct kept_name) names;
    ARRAY(struct kept_thread) threads;
    ARRAY(struct kept_gpu) gpus;
    ARRAY(struct kept_range) ranges;
    ARRAY(struct kept_launch) launches;
    ARRAY(struct kept_work) work;

    /* builder_finish() sets the rest. It sorts `work` by start, and adds the base to all times. */
    mark_paths paths; /* by id less 1 */
    mark_sums bins;   /* by start */
    mark_sums spans;
    uint64_t faults[MARK_FAULT_COUNT];
};

/* Names are copied. */
void builder_add_range(struct builder *builder, const struct host_range *range);
void builder_add_launch(struct builder *builder, const struct launch *launch);
void builder_add_work(struct builder *builder, const struct gpu_work *work);

/* For a file that tells a GPU's PCI address (0000:3b:00.0) or its UUID (GPU-5e0c...). */
void builder_identify_gpu(struct builder *builder, int pid, int device, const char *identity);

/* Without any work on a GPU, the ranges' own time is the work, and is the host's. */
void builder_finish(struct builder *builder);
void builder_release(struct builder *builder);

static inline bool builder_has_failed(const struct builder *builder)
{
    return builder->arena.failed || builder->refusal;
}

/* The rest is for the files of the builder. */

/* Two times of this size add up without overflow. It is in the year 2096. */
#define BUILDER_LATEST_NS (4000000000 * NS_PER_S)
#define BUILDER_BAD_TIME "a time that is not between 1970 and 2096"

/* The ranges that an instant belongs to, each kind from the innermost outwards. */
struct context {
    uint32_t places[MARK_DEPTH_LIMIT - 1];
    size_t count;
    bool is_cut;
};

/* nesting.c: sorts the ranges by thread and start, and finds what is around each. */
void builder_nest_ranges(struct builder *builder);
/* The last range of the thread to begin by then, or BUILDER_NONE. */
uint32_t builder_find_range(const struct builder *builder, uint32_t thread, int64_t at_ns);
/* `place` is as above, or any range that holds the instant. */
void builder_find_context(const struct builder *builder, uint32_t place, int64_t at_ns,
                          struct context *context);

/* sums.c: gives the work its paths, and adds it up to bins and spans. */
void builder_sum_work(struct builder *builder);
