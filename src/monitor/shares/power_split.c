/* Splits energy by the fit, and says how sure that is. */
#include <math.h>

#include "monitor/shares/power_fit.h"

static const double Z_95 = 1.96;
/* How far a program's watts beside another are from those that it has alone. */
static const double COMPANY_DOUBT = 0.03;
/* The idle draw wanders by about this part of itself, and forgets within this time. */
static const double WANDER_RATIO = 0.03;
static const double WANDER_S = 0.2;
/* By how much the ends of a command and of its energy can differ. */
static const double END_JITTER_S = 0.008;
/* On a full device, a party without a load may have caused this part of the hidden energy. */
static const double DISPLACED_RATIO = 0.6;
/* At the same load, such a party draws at most this many times as much as the others. */
static const double HIGHEST_REMAINDER_FACTOR = 3;

/* The remainder is what the loads do not explain, up to what fits in the device's free time. */
static double remainder_ratio(const struct time_sums *sums, double explained_ratio)
{
    double busy_s = sums_listed_s(sums);
    double free_s = fmax(sums->span_s - busy_s, 0) * HIGHEST_REMAINDER_FACTOR;
    return fmin(fmax(1 - explained_ratio, 0), free_s / (free_s + busy_s));
}

static struct split split_resolved(const struct power_model *model, unsigned parties,
                                   const struct time_sums *sums)
{
    const double *watts = model->watts;
    struct split split = {.joules[PARTY_IDLE] =
                              fmin(sums->joules, watts[PARTY_IDLE] * sums->measured_s)};
    double working_j = sums->joules - split.joules[PARTY_IDLE], explained_j = 0;
    for (int i = 0; i < PARTY_COUNT; i++) {
        split.joules[i] = PARTIES_BY_REMAINDER & PARTY_BIT(i) ? 0 : watts[i] * sums->busy_s[i];
        explained_j += split.joules[i];
    }
    unsigned by_remainder = parties & PARTIES_BY_REMAINDER;
    double expected_j = explained_j * sums->measured_s / sums->span_s;
    double remainder_j = by_remainder && working_j > 0
                             ? working_j * remainder_ratio(sums, expected_j / working_j)
                             : 0;
    /* A trace of load does not explain a quiet device that is clocked up. */
    if (parties & PARTY_BIT(PARTY_IDLE))
        explained_j = fmax(explained_j, model->common_w * model->traits.quiet_load * sums->span_s);

    double left_j = working_j;
    for (int i = PARTY_HIDDEN + 1; i < PARTY_COUNT; i++) {
        if (by_remainder & PARTY_BIT(i))
            split.joules[i] = remainder_j * sums_part_of_remainder(sums, i);
        else if (split.joules[i] > 0)
            split.joules[i] *= (working_j - remainder_j) / explained_j;
        left_j -= split.joules[i];
    }
    split.joules[PARTY_HIDDEN] = fmax(left_j, 0);
    return split;
}

struct split model_split(const struct power_model *model, unsigned parties, struct time_sums sums)
{
    sums = sums_resolve(model, parties, sums);
    return split_resolved(model, parties, &sums);
}

struct split model_split_open(const struct power_model *model)
{
    struct split sum = {0};
    ARRAY_EACH(const struct mix, mix, &model->mixes) {
        if (mix->open.span_s <= 0)
            continue;
        struct split split = model_split(model, mix->parties, mix->open);
        for (int i = 0; i < TERM_COUNT; i++)
            sum.joules[i] += split.joules[i];
    }
    return sum;
}

double model_hidden_s(const struct power_model *model)
{
    double hidden_s = 0;
    ARRAY_EACH(const struct mix, mix, &model->mixes)
        hidden_s += sums_resolve(model, mix->parties, mix->open).busy_s[PARTY_HIDDEN];
    return hidden_s;
}

double split_sum_j(struct split split, unsigned parties)
{
    double joules = 0;
    for (int i = 0; i < PARTY_COUNT; i++)
        joules += parties & PARTY_BIT(i) ? split.joules[i] : 0;
    return joules;
}

/* Carries the fit's covariance over to the parties' energy, by varying each term in turn. */
static double fit_variance_j2(const struct power_model *model, unsigned parties)
{
    struct power_model varied = *model;
    double slopes[TERM_COUNT], variance_j2 = 0;
    for (int i = 0; i < TERM_COUNT; i++) {
        double step_w = fmin(sqrt(fmax(model->covariance[i][i], 0)), model->watts[i] / 2);
        varied.watts[i] = model->watts[i] + step_w;
        double above_j = split_sum_j(model_split_open(&varied), parties);
        varied.watts[i] = model->watts[i] - step_w;
        double below_j = split_sum_j(model_split_open(&varied), parties);
        varied.watts[i] = model->watts[i];
        slopes[i] = step_w > 0 ? (above_j - below_j) / (2 * step_w) : 0;
    }
    for (int i = 0; i < TERM_COUNT; i++) {
        for (int k = 0; k < TERM_COUNT; k++)
            variance_j2 += slopes[i] * model->covariance[i][k] * slopes[k];
    }
    return fmax(variance_j2, 0);
}

struct doubt {
    double variance_j2;
    double bias_j; /* what does not average out */
};

/* Parties without a load are also charged for any hidden work beyond its usual amount. */
static double remainder_doubt_j(const struct power_model *model, const struct time_sums *sums,
                                struct split split, double own_j)
{
    struct hidden_load hidden = model_hidden_load(model);
    /* A neighbour that has no load either, and was never seen alone, may have caused it all. */
    if (!hidden.is_known && sums->process_s[PARTY_HIDDEN] > 0)
        return own_j;
    double could_be_s = fmin(hidden.most * sums->span_s, fmax(sums->excess_s, 0));
    double watts = fmax(model->watts[PARTY_HIDDEN], model->common_w);
    double displaced_j = split.joules[PARTY_HIDDEN] * DISPLACED_RATIO * sums->full_s / sums->span_s;
    /* Any change of the load may be the coming or going of a client that cannot be seen. */
    double load_variance = sums->load_squares / sums->span_s - pow(sums_load(sums), 2);
    if (model->traits.hides_clients)
        could_be_s +=
            fmin(2 * sqrt(fmax(load_variance, 0)) * sums->span_s, fmax(sums->excess_s, 0));
    return fmax(could_be_s - sums->busy_s[PARTY_HIDDEN], 0) * watts +
           fmax(displaced_j, own_j * hidden.most);
}

/*
 * Load that a neighbour has only beside the command may be the command's: a device's figure is of
 * other moments than its clients', and a driver that samples gives a pause to whoever runs in it.
 */
static double surplus_doubt_j(const struct power_model *model, const struct time_sums *sums)
{
    double doubt_j = 0;
    for (enum party party = 0; party < PARTY_COUNT && sums->busy_s[PARTY_COMMAND] > 0; party++) {
        bool is_doubted =
            model->traits.samples_load ? party != PARTY_COMMAND : party == PARTY_HIDDEN;
        double usual =
            party == PARTY_HIDDEN ? model_hidden_load(model).most : model_usual_load(model, party);
        double surplus_s =
            fmin(sums->busy_s[party] - usual * sums->span_s, sums->span_s - sums->full_s);
        if (is_doubted && surplus_s > 0)
            doubt_j += surplus_s * model->watts[party] * (usual > 0 ? 1 : 0.5);
    }
    return doubt_j;
}

/* Where work can be hidden, power that varies more than the load does may be that of others. */
static double unrest_doubt_j(const struct power_model *model, const struct time_sums *sums)
{
    bool may_hide = model->traits.may_hide_work ||
                    model_hidden_s(model) > model->traits.quiet_load * sums->span_s;
    if (!may_hide || model->traits.samples_load || sums->measured_s <= 0 ||
        sums->busy_s[PARTY_COMMAND] <= 0)
        return 0;
    double power_w2 = sums->power_squares / sums->measured_s - pow(sums_power_w(sums), 2);
    double load_variance = sums->load_squares / sums->span_s - pow(sums_load(sums), 2);
    return sqrt(fmax(power_w2 - pow(model->watts[PARTY_COMMAND], 2) * load_variance, 0)) *
           sums->span_s;
}

static void add_mix_doubt(const struct power_model *model, const struct mix *mix, unsigned parties,
                          struct doubt *doubt)
{
    struct time_sums sums = sums_resolve(model, mix->parties, mix->open);
    struct split split = split_resolved(model, mix->parties, &sums);
    double own_j = split_sum_j(split, parties), others_j = split_sum_j(split, ~parties);
    unsigned by_remainder = mix->parties & PARTIES_BY_REMAINDER;
    double own_ratio = by_remainder & parties ? 1 : own_j / fmax(own_j + others_j, own_j + 1e-9);
    doubt->variance_j2 +=
        pow(COMPANY_DOUBT * (by_remainder ? others_j : fmin(own_j, others_j)), 2) +
        pow(WANDER_RATIO * model->watts[PARTY_IDLE] * own_ratio, 2) * WANDER_S * sums.span_s;
    /* A slow sensor's step belongs to two mixes where the parties change. */
    doubt->variance_j2 +=
        pow(model->traits.step_j, 2) / 6 +
        pow(model->traits.period_s * model->watts[PARTY_IDLE], 2) / 6 +
        pow(fmin(model->traits.period_s / sums.span_s, 1) * fmin(own_j, others_j), 2);
    if (model->traits.samples_load)
        doubt->variance_j2 += own_j * others_j / fmax(NOTES_PER_S * sums.span_s, 1);
    if (by_remainder & parties && by_remainder & ~parties)
        doubt->bias_j += fmin(split_sum_j(split, by_remainder & parties),
                              split_sum_j(split, by_remainder & ~parties));
    if (by_remainder)
        doubt->bias_j += remainder_doubt_j(model, &sums, split, own_j);
    else if (!model->traits.is_cpu)
        doubt->bias_j += surplus_doubt_j(model, &sums) + unrest_doubt_j(model, &mix->open);
}

double model_misfit_w(const struct power_model *model)
{
    const struct stretch *present = &model->present;
    if (present->count < 2 || present->parties & PARTIES_BY_REMAINDER)
        return NAN;
    struct time_sums sums = sums_resolve(model, present->parties, present->sums);
    double misfit_w = sums_power_w(&sums) - model->watts[PARTY_IDLE];
    for (int i = 0; i < PARTY_COUNT; i++)
        misfit_w -= model->watts[i] * sums.busy_s[i] / sums.span_s;
    return misfit_w;
}

double model_uncertainty_j(const struct power_model *model, unsigned parties, bool are_gone)
{
    struct doubt doubt = {.variance_j2 = fit_variance_j2(model, parties)};
    double span_s = 0;
    ARRAY_EACH(const struct mix, mix, &model->mixes) {
        if (mix->parties & parties && mix->open.span_s > 0) {
            add_mix_doubt(model, mix, parties, &doubt);
            span_s += mix->open.span_s;
        }
    }
    double own_w = span_s > 0 ? split_sum_j(model_split_open(model), parties) / span_s : 0;
    doubt.variance_j2 += pow(END_JITTER_S * (own_w + model->watts[PARTY_IDLE] / 4), 2);
    if (are_gone)
        doubt.variance_j2 += fmax(pow(model_misfit_w(model) * span_s / 2, 2), 0);
    return Z_95 * sqrt(doubt.variance_j2) + doubt.bias_j;
}
