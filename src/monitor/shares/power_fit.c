#include "monitor/shares/power_fit.h"

#include <math.h>
#include <string.h>

#include "base/powers.h"

/* The doubts here are standard deviations, relative to the value. */
static const double RANGE_DOUBT = 0.9;
/* Data-centre and desktop cards idle at 5% to 20% of their limit. */
static const double IDLE_PART_OF_LIMIT = 0.1;
static const double LIMIT_DOUBT = 0.45;
static const double TWIN_DOUBT = 0.1;
static const double LEAST_PRIOR_DOUBT = 0.3;
/* The watts of two programs at the same load differ by about this much. */
static const double PARTY_DOUBT = 0.45;
/* Even a long mean of power has some error, and power is not quite a straight line in load. */
static const double STEADY_DOUBT = 0.005;
static const double LINE_DOUBT = 0.02;
/* The figures for energy and for load can be this far apart in time. */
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

/* Takes the geometric mean, in which the surer guess weighs more. */
static struct guess combine(struct guess a, struct guess b)
{
    double weight = b.doubt * b.doubt / (a.doubt * a.doubt + b.doubt * b.doubt);
    double watts = power_of(a.watts, weight) * power_of(b.watts, 1 - weight);
    return (struct guess){watts, a.doubt * sqrt(weight)};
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
                          root_of_squares(guess.doubt, LEAST_PRIOR_DOUBT)};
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

static void set_prior(struct power_model *model, const struct time_sums *all)
{
    struct guess idle =
        guess_idle(&model->traits, model->calmest.count ? &model->calmest.sums : all);
    double usual_w = idle.watts * model->traits.usual_range;
    struct time_sums work = sums_of_work(model, all);
    double load = likely_load(&work), least_load = model->traits.quiet_load / 100;
    model->common_w =
        (fmax(sums_power_w(&work) - idle.watts, 0) + usual_w * least_load) / (load + least_load);
    for (int i = 0; i < PARTY_COUNT; i++) {
        model->watts[i] = model->common_w;
        for (int k = 0; k < PARTY_COUNT; k++)
            model->covariance[i][k] = pow(model->common_w + usual_w / 4, 2);
        model->covariance[i][i] += pow(model->common_w * PARTY_DOUBT, 2);
    }
    model->watts[PARTY_IDLE] = idle.watts;
    model->covariance[PARTY_IDLE][PARTY_IDLE] = pow(idle.watts * idle.doubt, 2);
}

/* Updates the watts by one mean power and its loads, as one step of a Kalman filter. */
static void add_row(struct power_model *model, const struct time_sums *row, double noise_w2)
{
    double loads[TERM_COUNT] = {[PARTY_IDLE] = 1}, gains[TERM_COUNT] = {0};
    for (int i = 0; i < PARTY_COUNT; i++)
        loads[i] = row->busy_s[i] / row->span_s;
    double surprise_w = sums_power_w(row), variance_w2 = noise_w2;
    for (int i = 0; i < TERM_COUNT; i++) {
        for (int k = 0; k < TERM_COUNT; k++)
            gains[i] += model->covariance[i][k] * loads[k];
        surprise_w -= model->watts[i] * loads[i];
        variance_w2 += gains[i] * loads[i];
    }
    variance_w2 = fmax(variance_w2, pow(surprise_w / FURTHEST_SURPRISE, 2));
    for (int i = 0; i < TERM_COUNT && variance_w2 > 0; i++) {
        model->watts[i] += gains[i] * surprise_w / variance_w2;
        for (int k = 0; k < TERM_COUNT; k++)
            model->covariance[i][k] -= gains[i] * gains[k] / variance_w2;
    }
}

static double noise_w2(const struct power_model *model, const struct time_sums *row, double lag_s)
{
    double working_w = model->common_w * sums_load(row);
    double jitter_s = fmax(READ_JITTER_S, model_jitter_s(model) / 2);
    return pow(sums_power_w(row) * root_of_squares(STEADY_DOUBT, jitter_s / row->measured_s), 2) +
           pow(working_w * root_of_squares(LINE_DOUBT, lag_s / row->span_s), 2);
}

static void add_calmest(struct power_model *model)
{
    const struct stretch *calmest = &model->calmest;
    struct time_sums row = sums_resolve(model, calmest->parties, calmest->sums);
    double scatter_w2 = fmax(row.power_squares / row.measured_s - pow(sums_power_w(&row), 2), 0);
    double rounding_w2 = pow(model->traits.step_j / row.span_s, 2) / 4;
    add_row(model, &row,
            noise_w2(model, &row, 0) + scatter_w2 / (calmest->count - 1) + rounding_w2);
}

static void add_mix(struct power_model *model, const struct mix *mix)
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
        add_row(model, &row, noise_w2(model, &row, lag_s));
}

static void keep_within_bounds(struct power_model *model, double lowest_w)
{
    model->watts[PARTY_IDLE] = fmin(fmax(model->watts[PARTY_IDLE], 0), lowest_w);
    for (int i = 0; i < PARTY_COUNT; i++)
        model->watts[i] = fmax(model->watts[i], model->common_w * LEAST_PART_OF_COMMON);
}

void model_fit(struct power_model *model)
{
    memset(model->watts, 0, sizeof model->watts);
    memset(model->covariance, 0, sizeof model->covariance);
    model->common_w = 0;
    model->idle_source = IDLE_ASSUMED;
    struct time_sums all = model_all_seen(model);
    const struct time_sums *lowest = model->calmest.count ? &model->calmest.sums : &all;
    if (lowest->measured_s <= 0)
        return;
    set_prior(model, all.measured_s > 0 ? &all : lowest);
    double prior_w2 = model->covariance[PARTY_IDLE][PARTY_IDLE];
    if (model->calmest.count)
        add_calmest(model);
    ARRAY_EACH(const struct mix, mix, &model->mixes)
        add_mix(model, mix);
    /* The calmest stretch may have been that of a device which was still clocked up. */
    bool was_warm =
        model->lowest_w > 0 &&
        model->watts[PARTY_IDLE] > model_bound_w(model, model->lowest_w, model->lowest_s);
    keep_within_bounds(model, was_warm ? model->lowest_w : sums_power_w(lowest));
    if (model->calmest.count && sums_load(lowest) < model->traits.quiet_load)
        model->idle_source = IDLE_SEEN;
    else if (model->covariance[PARTY_IDLE][PARTY_IDLE] < prior_w2 / 4)
        model->idle_source = IDLE_FITTED;
}
