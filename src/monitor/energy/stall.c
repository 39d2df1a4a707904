#include "monitor/energy/stall.h"

#include "base/duration.h"

/* A counter has stalled once it has missed this many moves, and at least this long. */
static const double STALL_MOVES = 2.5;
static const int64_t SHORTEST_STALL_NS = 150 * NS_PER_MS;
/* A counter of coarse units stands still at low power, and then gains only a few. */
static const uint64_t FEW_COUNTS = 4;

int64_t stall_patience_ns(const struct counter *counter)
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

struct energy_gain stall_judge(struct stall_state *stall, const struct counter *before,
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
