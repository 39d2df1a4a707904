/* What the GPUs drew in a period, and who held them. Prometheus and recordings both fill this. */
#pragma once

#include "analysis/clients.h"
#include "analysis/energy_series.h"
#include "base/duration.h"
#include "base/index.h"
#include "model/marks.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define INDEX_EACH(type, entry, index)                                                             \
    for (size_t slot = 0; slot < (index)->slot_count; slot++)                                      \
        for (type *entry = (index)->slots[slot].value; entry; entry = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

enum bill_by {
    BY_USER,
    BY_JOB,
    BY_POD,
    BY_NAMESPACE,
    BY_CONTAINER,
    BY_NODE,
    BY_COUNT
};

extern const char *const BILL_BY_NAMES[BY_COUNT];

enum figure {
    FIGURE_HELD_J,
    FIGURE_WASTED_J,
    FIGURE_HELD_S,
    FIGURE_BUSY_S,
    HOLDER_FIGURE_COUNT, /* only a node has the rest */
    FIGURE_DRAWN_J = HOLDER_FIGURE_COUNT,
    FIGURE_UNMEASURED_S,
    FIGURE_COUNT
};

/* A text is NULL where it is not known. */
struct holder {
    const char *user;
    const char *job;
    const char *pod_uid;
    const char *pod_namespace;
    const char *pod_name;
    const char *container_id;
    const char *container_name;
    bool is_overflow; /* `serve` had no room for its name */
};

/* In the order of a bill's lines. */
enum row_kind {
    ROW_NAMED,
    ROW_OVERFLOW,
    ROW_UNKNOWN,
    ROW_UNHELD,
    ROW_TOTAL
};

struct bill_row {
    enum row_kind kind;
    const char *name;
    const char *id;               /* of a pod or a container, whose names are used again */
    const char *user;             /* of a job, whose number is used again */
    double figures[FIGURE_COUNT]; /* NaN where unknown */
};

struct bill_node {
    struct bill_row row;
    coverage known;                        /* the time of which there is data, since 1970 */
    bool has_cpu_on_rail, has_soc_on_rail; /* of its GPU, as on a Jetson */
};

struct bill_gap {
    const char *node;
    struct time_range time;
};

/* Real machines and simulated ones have a ledger each, so that no sum mixes them. */
struct ledger {
    struct index holders;
    struct index nodes;
    struct bill_row overflow;
    double early_s;   /* of nodes, before the period, that is in it as no scrape ended it */
    double undated_j; /* that was counted before the first scrape, and is left out */
};

/* Set `by` and `period`, and leave the rest zero. Without memory the arena fails. */
struct bill {
    enum bill_by by;
    struct time_range period; /* an end of 0 is that of the data */
    int64_t now_ns;           /* if it is before the period's end; else 0 */
    struct arena arena;
    struct ledger real, simulated;

    /* bill_finish() gives these. */
    bool is_simulated;
    size_t node_count;
    ARRAY(const struct bill_row *) rows; /* they add up to the total */
    struct bill_row unknown, unheld, total;
    ARRAY(struct bill_gap) gaps; /* the longest first */
    double gap_s;
    text_list notes;
};

static inline struct ledger *bill_ledger(struct bill *bill, bool is_simulated)
{
    return is_simulated ? &bill->simulated : &bill->real;
}

/* In seconds since 1970; NaN is open. Gives an exit status, once it has said what is wrong. */
int bill_set_period(struct bill *bill, double from_s, double to_s);

/* NULL for a holder that has no such name, as what no row has is found from the nodes' sums. */
struct bill_row *bill_find_holder(struct bill *bill, struct ledger *ledger,
                                  const struct holder *holder);
struct bill_node *bill_find_node(struct bill *bill, struct ledger *ledger, const char *host);

void bill_row_add(struct bill_row *row, enum figure figure, double amount);
void bill_node_cover(struct bill *bill, struct bill_node *node, struct time_range time);

void bill_add_note(struct bill *bill, const char *note);

void bill_finish(struct bill *bill);
void bill_release(struct bill *bill);

/* What the row is charged for, and the part of that in which nobody held the GPUs. */
double bill_row_energy_j(const struct bill_row *row);
double bill_row_unheld_j(const struct bill_row *row);

/* In the local zone: "2026-03-01 00:00:00 +01:00", or for a program RFC 3339. */
struct short_text bill_date(int64_t time_ns, bool is_for_program);
