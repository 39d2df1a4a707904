/* The list of hosts, or of their users or jobs: chosen, added up and sorted. */
#pragma once

#include "cli/tui/state/view.h"
#include "formats/write/table.h"

enum host_column {
    HOST_NAME,
    HOST_STATE,
    HOST_FREE,
    HOST_MAP,
    HOST_HELD,
    HOST_IDLE,
    HOST_SHARED,
    HOST_MODEL,
    HOST_LOAD,
    HOST_LOAD_BAR,
    HOST_MEMORY,
    HOST_POWER,
    HOST_ENERGY,
    HOST_USERS,
    HOST_JOBS,
    HOST_HOSTS,
    HOST_COLUMN_COUNT
};

extern const struct table_column HOST_COLUMNS[HOST_COLUMN_COUNT];

/* The text is NULL where there is none, and the number NaN. */
struct host_cell {
    const char *text;
    double number;
};

/* It has its own texts, so it outlives the samples. */
struct host_row {
    struct host *host;  /* NULL for a group, and for the total */
    const char *remark; /* in place of the figures of a host that has none; or NULL */
    bool is_marked;     /* its state deserves a look */
    struct host_cell cells[HOST_COLUMN_COUNT];
    struct host_cell order; /* that it is sorted by */
};

/* All zeroes lists the hosts by name. */
struct host_rows {
    struct arena arena;
    ARRAY(struct host_row) list;
    struct host_row total;
    /* Of the hosts that pass the filter: */
    int host_count;
    int up_count;
    int gpu_count;
    int free_count;
    bool is_simulated;

    enum grouping grouping;           /* none, by user or by job */
    char within_group[VIEW_TEXT_MAX]; /* only its hosts are listed; or "" */
    enum host_column sort;
    bool is_descending;
    uint64_t selected_hash; /* of its name; 0 until the user has moved */
    int selected;
    int first_row;
};

void host_rows_build(struct view *view);
void host_rows_select(struct host_rows *rows, int index);

/* Whether its rows are users or jobs. */
bool host_rows_have_groups(const struct host_rows *rows);
bool host_rows_have_column(const struct host_rows *rows, enum host_column column);
const char *host_rows_title(const struct host_rows *rows, enum host_column column);
