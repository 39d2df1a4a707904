/* Gives each path, tree and group its uncertainty, and finds what would separate the unsure. */
#include <math.h>

#include "analysis/fit/judge.h"

static const double LEAST_OWN_RATIO = 0.01;

static void own_seconds(const struct fit_path *path, double *seconds)
{
    seconds[POOL_COLUMN] += path->self.pooled_s;
    seconds[path->column] += path->column_s;
}

static void add_amount(struct fit_amount *sum, const struct fit_amount *part)
{
    sum->joules += part->joules;
    sum->adjusted_j += part->adjusted_j;
    sum->time_s += part->time_s;
    sum->unmeasured_s += part->unmeasured_s;
    sum->pooled_s += part->pooled_s;
    sum->contested_s += part->contested_s;
}

static void sum_trees(struct fit *fit)
{
    struct fit_path *paths = fit->paths.items;
    for (uint32_t slot = 0; slot < fit->paths.count; slot++)
        for (uint32_t above = slot; above != FIT_NONE; above = paths[above].parent)
            add_amount(&paths[above].tree, &paths[slot].self);
}

/* What its members contested only among themselves is the amount's in any case. */
static struct fit_energy judge_sum(const struct report *report, struct fit_amount sum,
                                   const double *seconds)
{
    sum.contested_s = fmax(fmin(sum.contested_s, report->contested_s - sum.contested_s), 0);
    struct fit_energy energy = fit_judge_amount(&report->judge, &sum, seconds);
    energy.uncertainty_j += sum.unmeasured_s * fmin(report->most_w, 2 * report->judge.highest_w);
    return energy;
}

/* The next in a walk through `top` and its descendants; 0 after the last. */
static uint32_t next_below(const struct fit_path *paths, uint32_t slot, uint32_t top)
{
    if (paths[slot].first_child)
        return paths[slot].first_child;
    while (slot != top && !paths[slot].next_sibling)
        slot = paths[slot].parent;
    return slot == top ? 0 : paths[slot].next_sibling;
}

static struct fit_energy judge_tree(const struct report *report, uint32_t top)
{
    const struct fit_path *paths = report->fit->paths.items;
    double seconds[COLUMN_LIMIT] = {0};
    for (uint32_t slot = top; slot; slot = next_below(paths, slot, top))
        own_seconds(&paths[slot], seconds);
    return judge_sum(report, paths[top].tree, seconds);
}

static struct fit_row make_row(const struct report *report, uint32_t slot)
{
    const struct fit_path *path = &report->fit->paths.items[slot];
    double seconds[COLUMN_LIMIT] = {0};
    own_seconds(path, seconds);
    struct fit_row row = {.self = judge_sum(report, path->self, seconds),
                          .self_s = path->self.time_s,
                          .unmeasured_s = path->self.unmeasured_s,
                          .group = FIT_NONE};
    row.inclusive = path->first_child ? judge_tree(report, slot) : row.self;
    const struct fit_amount *tree = &path->tree;
    if (tree->unmeasured_s > 0)
        row.unmeasured_j =
            tree->time_s > 0 ? tree->unmeasured_s * tree->joules / tree->time_s : NAN;
    return row;
}

static struct fit_row *row_of(struct fit_result *result, size_t slot)
{
    return slot == OUTSIDE_SLOT ? &result->outside : &result->paths[slot - 1];
}

/* The moments between a region's children are not worth a reader's attention. */
static bool is_unsure(const struct fit_row *row)
{
    return row->self.method == FIT_APPORTIONED && row->self_s > 0 &&
           row->self.joules + row->self.uncertainty_j > LEAST_OWN_RATIO * row->inclusive.joules;
}

/* A member has somewhere between none and all of its group's energy. */
static void join_group(struct fit_row *row, const struct fit_energy *group)
{
    double most_j = fmax(row->self.joules, group->joules + group->uncertainty_j - row->self.joules);
    row->group = 0;
    if (row->inclusive.joules == row->self.joules)
        row->inclusive.uncertainty_j = fmin(row->inclusive.uncertainty_j, most_j);
    row->self.uncertainty_j = fmin(row->self.uncertainty_j, most_j);
}

/* The rows that are unsure one by one are often well known together. */
static void make_group(const struct report *report, struct fit_result *result)
{
    const struct fit *fit = report->fit;
    struct fit_group *group = result->groups;
    struct fit_amount sum = {0};
    double seconds[COLUMN_LIMIT] = {0};
    double rest_j = report->judge.total_error * report->judge.total_j;
    for (size_t slot = 0; slot < fit->paths.count; slot++) {
        const struct fit_path *path = &fit->paths.items[slot];
        if (!is_unsure(row_of(result, slot))) {
            rest_j += row_of(result, slot)->self.uncertainty_j;
            continue;
        }
        add_amount(&sum, &path->self);
        sum.evidence.read_s += path->self.evidence.read_s;
        sum.evidence.reach_s += path->self.evidence.reach_s;
        sum.evidence.noise_j2 += path->self.evidence.noise_j2;
        own_seconds(path, seconds);
        group->member_count++;
    }
    if (group->member_count < 2)
        return;
    result->group_count = 1;
    group->energy = judge_sum(report, sum, seconds);
    group->energy.uncertainty_j = fmin(group->energy.uncertainty_j, rest_j);
    for (size_t slot = 0; slot < fit->paths.count; slot++)
        if (is_unsure(row_of(result, slot)))
            join_group(row_of(result, slot), &group->energy);
}

/* Overwrites the judge's errors. */
static bool would_separate(struct report *report, struct fit_result *result, double length_ratio)
{
    fit_errors_find(report->fit, &report->judge, length_ratio);
    double balance_j = 0;
    for (size_t slot = 0; slot < report->fit->paths.count; slot++) {
        const struct fit_path *path = &report->fit->paths.items[slot];
        if (!is_unsure(row_of(result, slot)))
            continue;
        double seconds[COLUMN_LIMIT] = {0};
        own_seconds(path, seconds);
        bool is_fitted = judge_sum(report, path->self, seconds).method == FIT_FITTED;
        balance_j += is_fitted ? path->self.joules : -path->self.joules;
    }
    return balance_j > 0;
}

static double find_longer_ratio(struct report *report, struct fit_result *result)
{
    static const double RATIOS[] = {3, 10, 30, 100};
    for (size_t i = 0; result->group_count && i < COUNT_OF(RATIOS); i++)
        if (would_separate(report, result, RATIOS[i]))
            return RATIOS[i];
    return 0;
}

void fit_rows_make(struct report *report, struct fit_result *result)
{
    struct fit *fit = report->fit;
    sum_trees(fit);

    result->path_count = fit->paths.count - 1;
    for (uint32_t slot = 0; slot < fit->paths.count; slot++)
        *row_of(result, slot) = make_row(report, slot);
    make_group(report, result);
    result->longer_ratio = find_longer_ratio(report, result);
}
