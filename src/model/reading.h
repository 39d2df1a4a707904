/* What a source reports of one device at one instant: values, and counters that are still raw. */
#pragma once

#include <stdint.h>

#include "model/counter.h"
#include "model/snapshot.h"

/*
 * The metric is scale * (change of count) / (change of clock). For a list, such as the throttle
 * reasons, `label` is on the list whenever the count has changed.
 */
struct raw_counter {
    enum metric metric;
    const char *label;
    uint64_t count;
    uint64_t clock; /* nanoseconds, or the cycles that `count` is a share of */
    uint64_t turn;  /* of a hidden register behind `count`, in those cycles; else 0 */
    int64_t time_ns;
    double scale;
    bool starts_at_zero; /* the driver leaves it out until it first moves */
    unsigned term_count; /* of a sum that falls when one of its terms leaves; else 0 */
};

/* One whose clock is the time of its reading. */
static inline struct raw_counter counter_in_time(enum metric metric, const char *label,
                                                 uint64_t count, int64_t time_ns, double scale)
{
    uint64_t clock = (uint64_t)time_ns;
    return (struct raw_counter){metric, label, count, clock, .time_ns = time_ns, .scale = scale};
}

/* The counters of one device or one client. */
typedef ARRAY(struct raw_counter) raw_counters;

/*
 * A device's draw is the sum of its parts, and most have only PART_MAIN. Of the domains given for
 * one part, the first that works is used. A PART_DETAIL domain is shown and never added.
 */
enum {
    PART_DETAIL = -1,
    PART_MAIN = 0,
    PART_LIMIT = 8
};

/* The mean power from the end of the one before until `end_ns`. */
struct raw_power {
    int64_t end_ns;
    double watts;
};

/* One energy domain. If it has both a counter and a power, the counter must agree to be used. */
struct raw_energy {
    const char *domain;
    int part;
    int64_t time_ns;
    bool has_count;
    uint64_t count;
    double joules_per_count;
    struct counter_traits traits;
    bool has_power;
    bool power_is_mean; /* since the reading before */
    double power_w;
    int64_t filter_ns; /* the time constant with which `power_w` follows the true power; or 0 */
    double step_w;     /* that `power_w` is rounded to, where that is coarse; or 0 */

    /* Where the counter may be read only now and then, `shape` has the power in between. */
    bool is_paced;
    ARRAY(struct raw_power) shape; /* in the reading's arena */
    int64_t shape_period_ns;       /* how often that sensor moves */
    int64_t window_ns;             /* that each of its readings is the mean of */
};

struct raw_client {
    uint64_t key;   /* first, to be found by it; the same in each reading, unique on the device */
    uint64_t owner; /* changes when another process takes the client over */
    bool excluded;  /* outside the process tree that was asked for */
    bool load_unknown;  /* it has work that its engine counters do not see */
    bool serves_others; /* see struct erg_client */
    struct erg_values values;
    raw_counters counters;
};

/* How far the clients' engine counters, added up, give the device's load. */
enum client_view {
    CLIENTS_NO_LOAD, /* the driver counts no time by client */
    CLIENTS_SOME,
    CLIENTS_ALL,
};

struct reading {
    struct arena arena;
    int64_t time_ns;
    enum device_state state;
    uint64_t epoch;         /* changes when the device has lost power, and its counters with it */
    int64_t energy_due_ns;  /* a read for energy alone would find nothing new before then */
    int64_t sleep_delay_ns; /* left alone for this long it falls asleep; 0 if it never does */
    size_t holder_count;    /* open descriptors, known even while clients cannot be read */
    enum client_view client_view;
    double load_notes_per_s; /* where the driver only samples which client is running; else 0 */
    double load_window_s;    /* that its figures for the clients cover */
    struct erg_values values;
    raw_counters counters;
    ARRAY(struct raw_energy) energies;
    ARRAY(struct raw_client) clients;
    missing_readings missing;
};

/* Empties the reading for another use. All zeroes is a reading that can be cleared. */
void reading_clear(struct reading *reading, int64_t time_ns);

/* The first figure for a value stands, so fallbacks come later. An absurd one is noted as missing.
 */
void reading_put(struct reading *reading, enum metric metric, const char *label, double number);

/* These copy what they are given, strings too. */
void reading_put_counter(struct reading *reading, raw_counters *counters,
                         const struct raw_counter *counter);
void reading_put_energy(struct reading *reading, const struct raw_energy *energy);
void reading_put_missing(struct reading *reading, const struct missing_reading *missing);

/* For a value that is missing for a cause that has no remedy. */
void reading_put_cause(struct reading *reading, enum metric metric, const char *label,
                       const char *cause);

/* NULL without memory. Older clients may move. */
struct raw_client *reading_add_client(struct reading *reading, uint64_t key);

/* One that is not listed yet, for a client that may turn out to be gone or a repeat. */
struct raw_client reading_draft_client(struct reading *reading, uint64_t key);

/* How many of the client's counters are of an engine's load. */
size_t raw_client_count_engines(const struct raw_client *client);

/* Records that reading `path` failed. `remedy` is given only if permission was the cause. */
void reading_put_failure(struct reading *reading, enum metric metric, const char *label,
                         const char *path, int error, const char *remedy);
