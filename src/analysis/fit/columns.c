/* Decides which paths are fitted on their own. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

/* Pairs of two smaller parts of a bin are too many, and change little. */
static const float LEAST_PAIRED_SHARE = 0.1F;

struct ranked {
    double time_s;
    uint32_t slot;
    bool is_due; /* it has a column, or time in this block */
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
    fit->columns[column] = (struct fit_column){.slot = slot};
}

/* Moves all that is known of a path's column to the pool. */
static uint32_t take_column(struct fit *fit, uint32_t slot)
{
    struct fit_path *path = &fit->paths.items[slot];
    uint32_t column = path->column;
    fit_matrix_fold(&fit->readings_say.precision, column, POOL_COLUMN, fit->column_count);
    fit_matrix_fold(&fit->together_s, column, POOL_COLUMN, fit->column_count);
    fit_matrix_fold(&fit->at_once_s, column, POOL_COLUMN, fit->column_count);
    fit->readings_say.target[POOL_COLUMN] += fit->readings_say.target[column];
    fit->readings_say.target[column] = 0;
    fit->columns[POOL_COLUMN].read_s += fit->columns[column].read_s;
    fit->columns[POOL_COLUMN].read_j += fit->columns[column].read_j;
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
        if (fit->column_count < COLUMN_LIMIT) {
            give_column(fit, slot, (uint32_t)fit->column_count++);
        } else if (rank < SURE_PATH_COLUMNS) {
            do
                last--;
            while (fit->paths.items[ranking[last].slot].column == POOL_COLUMN);
            give_column(fit, slot, take_column(fit, ranking[last].slot));
        }
    }
}

static bool is_contested(const struct fit_share *first, const struct fit_share *end)
{
    return end - first > 1 && (fit_share_is_contested(first) || fit_share_is_contested(first + 1));
}

/* Threads that are all in one path contest nothing. */
static void credit_contests(struct fit *fit, const struct fit_share *first,
                            const struct fit_share *end)
{
    struct fit_path *paths = fit->paths.items;
    for (const struct fit_share *share = first; share < end; share++)
        paths[share->slot].tree_share += share->share;
    for (const struct fit_share *share = first; share < end; share++) {
        struct fit_path *path = &paths[share->slot];
        double overlap = fmin(share->marked / share->share - 1, 1);
        path->self.contested_s += overlap * fmax(fmin(path->tree_share, 1 - path->tree_share), 0) *
                                  seconds_of(FIT_BIN_NS);
        path->tree_share = 0;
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
        if (is_contested(outside + 1, end))
            credit_contests(fit, outside + 1, end);
        int64_t time_ns = (timeline->first_bin + (int64_t)bin) * FIT_BIN_NS;
        fit_spare_cell(&fit->spare, time_ns)->marked_s +=
            (1 - outside->share) * seconds_of(FIT_BIN_NS);
    }
}

static void pair(struct fit *fit, const struct fit_share *first, const struct fit_share *second,
                 double overlap)
{
    double both_s =
        overlap * fmin(first->share, 0.5) * fmin(second->share, 0.5) * seconds_of(FIT_BIN_NS);
    fit->at_once_s.at[first->column][second->column] += both_s;
    fit->at_once_s.at[second->column][first->column] += both_s;
    fit->at_once_s.at[first->column][first->column] -= both_s;
    fit->at_once_s.at[second->column][second->column] -= both_s;
}

/* Paths that run at once split the energy of that time equally, whichever of them caused it. One
 * that fills the bin overlaps all others. Without such a one, any two are as likely to. */
static void pair_overlaps(struct fit *fit, const struct fit_share *shares, size_t count)
{
    float least_marked = LEAST_PAIRED_SHARE;
    double overlap = fmin(shares[1].marked / shares[1].share - 1, 1);
    for (size_t i = 1; i < count; i++) {
        if (shares[i].marked > NEARLY_WHOLE_BIN) {
            least_marked = NEARLY_WHOLE_BIN;
            overlap = 1;
        }
    }
    for (size_t i = 1; i < count; i++)
        for (size_t j = 1; shares[i].marked > least_marked && j < count; j++)
            if (j > i || shares[j].marked <= least_marked)
                pair(fit, &shares[i], &shares[j], overlap);
}

static void label_shares(struct fit *fit, struct fit_block *block)
{
    struct fit_timeline *timeline = &block->timeline;
    struct ranked columns[COLUMN_LIMIT] = {0};
    for (size_t i = 0; i < timeline->starts[timeline->bin_count]; i++) {
        struct fit_share *share = &timeline->shares[i];
        share->column = fit->paths.items[share->slot].column;
        block->time_s[share->column] += share->share * seconds_of(FIT_BIN_NS);
        block->call_counts[share->column] += share->calls;
    }
    for (uint32_t column = 0; column < fit->column_count; column++)
        columns[column] = (struct ranked){.time_s = block->time_s[column], .slot = column};
    for (size_t bin = BINS_BEFORE_BLOCK; bin < block->end_bin; bin++) {
        const struct fit_share *shares = &timeline->shares[timeline->starts[bin]];
        size_t count = timeline->starts[bin + 1] - timeline->starts[bin];
        if (!fit->hints.has_gpu_times && is_contested(shares + 1, shares + count))
            pair_overlaps(fit, shares, count);
    }
    columns[OUTSIDE_COLUMN].time_s = INFINITY;
    array_sort(columns, fit->column_count, sizeof *columns, compare_longest_first);
    for (size_t i = 0; i < LARGEST_COLUMN_LIMIT && columns[i].time_s > 0; i++)
        block->largest[block->largest_count++] = columns[i].slot;
}

/* Gives how many leads are due, and puts those first, by the time of all that have their power. */
static size_t rank_leads(const struct fit *fit, struct ranked *ranking)
{
    for (uint32_t slot = OUTSIDE_SLOT + 1; slot < fit->paths.count; slot++) {
        const struct fit_path *path = &fit->paths.items[slot];
        struct ranked *lead = &ranking[path->lead];
        lead->slot = path->lead;
        lead->time_s += path->self.time_s;
        lead->is_due |= path->self_share > 0 || path->column != POOL_COLUMN;
    }
    size_t count = 0;
    for (size_t slot = 0; slot < fit->paths.count; slot++)
        if (ranking[slot].is_due)
            ranking[count++] = ranking[slot];
    array_sort(ranking, count, sizeof *ranking, compare_longest_first);
    return count;
}

static void follow_lead(struct fit_path *path, const struct fit_path *lead)
{
    if (path->column != lead->column)
        path->column_s = 0;
    path->column = lead->column;
    if (path->column != POOL_COLUMN)
        path->column_s += path->self_share * seconds_of(FIT_BIN_NS);
    path->self_share = 0;
}

bool fit_columns_assign(struct fit *fit, struct fit_block *block)
{
    struct ranked *ranking = calloc(fit->paths.count, sizeof *ranking);
    if (!ranking)
        return false;
    fit_timeline_balance(&block->timeline);
    credit_time(fit, &block->timeline, BINS_BEFORE_BLOCK, block->end_bin);
    seat(fit, ranking, rank_leads(fit, ranking));
    free(ranking);
    ARRAY_EACH(struct fit_path, path, &fit->paths)
        follow_lead(path, &fit->paths.items[path->lead]);
    label_shares(fit, block);
    return true;
}
