/* A table whose columns are as wide as their contents. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/canvas.h"

enum {
    TABLE_COLUMN_LIMIT = 32
};

struct table_column {
    const char *title;
    bool right;
    int importance;   /* on a narrow canvas the least important go first; 0 never goes */
    const char *note; /* a sentence under the table, if the column is shown */
};

/* All zeroes but the columns is empty. */
struct table {
    const struct table_column *columns;
    size_t column_count;
    struct arena arena;
    text_list cells;          /* row by row */
    bool keeps_empty_columns; /* those with only dashes */
    bool omits_notes;         /* as a table above has given them */
};

/* Adds the next cell. NULL is shown as a dash. */
void table_add(struct table *table, const char *text);

/* Draws the table, and releases it. */
void table_draw(struct table *table, struct canvas *canvas);

/* Gives the width 0 to the least important columns, until the rest fit. The last may be cut. */
void table_fit(const struct table_column *columns, size_t count, int gap, int available,
               int *widths);
