/* A timeline as tracks of a trace: one for each thread of the host, and each stream of a GPU. */
#pragma once

#include "analysis/result.h"
#include "formats/read/timeline/builder.h"
#include "formats/write/trace.h"

/* Set the first five, and leave the rest zero. */
struct slices {
    struct trace *trace; /* whose present run takes them */
    const struct builder *builder;
    const struct regions_result *regions; /* which give the kernels their joules */
    int64_t shift_ns;                     /* from the timeline's clock to the run's */
    struct time_range shown;              /* by the run's clock */

    size_t next_range;
    size_t next_work;
    struct index streams;
    struct arena arena;
    ARRAY(const struct region_result *) rows; /* by path, from 1; NULL for none */
    ARRAY(int64_t) open_ends_ns;              /* of the ranges around the latest */
    int64_t thread_track;                     /* 0 until the thread has a slice */
};

int64_t slices_find_start_ns(const struct builder *builder);

/* Each call adds one slice at most, so that the caller can flush. False at the end. */
bool slices_add_next(struct slices *slices);
void slices_release(struct slices *slices);
