#include "monitor/shares/power_fit.h"

#include <math.h>

/* The doubts here are standard deviations, relative to the value. */
static const double RANGE_DOUBT = 0.9;
/* Data-centre and desktop cards idle at 5% to 20% of their limit. */
static const double IDLE_PART_OF_LIMIT = 0.1;
static const double LIMIT_DOUBT = 0.45;
static const double TWIN_DOUBT = 0.1;
static const double LEAST_PRIOR_DOUBT = 0.3;
/* Between the watts of two programs at the same load. */
static const double PARTY_DOUBT = 0.45;
/* Of a mean power however long it is taken, and of power being a straight line in load. */
static const double STEADY_DOUBT = 0.005;
static const double LINE_DOUBT = 0.02;
/* By how much energy and load can be of different times. */
static const double READ_JITTER_S = 0.002;
static const double USUAL_LAG_S = 0.03;
static const double SAMPLED_LAG_S = 0.25;
static const double REMAINDER_LAG_S = 1;
/* A row that is further off than this many deviations counts as if it were just that far. */
static const double FURTHEST_SURPRISE = 3;
static const double LEAST_PART_OF_COMMON = 0.02;

struct guess {
    double watts;
    double doubt;
};

static struct guess combine(struct guess a, struct guess b)
{
    double weight = b.doubt * b.doubt / (a.doubt * a.doubt + b.doubt * b.doubt);
    return (struct guess){pow(a.watts, weight) * pow(b.watts, 1 - weight), a.doubt * sqrt(weight)};
}

/* A device that gives no load is taken to be half busy while a client has it open. */
static double likely_load(const struct time_sums *sums)
{
    return fmin(sums_load(sums) + sums->blind_s / sums->span_s / 2, 1);
}

static struct guess guess_idle(const struct model_traits *traits, const struct time_sums *sums)
{
    double added = traits->usual_range * likely_load(sums);
    struct guess guess = {sums_power_w(sums) / (1 + added), RANGE_DOUBT * added / (1 + added)};
    if (traits->limit_w > 0)
        guess = combine(guess, (struct guess){traits->limit_w * IDLE_PART_OF_LIMIT, LIMIT_DOUBT});
    if (traits->twin_idle_w > 0)
        guess = combine(guess, (struct guess){traits->twin_idle_w, TWIN_DOUBT});
    return (struct guess){fmin(guess.watts, sums_power_w(sums)),
                          hypot(guess.doubt, LEAST_PRIOR_DOUBT)};
}

/* Where clients come and go, energy and load are least in step, so other mixes are preferred. */
static struct time_sums sums_of_work(const struct power_model *model, const struct time_sums *all)
{
    struct time_sums sums = {0};
    ARRAY_EACH(const struct mix, mix, &model->mixes) {
        if (!(mix->parties & (PARTIES_BY_REMAINDER | PARTY_BIT(PARTY_IDLE))))
            sums_add(&sums, &mix->seen, 1);
    }
    bool is_telling =
        sums.measured_s > 0 && sums_load(&sums) * sums.span_s > likely_load(all) * all->span_s / 3;
    return is_telling ? sums : *all;
}

static void set_prior(const struct power_model *model, const struct time_sums *all,
                      struct power_fit *fit)
{
    struct guess idle =
        guess_idle(&model->traits, model->calmest.count ? &model->calmest.sums : all);
    double usual_w = idle.watts * model->traits.usual_range;
    struct time_sums work = sums_of_work(model, all);
    double load = likely_load(&work), least_load = model->traits.quiet_load / 100;
    fit->common_w =
        (fmax(sums_power_w(&work) - idle.watts, 0) + usual_w * least_load) / (load + least_load);
    for (int i = 0; i < PARTY_COUNT; i++) {
        fit->watts[i] = fit->common_w;
        for (int k = 0; k < PARTY_COUNT; k++)
            fit->covariance[i][k] = pow(fit->common_w + usual_w / 4, 2);
        fit->covariance[i][i] += pow(fit->common_w * PARTY_DOUBT, 2);
    }
    fit->watts[PARTY_IDLE] = idle.watts;
    fit->covariance[PARTY_IDLE][PARTY_IDLE] = pow(idle.watts * idle.doubt, 2);
}

/* One step of a Kalman filter. */
static void add_row(struct power_fit *fit, const struct time_sums *row, double noise_w2)
{
    double loads[TERM_COUNT] = {[PARTY_IDLE] = 1}, gains[TERM_COUNT] = {0};
    for (int i = 0; i < PARTY_COUNT; i++)
        loads[i] = row->busy_s[i] / row->span_s;
    double surprise_w = sums_power_w(row), variance_w2 = noise_w2;
    for (int i = 0; i < TERM_COUNT; i++) {
        for (int k = 0; k < TERM_COUNT; k++)
            gains[i] += fit->covariance[i][k] * loads[k];
        surprise_w -= fit->watts[i] * loads[i];
        variance_w2 += gains[i] * loads[i];
    }
    variance_w2 = fmax(variance_w2, pow(surprise_w / FURTHEST_SURPRISE, 2));
    for (int i = 0; i < TERM_COUNT && variance_w2 > 0; i++) {
        fit->watts[i] += gains[i] * surprise_w / variance_w2;
        for (int k = 0; k < TERM_COUNT; k++)
            fit->covariance[i][k] -= gains[i] * gains[k] / variance_w2;
    }
}

static double noise_w2(const struct power_fit *fit, const struct time_sums *row, double lag_s)
{
    double working_w = fit->common_w * sums_load(row);
    return pow(sums_power_w(row) * hypot(STEADY_DOUBT, READ_JITTER_S / row->measured_s), 2) +
           pow(working_w * hypot(LINE_DOUBT, lag_s / row->span_s), 2);
}

static void add_calmest(const struct power_model *model, struct power_fit *fit)
{
    const struct stretch *calmest = &model->calmest;
    struct time_sums row = sums_resolve(model, calmest->parties, calmest->sums);
    double scatter_w2 = fmax(row.power_squares / row.measured_s - pow(sums_power_w(&row), 2), 0);
    double rounding_w2 = pow(model->traits.step_j / row.span_s, 2) / 4;
    add_row(fit, &row, noise_w2(fit, &row, 0) + scatter_w2 / (calmest->count - 1) + rounding_w2);
}

static void add_mix(const struct power_model *model, const struct mix *mix, struct power_fit *fit)
{
    struct time_sums row = sums_resolve(model, mix->parties, mix->seen);
    /* A quiet device may still be clocked up, and the calmest stretch speaks for that time. */
    if (row.measured_s <= 0 || row.blind_s > 0 || mix->parties & PARTY_BIT(PARTY_IDLE) ||
        sums_load(&row) < model->traits.quiet_load / 10)
        return;
    double lag_s = model->traits.samples_load ? SAMPLED_LAG_S : USUAL_LAG_S;
    if (mix->parties & PARTIES_BY_REMAINDER)
        lag_s = REMAINDER_LAG_S;
    if (row.span_s > 2 * lag_s)
        add_row(fit, &row, noise_w2(fit, &row, lag_s));
}

static void keep_within_bounds(struct power_fit *fit, double lowest_w)
{
    fit->watts[PARTY_IDLE] = fmin(fmax(fit->watts[PARTY_IDLE], 0), lowest_w);
    for (int i = 0; i < PARTY_COUNT; i++)
        fit->watts[i] = fmax(fit->watts[i], fit->common_w * LEAST_PART_OF_COMMON);
}

void power_fit(const struct power_model *model, struct power_fit *fit)
{
    *fit = (struct power_fit){0};
    struct time_sums all = model_all_seen(model);
    const struct time_sums *lowest = model->calmest.count ? &model->calmest.sums : &all;
    if (lowest->measured_s <= 0)
        return;
    set_prior(model, all.measured_s > 0 ? &all : lowest, fit);
    double prior_w2 = fit->covariance[PARTY_IDLE][PARTY_IDLE];
    if (model->calmest.count)
        add_calmest(model, fit);
    ARRAY_EACH(const struct mix, mix, &model->mixes)
        add_mix(model, mix, fit);
    /* The calmest stretch may have been that of a device which was still clocked up. */
    bool was_warm = model->lowest_w > 0 && fit->watts[PARTY_IDLE] > model->idle_bound_w;
    keep_within_bounds(fit, was_warm ? model->lowest_w : sums_power_w(lowest));
    if (model->calmest.count && sums_load(lowest) < model->traits.quiet_load)
        fit->idle_source = IDLE_SEEN;
    else if (fit->covariance[PARTY_IDLE][PARTY_IDLE] < prior_w2 / 4)
        fit->idle_source = IDLE_FITTED;
}
