/* Decides which paths are fitted on their own. */
#include <stdlib.h>

#include "analysis/fit/state.h"

struct ranked {
    double time_s;
    uint32_t slot;
};

static int compare_longest_first(const void *a, const void *b)
{
    const struct ranked *left = a;
    const struct ranked *right = b;
    int order = ORDER_OF(right->time_s, left->time_s);
    return order ? order : ORDER_OF(left->slot, right->slot);
}

static void give_column(struct fit *fit, uint32_t slot, uint32_t column)
{
    fit->paths.items[slot].column = column;
    fit->column_slots[column] = slot;
    fit->regression.watts[column] = fit->regression.mean_w;
}

static uint32_t take_column(struct fit *fit, uint32_t slot)
{
    struct fit_path *path = &fit->paths.items[slot];
    uint32_t column = path->column;
    fit_regression_pool(&fit->regression, column);
    path->column = POOL_COLUMN;
    path->column_s = 0;
    return column;
}

/* The spare columns keep paths of nearly equal rank from taking turns and losing their past. */
static void seat(struct fit *fit, const struct ranked *ranking, size_t count)
{
    size_t last = count;
    for (size_t rank = 0; rank < count; rank++) {
        uint32_t slot = ranking[rank].slot;
        if (fit->paths.items[slot].column != POOL_COLUMN)
            continue;
        if (fit->regression.size < COLUMN_LIMIT) {
            give_column(fit, slot, (uint32_t)fit->regression.size++);
        } else if (rank < SURE_PATH_COLUMNS) {
            do
                last--;
            while (fit->paths.items[ranking[last].slot].column == POOL_COLUMN);
            give_column(fit, slot, take_column(fit, ranking[last].slot));
        }
    }
}

static void credit_time(struct fit *fit, const struct fit_timeline *timeline, size_t from,
                        size_t to)
{
    for (size_t bin = from; bin < to; bin++) {
        const struct fit_share *outside = &timeline->shares[timeline->starts[bin]];
        const struct fit_share *end = &timeline->shares[timeline->starts[bin + 1]];
        for (const struct fit_share *share = outside + 1; share < end; share++) {
            struct fit_path *path = &fit->paths.items[share->slot];
            path->self.time_s += share->share * seconds_of(FIT_BIN_NS);
            path->self_share += share->share;
        }
        int64_t time_ns = (timeline->first_bin + (int64_t)bin) * FIT_BIN_NS;
        fit_spare_cell(&fit->spare, time_ns)->marked_s +=
            (1 - outside->share) * seconds_of(FIT_BIN_NS);
    }
}

bool fit_columns_assign(struct fit *fit, struct fit_timeline *timeline, size_t from, size_t to)
{
    struct ranked *ranking = calloc(fit->paths.count, sizeof *ranking);
    if (!ranking)
        return false;
    credit_time(fit, timeline, from, to);

    size_t count = 0;
    for (uint32_t slot = OUTSIDE_SLOT + 1; slot < fit->paths.count; slot++) {
        const struct fit_path *path = &fit->paths.items[slot];
        if (path->self_share > 0 || path->column != POOL_COLUMN)
            ranking[count++] = (struct ranked){path->self.time_s, slot};
    }
    array_sort(ranking, count, sizeof *ranking, compare_longest_first);
    seat(fit, ranking, count);

    for (size_t rank = 0; rank < count; rank++) {
        struct fit_path *path = &fit->paths.items[ranking[rank].slot];
        if (path->column != POOL_COLUMN)
            path->column_s += path->self_share * seconds_of(FIT_BIN_NS);
        path->self_share = 0;
    }
    for (size_t i = 0; i < timeline->starts[timeline->bin_count]; i++)
        timeline->shares[i].column = fit->paths.items[timeline->shares[i].slot].column;
    free(ranking);
    return true;
}
