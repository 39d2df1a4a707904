/*
 * All arithmetic on counters that only grow: wraps, resets, steps backwards, stalls and jumps.
 * Sources hand over raw counts and do none of this.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a source knows about a counter. Zero is "unknown" or "none" in each field. */
struct counter_traits {
    uint64_t wrap;        /* it returns to 0 here */
    uint64_t turn;        /* a hidden register turns over here, unnoticed if nobody reads in time */
    double most_per_s;    /* it cannot grow faster */
    int64_t period_ns;    /* how often it is expected to move; the true period is measured */
    bool may_stand_still; /* no movement means a true zero, not a sensor that has yet to update */
    bool catches_up;      /* however far it falls, it will pass its highest value again */
};

enum counter_event {
    COUNTER_STARTED, /* a first sighting, or one after too long a silence */
    COUNTER_STILL,
    COUNTER_MOVED,
    COUNTER_BEHIND, /* below its highest value, which it is expected to pass again */
    COUNTER_RESET,
    COUNTER_JUMPED, /* by more than is possible; not believed */
};

struct counter_step {
    enum counter_event event;
    /* For COUNTER_MOVED: */
    uint64_t gained;
    int64_t from_ns; /* `gained` came between then and now */
    int64_t span_ns; /* gained / span is the present rate; 0 if there was a gap, and so no rate */
};

/* All zeroes is a counter that has not been seen. */
struct counter {
    uint64_t highest;
    uint64_t last;
    int64_t read_ns;
    int64_t moved_ns;
    int64_t behind_since_ns;
    int64_t mean_gap_ns; /* between moves */
    uint16_t waits;      /* a bit for each recent move: it was seen standing still before it */
    uint8_t gap_count;
    uint8_t reads_behind;
    bool started;
    bool has_moved; /* since it was last started */
    bool waited;
    bool was_read_late; /* at its latest move */
    bool missed_read;
    bool suspect; /* `highest` comes from a jump */
};

struct counter_step counter_advance(struct counter *counter, const struct counter_traits *traits,
                                    uint64_t count, int64_t time_ns);

/* A read was due and did not happen, so the next gain spans more than one interval. */
void counter_note_missed_read(struct counter *counter);

/* How often the counter moves, where that is slower than it is read; else 0. */
int64_t counter_period_ns(const struct counter *counter);
