/* The ratios, with their intervals. */
#include <math.h>

#include "analysis/compare/internal.h"
#include "analysis/student.h"

static const double CONFIDENCE = 0.95;
static const double GAIN_ERROR_RATIO = 0.05;
/*
 * No order of rounds lets both commands inherit the same heat from the run before the last. With
 * 20% of leakage when hot, that moves the ratio by up to this part of the difference in power.
 */
static const double LEFT_HEAT_RATIO = 0.015;
/* How much the start and the end of a process vary, where no repeats show it. */
static const double ASSUMED_JITTER_S = 0.01;
/* A doubt as large as the figure itself would leave the interval without an end. */
static const double LARGEST_DOUBT = 0.99;
/* With fewer rounds, finding the drift would cost too much of what is known of the scatter. */
static const size_t LEAST_ROUNDS_FOR_DRIFT = 4;

/* What the runs say of the logarithm of a ratio. */
struct estimate {
    double correction; /* to that of the means */
    double variance;
    double degrees;
};

struct pair {
    const struct comparison *comparison;
    const struct contender *first;
    const struct contender *other;
};

/* A run's figure, as a departure from the mean. */
static double departure(const struct contender *contender, size_t run, enum measure measure)
{
    const double *figures = contender->trials.items[run].figures, *means = contender->means;
    double energy = figures[MEASURE_ENERGY] / means[MEASURE_ENERGY] - 1;
    double time = figures[MEASURE_TIME] / means[MEASURE_TIME] - 1;
    if (measure == MEASURE_POWER)
        return energy - time;
    return measure == MEASURE_ENERGY ? energy : time;
}

/* How many places after the first contender the other one ran. */
static double lag_in_round(struct pair pair, size_t round)
{
    return (double)pair.other->entries.items[round].turn -
           (double)pair.first->entries.items[round].turn;
}

/* Regresses the differences within rounds on the lag, whose slope is the drift. */
static struct estimate estimate_interleaved(struct pair pair, enum measure measure)
{
    size_t count = pair.first->trials.count;
    double rounds = (double)count, mean_lag = 0, lag_squares = 0, products = 0, squares = 0;
    for (size_t round = 0; round < count; round++)
        mean_lag += lag_in_round(pair, round) / rounds;
    for (size_t round = 0; round < count; round++) {
        double lag = lag_in_round(pair, round) - mean_lag;
        double difference =
            departure(pair.other, round, measure) - departure(pair.first, round, measure);
        lag_squares += lag * lag;
        products += lag * difference;
        squares += difference * difference;
    }
    if (count < LEAST_ROUNDS_FOR_DRIFT || lag_squares < 0.5)
        return (struct estimate){0, squares / (rounds - 1) / rounds, rounds - 1};
    double drift = products / lag_squares;
    double variance = fmax(squares - drift * products, 0) / (rounds - 2);
    return (struct estimate){
        -drift * mean_lag, variance * (1 / rounds + mean_lag * mean_lag / lag_squares), rounds - 2};
}

/* Of one run. */
static double variance_of(const struct contender *contender, enum measure measure)
{
    double squares = 0;
    for (size_t run = 0; run < contender->trials.count; run++)
        squares += pow(departure(contender, run, measure), 2);
    return squares / (double)(contender->trials.count - 1);
}

/* Welch's method. */
static struct estimate estimate_apart(struct pair pair, enum measure measure)
{
    double first_count = (double)pair.first->trials.count,
           other_count = (double)pair.other->trials.count;
    double first = variance_of(pair.first, measure) / first_count;
    double other = variance_of(pair.other, measure) / other_count;
    return (struct estimate){0, first + other,
                             pow(first + other, 2) / (first * first / (first_count - 1) +
                                                      other * other / (other_count - 1))};
}

static struct estimate estimate_borrowed(struct pair pair, enum measure measure)
{
    const struct contender *lender = pair.first->trials.count > 1 ? pair.first : pair.other;
    double count = (double)lender->trials.count;
    return (struct estimate){0, variance_of(lender, measure) * (1 + 1 / count), count - 1};
}

static double assumed_variance(const struct contender *contender)
{
    return pow(ASSUMED_SCATTER_RATIO, 2) +
           pow(ASSUMED_JITTER_S / contender->means[MEASURE_TIME], 2);
}

static struct estimate estimate_of(struct pair pair, enum measure measure)
{
    if (pair.other->scatter == SCATTER_ASSUMED)
        return (struct estimate){0, assumed_variance(pair.first) + assumed_variance(pair.other),
                                 INFINITY};
    if (pair.other->scatter == SCATTER_BORROWED)
        return estimate_borrowed(pair, measure);
    return pair.comparison->is_interleaved ? estimate_interleaved(pair, measure)
                                           : estimate_apart(pair, measure);
}

static double logarithmic(double doubt)
{
    return -log1p(-fmin(doubt, LARGEST_DOUBT));
}

/* Repeats show the sensors' noise, which is then only a floor. Their gain cancels on one device. */
static double with_sensors(struct pair pair, double half_width, double widening)
{
    const struct contender *first = pair.first, *other = pair.other;
    double noise = widening * hypot(first->random_doubt, other->random_doubt);
    double bias = hypot(logarithmic(first->systematic_doubt), logarithmic(other->systematic_doubt));
    double gain = GAIN_ERROR_RATIO * hypot(contender_foreign_ratio(first, other),
                                           contender_foreign_ratio(other, first));
    half_width =
        other->scatter == SCATTER_MEASURED ? fmax(half_width, noise) : hypot(half_width, noise);
    return hypot(half_width, hypot(bias, gain));
}

static double heat_doubt(struct pair pair)
{
    double first_w = pair.first->means[MEASURE_POWER], other_w = pair.other->means[MEASURE_POWER];
    return pair.comparison->is_interleaved ? LEFT_HEAT_RATIO * fabs(log(other_w / first_w)) : 0;
}

static struct change find_change(struct pair pair, enum measure measure)
{
    double ratio = pair.other->means[measure] / pair.first->means[measure];
    if (!(ratio > 0 && isfinite(ratio)) ||
        (measure != MEASURE_TIME && (pair.first->obstacle || pair.other->obstacle)))
        return (struct change){NAN, NAN, NAN};
    /* The intervals of all contenders hold together, or more of them would bring false alarms. */
    double confidence = pow(CONFIDENCE, 1 / (double)(pair.comparison->count - 1));
    struct estimate estimate = estimate_of(pair, measure);
    double half_width = student_t(confidence, estimate.degrees) * sqrt(estimate.variance);
    if (measure != MEASURE_TIME)
        half_width = heat_doubt(pair) + with_sensors(pair, half_width,
                                                     student_t(confidence, INFINITY) /
                                                         student_t(CONFIDENCE, INFINITY));
    ratio *= exp(estimate.correction);
    return (struct change){ratio, ratio / exp(half_width), ratio * exp(half_width)};
}

static void compare(struct comparison *comparison, struct contender *other)
{
    const struct contender *first = comparison->contenders;
    int repeated_count = (first->trials.count > 1) + (other->trials.count > 1);
    if (repeated_count < 2)
        other->scatter = repeated_count ? SCATTER_BORROWED : SCATTER_ASSUMED;
    other->has_other_devices =
        contender_foreign_ratio(first, other) > 0 || contender_foreign_ratio(other, first) > 0;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        other->changes[measure] = find_change((struct pair){comparison, first, other}, measure);
    contender_allow_for_neighbours(other, comparison);
    contender_find_region_changes(other, first, &comparison->arena);
}

static void keep_whole_rounds(struct comparison *comparison)
{
    size_t rounds = SIZE_MAX;
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->contenders[i].entries.count < rounds)
            rounds = comparison->contenders[i].entries.count;
    }
    for (size_t i = 0; i < comparison->count; i++)
        comparison->contenders[i].entries.count = rounds;
}

bool comparison_finish(struct comparison *comparison)
{
    if (comparison->is_interleaved)
        keep_whole_rounds(comparison);
    if (!comparison->arena.failed)
        comparison_add_up(comparison);
    for (size_t i = 1; i < comparison->count && !comparison->arena.failed; i++)
        compare(comparison, &comparison->contenders[i]);
    return !comparison->arena.failed;
}

enum verdict change_verdict(struct change change)
{
    if (isnan(change.ratio))
        return VERDICT_UNKNOWN;
    if (change.low > 1)
        return VERDICT_MORE;
    return change.high < 1 ? VERDICT_LESS : VERDICT_UNCLEAR;
}
