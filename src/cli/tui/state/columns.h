/*
 * The columns of the client table. A column appears with its first value, and none leaves or
 * narrows afterwards, so that the table stands still.
 */
#pragma once

#include "cli/tui/state/preferences.h"
#include "formats/write/table.h"

struct client_column {
    struct column_id id;
    char title[LABEL_MAX];
    int width;
    int importance; /* as in struct table_column */
    int order;      /* from the left */
    bool is_text;
};

/* All zeroes is empty. */
struct client_columns {
    struct client_column items[TABLE_COLUMN_LIMIT];
    size_t count;
};

/* Adds and widens columns for these clients. */
void columns_update(struct client_columns *columns, const struct erg_snapshot *snapshot);

/* Those that make sense for rows of single clients, or of groups. */
struct client_columns columns_for(const struct client_columns *all, bool has_groups);

/* Pods and containers are passed over until some client has been in one. */
enum grouping columns_next_grouping(const struct client_columns *columns, enum grouping grouping);

/* A pod or a container is shown by its name, if the client has that, and else by its id. */
enum metric column_shown_metric(const struct erg_values *client, enum metric metric);

/* Both give a place among the columns, or -1. */
int columns_find(const struct client_columns *columns, const struct column_id *id);
int columns_find_main_pool(const struct client_columns *columns);
