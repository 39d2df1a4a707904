/*
 * The columns' mean powers, and their errors. A column gets its fitted power, and its share by
 * time of what the fit leaves of each reading. So a long region is read directly whatever its power
 * does, and the fit only decides how a reading is split among the paths that it holds.
 */
#include <math.h>

#include "analysis/fit/judge.h"

/* Of the usual spread. */
static const double LEAST_SPREAD = 0.2;

/* Under a wide blur, a difference in power must be four times its doubt to count as half proven. */
static const double WARINESS = 16;

static const double SURE_LAG_MS = 0.5;

enum {
    SHRINKING_ROUNDS = 4
};

/* Fills `loads` so that the column's mean power is that times the fitted powers, plus what this
 * returns. */
static double find_loads(const struct fit *fit, const struct fit_judge *judge, size_t index,
                         double *loads)
{
    const struct fit_column *column = &fit->columns[index];
    double time_s = judge->time_s[index];
    /* The little that was read of a column does not stand for the rest. */
    double per_read_s = 1 / fmax(column->read_s, time_s / 2);
    for (size_t j = 0; j < judge->size; j++) {
        const struct fit_column *other = &fit->columns[j];
        bool is_own_extra = other->extra && fit->paths.items[other->slot].column == index;
        double own_s = fit->at_once_s.at[index][j] + (is_own_extra ? other->extra_s : 0);
        loads[j] = (j == index) + own_s / time_s - per_read_s * fit->together_s.at[index][j];
    }
    return per_read_s * column->read_j;
}

static double lasting_doubt_w2(const struct fit_column *column)
{
    return column->read_s > 0 ? pow(column->doubt_j / column->read_s, 2) : 0;
}

/* The shape of a wide blur is a guess, and so is all that it seems to resolve within its width. */
static double wary_doubt_w2(const struct fit *fit, size_t column)
{
    double wariness = fit->timing.blur_ms > WIDEST_INERTIA_MS ? WARINESS : 1;
    return wariness * lasting_doubt_w2(&fit->columns[column]);
}

/* Draws each mean toward its readings' own, unless the plainest model explains those. */
static void discount_doubts(const struct fit *fit, const struct fit_judge *judge, double *watts)
{
    bool is_timed = fit->timing.blur_ms <= WIDEST_INERTIA_MS && fit->timing.doubt_ms <= SURE_LAG_MS;
    if (is_timed && !judge->is_intricate)
        return;
    double spread_w = 0.7 * fit_usual_spread_w(fit);
    for (size_t i = 0; i < fit->column_count; i++) {
        const struct fit_column *column = &fit->columns[i];
        double doubt_w2 = wary_doubt_w2(fit, i);
        if (doubt_w2 > 0)
            watts[i] += (column->read_j / column->read_s - watts[i]) * doubt_w2 /
                        (doubt_w2 + spread_w * spread_w);
    }
}

static void find_means(const struct fit *fit, const struct fit_judge *judge, double *watts)
{
    for (size_t i = 0; i < judge->size; i++) {
        double loads[COLUMN_LIMIT];
        if (judge->time_s[i] <= 0)
            continue;
        watts[i] = find_loads(fit, judge, i, loads);
        watts[i] += fit_dot(loads, fit->watts, judge->size);
    }
}

/* The standard deviation of the paths' fitted powers, weighted by their time. */
static double fitted_spread_w(const struct fit *fit, const struct fit_judge *judge)
{
    double sum_s = 0, sum_j = 0, squares = 0;
    for (size_t i = POOL_COLUMN; i < judge->size; i++) {
        sum_s += judge->time_s[i];
        sum_j += judge->time_s[i] * fit->watts[i];
        squares += judge->time_s[i] * fit->watts[i] * fit->watts[i];
    }
    return sum_s > 0 ? sqrt(fmax(squares / sum_s - pow(sum_j / sum_s, 2), 0)) : 0;
}

/* Each round expects the powers to differ as much as they came out in the one before. Differences
 * that the readings prove stay, and those that noise could have made dwindle to a share by time. */
void fit_powers_find(struct fit *fit, struct fit_judge *judge, double *watts)
{
    double spread_w = fit_usual_spread_w(fit);
    fit_solve_past(fit, 1, spread_w, fit->watts);
    find_means(fit, judge, judge->shrunk_w);
    for (int round = 0; round < SHRINKING_ROUNDS; round++) {
        spread_w = fmax(fmin(fitted_spread_w(fit, judge), spread_w),
                        LEAST_SPREAD * fit_usual_spread_w(fit));
        fit_solve_past(fit, 1, spread_w, fit->watts);
    }
    find_means(fit, judge, watts);
    discount_doubts(fit, judge, watts);
    fit_add_scaled(judge->shrunk_w, watts, -1, judge->size);
}

/* An interval is two deviations wide already, and a longer run helps only slowly. */
static double error_of_timing_w2(const struct fit *fit, size_t column, double length_ratio)
{
    return fmax(wary_doubt_w2(fit, column) / 3, lasting_doubt_w2(&fit->columns[column])) /
           pow(length_ratio, 0.75);
}

void fit_errors_find(struct fit *fit, struct fit_judge *judge, double length_ratio)
{
    struct fit_matrix *loads = &fit->block_says.precision;
    double watts[COLUMN_LIMIT];
    /* A wrong timing moves a power no further than powers differ. */
    double most_w2 = judge->spread_w * judge->spread_w / 2;
    fit->is_needed[EXTRA_JITTER] = true; /* readings often cannot rule that out */
    fit_solve_past(fit, length_ratio, judge->spread_w, watts);
    fit_matrix_clear(loads, judge->size);
    for (size_t i = 0; i < judge->size; i++) {
        if (judge->time_s[i] > 0)
            find_loads(fit, judge, i, loads->at[i]);
        for (size_t j = 0; j < judge->size; j++)
            watts[j] = loads->at[i][j];
        fit_matrix_solve(&fit->solved.precision, watts, judge->size);
        for (size_t j = 0; j < judge->size; j++)
            watts[j] += loads->at[i][j] * fmin(error_of_timing_w2(fit, j, length_ratio), most_w2);
        for (size_t j = 0; j <= i; j++)
            judge->errors_w2.at[i][j] = fit_dot(watts, loads->at[j], judge->size);
    }
    fit_matrix_mirror(&judge->errors_w2, judge->size);
}
