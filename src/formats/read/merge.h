/*
 * Merges the marks of other recordings into a recording of power, by time, as if they had been
 * recorded with it. The first reading stores them in a temporary file. In the second, each batch is
 * passed on before the first sample that reaches it, so only one is in memory at a time.
 *
 * So a reader of marks gives its batches in the order of time, and a long call in pieces of about
 * a second. Its start names the host, and either the boot or `uses_wall_clock`.
 */
#pragma once

#include "formats/read/excerpt.h"
#include "formats/read/mark_store.h"
#include "formats/read/survey.h"

/* Each recording numbers its own paths. This gives the merged id for each, or MARK_ROOT. */
typedef ARRAY(uint32_t) path_ids;

/* The stored marks of one recording, while they are merged. */
struct mark_source {
    const struct recording *recording;
    path_ids ids;
    int64_t offset; /* of its next batch in the store */
    size_t batches_done;
    int64_t due_ns;   /* when that batch begins, by the marks' own clock */
    int64_t shift_ns; /* from that clock to the monotonic one */
};

/* Set the first, and leave the rest zero. */
struct merge {
    struct excerpt *excerpt; /* that gets the records */

    struct mark_store store;
    int error; /* a negative errno, if marks that were needed could not be had */

    /* The rest is of the present recording of power. */
    const struct recording *power; /* NULL if no marks meet it */
    struct arena arena;
    ARRAY(struct mark_source) sources;
    path_ids own_ids;
    struct index paths; /* the merged ids, by parent, kind, device and name */
};

/* In the first reading: keeps a batch of a recording that may turn out to have no samples. */
void merge_store(struct merge *merge, struct recording *recording, const struct record *record);

/* In the second reading: passes on the records of a recording, and the marks that meet it. */
void merge_begin(struct merge *merge, const struct recording *recording);
void merge_add(struct merge *merge, struct record *record);
void merge_end(struct merge *merge);

/* Gives false, once it has said why, if stored marks were needed and could not be had. */
bool merge_report(struct merge *merge);
void merge_release(struct merge *merge);
