/* The rows of the client table: chosen, grouped and sorted. */
#pragma once

#include "cli/tui/state/preferences.h"
#include "formats/write/human.h"

struct client_row {
    uint64_t identity; /* of the client or the group */
    const struct erg_values *values;
    const struct erg_device *device; /* NULL for a group of several clients */
    uint64_t client;                 /* the identity of its first client */
    size_t client_count;             /* 0 for a parent in a tree that uses no GPU itself */
    int depth;                       /* in a tree */
    uint32_t open_branches;          /* bit N is set if a later row at depth N + 1 follows on */
    /* What it is sorted by: */
    double number;
    const char *text;
    double memory_bytes;
};

/* All zeroes is empty. The rows point into the snapshot. */
struct client_rows {
    ARRAY(struct client_row) list;
    size_t process_count; /* before the filter */
    size_t matching_count;
    struct arena arena;
};

struct view;

/* Lists the clients that the view asks for, of the sample that it shows. */
void rows_build(struct client_rows *rows, const struct view *view);

/* Puts rows of processes under their parents, and adds those that are missing. */
void rows_make_tree(struct client_rows *rows);
void rows_release(struct client_rows *rows);

/* The text may be kept in `room`. */
const char *row_cell(const struct client_row *row, const struct column_id *column,
                     struct human_text *room);

/* Its command line, or else what is known in place of one. */
const char *client_command(const struct erg_values *client, struct human_text *room);
