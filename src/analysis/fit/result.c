/* Turns the finished regression into paths' energies that add up to the device's total. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/judge.h"

static const double USUAL_PERIOD_S = 0.1;

/* When the total differs from the sum, read time takes this much for each part of unread time. */
static const double READ_WEIGHT = 0.02;

/* A device that drew less than this part of its mean, under one path or none, was idle. */
static const double IDLE_OF_MEAN = 0.6;

/* Less time outside than this share of the run is the rounding of the marks. */
static const double ROUNDING = 1e-6;

enum {
    BISECTIONS = 60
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
    fit_rows_make(report, result);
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
