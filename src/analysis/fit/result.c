/* Turns the finished regression into rows that add up to the device's total. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/fit/judge.h"
#include "analysis/fit/state.h"

static const double USUAL_PERIOD_S = 0.1;

/* When the total differs from the sum, read time takes this much for each part of unread time. */
static const double READ_WEIGHT = 0.02;

/* Less time outside than this share of the run is the rounding of the marks. */
static const double ROUNDING = 1e-6;

struct report {
    struct fit *fit;
    struct fit_errors *errors;
    struct fit_judge judge;
};

static void count_time(struct report *report, double span_s)
{
    struct fit *fit = report->fit;
    double *column_s = report->errors->time_s;
    double outside_s = span_s;
    for (size_t slot = OUTSIDE_SLOT + 1; slot < fit->paths.count; slot++) {
        struct fit_path *path = &fit->paths.items[slot];
        double pooled_s = path->self.time_s - path->column_s;
        path->self.pooled_s = pooled_s < ROUNDING * path->self.time_s ? 0 : pooled_s;
        column_s[path->column] += path->column_s;
        column_s[POOL_COLUMN] += path->self.pooled_s;
        outside_s -= path->self.time_s;
    }
    struct fit_path *outside = &fit->paths.items[OUTSIDE_SLOT];
    outside->self.time_s = outside->column_s = outside_s > ROUNDING * span_s ? outside_s : 0;
    column_s[OUTSIDE_COLUMN] = outside->column_s;
}

/* Without enough readings, the whole run is the only one. */
static void keep_only_total(struct report *report, double span_s, double total_j)
{
    struct fit_regression *regression = &report->fit->regression;
    double shares[COLUMN_LIMIT];
    for (size_t i = 0; i < regression->size; i++)
        shares[i] = report->errors->time_s[i] / span_s;
    fit_sums_copy(&regression->sums, NULL, regression->size);
    fit_regression_add(regression, shares, total_j / span_s);
    fit_matrix_mirror(&regression->sums.gram, regression->size);
    memset(regression->scores.at, 0, regression->size * sizeof regression->scores.at[0]);
    regression->noise_w2 = 0;
}

static void solve(struct report *report)
{
    struct fit *fit = report->fit;
    struct fit_errors *errors = report->errors;
    fit_regression_solve(&fit->regression);
    fit_regression_forbid_negative(&fit->regression);

    bool measured[COLUMN_LIMIT];
    errors->size = fit->regression.size;
    for (size_t i = 0; i < errors->size; i++) {
        const struct fit_path *path = &fit->paths.items[fit->column_slots[i]];
        measured[i] = i != POOL_COLUMN && fit_is_measured(&path->self);
        errors->groups[i] = report->judge.too_short && errors->time_s[i] > 0 ? 0 : FIT_NONE;
    }
    if (report->judge.too_short) {
        errors->group_count = 1;
    } else {
        fit_errors_compute(errors, &fit->regression);
        fit_groups_find(errors, &fit->regression, measured);
    }
    fit_errors_compute(errors, &fit->regression);
}

static void brief_judge(struct report *report, double span_s, double total_j)
{
    const struct fit *fit = report->fit;
    struct fit_judge *judge = &report->judge;
    judge->errors = report->errors;
    judge->mean_w = fit->regression.mean_w;
    judge->total_j = total_j;
    judge->range_w = fmax(fit->highest_w - fit->lowest_w, 0);
    judge->usual_spread_w = fmax(fit_regression_spread_w(&fit->regression), judge->range_w / 3);
    /* A short kernel can draw far more than any reading shows. */
    double most_w = fit->hints.limit_w > 0 ? fit->hints.limit_w : 3 * judge->mean_w;
    judge->widest_spread_w =
        fmax(judge->usual_spread_w, (fmax(most_w, fit->highest_w) - judge->mean_w) / 2);

    double period_s = fit->period_ms / 1e3;
    if (judge->too_short)
        period_s = fit->hints.period_ns > 0 ? seconds_of(fit->hints.period_ns) : USUAL_PERIOD_S;
    double blur_s = fmax(period_s, seconds_of(fit->hints.window_ns) / 2);
    judge->total_error = (judge->too_short ? 1 : 0.5) * blur_s / span_s;
}

static double estimate_j(const struct report *report, const struct fit_path *path)
{
    const struct fit *fit = report->fit;
    const struct fit_evidence *evidence = &path->self.evidence;
    const double *watts = report->errors->watts;
    double time_s = path->self.time_s;
    if (report->judge.too_short)
        return time_s * report->judge.mean_w;
    if (fit_is_measured(&path->self))
        return time_s * evidence->read_j / evidence->read_s;
    if (path->column == OUTSIDE_COLUMN)
        return time_s > 0 ? (time_s + fit->late_s) * watts[OUTSIDE_COLUMN] - fit->late_j : 0;
    double pooled_w =
        evidence->read_s > 0 ? evidence->read_j / evidence->read_s : watts[POOL_COLUMN];
    return path->column_s * watts[path->column] + path->self.pooled_s * pooled_w;
}

static double adjustment_weight(const struct fit_amount *amount)
{
    if (amount->time_s <= 0)
        return 0;
    return amount->joules * (READ_WEIGHT + fmax(1 - amount->evidence.read_s / amount->time_s, 0));
}

/* What is missing or over goes mostly to the time that no reading covered. */
static void share_total(struct report *report, double total_j)
{
    double missing_j = total_j;
    double weights = 0;
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        /* Even readings of zero leave a share by time, in case the total is more. */
        path->self.joules = fmax(estimate_j(report, path), 1e-12 * path->self.time_s);
        missing_j -= path->self.joules;
        weights += adjustment_weight(&path->self);
    }
    double sum_j = 0;
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        struct fit_amount *self = &path->self;
        self->adjusted_j = fmax(missing_j * adjustment_weight(self) / weights, -self->joules);
        self->joules += self->adjusted_j;
        sum_j += self->joules;
    }
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        double change_j = sum_j > 0 ? path->self.joules * (total_j / sum_j - 1) : 0;
        path->self.joules += change_j;
        path->self.adjusted_j += change_j;
    }
}

static void add_amount(struct fit_amount *sum, const struct fit_amount *part)
{
    sum->joules += part->joules;
    sum->adjusted_j += part->adjusted_j;
    sum->time_s += part->time_s;
    sum->pooled_s += part->pooled_s;
}

static void sum_trees(struct fit *fit)
{
    struct fit_path *paths = fit->paths.items;
    for (uint32_t slot = 0; slot < fit->paths.count; slot++)
        for (uint32_t above = slot; above != FIT_NONE; above = paths[above].parent)
            add_amount(&paths[above].tree, &paths[slot].self);
}

static uint32_t group_of(const struct report *report, const struct fit_path *path)
{
    bool is_measured = !report->judge.too_short && fit_is_measured(&path->self);
    return path->self.time_s > 0 && !is_measured ? report->errors->groups[path->column] : FIT_NONE;
}

static struct fit_energy judge_tree(const struct report *report, uint32_t slot)
{
    const struct fit *fit = report->fit;
    const struct fit_amount *tree = &fit->paths.items[slot].tree;
    double seconds[COLUMN_LIMIT] = {[POOL_COLUMN] = tree->pooled_s};
    for (size_t column = FIRST_PATH_COLUMN; column < report->errors->size; column++)
        if (fit_descends_from(fit, fit->column_slots[column], slot))
            seconds[column] = report->errors->time_s[column];
    return fit_judge_amount(&report->judge, tree, seconds);
}

/* A member has somewhere between none and all of its group's energy. */
static void join_group(struct fit_energy *member, const struct fit_energy *group)
{
    double most_j = group->joules + group->uncertainty_j;
    member->method = FIT_APPORTIONED;
    member->uncertainty_j =
        fmin(member->uncertainty_j, fmax(member->joules, most_j - member->joules));
}

static struct fit_row make_row(const struct report *report, uint32_t slot,
                               const struct fit_group *groups)
{
    const struct fit_path *path = &report->fit->paths.items[slot];
    const struct fit_amount *self = &path->self;
    double seconds[COLUMN_LIMIT] = {[POOL_COLUMN] = self->pooled_s};
    seconds[path->column] += path->column_s;
    struct fit_row row = {.self = fit_judge_amount(&report->judge, self, seconds),
                          .self_s = self->time_s,
                          .group = group_of(report, path)};
    if (row.group != FIT_NONE)
        join_group(&row.self, &groups[row.group].energy);
    row.inclusive = path->tree.time_s > self->time_s ? judge_tree(report, slot) : row.self;
    return row;
}

static struct fit_group make_group(const struct report *report, uint32_t index)
{
    struct fit_group group = {0};
    struct fit_amount amount = {0};
    double seconds[COLUMN_LIMIT] = {0};
    ARRAY_EACH(const struct fit_path, path, &report->fit->paths) {
        if (group_of(report, path) != index)
            continue;
        add_amount(&amount, &path->self);
        amount.evidence.read_s += path->self.evidence.read_s;
        seconds[path->column] += path->column_s;
        seconds[POOL_COLUMN] += path->self.pooled_s;
        group.member_count++;
    }
    group.energy = fit_judge_amount(&report->judge, &amount, seconds);
    return group;
}

static void fill(struct report *report, double span_s, double total_j, struct fit_result *result)
{
    const struct fit *fit = report->fit;
    report->judge.too_short = fit->regression.sums.count < FEWEST_READINGS;
    count_time(report, span_s);
    if (report->judge.too_short) {
        keep_only_total(report, span_s, total_j);
    } else {
        result->period_ns = llround(fit->period_ms * (double)NS_PER_MS);
        result->window_ns = llround(fit->timing.window_ms * (double)NS_PER_MS);
        result->lag_ns = llround(fit->timing.lag_ms * (double)NS_PER_MS);
        result->reading_count = (size_t)fit->regression.sums.count;
    }
    solve(report);
    brief_judge(report, span_s, total_j);
    share_total(report, total_j);
    sum_trees(report->fit);

    result->group_count = report->errors->group_count;
    for (uint32_t group = 0; group < result->group_count; group++)
        result->groups[group] = make_group(report, group);
    result->outside = make_row(report, OUTSIDE_SLOT, result->groups);
    result->path_count = fit->paths.count - 1;
    for (uint32_t path = 0; path < result->path_count; path++)
        result->paths[path] = make_row(report, path + 1, result->groups);
}

bool fit_result_make(struct fit *fit, double span_s, double total_j, struct fit_result *result)
{
    struct report report = {.fit = fit, .errors = calloc(1, sizeof *report.errors)};
    result->paths = calloc(fit->paths.count, sizeof *result->paths);
    result->groups = calloc(fit->regression.size, sizeof *result->groups);
    bool ok = report.errors && result->paths && result->groups;
    if (ok)
        fill(&report, span_s, total_j, result);
    free(report.errors);
    return ok;
}
