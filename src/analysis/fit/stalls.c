/* Finds the time by which calls outlast their path's usual length. The device has often finished
 * by then, or not yet begun, so that time must not be taken for more of the same work. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

static const double USUAL_QUANTILE = 0.1;

/* A stall is longer than a part of the usual length, and than the marks resolve. */
static const double LEAST_STALL_RATIO = 0.15;
static const double LEAST_STALL_MS = 1;

/* Of the block's time, for a path's stalls to deserve a column. */
static const double LEAST_STALLED_RATIO = 0.0003;

enum {
    FEWEST_CALLS = 20
};

/* A column's unbroken time. */
struct call {
    uint32_t column;
    double from_ms;
    double length_ms;
};

typedef ARRAY(struct call) call_list;

/* A column's time in the current bin, and its call that reaches the start of a bin. */
struct track {
    double length;
    double moment;
    bool is_placed;  /* its time is unbroken, and it is known where */
    size_t open_bin; /* that bin's number plus one, or 0 */
    size_t open_call;
};

static bool begin_call(call_list *calls, struct track *track, struct call call)
{
    struct call *added = ARRAY_PUSH(calls);
    if (added)
        *added = call;
    track->open_call = calls->count - 1;
    return added;
}

/* A bin may hold the end of one call and the start of the next. Its mean instant tells how much. */
static bool follow(call_list *calls, struct track *track, uint32_t column, size_t bin)
{
    double length = fmin(track->length, 1);
    double from = fmax(track->moment / track->length - length / 2, 0);
    bool goes_on = track->open_bin == bin + 1;
    track->length = track->moment = 0;
    if (!goes_on) {
        from = track->is_placed ? from : 1 - length;
        track->open_bin = from + length > NEARLY_WHOLE_BIN ? bin + 2 : 0;
        return begin_call(calls, track, (struct call){column, (double)bin + from, length});
    }
    double later = length > NEARLY_WHOLE_BIN ? 0 : fmin(length * from / (1 - length), length);
    calls->items[track->open_call].length_ms += length - later;
    if (length <= NEARLY_WHOLE_BIN && later < 1 - NEARLY_WHOLE_BIN)
        return true;
    track->open_bin++;
    return later == 0 ||
           begin_call(calls, track, (struct call){column, (double)bin + 1 - later, later});
}

static bool find_calls(const struct fit_timeline *timeline, const bool *is_wanted, call_list *calls)
{
    struct track tracks[COLUMN_LIMIT] = {0};
    for (size_t bin = 0; bin < timeline->bin_count; bin++) {
        const struct fit_share *first = &timeline->shares[timeline->starts[bin] + 1];
        const struct fit_share *end = &timeline->shares[timeline->starts[bin + 1]];
        for (const struct fit_share *share = first; share < end; share++) {
            struct track *track = &tracks[share->column];
            if (!is_wanted[share->column] || fit_share_is_contested(share))
                continue;
            track->length += share->marked;
            track->moment += share->marked * (share->from + share->to) / 2;
            track->is_placed = share->to - share->from < NEARLY_WHOLE_BIN;
        }
        for (const struct fit_share *share = first; share < end; share++)
            if (tracks[share->column].length > 0 &&
                !follow(calls, &tracks[share->column], share->column, bin))
                return false;
    }
    return true;
}

static int compare_calls(const void *a, const void *b)
{
    const struct call *left = a;
    const struct call *right = b;
    int order = ORDER_OF(left->column, right->column);
    return order ? order : ORDER_OF(left->length_ms, right->length_ms);
}

/* 0 if there is no room for another. */
static uint32_t stall_column_of(struct fit *fit, uint32_t column)
{
    uint32_t slot = fit->columns[column].slot;
    struct fit_path *path = &fit->paths.items[slot];
    if (!path->stall_column && fit->stall_column_count < STALL_COLUMN_LIMIT &&
        fit->column_count < COLUMN_LIMIT) {
        path->stall_column = (uint32_t)fit->column_count++;
        fit->columns[path->stall_column] = (struct fit_column){.slot = slot, .is_stall = true};
        fit->stall_column_count++;
    }
    return path->stall_column;
}

/* The calls are one column's, the shortest first. */
static bool add_stalls(struct fit *fit, struct fit_block *block, const struct call *calls,
                       size_t count)
{
    double usual_ms = calls[(size_t)(USUAL_QUANTILE * (double)count)].length_ms;
    double least_ms = usual_ms + fmax(LEAST_STALL_RATIO * usual_ms, LEAST_STALL_MS);
    size_t first = count;
    double stalled_ms = 0;
    for (; calls[first - 1].length_ms > least_ms; first--)
        stalled_ms += calls[first - 1].length_ms - usual_ms;
    if (count < FEWEST_CALLS ||
        stalled_ms < LEAST_STALLED_RATIO * (double)block->timeline.bin_count)
        return true;
    usual_ms = calls[first / 2].length_ms;
    uint32_t column = stall_column_of(fit, calls->column);
    for (size_t i = first; column && i < count; i++) {
        struct fit_stall *stall = ARRAY_PUSH(&block->stall_list);
        if (!stall)
            return false;
        *stall =
            (struct fit_stall){column, calls[i].from_ms, usual_ms, calls[i].length_ms - usual_ms};
    }
    return true;
}

bool fit_stalls_find(struct fit *fit, struct fit_block *block)
{
    bool is_wanted[COLUMN_LIMIT] = {0};
    for (size_t i = 0; i < block->largest_count; i++)
        is_wanted[block->largest[i]] = block->largest[i] >= FIRST_PATH_COLUMN;
    call_list calls = {0};
    bool ok = find_calls(&block->timeline, is_wanted, &calls);
    ARRAY_SORT(&calls, compare_calls);
    for (size_t from = 0, to = 0; ok && from < calls.count; from = to) {
        while (to < calls.count && calls.items[to].column == calls.items[from].column)
            to++;
        ok = add_stalls(fit, block, calls.items + from, to - from);
    }
    free(calls.items);
    return ok;
}

bool fit_stalls_place(struct fit_block *block, enum stall_place place)
{
    const struct fit_timeline *timeline = &block->timeline;
    struct fit_backlog backlog = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < block->stall_list.count; i++) {
        const struct fit_stall *stall = &block->stall_list.items[i];
        double from_ms = stall->call_ms + (place == STALLS_LAST ? stall->usual_ms : 0);
        int64_t from_ns = timeline->first_bin * FIT_BIN_NS + llround(from_ms * (double)NS_PER_MS);
        struct fit_span *span = ARRAY_PUSH(&backlog.spans);
        ok = span;
        if (ok)
            *span = (struct fit_span){
                from_ns, from_ns + llround(stall->length_ms * (double)NS_PER_MS), stall->column};
    }
    fit_timeline_release(&block->stalls);
    block->stalls = (struct fit_timeline){0};
    if (ok && backlog.spans.count)
        ok = fit_timeline_build(&block->stalls, &backlog, timeline->first_bin,
                                timeline->first_bin + (int64_t)timeline->bin_count);
    free(backlog.spans.items);
    return ok;
}
