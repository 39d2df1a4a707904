#include "run/marks/crowds.h"

#include <stdlib.h>

enum {
    LEAST_CROWD = 4,
    /* A batch is of about a second, unless `run` was stopped. */
    MOST_BINS = 60000
};

static int compare_owners(const void *first, const void *second)
{
    const struct mark_sum *a = first, *b = second;
    return a->pid != b->pid ? ORDER_OF(a->pid, b->pid) : ORDER_OF(a->path, b->path);
}

static int compare_spans(const void *first, const void *second)
{
    int order = compare_owners(first, second);
    return order ? order : order_i64s(first, second);
}

/* The time that they cover, if on average a crowd of them runs in it; else none. */
static struct time_range find_crowd(mark_sums spans)
{
    struct time_range range = mark_batch_range(&(struct mark_batch){.spans = spans});
    double sum_s = 0;
    ARRAY_EACH(const struct mark_sum, span, &spans)
        sum_s += seconds_of(span->length_ns);
    bool is_crowd = sum_s > LEAST_CROWD * seconds_of(range.to_ns - range.from_ns);
    return is_crowd ? range : (struct time_range){0};
}

static void spread(const struct mark_sum *span, struct mark_sum *bins, int64_t first_bin)
{
    int64_t to_ns = span->from_ns + span->length_ns;
    bins[span->from_ns / MARK_BIN_NS - first_bin].calls += span->calls;
    for (int64_t bin = span->from_ns / MARK_BIN_NS; bin * MARK_BIN_NS < to_ns; bin++)
        bins[bin - first_bin].length_ns +=
            min_ns(to_ns, (bin + 1) * MARK_BIN_NS) - max_ns(span->from_ns, bin * MARK_BIN_NS);
}

/* Gives whether it has made bins of them. */
static bool fold(struct mark_batch *batch, mark_sums spans)
{
    struct time_range range = find_crowd(spans);
    int64_t first_bin = range.from_ns / MARK_BIN_NS;
    int64_t count = range.to_ns / MARK_BIN_NS - first_bin + 1;
    struct mark_sum *bins =
        range.to_ns && count <= MOST_BINS ? calloc((size_t)count, sizeof *bins) : NULL;
    if (!bins)
        return false;
    ARRAY_EACH(const struct mark_sum, span, &spans)
        spread(span, bins, first_bin);
    for (int64_t i = 0; i < count; i++) {
        struct mark_sum bin = {(first_bin + i) * MARK_BIN_NS, bins[i].length_ns, spans.items->path,
                               bins[i].calls, .pid = spans.items->pid};
        if (bin.length_ns || bin.calls)
            mark_batch_add_sum(batch, &batch->bins, bin);
    }
    free(bins);
    return true;
}

void crowds_fold(struct mark_batch *batch)
{
    mark_sums *spans = &batch->spans;
    if (!find_crowd(*spans).to_ns)
        return;
    ARRAY_SORT(spans, compare_spans);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < spans->count; first = end) {
        while (end < spans->count && !compare_owners(&spans->items[first], &spans->items[end]))
            end++;
        if (fold(batch, (mark_sums){spans->items + first, end - first, 0}))
            continue;
        while (first < end)
            spans->items[kept++] = spans->items[first++];
    }
    spans->count = kept;
}
