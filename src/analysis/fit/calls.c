/* Recovers the calls of a block's largest columns from their time in each bin. */
#include <math.h>

#include "analysis/fit/state.h"

/* A column's time in the current bin, and its call that reaches the start of a bin. */
struct track {
    double length;
    double moment;
    double calls;
    bool is_placed;  /* its time is unbroken, and it is known where */
    size_t open_bin; /* that bin's number plus one, or 0 */
    size_t open_call;
};

static bool begin_call(fit_calls *calls, struct track *track, struct fit_call call)
{
    track->open_call = calls->count;
    return ARRAY_APPEND(calls, &call);
}

/* A bin may hold the end of one call and the start of the next. Its mean instant tells how much. */
static bool follow(fit_calls *calls, struct track *track, uint32_t column, size_t bin)
{
    double length = fmin(track->length, 1);
    double from = fmax(track->moment / track->length - length / 2, 0);
    double calls_per_ms = track->calls / length;
    bool goes_on = track->open_bin == bin + 1;
    track->length = track->moment = track->calls = 0;
    if (!goes_on) {
        from = track->is_placed ? from : 1 - length;
        track->open_bin = from + length > NEARLY_WHOLE_BIN ? bin + 2 : 0;
        return begin_call(
            calls, track,
            (struct fit_call){column, (double)bin + from, length, calls_per_ms * length});
    }
    double later = length > NEARLY_WHOLE_BIN ? 0 : fmin(length * from / (1 - length), length);
    calls->items[track->open_call].length_ms += length - later;
    calls->items[track->open_call].count += calls_per_ms * (length - later);
    if (length <= NEARLY_WHOLE_BIN && later < 1 - NEARLY_WHOLE_BIN)
        return true;
    track->open_bin++;
    return later == 0 || begin_call(calls, track,
                                    (struct fit_call){column, (double)bin + 1 - later, later,
                                                      calls_per_ms * later});
}

bool fit_calls_find(struct fit_block *block)
{
    const struct fit_timeline *timeline = &block->timeline;
    bool is_wanted[COLUMN_LIMIT] = {0};
    for (size_t i = 0; i < block->largest_count; i++)
        is_wanted[block->largest[i]] = block->largest[i] >= FIRST_PATH_COLUMN;
    struct track tracks[COLUMN_LIMIT] = {0};
    for (size_t bin = 0; bin < timeline->bin_count; bin++) {
        const struct fit_share *first = &timeline->shares[timeline->starts[bin] + 1];
        const struct fit_share *end = &timeline->shares[timeline->starts[bin + 1]];
        for (const struct fit_share *share = first; share < end; share++) {
            struct track *track = &tracks[share->column];
            if (!is_wanted[share->column] || fit_share_is_contested(share))
                continue;
            track->length += share->marked;
            track->calls += share->calls;
            track->moment += share->marked * (share->from + share->to) / 2;
            track->is_placed = share->to - share->from < NEARLY_WHOLE_BIN;
        }
        for (const struct fit_share *share = first; share < end; share++)
            if (tracks[share->column].length > 0 &&
                !follow(&block->calls, &tracks[share->column], share->column, bin))
                return false;
    }
    return true;
}
