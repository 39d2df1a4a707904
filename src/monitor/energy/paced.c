#include "monitor/energy/paced.h"

#include <math.h>
#include <stdlib.h>

#include "base/powers.h"

/* Readings of power that lie further apart leave the time between them to the counter. */
static const int64_t LONGEST_PIECE_NS = 1600 * NS_PER_MS;
static const int64_t COUNTER_PATIENCE_NS = 2500 * NS_PER_MS;
/* Over less than this, the age of two counts would be more than 5% of the power. */
static const int64_t SHORTEST_COUNTED_SPAN_NS = 2 * NS_PER_S;
static const double MEMORY_S = 60;
static const double PEAK_MEMORY_S = 20;
static const double DISAGREEMENT = 0.05;
static const double WRONG_FACTOR = 1.5;
/* What our own reads can erase, one a second. */
static const double OWN_EROSION = 0.011;
/* Undisturbed, the counter and the readings have been seen to differ by up to this. */
static const double WIDEST_SOUND_DIFFERENCE = 0.04;
static const double LEAST_SOUND_SCALE = 0.7;
/* A card holds a mean over a second close to its limit. */
static const double LONG_MEAN_HEADROOM = 1.3;
static const double SPIKE_FACTOR = 3;
static const double HIGHEST_POWER_W = 5000;
/* A correction is spread out, so that it does not show as a swing of power. */
static const double MOST_CORRECTION = 0.02;
static const double LONGEST_REPAYMENT_S = 1;

static double scale_of(const struct paced_energy *paced)
{
    if (!(paced->scale > 0) || paced->counter_is_wrong)
        return 1;
    return paced->is_part_time ? paced->scale : fmax(paced->scale, 1);
}

/* A spike is in every reading whose window holds any of it, though not all of those are absurd. */
static void drop_around_spike(struct paced_energy *paced, int64_t time_ns, int64_t window_ns)
{
    energy_steps *pending = &paced->pending;
    while (pending->count &&
           pending->items[pending->count - 1].to_ns >= time_ns - window_ns * 9 / 8)
        paced->doubt_j += pending->items[--pending->count].joules / 2;
    paced->spoilt_until_ns = time_ns + window_ns * 9 / 8;
    paced->has_spiked = true;
}

/* Gives the joules that it has added. */
static double add_shape(struct paced_energy *paced, const struct raw_energy *raw, double limit_w)
{
    double added_j = 0, highest_w = power_bound_w(limit_w);
    if (raw->window_ns >= NS_PER_S && isfinite(highest_w))
        highest_w = limit_w * LONG_MEAN_HEADROOM;
    highest_w = fmin(highest_w, HIGHEST_POWER_W);
    if (raw->shape.count)
        paced->is_part_time = raw->window_ns < raw->shape_period_ns * 9 / 10;
    /* The first reading of a long window is all that is known of the time before the start. */
    if (raw->shape.count == 1 && !paced->shape_until_ns && raw->window_ns > raw->shape_period_ns)
        paced->shape_until_ns = raw->shape.items[0].end_ns - raw->shape_period_ns;
    ARRAY_EACH(const struct raw_power, power, &raw->shape) {
        int64_t from_ns = max_ns(paced->shape_until_ns, paced->settled_until_ns);
        if (power->end_ns <= from_ns)
            continue;
        if (power->watts > highest_w)
            drop_around_spike(paced, power->end_ns, max_ns(raw->window_ns, raw->shape_period_ns));
        bool is_sound = power->end_ns > paced->spoilt_until_ns &&
                        power->end_ns - paced->shape_until_ns <= LONGEST_PIECE_NS;
        struct energy_step piece = {from_ns, power->end_ns,
                                    power->watts * seconds_of(power->end_ns - from_ns)};
        if (is_sound && ARRAY_APPEND(&paced->pending, &piece))
            added_j += piece.joules;
        paced->shape_until_ns = power->end_ns;
    }
    return added_j;
}

/* What the pending pieces say of a span. */
struct shape_sum {
    double joules;
    double peak_w;
    int64_t until_ns; /* up to where they cover it without a hole */
};

static struct shape_sum sum_shape(const struct paced_energy *paced, int64_t from_ns, int64_t to_ns)
{
    struct shape_sum sum = {.until_ns = from_ns};
    ARRAY_EACH(const struct energy_step, piece, &paced->pending) {
        if (piece->from_ns > sum.until_ns)
            break;
        int64_t end_ns = min_ns(piece->to_ns, to_ns);
        if (end_ns <= sum.until_ns)
            continue;
        sum.joules += step_power_w(piece) * seconds_of(end_ns - sum.until_ns);
        sum.peak_w = fmax(sum.peak_w, step_power_w(piece));
        sum.until_ns = end_ns;
    }
    return sum;
}

static void add_settled(struct paced_energy *paced, struct energy_step step)
{
    /* What was paid out ahead of a hole stands as it was. */
    if (step.from_ns > paced->settled_until_ns) {
        paced->unpaid_j = 0;
        paced->paid_until_ns = max_ns(paced->paid_until_ns, step.from_ns);
    }
    paced->unpaid_j += step.joules;
    paced->settled_until_ns = step.to_ns;
    ARRAY_APPEND(&paced->settled, &step);
}

/* Takes the pending pieces up to `until_ns`. With a NaN factor they are dropped. */
static void settle_shape(struct paced_energy *paced, int64_t until_ns, double factor)
{
    size_t kept = 0;
    ARRAY_EACH(struct energy_step, piece, &paced->pending) {
        struct energy_step early = step_clip(piece, piece->from_ns, until_ns);
        if (piece->to_ns > until_ns)
            paced->pending.items[kept++] = step_clip(piece, until_ns, piece->to_ns);
        if (early.to_ns <= early.from_ns || isnan(factor))
            continue;
        paced->adjustment_j += early.joules * (factor - 1);
        early.joules *= factor;
        add_settled(paced, early);
    }
    paced->pending.count = kept;
}

/* What is left of `value` beyond the band from -width to width. */
static double beyond(double value, double width)
{
    return value - fmax(-width, fmin(value, width));
}

static void compare(struct paced_energy *paced, double counted_j, double shaped_j, double span_s,
                    double band_j)
{
    double kept = faded(span_s, MEMORY_S);
    paced->counted_j = paced->counted_j * kept + counted_j;
    paced->shaped_j = paced->shaped_j * kept + shaped_j;
    paced->scale = 1 + beyond(paced->counted_j - paced->shaped_j, band_j) / paced->shaped_j;
    paced->disagrees = fabs(paced->scale - 1) > DISAGREEMENT;
    paced->counter_is_wrong = paced->scale > WRONG_FACTOR || paced->scale < 1 / WRONG_FACTOR;
}

static double factor_for(struct paced_energy *paced, const struct raw_energy *raw,
                         const struct shape_sum *shape)
{
    double span_s = seconds_of(paced->waiting.time_ns - paced->anchor.time_ns);
    paced->recent_peak_w = fmax(paced->recent_peak_w * faded(span_s, PEAK_MEMORY_S), shape->peak_w);
    if (paced->first_w == 0)
        paced->first_w = sum_shape(paced, paced->anchor.time_ns, paced->anchor.time_ns + 1).peak_w;
    /* A mean over a long window also moves up to an eighth of that window's energy in time. */
    double blur_s = seconds_of(raw->traits.period_ns / 2 + raw->window_ns / 8);
    double band_j = blur_s * (paced->first_w + paced->recent_peak_w);
    /* One leap of the counter is its own fault. */
    if (paced->waiting.joules > shape->joules * WRONG_FACTOR + band_j && !paced->has_leapt) {
        paced->has_leapt = true;
        return scale_of(paced);
    }
    paced->has_leapt &= paced->waiting.joules > shape->joules * WRONG_FACTOR;
    /* Erosion is steady, so a sudden shortfall of the counter may be a fault of the readings. */
    double expected_j = shape->joules * (paced->scale > 0 ? fmin(paced->scale, 1) : 1);
    double shortfall_j = expected_j - paced->waiting.joules;
    if (shortfall_j > band_j / 2 + expected_j * DISAGREEMENT && paced->waiting.joules > 0)
        paced->doubt_j += shortfall_j;
    compare(paced, paced->waiting.joules, shape->joules, span_s, band_j);
    if (paced->counter_is_wrong) {
        paced->counter_lead_j = 0;
        return 1;
    }
    double joules = shape->joules * scale_of(paced);
    /* Readings that are blind for a part of the time have not been seen to be this far off. */
    if (paced->waiting.joules < shape->joules * LEAST_SOUND_SCALE)
        return scale_of(paced);
    double correction_j = beyond(paced->counter_lead_j + paced->waiting.joules - joules, band_j);
    joules = fmax(joules + (paced->is_part_time ? correction_j : fmax(correction_j, 0)), 0);
    paced->counter_lead_j = fmax(paced->counter_lead_j + paced->waiting.joules - joules, -band_j);
    if (!paced->is_part_time)
        paced->doubt_j +=
            joules * fmin(fmax(1 - paced->scale - OWN_EROSION, 0), WIDEST_SOUND_DIFFERENCE);
    return joules / shape->joules;
}

/* The readings have leapt while the counter keeps the pace at which the two last agreed. */
static bool readings_are_wrong(struct paced_energy *paced, const struct shape_sum *shape)
{
    double span_s = seconds_of(paced->waiting.time_ns - paced->anchor.time_ns);
    double counted_w = paced->waiting.joules / span_s, shaped_w = shape->joules / span_s;
    if (!paced->has_compared)
        paced->agreed_w = sum_shape(paced, paced->anchor.time_ns, paced->anchor.time_ns + 1).peak_w;
    paced->has_compared = true;
    bool keeps_pace = fabs(counted_w - paced->agreed_w) < paced->agreed_w / 4;
    if (keeps_pace && shaped_w > SPIKE_FACTOR * counted_w)
        return paced->has_spiked = true;
    if (fabs(counted_w - shaped_w) < shaped_w / 4)
        paced->agreed_w = counted_w;
    else if (!keeps_pace)
        paced->agreed_w = 0;
    return false;
}

static void settle_by_counter(struct paced_energy *paced, const struct raw_energy *raw)
{
    double counted_j = paced->waiting.joules;
    double lead_j = paced->counter_lead_j - beyond(paced->counter_lead_j, counted_j / 8);
    struct energy_step step = {paced->anchor.time_ns, paced->waiting.time_ns, counted_j + lead_j};
    /* The ages of counts cancel out, but for the first and the last of a series. */
    if (!paced->is_by_counter)
        paced->doubt_j += step_power_w(&step) * seconds_of(raw->traits.period_ns);
    add_settled(paced, step);
    paced->counter_lead_j = 0;
}

/* Gives whether the counter alone had to serve. */
static bool settle_mark(struct paced_energy *paced, const struct raw_energy *raw)
{
    int64_t from_ns = paced->anchor.time_ns, to_ns = paced->waiting.time_ns;
    settle_shape(paced, from_ns, scale_of(paced));
    struct shape_sum shape = sum_shape(paced, from_ns, to_ns);
    bool has_shape =
        shape.until_ns == to_ns && shape.joules > 0 && !readings_are_wrong(paced, &shape);
    bool can_count = !paced->counter_is_wrong && paced->settled_until_ns <= from_ns;
    if (has_shape)
        settle_shape(paced, to_ns, factor_for(paced, raw, &shape));
    else
        settle_shape(paced, to_ns, can_count ? NAN : 1);
    if (!has_shape && can_count)
        settle_by_counter(paced, raw);
    paced->is_by_counter = !has_shape;
    paced->anchor = paced->waiting;
    paced->waiting.is_set = false;
    return !has_shape;
}

static void drop_anchor(struct paced_energy *paced)
{
    paced->anchor.is_set = false;
    paced->counter_lead_j = paced->first_w = 0;
}

static void add_count(struct paced_energy *paced, const struct raw_energy *raw,
                      const struct counter_step *counted)
{
    struct count_mark mark = {.is_set = counted->event != COUNTER_STILL &&
                                        counted->event != COUNTER_BEHIND,
                              .time_ns = raw->time_ns - raw->traits.period_ns / 2,
                              .joules = (double)counted->gained * raw->joules_per_count};
    bool follows = paced->anchor.is_set && counted->event == COUNTER_MOVED &&
                   counted->from_ns == paced->counted_ns;
    paced->counted_ns = raw->time_ns;
    if (follows) {
        paced->waiting = mark;
        return;
    }
    drop_anchor(paced);
    paced->anchor = mark;
}

/* Gives whether the counter alone had to serve. */
static bool settle(struct paced_energy *paced, const struct raw_energy *raw,
                   const struct counter_step *counted)
{
    bool lacked_shape = false;
    if (counted && paced->waiting.is_set)
        lacked_shape = settle_mark(paced, raw);
    if (counted)
        add_count(paced, raw, counted);
    bool shape_has_stopped = raw->time_ns - paced->shape_until_ns > LONGEST_PIECE_NS;
    if (paced->waiting.is_set &&
        (paced->shape_until_ns >= paced->waiting.time_ns || shape_has_stopped))
        lacked_shape |= settle_mark(paced, raw);
    if (!paced->waiting.is_set && raw->time_ns - paced->counted_ns > COUNTER_PATIENCE_NS)
        drop_anchor(paced);
    settle_shape(paced, paced->anchor.is_set ? paced->anchor.time_ns : INT64_MAX, scale_of(paced));
    return lacked_shape;
}

static double temper(const struct paced_energy *paced, double due_j, double read_j)
{
    bool is_large = fabs(due_j - read_j) > paced->recent_peak_w * LONGEST_REPAYMENT_S / 4;
    double most_j = read_j * (is_large ? 0.5 : MOST_CORRECTION);
    return due_j - beyond(due_j - read_j, most_j);
}

struct energy_gain paced_feed(struct paced_energy *paced, const struct raw_energy *raw,
                              const struct counter_step *counted, double limit_w)
{
    paced->has_spiked = false;
    bool was_paid_up = paced->paid_until_ns && paced->paid_until_ns == paced->shape_until_ns;
    double read_j = add_shape(paced, raw, limit_w);
    bool lacked_shape = settle(paced, raw, counted);

    /* What is still pending is paid ahead, and the next gain makes up for any difference. */
    if (!paced->settled_until_ns && paced->pending.count)
        paced->settled_until_ns = paced->paid_until_ns = paced->pending.items[0].from_ns;
    struct shape_sum ahead = sum_shape(paced, paced->settled_until_ns, INT64_MAX);
    if (ahead.until_ns <= paced->paid_until_ns)
        return (struct energy_gain){0};
    int64_t span_ns = ahead.until_ns - paced->paid_until_ns;
    double due_j = paced->unpaid_j + ahead.joules * scale_of(paced);
    if (was_paid_up && !lacked_shape && ahead.until_ns == paced->shape_until_ns)
        due_j = temper(paced, due_j, read_j * scale_of(paced));
    bool is_overruled = paced->counter_is_wrong || (paced->disagrees && scale_of(paced) == 1);
    struct energy_gain gain = {
        .known = true,
        .integrated = !paced->anchor.is_set || is_overruled,
        .step = {paced->paid_until_ns, ahead.until_ns, fmax(due_j, 0)},
        .span_ns = lacked_shape && span_ns < SHORTEST_COUNTED_SPAN_NS ? 0 : span_ns};
    paced->unpaid_j -= gain.step.joules;
    paced->paid_until_ns = gain.step.to_ns;
    return gain;
}

void paced_release(struct paced_energy *paced)
{
    free(paced->pending.items);
    free(paced->settled.items);
}
