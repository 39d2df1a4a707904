/*
 * Lets some of a path's time have a power of its own. When a call outlasts the usual length, the
 * device has often finished, or not yet begun. And a call may do one kind of work after another.
 */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

static const double USUAL_QUANTILE = 0.05;

/* A stall is longer than a part of the usual length, and than the marks resolve. */
static const double LEAST_STALL_RATIO = 0.15;
static const double LEAST_STALL_MS = 1;

/* Of the block's time, for a path's jitter to deserve columns. A stall always does, as in a steady
 * loop one reading that nothing explains can decide the timing. */
static const double LEAST_JITTER_RATIO = 0.0003;

/* Marks and sensors resolve no shorter part of a call. */
static const double SHORTEST_PART_MS = 0.25;

enum {
    FEWEST_CALLS = 10,
    MOST_PARTS = 6,
    MOST_PERIODS_IN_PARTS = 3 /* a longer call is better read directly */
};

struct sorting {
    struct fit *fit;
    struct fit_block *block;
    struct fit_backlog extras; /* its slots are columns */
    double called_ms;
    bool out_of_memory;
};

/* Calls that follow each other at once seem like one. */
static double count_of(const struct fit_call *call)
{
    return call->length_ms > 1 ? fmax(round(call->count), 1) : 1;
}

static double each_ms(const struct fit_call *call)
{
    return call->length_ms / count_of(call);
}

static int compare_calls(const void *a, const void *b)
{
    const struct fit_call *left = a;
    const struct fit_call *right = b;
    int order = ORDER_OF(left->column, right->column);
    return order ? order : ORDER_OF(each_ms(left), each_ms(right));
}

/* A path keeps the columns that it got first. It has none if there is no room. */
static struct fit_columns find_columns(struct fit *fit, uint32_t column, enum extra_kind kind,
                                       size_t count)
{
    uint32_t slot = fit->columns[column].slot;
    struct fit_columns *extras = &fit->paths.items[slot].extras[kind];
    if (extras->count || fit->extra_counts[kind] + count > EXTRA_COLUMNS_OF_A_KIND ||
        fit->column_count + count > COLUMN_LIMIT)
        return *extras;
    *extras = (struct fit_columns){(uint32_t)fit->column_count, (uint32_t)count};
    fit->extra_counts[kind] += count;
    while (count--)
        fit->columns[fit->column_count++] = (struct fit_column){.slot = slot, .extra = kind};
    return *extras;
}

static void add_extra(struct sorting *sorting, uint32_t column, double from_ms, double length_ms,
                      double weight)
{
    int64_t from_ns =
        sorting->block->timeline.first_bin * FIT_BIN_NS + llround(from_ms * (double)NS_PER_MS);
    struct fit_span span = {from_ns, from_ns + llround(length_ms * (double)NS_PER_MS), column, 0,
                            (float)weight};
    sorting->out_of_memory |= !ARRAY_APPEND(&sorting->extras.spans, &span);
    double own_ms = fmin(from_ms + length_ms, (double)sorting->block->end_bin) -
                    fmax(from_ms, BINS_BEFORE_BLOCK);
    sorting->block->time_s[column] += weight * length_ms / 1e3;
    sorting->fit->columns[column].extra_s += weight * fmax(own_ms, 0) / 1e3;
}

/* The wait may come before the work, after it or all through it, so each place has a column. */
static void add_waits(struct sorting *sorting, const struct fit_call *calls, size_t count,
                      double usual_ms, enum extra_kind kind)
{
    double extra_ms = 0;
    for (size_t i = 0; i < count; i++)
        extra_ms += calls[i].length_ms - count_of(&calls[i]) * usual_ms;
    double least_jitter_ms = LEAST_JITTER_RATIO * (double)sorting->block->timeline.bin_count;
    if (!count || (kind == EXTRA_JITTER && extra_ms < least_jitter_ms))
        return;
    struct fit *fit = sorting->fit;
    struct fit_columns late = find_columns(fit, calls->column, kind, kind == EXTRA_STALL ? 1 : 3);
    struct fit_columns early = {late.first + 1, late.count == 3 ? 2 : 0};
    if (kind == EXTRA_STALL)
        early = find_columns(fit, calls->column, EXTRA_EARLY_STALL, 2);
    for (const struct fit_call *call = calls; late.count && call < calls + count; call++) {
        double wait_ms = call->length_ms - count_of(call) * usual_ms;
        add_extra(sorting, late.first, call->from_ms + call->length_ms - wait_ms, wait_ms, 1);
        if (!early.count)
            continue;
        fit->columns[early.first + 1].is_spread = true;
        add_extra(sorting, early.first, call->from_ms, wait_ms, 1);
        add_extra(sorting, early.first + 1, call->from_ms, call->length_ms,
                  wait_ms / call->length_ms);
    }
}

/* These are too many in each bin to be told apart. */
static bool has_tiny_calls(const struct fit_block *block, uint32_t column)
{
    return column >= FIRST_PATH_COLUMN &&
           1e3 * block->time_s[column] < SHORTEST_PART_MS * block->call_counts[column];
}

/* The wait is what a share has, less the mean time of as many calls. */
static void add_wait_of_share(struct sorting *sorting, size_t bin, const struct fit_share *share,
                              uint32_t column)
{
    const struct fit_block *block = sorting->block;
    double mean_ms = 1e3 * block->time_s[share->column] / block->call_counts[share->column];
    float width = fmaxf(share->to - share->from, 1e-6F);
    struct fit_mark mark = {.bin = block->timeline.first_bin + (int64_t)bin,
                            .slot = column,
                            .share = width,
                            .middle = share->from + width / 2,
                            .weight = (share->share - (float)mean_ms * share->calls) / width};
    sorting->out_of_memory |= !ARRAY_APPEND(&sorting->extras.marks, &mark);
}

static void add_waits_of_tiny_calls(struct sorting *sorting)
{
    const struct fit_block *block = sorting->block;
    const struct fit_timeline *timeline = &block->timeline;
    uint32_t waits[COLUMN_LIMIT] = {0};
    for (size_t i = 0; i < block->largest_count; i++) {
        uint32_t column = block->largest[i];
        if (has_tiny_calls(block, column))
            waits[column] = find_columns(sorting->fit, column, EXTRA_JITTER, 1).first;
    }
    for (size_t bin = 0; bin < timeline->bin_count; bin++)
        for (size_t i = timeline->starts[bin] + 1; i < timeline->starts[bin + 1]; i++)
            if (waits[timeline->shares[i].column])
                add_wait_of_share(sorting, bin, &timeline->shares[i],
                                  waits[timeline->shares[i].column]);
}

/* Columns get parts by their share of the time. */
static void add_parts(struct sorting *sorting, const struct fit_call *calls, size_t count)
{
    double sum_ms = 0;
    for (size_t i = 0; i < count; i++)
        sum_ms += calls[i].length_ms;
    double wanted = fmin(round((EXTRA_COLUMNS_OF_A_KIND - 3) * sum_ms / sorting->called_ms),
                         fmin(each_ms(&calls[count / 2]) / SHORTEST_PART_MS, MOST_PARTS));
    if (wanted < 2 ||
        each_ms(&calls[count / 2]) > MOST_PERIODS_IN_PARTS * sorting->block->readings.period_ms)
        return;
    struct fit_columns parts =
        find_columns(sorting->fit, calls->column, EXTRA_PART, (size_t)wanted);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t part = 0; count_of(&calls[i]) == 1 && part < parts.count; part++) {
            double length_ms = calls[i].length_ms / parts.count;
            add_extra(sorting, parts.first + part, calls[i].from_ms + part * length_ms, length_ms,
                      1);
        }
    }
}

/* The calls are one column's, the shortest first. */
static void sort_column(struct sorting *sorting, const struct fit_call *calls, size_t count)
{
    if (count < FEWEST_CALLS)
        return;
    size_t first = (size_t)(USUAL_QUANTILE * (double)count);
    double usual_ms = each_ms(&calls[first]);
    double longest_ms = usual_ms + fmax(LEAST_STALL_RATIO * usual_ms, LEAST_STALL_MS);
    size_t end = first;
    while (end < count && each_ms(&calls[end]) <= longest_ms)
        end++;
    add_parts(sorting, calls, end);
    add_waits(sorting, calls + end, count - end, usual_ms, EXTRA_STALL);
    add_waits(sorting, calls + first, end - first, usual_ms, EXTRA_JITTER);
}

static void sort_calls(struct sorting *sorting)
{
    const struct fit_block *block = sorting->block;
    fit_calls calls = {0};
    ARRAY_EACH(const struct fit_call, call, &block->calls) {
        sorting->called_ms += call->length_ms;
        if (!has_tiny_calls(block, call->column))
            sorting->out_of_memory |= !ARRAY_APPEND(&calls, call);
    }
    ARRAY_SORT(&calls, compare_calls);
    add_waits_of_tiny_calls(sorting);
    for (size_t from = 0, to = 0; from < calls.count; from = to) {
        while (to < calls.count && calls.items[to].column == calls.items[from].column)
            to++;
        sort_column(sorting, calls.items + from, to - from);
    }
    free(calls.items);
}

bool fit_extras_find(struct fit *fit, struct fit_block *block)
{
    struct sorting sorting = {.fit = fit, .block = block};
    if (!fit->hints.has_gpu_times)
        sort_calls(&sorting);
    const struct fit_timeline *timeline = &block->timeline;
    bool ok = !sorting.out_of_memory &&
              fit_timeline_build(&block->extras, &sorting.extras, timeline->first_bin,
                                 timeline->first_bin + (int64_t)timeline->bin_count);
    free(sorting.extras.marks.items);
    free(sorting.extras.spans.items);
    return ok;
}
