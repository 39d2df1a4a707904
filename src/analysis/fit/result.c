/* Turns the finished regression into rows that add up to the device's total. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/fit/judge.h"
#include "analysis/fit/state.h"

static const double USUAL_PERIOD_S = 0.1;

/* When the total differs from the sum, read time takes this much for each part of unread time. */
static const double READ_WEIGHT = 0.02;

/* A device that drew less than this part of its mean, under one path or none, was idle. */
static const double IDLE_OF_MEAN = 0.6;

static const double LEAST_OWN_RATIO = 0.01;

/* Less time outside than this share of the run is the rounding of the marks. */
static const double ROUNDING = 1e-6;

enum {
    BISECTIONS = 60
};

struct report {
    struct fit *fit;
    struct fit_judge judge;
    double watts[COLUMN_LIMIT]; /* the columns' mean powers */
    double least_w;
    double most_w;
    double contested_s; /* of all paths */
};

/* Takes the time that the total lacks out of the paths that were unread. Gives the rest. */
static double leave_out_unmeasured(struct fit *fit, double span_s)
{
    double read_s = 0;
    ARRAY_EACH(const struct fit_path, path, &fit->paths)
        read_s += path->self.evidence.read_s;
    double ratio = fmin(fit->unmeasured_s / fmax(span_s - read_s, 1e-9), 1);
    double lost_s = ratio * fmax(span_s - read_s, 0);
    for (size_t slot = OUTSIDE_SLOT + 1; slot < fit->paths.count; slot++) {
        struct fit_path *path = &fit->paths.items[slot];
        struct fit_amount *self = &path->self;
        self->unmeasured_s = ratio * fmax(self->time_s - self->evidence.read_s, 0);
        if (self->unmeasured_s > 0)
            path->column_s *= 1 - self->unmeasured_s / self->time_s;
        self->time_s -= self->unmeasured_s;
    }
    return span_s - lost_s;
}

static void count_time(struct report *report, double span_s)
{
    struct fit *fit = report->fit;
    double *column_s = report->judge.time_s;
    double outside_s = span_s;
    for (size_t slot = OUTSIDE_SLOT + 1; slot < fit->paths.count; slot++) {
        struct fit_path *path = &fit->paths.items[slot];
        double pooled_s = path->self.time_s - path->column_s;
        path->self.pooled_s = pooled_s < ROUNDING * path->self.time_s ? 0 : pooled_s;
        column_s[path->column] += path->column_s;
        column_s[POOL_COLUMN] += path->self.pooled_s;
        fit_evidence_add(&fit->paths.items[path->lead].as_a_lead, &path->self.evidence, 1);
        report->contested_s += path->self.contested_s;
        outside_s -= path->self.time_s;
    }
    struct fit_path *outside = &fit->paths.items[OUTSIDE_SLOT];
    outside->self.time_s = outside->column_s = outside_s > ROUNDING * span_s ? outside_s : 0;
    column_s[OUTSIDE_COLUMN] = outside->column_s;
}

/* Without enough readings, the whole run is the only one. */
static void keep_only_total(struct report *report, double span_s, double total_j)
{
    struct fit *fit = report->fit;
    const double *time_s = report->judge.time_s;
    fit->mean_w = fit->working_w = fmax(total_j / span_s, 1e-6);
    fit->lowest_w = fmin(fit->lowest_w, fit->mean_w);
    fit_matrix_clear(&fit->readings_say.precision, fit->column_count);
    for (size_t i = 0; i < fit->column_count; i++) {
        fit->columns[i].read_s = time_s[i];
        fit->columns[i].extra_s = 0;
        for (size_t j = 0; j < fit->column_count; j++)
            fit->together_s.at[i][j] = time_s[i] * time_s[j] / span_s;
    }
}

/* Stalls that take much of the time are rather calls of another size. */
static bool is_intricate(const struct fit *fit, double span_s)
{
    double stalled_s = 0;
    for (size_t i = 0; i < fit->column_count; i++)
        stalled_s += fit->columns[i].extra == EXTRA_STALL ? fit->columns[i].extra_s : 0;
    return stalled_s > span_s / 4 || fit_needs_odd_extras(fit);
}

static void brief_judge(struct report *report, double span_s, double total_j)
{
    const struct fit *fit = report->fit;
    const struct fit_hints *hints = &fit->hints;
    struct fit_judge *judge = &report->judge;
    /* The readings overrule a hint, and so does the total. */
    bool was_idle = fit->quiet_w < IDLE_OF_MEAN * fit->mean_w;
    report->least_w =
        fmin(fmin(was_idle ? fit->quiet_w : hints->idle_w, fit->lowest_w), total_j / span_s);
    report->most_w = fmax(fit_most_w(fit), total_j / span_s);

    judge->is_intricate = is_intricate(fit, span_s);
    judge->size = fit->column_count;
    judge->mean_w = fit->mean_w;
    judge->highest_w = fmax(fit->highest_w, fit->mean_w);
    judge->misfit_w = sqrt(fit->misfit_w2 / fmax(fit->reading_count, 1));
    judge->total_j = total_j;
    judge->range_w = fmax(fit->highest_w - fit->lowest_w, 0);
    judge->work_w = fmax(fit->highest_w - report->least_w, 0);
    /* A short kernel can draw far more than any reading shows, or next to nothing. */
    double most_w = fmax(hints->limit_w > 0 ? hints->limit_w : 3 * fit->mean_w, fit->highest_w);
    judge->spread_w = fmax(most_w - fit->mean_w, fit->mean_w) / 2;

    double period_s = fit->period_ms / 1e3;
    if (judge->too_short)
        period_s = hints->period_ns > 0 ? seconds_of(hints->period_ns) : USUAL_PERIOD_S;
    double blur_s = fmax(period_s, seconds_of(hints->window_ns) / 2);
    judge->total_error = (judge->too_short ? 1 : 0.5) * blur_s / span_s;
}

static double estimate_j(const struct report *report, const struct fit_path *path)
{
    const struct fit *fit = report->fit;
    const struct fit_evidence *evidence = &path->self.evidence;
    const double *watts = report->watts;
    double time_s = path->self.time_s;
    if (report->judge.too_short)
        return time_s * report->judge.mean_w;
    if (path->column == OUTSIDE_COLUMN && fit->late_s > 0 && fit_is_measured(&path->self))
        return time_s * evidence->read_j / evidence->read_s;
    if (path->column == OUTSIDE_COLUMN)
        return time_s > 0 ? (time_s + fit->late_s) * watts[OUTSIDE_COLUMN] - fit->late_j : 0;
    evidence = &fit->paths.items[path->lead].as_a_lead;
    double pooled_w =
        evidence->read_s > 0 ? evidence->read_j / evidence->read_s : watts[POOL_COLUMN];
    return path->column_s * watts[path->column] + path->self.pooled_s * pooled_w;
}

static double adjustment_weight(const struct fit_amount *amount)
{
    if (amount->time_s <= 0)
        return 0;
    return fmax(amount->joules, 1e-12 * amount->time_s) *
           (READ_WEIGHT + fmax(1 - amount->evidence.read_s / amount->time_s, 0));
}

/* A row that was read directly is right, even if the device passed its limit. */
static double within_bounds_j(const struct report *report, const struct fit_amount *amount,
                              double joules)
{
    double most_w = report->most_w;
    if (fit_is_measured(amount))
        most_w = fmax(most_w, amount->evidence.read_j / amount->evidence.read_s);
    /* Even readings of zero leave a share by time, in case the total is more. */
    double least_w = fmax(report->least_w, 1e-12);
    if (amount->time_s <= 0)
        return 0;
    return fmax(fmin(joules, most_w * amount->time_s), least_w * amount->time_s);
}

static void own_seconds(const struct fit_path *path, double *seconds)
{
    seconds[POOL_COLUMN] += path->self.pooled_s;
    seconds[path->column] += path->column_s;
}

/* A row's energy when all give way by `push`, each as far as it is unsure. */
static double pushed_j(const struct report *report, const struct fit_path *path, double push)
{
    const struct fit_judge *judge = &report->judge;
    double variance_w2 = judge->errors_w2.at[path->column][path->column];
    double give_j2 = pow(path->self.time_s, 2) * (variance_w2 + pow(1e-3 * judge->mean_w, 2));
    return within_bounds_j(report, &path->self, path->self.joules + push * give_j2);
}

/* What one row cannot have drawn, another did. */
static void keep_within_bounds(struct report *report)
{
    double wanted_j = 0;
    ARRAY_EACH(const struct fit_path, path, &report->fit->paths)
        wanted_j += path->self.joules;
    /* The push is the hyperbolic sine of these, so as to span all magnitudes. */
    double low = -40;
    double high = 40;
    for (int i = 0; i < BISECTIONS; i++) {
        double sum_j = 0;
        double push = 1e-6 * sinh((low + high) / 2);
        ARRAY_EACH(const struct fit_path, path, &report->fit->paths)
            sum_j += pushed_j(report, path, push);
        *(sum_j < wanted_j ? &low : &high) = (low + high) / 2;
    }
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        double joules = pushed_j(report, path, 1e-6 * sinh(low));
        path->self.adjusted_j += joules - path->self.joules;
        path->self.joules = joules;
    }
}

/* What is missing or over goes mostly to the time that no reading covered. */
static void share_total(struct report *report, double total_j)
{
    double missing_j = total_j;
    double weights = 0;
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        path->self.joules = estimate_j(report, path);
        missing_j -= path->self.joules;
        weights += adjustment_weight(&path->self);
    }
    ARRAY_EACH(struct fit_path, path, &report->fit->paths) {
        path->self.adjusted_j = missing_j * adjustment_weight(&path->self) / weights;
        path->self.joules += path->self.adjusted_j;
    }
    keep_within_bounds(report);
    double sum_j = 0;
    ARRAY_EACH(const struct fit_path, path, &report->fit->paths)
        sum_j += path->self.joules;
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

static void fill(struct report *report, double span_s, double total_j, struct fit_result *result)
{
    struct fit *fit = report->fit;
    report->judge.too_short = fit->reading_count < FEWEST_READINGS;
    if (!report->judge.too_short && fit->unmeasured_s > 0)
        span_s = leave_out_unmeasured(fit, span_s);
    count_time(report, span_s);
    if (report->judge.too_short) {
        keep_only_total(report, span_s, total_j);
    } else {
        result->period_ns = llround(fit->period_ms * (double)NS_PER_MS);
        result->window_ns = llround(fit->timing.window_ms * (double)NS_PER_MS);
        result->lag_ns = llround(fit->timing.lag_ms * (double)NS_PER_MS);
        result->reading_count = (size_t)fit->reading_count;
    }
    brief_judge(report, span_s, total_j);
    fit_powers_find(fit, &report->judge, report->watts);
    fit_errors_find(fit, &report->judge, 1);
    share_total(report, total_j);
    sum_trees(fit);

    result->path_count = fit->paths.count - 1;
    for (uint32_t slot = 0; slot < fit->paths.count; slot++)
        *row_of(result, slot) = make_row(report, slot);
    make_group(report, result);
    result->longer_ratio = find_longer_ratio(report, result);
}

bool fit_result_make(struct fit *fit, double span_s, double total_j, struct fit_result *result)
{
    struct report *report = calloc(1, sizeof *report);
    result->paths = calloc(fit->paths.count, sizeof *result->paths);
    result->groups = calloc(1, sizeof *result->groups);
    bool ok = report && result->paths && result->groups;
    if (ok) {
        report->fit = fit;
        fill(report, span_s, total_j, result);
    }
    free(report);
    return ok;
}
