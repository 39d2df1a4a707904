#include "model/counter.h"

#include <stdlib.h>

#include "base/duration.h"

/* A sensor may hand over this much more time than has passed, from before the last read. */
static const int64_t UPDATE_SLACK_NS = 100 * NS_PER_MS;
/* A longer wait for a move is a stall, not the sensor's period. */
static const int64_t LONGEST_PERIOD_NS = 2500 * NS_PER_MS;
/* A counter that stays behind for this long has a new origin. */
static const int64_t PATIENCE_NS = 5 * NS_PER_S;
enum {
    PATIENCE_READS = 3,
    GAPS_IN_MEAN = 64
};

static struct counter_step restart(struct counter *counter, enum counter_event event,
                                   uint64_t count, int64_t time_ns)
{
    *counter = (struct counter){.highest = count,
                                .last = count,
                                .read_ns = time_ns,
                                .moved_ns = time_ns,
                                .mean_gap_ns = counter->mean_gap_ns,
                                .waits = counter->waits,
                                .gap_count = counter->gap_count,
                                .was_read_late = counter->was_read_late,
                                .started = true,
                                .suspect = event == COUNTER_JUMPED};
    return (struct counter_step){.event = event};
}

int64_t counter_period_ns(const struct counter *counter)
{
    /* One wait among many moves is a hiccup of a fast counter. */
    int waits = __builtin_popcount(counter->waits);
    return waits >= 2 ? counter->mean_gap_ns : 0;
}

void counter_note_missed_read(struct counter *counter)
{
    counter->missed_read = true;
}

static bool is_possible(const struct counter *counter, const struct counter_traits *traits,
                        uint64_t gained, int64_t span_ns)
{
    int64_t slack_ns =
        max_ns(UPDATE_SLACK_NS, max_ns(traits->period_ns, counter_period_ns(counter)));
    return traits->most_per_s == 0 ||
           (double)gained <= traits->most_per_s * seconds_of(span_ns + slack_ns);
}

static bool may_have_turned_unseen(const struct counter *counter,
                                   const struct counter_traits *traits, int64_t time_ns)
{
    uint64_t turn = traits->wrap ? traits->wrap : traits->turn;
    return turn && traits->most_per_s * seconds_of(time_ns - counter->read_ns) >= (double)turn;
}

static void learn_period(struct counter *counter, int64_t gap_ns, int64_t read_gap_ns)
{
    bool stalled = counter->waited && gap_ns > LONGEST_PERIOD_NS;
    if (!counter->has_moved || counter->missed_read || stalled)
        return;
    /* A late read of a slow counter says nothing of its period, nor does the short gap after it. */
    bool follows_late = counter->was_read_late;
    counter->was_read_late =
        counter->waits && counter->gap_count && read_gap_ns > counter->mean_gap_ns * 3 / 2;
    counter->waits = (uint16_t)(counter->waits << 1 | counter->waited);
    if (follows_late || counter->was_read_late)
        return;
    /* A move much sooner than the mean shows that the reading rate has changed. */
    if (gap_ns * 3 < counter->mean_gap_ns)
        counter->gap_count = 0;
    if (counter->gap_count < GAPS_IN_MEAN)
        counter->gap_count++;
    counter->mean_gap_ns += (gap_ns - counter->mean_gap_ns) / counter->gap_count;
}

/* The time in which the counter gathered its gain, if that says what the rate is now. */
static int64_t rate_span_ns(const struct counter *counter, const struct counter_traits *traits,
                            int64_t time_ns)
{
    int64_t read_gap_ns = time_ns - counter->read_ns;
    int64_t period_ns = counter_period_ns(counter);
    if (counter->missed_read)
        return 0;
    /* Read faster than it moves, a counter gains one period's worth, whenever that is seen. */
    if (period_ns > read_gap_ns + read_gap_ns / 10) {
        bool on_time = llabs(time_ns - counter->moved_ns - period_ns) <= read_gap_ns * 5 / 4;
        bool period_is_precise = period_ns * counter->gap_count >= read_gap_ns * 10;
        return on_time && period_is_precise ? period_ns : 0;
    }
    bool too_soon = read_gap_ns < traits->period_ns - traits->period_ns / 10;
    if (!counter->waited)
        return too_soon ? 0 : read_gap_ns;
    /* One that is about as fast as the reads misses one of them now and then. */
    int64_t still_ns = time_ns - counter->moved_ns;
    bool has_missed_one =
        counter->has_moved && still_ns < read_gap_ns * 5 / 2 && period_ns < still_ns * 5 / 9;
    return has_missed_one && still_ns < UPDATE_SLACK_NS ? still_ns : 0;
}

static struct counter_step move(struct counter *counter, const struct counter_traits *traits,
                                uint64_t count, uint64_t gained, int64_t time_ns)
{
    if (!is_possible(counter, traits, gained, time_ns - counter->moved_ns))
        return restart(counter, COUNTER_JUMPED, count, time_ns);

    bool caught_up = counter->reads_behind > 0;
    bool stood_at_zero = traits->may_stand_still && !caught_up;
    learn_period(counter, time_ns - counter->moved_ns, time_ns - counter->read_ns);
    struct counter_step step = {
        .event = COUNTER_MOVED,
        .gained = gained,
        .from_ns = stood_at_zero ? counter->read_ns : counter->moved_ns,
        .span_ns = caught_up ? 0 : rate_span_ns(counter, traits, time_ns),
    };
    restart(counter, COUNTER_MOVED, count, time_ns);
    counter->has_moved = true;
    return step;
}

static struct counter_step stand_still(struct counter *counter, const struct counter_traits *traits,
                                       int64_t time_ns)
{
    struct counter_step step = {.event = COUNTER_STILL};
    if (traits->may_stand_still) {
        step = (struct counter_step){.event = COUNTER_MOVED,
                                     .from_ns = counter->read_ns,
                                     .span_ns = time_ns - counter->read_ns};
        counter->missed_read = false;
    }
    counter->waited = !traits->may_stand_still;
    counter->read_ns = time_ns;
    return step;
}

/* Keeping the highest value is the kernel's rule: taking the lower one would count time twice. */
static struct counter_step fall_behind(struct counter *counter, const struct counter_traits *traits,
                                       uint64_t count, int64_t time_ns)
{
    bool from_zero = count < counter->highest / 2 &&
                     is_possible(counter, traits, count, time_ns - counter->read_ns);
    bool for_good = counter->reads_behind >= PATIENCE_READS &&
                    time_ns - counter->behind_since_ns >= PATIENCE_NS;
    /* A way back from so far would be refused as a jump, so nothing can count twice. */
    bool is_far = !traits->catches_up && !is_possible(counter, traits, counter->highest - count,
                                                      time_ns - counter->read_ns);
    if (from_zero || for_good || is_far || counter->suspect)
        return restart(counter, COUNTER_RESET, count, time_ns);

    if (!counter->reads_behind)
        counter->behind_since_ns = time_ns;
    if (counter->reads_behind < PATIENCE_READS)
        counter->reads_behind++;
    counter->last = count;
    counter->read_ns = time_ns;
    return (struct counter_step){.event = COUNTER_BEHIND};
}

struct counter_step counter_advance(struct counter *counter, const struct counter_traits *traits,
                                    uint64_t count, int64_t time_ns)
{
    if (!counter->started || may_have_turned_unseen(counter, traits, time_ns))
        return restart(counter, COUNTER_STARTED, count, time_ns);
    if (count == counter->last)
        return stand_still(counter, traits, time_ns);
    if (count >= counter->highest)
        return move(counter, traits, count, count - counter->highest, time_ns);

    if (counter->highest <= traits->wrap) {
        uint64_t wrapped = traits->wrap - counter->highest + count;
        if (is_possible(counter, traits, wrapped, time_ns - counter->read_ns))
            return move(counter, traits, count, wrapped, time_ns);
    }
    return fall_behind(counter, traits, count, time_ns);
}
