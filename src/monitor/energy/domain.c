#include "monitor/energy/domain.h"

#include <math.h>

/* A counter has stalled once it has missed this many moves, and at least this long. */
static const double STALL_MOVES = 2.5;
static const int64_t SHORTEST_STALL_NS = 150 * NS_PER_MS;
/* A counter of coarse units stands still at low power, and then gains only a few. */
static const uint64_t FEW_COUNTS = 4;

/* Two readings of power that lie further apart say too little about the time between them. */
static const int64_t LONGEST_INTEGRATION_NS = 10 * NS_PER_S;
/* A counter that has not moved for this long is given up, in favour of the next domain. */
static const int64_t STUCK_NS = 3 * NS_PER_S;
/* The check of a counter against power forgets over this time. */
static const double AGREEMENT_MEMORY_S = 60;
/* Wide enough for bursts that readings of power miss, and too narrow for a wrong unit. */
static const double AGREEMENT_FACTOR = 1.5;

static const double STEADY_RATIO = 0.15;
static const int64_t USUAL_SPAN_NS = 25 * NS_PER_MS;

/* Over less than this, the age of a count can pass for disagreement. */
static const int64_t SHORTEST_TRIAL_NS = 10 * NS_PER_MS;

/* For how long the counter may stand still without having stalled. */
static int64_t stall_patience_ns(const struct counter *counter)
{
    int64_t usual_ns = counter->mean_gap_ns;
    return usual_ns ? max_ns(ns_of(seconds_of(usual_ns) * STALL_MOVES), SHORTEST_STALL_NS)
                    : INT64_MAX;
}

/* After a stall a counter either makes up for the whole time, or goes on as if none had passed. */
static bool has_skipped(const struct stall_state *stall, const struct counter *before,
                        const struct energy_step *step)
{
    if (before->reads_behind ||
        before->read_ns - before->moved_ns < stall_patience_ns(before) / 4 * 3)
        return false;
    double still_s = seconds_of(step->to_ns - step->from_ns);
    double move_s = seconds_of(max_ns(before->mean_gap_ns, step->to_ns - before->read_ns));
    double midway_j = stall->recent_w * sqrt(still_s * move_s);
    return stall->recent_w > 0 && step->joules < fmax(midway_j, stall->least_w / 2 * still_s);
}

static void note_power(struct stall_state *stall, double watts)
{
    stall->recent_w = fmax(watts, stall->last_move_w);
    stall->last_move_w = watts;
    if (stall->least_w == 0 || stall->recent_w < stall->least_w)
        stall->least_w = stall->recent_w;
}

static struct energy_gain release_held(struct stall_state *stall, struct energy_gain next,
                                       bool is_coarse)
{
    struct energy_gain held = stall->held;
    int64_t period_ns = next.step.to_ns - next.step.from_ns;
    stall->held = (struct energy_gain){0};
    stall->has_frozen = held.known && held.step.to_ns - held.step.from_ns > 2 * period_ns &&
                        step_power_w(&held.step) < step_power_w(&next.step) / 2;
    if (!held.known || stall->has_frozen)
        return next;
    /* A slow counter's first move holds a whole period. A coarse one has only waited for a unit. */
    if (!is_coarse)
        held.step.from_ns = min_ns(held.step.from_ns, held.step.to_ns - period_ns);
    return gain_join(held, next);
}

/* Gives what can be believed of a move, which may be nothing, or nothing yet. */
static struct energy_gain stall_judge(struct stall_state *stall, const struct counter *before,
                                      uint64_t counts, struct energy_gain gain)
{
    stall->has_frozen = counts > FEW_COUNTS && has_skipped(stall, before, &gain.step);
    if (stall->has_frozen) {
        stall->recent_w = stall->last_move_w = 0;
        return (struct energy_gain){0};
    }
    /* After a new start, a slow counter's first move still holds a whole period. */
    if (gain.is_first && before->waits)
        gain.step.from_ns = min_ns(gain.step.from_ns, gain.step.to_ns - before->mean_gap_ns);
    else if (gain.is_first && stall->has_restarted && !before->mean_gap_ns)
        return (struct energy_gain){0};
    /* Before its period is known, a long wait is a slow sensor or a stall. */
    if (!before->mean_gap_ns && !stall->held.known &&
        before->read_ns - before->moved_ns > SHORTEST_STALL_NS) {
        stall->held = gain;
        return (struct energy_gain){0};
    }
    note_power(stall, step_power_w(&gain.step));
    return release_held(stall, gain, counts <= FEW_COUNTS);
}

static struct counter_step advance(struct energy_domain *domain, const struct raw_energy *raw)
{
    struct counter_traits traits = raw->traits;
    /* A counter that comes with readings of power is bound as they are. */
    if (raw->is_paced || raw->has_power)
        traits.most_per_s =
            fmin(traits.most_per_s, power_bound_w(domain->limit_w) / raw->joules_per_count);
    struct counter_step step = counter_advance(&domain->counter, &traits, raw->count, raw->time_ns);
    int64_t patience_ns =
        raw->has_power ? min_ns(stall_patience_ns(&domain->counter), STUCK_NS) : STUCK_NS;
    if (step.event == COUNTER_JUMPED)
        domain->warning = "energy_jump";
    if (step.event == COUNTER_RESET)
        domain->warning = "energy_reset";
    domain->stall.has_restarted |= step.event == COUNTER_JUMPED || step.event == COUNTER_RESET;
    if (step.event == COUNTER_MOVED)
        domain->counter_is_live = true;
    else if (step.event == COUNTER_STILL && raw->time_ns - domain->counter.moved_ns > patience_ns)
        domain->counter_is_live = false;
    return step;
}

static struct energy_gain count(struct energy_domain *domain, const struct raw_energy *raw)
{
    if (!raw->has_count) {
        counter_note_missed_read(&domain->counter);
        return (struct energy_gain){0};
    }
    struct counter before = domain->counter;
    struct counter_step step = advance(domain, raw);
    struct energy_gain gain = {
        .known = step.event == COUNTER_MOVED,
        .is_first = !before.has_moved && !raw->traits.may_stand_still,
        .step = {step.from_ns, raw->time_ns, (double)step.gained * raw->joules_per_count},
        .span_ns = step.span_ns};
    if (!gain.known || raw->traits.may_stand_still)
        return gain;
    gain = stall_judge(&domain->stall, &before, step.gained, gain);
    if (domain->stall.has_frozen)
        domain->warning = "energy_freeze";
    /* The stall is not to be taken for the counter's period. */
    if (domain->stall.has_frozen && !gain.known) {
        domain->counter.mean_gap_ns = before.mean_gap_ns;
        domain->counter.waits = before.waits;
    }
    return gain;
}

/*
 * One step of a coarse reading took as long as the reading stood still before it. Given all at
 * once, what the filter held back of it would be a spike of twenty steps.
 */
static double held_back_in_steps_j(struct coarse_power *coarse, const struct raw_energy *raw,
                                   int64_t span_ns)
{
    double rise_w = fmin(fmax(coarse->steady_w, raw->power_w - raw->step_w / 2),
                         raw->power_w + raw->step_w / 2) -
                    coarse->steady_w;
    coarse->steady_w += rise_w;
    coarse->owed_j += seconds_of(raw->filter_ns) * rise_w;
    if (fabs(rise_w) > raw->step_w / 4) {
        bool is_one_step = fabs(rise_w) < 1.5 * raw->step_w;
        coarse->owed_ns = is_one_step ? min_ns(raw->time_ns - coarse->moved_ns, raw->filter_ns) : 0;
        coarse->moved_ns = raw->time_ns;
    }
    double joules = coarse->owed_j * (double)span_ns / (double)max_ns(coarse->owed_ns, span_ns);
    coarse->owed_j -= joules;
    coarse->owed_ns -= span_ns;
    return joules;
}

/* Rounding need not average out, as a steady power is rounded the same way all the time. */
static void doubt_steps(struct energy_domain *domain, const struct raw_energy *raw, int64_t span_ns)
{
    struct coarse_power *coarse = &domain->coarse;
    double unseen_s = raw->filter_ns ? seconds_of(max_ns(span_ns - raw->filter_ns / 2, 0)) : 0;
    coarse->step_j = raw->step_w * seconds_of(raw->filter_ns);
    coarse->doubt_j = fmax(coarse->doubt_j, coarse->step_j) +
                      raw->step_w / 2 * seconds_of(span_ns) +
                      fabs(raw->power_w - domain->power_w) / 2 * unseen_s;
}

/* What a first-order filter holds back is its time constant times the rise of its output. */
static double undo_filter(struct energy_domain *domain, const struct raw_energy *raw, double joules)
{
    joules += raw->step_w > 0
                  ? held_back_in_steps_j(&domain->coarse, raw, raw->time_ns - domain->fed_ns)
                  : seconds_of(raw->filter_ns) * (raw->power_w - domain->power_w);
    joules -= domain->filter_debt_j;
    domain->filter_debt_j = fmax(-joules, 0);
    return fmax(joules, 0);
}

static struct energy_gain integrate(struct energy_domain *domain, const struct raw_energy *raw)
{
    int64_t span_ns = raw->time_ns - domain->fed_ns;
    bool has_power = raw->has_power;
    if (has_power && raw->power_w > power_bound_w(domain->limit_w)) {
        domain->warning = "power_spike";
        has_power = false;
    }
    double mean_w = raw->power_is_mean ? raw->power_w : (domain->power_w + raw->power_w) / 2;
    struct energy_gain gain = {
        .known = domain->has_power && has_power && span_ns <= LONGEST_INTEGRATION_NS,
        .integrated = true,
        .step = {domain->fed_ns, raw->time_ns, mean_w * seconds_of(span_ns)},
        .span_ns = span_ns,
    };
    if (!gain.known)
        domain->coarse = (struct coarse_power){raw->power_w, .doubt_j = domain->coarse.doubt_j};
    else if (raw->step_w > 0)
        doubt_steps(domain, raw, span_ns);
    if (gain.known && raw->filter_ns)
        gain.step.joules = undo_filter(domain, raw, gain.step.joules);
    domain->is_steady = fabs(raw->power_w - domain->power_w) < STEADY_RATIO * raw->power_w;
    domain->has_power = has_power;
    domain->power_w = raw->power_w;
    return gain;
}

static void compare(struct energy_domain *domain, const struct energy_gain *counted,
                    const struct energy_gain *integrated)
{
    /* Time that only one of the two covers would count as disagreement. */
    const struct energy_step *step = &counted->step;
    bool counter_covers = domain->counter.waited;
    if (counted->known)
        counter_covers = step->from_ns <= integrated->step.from_ns &&
                         step->to_ns - step->from_ns <= integrated->span_ns + STUCK_NS;
    if (!integrated->known || !counter_covers)
        return;
    double kept = 1 - seconds_of(integrated->span_ns) / AGREEMENT_MEMORY_S;
    domain->counted_j = domain->counted_j * kept + step->joules;
    domain->integrated_j = domain->integrated_j * kept + integrated->step.joules;
    if (domain->integrates || !counted->known)
        return;
    domain->believed_j += step->joules;
    if (domain->is_steady && step->from_ns == integrated->step.from_ns &&
        !counter_period_ns(&domain->counter)) {
        domain->steady_j += step->joules;
        domain->lead_j += step->joules - integrated->step.joules;
        domain->lead_square_sum += pow(step->joules - integrated->step.joules, 2);
    }
}

double domain_doubt_j(const struct energy_domain *domain)
{
    if (domain->is_paced)
        return domain->paced.doubt_j;
    if (domain->coarse.doubt_j > 0)
        return domain->coarse.doubt_j;
    double chance_j = sqrt(domain->lead_square_sum);
    return fabs(domain->lead_j) > chance_j
               ? (fabs(domain->lead_j) + chance_j) / domain->steady_j * domain->believed_j
               : 0;
}

static bool counter_is_believed(const struct energy_domain *domain, const struct raw_energy *raw)
{
    if (!raw->has_count || !domain->counter_is_live)
        return false;
    if (!raw->has_power && domain->integrated_j == 0)
        return true;
    return domain->counted_j < domain->integrated_j * AGREEMENT_FACTOR &&
           domain->counted_j > domain->integrated_j / AGREEMENT_FACTOR;
}

static void add_to_window(struct energy_domain *domain, const struct energy_gain *gain)
{
    bool awaiting_update = domain->is_paced || (!domain->integrates && domain->counter.waited);
    domain->window_is_fed = true;
    /* A counter that now stands still is slow, so its first move was of more time than it took. */
    domain->window_has_gap |=
        domain->window_has_first && !domain->integrates && domain->counter.waited;
    domain->window_has_first = gain->is_first;
    if (gain->known && gain->span_ns) {
        domain->window_j += gain->step.joules;
        domain->window_ns += gain->span_ns;
    } else if (gain->known || !awaiting_update) {
        domain->window_has_gap = true;
    }
}

static struct energy_gain feed_paced(struct energy_domain *domain, const struct raw_energy *raw)
{
    struct counter_step step = raw->has_count ? advance(domain, raw) : (struct counter_step){0};
    struct paced_energy *paced = &domain->paced;
    struct energy_gain gain =
        paced_feed(paced, raw, raw->has_count ? &step : NULL, domain->limit_w);
    bool has_shape = raw->time_ns - paced->shape_until_ns < STUCK_NS;
    if (paced->disagrees)
        domain->warning = "energy_disagreement";
    if (paced->has_spiked)
        domain->warning = "power_spike";
    /* A gain that does not begin where the last ended leaves a hole in the interval. */
    domain->window_has_gap |=
        gain.known && domain->gained_until_ns && gain.step.from_ns > domain->gained_until_ns;
    domain->gained_until_ns = gain.known ? gain.step.to_ns : domain->gained_until_ns;
    domain->is_paced = true;
    domain->fed_ns = raw->time_ns;
    domain->works = has_shape || paced->anchor.is_set;
    domain->integrates = gain.known ? gain.integrated : domain->integrates;
    domain->sensor_period_ns = has_shape ? raw->shape_period_ns : NS_PER_S;
    domain->sensor_window_ns = has_shape ? raw->window_ns : NS_PER_S;
    add_to_window(domain, &gain);
    return gain;
}

/*
 * A sensor that moves at every read is about as fast as the closest reads, or faster. One short gap
 * does not show that, as the move before it may have been seen late, so it takes two in a row.
 */
static void note_gap(struct energy_domain *domain, const struct energy_gain *counted,
                     int64_t last_move_ns, bool had_moved)
{
    if (!counted->known)
        return;
    int64_t own_ns = counted->step.to_ns - max_ns(counted->step.from_ns, last_move_ns);
    int64_t gap_ns = max_ns(own_ns, domain->last_gap_ns);
    domain->last_gap_ns = own_ns;
    if (had_moved && gap_ns < STUCK_NS / 2 &&
        (!domain->shortest_gap_ns || gap_ns < domain->shortest_gap_ns))
        domain->shortest_gap_ns = gap_ns;
}

static void measure_period(struct energy_domain *domain, int64_t span_ns, bool is_filtered)
{
    int64_t period_ns = counter_period_ns(&domain->counter);
    /* One late read is not a slower sensor. */
    if (domain->integrates)
        period_ns = max_ns(min_ns(span_ns, max_ns(domain->last_span_ns, USUAL_SPAN_NS)),
                           domain->sensor_period_ns * 7 / 8);
    domain->last_span_ns = span_ns;
    domain->sensor_period_ns = period_ns ? period_ns : domain->shortest_gap_ns;
    domain->sensor_window_ns = domain->integrates && !is_filtered ? 0 : domain->sensor_period_ns;
}

/* Holds both gains back until they are long enough to judge the counter by. */
static bool is_on_trial(struct energy_domain *domain, struct energy_gain *counted,
                        struct energy_gain *integrated)
{
    if (domain->is_tried || !domain->counter_is_live || !integrated->known)
        return false;
    *counted = domain->held_counted = gain_join(domain->held_counted, *counted);
    *integrated = domain->held_integrated = gain_join(domain->held_integrated, *integrated);
    domain->is_tried = integrated->step.to_ns - integrated->step.from_ns >= SHORTEST_TRIAL_NS;
    return !domain->is_tried;
}

struct energy_gain domain_feed(struct energy_domain *domain, const struct raw_energy *raw)
{
    domain->present = true;
    domain->part = raw->part;
    domain->paced.settled.count = 0;
    if (raw->time_ns == domain->fed_ns)
        return (struct energy_gain){0};
    if (raw->is_paced)
        return feed_paced(domain, raw);
    bool had_moved = domain->counter.has_moved;
    int64_t last_move_ns = domain->counter.moved_ns;

    struct energy_gain counted = count(domain, raw);
    struct energy_gain integrated = integrate(domain, raw);
    compare(domain, &counted, &integrated);
    note_gap(domain, &counted, last_move_ns, had_moved);
    domain->fed_ns = raw->time_ns;
    if (is_on_trial(domain, &counted, &integrated))
        return (struct energy_gain){0};
    bool believed = counter_is_believed(domain, raw);
    domain->integrates = raw->has_power && !believed;
    domain->works = raw->has_power || believed;

    struct energy_gain gain = believed ? counted : integrated;
    add_to_window(domain, &gain);
    if (gain.known)
        measure_period(domain, gain.step.to_ns - gain.step.from_ns, raw->filter_ns);
    /* A counter with a window moves in uneven batches of up to that length. */
    if (raw->window_ns && !raw->has_power) {
        domain->sensor_period_ns = raw->window_ns / 2;
        domain->sensor_window_ns = raw->window_ns;
    }
    return gain;
}

void domain_miss(struct energy_domain *domain)
{
    counter_note_missed_read(&domain->counter);
    domain->present = false;
    domain->has_power = false;
    domain->window_has_gap = true;
}

void domain_restart(struct energy_domain *domain)
{
    domain->counter.started = false;
    domain->has_power = false;
}

/* Between two updates of a slow sensor, the mean of its last period is all there is to know. */
static bool last_power_stands(const struct energy_domain *domain)
{
    if (domain->is_paced)
        return domain->fed_ns - domain->gained_until_ns < NS_PER_S;
    int64_t still_ns = domain->fed_ns - domain->counter.moved_ns;
    return !domain->window_is_fed || still_ns < counter_period_ns(&domain->counter) * 3 / 2;
}

double domain_take_power_w(struct energy_domain *domain)
{
    if (domain->window_has_gap || !(domain->window_ns || last_power_stands(domain)))
        domain->reported_w = NAN;
    else if (domain->window_ns)
        domain->reported_w = domain->window_j / seconds_of(domain->window_ns);

    domain->window_j = 0;
    domain->window_ns = 0;
    domain->window_has_gap = false;
    domain->window_is_fed = domain->window_has_first = false;
    return domain->reported_w;
}
