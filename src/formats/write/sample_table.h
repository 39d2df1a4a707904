/* Samples as the rows of a CSV table. A column is added for each value when it is first seen. */
#pragma once

#include "base/buffer.h"
#include "base/index.h"
#include "model/snapshot.h"

enum sample_rows {
    ROW_PER_SAMPLE,
    ROW_PER_DEVICE,
    ROW_PER_CLIENT
};

enum {
    SAMPLE_TABLE_MOST_COLUMNS = 16384 /* as in a spreadsheet */
};

/* Set `rows`, and leave the rest zero. */
struct sample_table {
    enum sample_rows rows;
    bool is_fixed;             /* no column is added any more */
    const char *first_dropped; /* the title of a value that got no column */
    struct arena arena;
    struct index by_title;
    ARRAY(struct sample_column *) columns;
};

/* Adds the columns that later samples of this machine are likely to need, and fixes them. */
void sample_table_fix(struct sample_table *table, const struct erg_snapshot *first);

/* Each row ends with the last column that there is so far, and has no line break within. */
void sample_table_add_rows(struct sample_table *table, const struct erg_snapshot *snapshot,
                           struct buffer *out);

/* Adds the commas that such a row lacks, for the columns that came after it. */
void sample_table_pad_row(const struct sample_table *table, const char *row, struct buffer *out);

void sample_table_add_header(struct sample_table *table, struct buffer *out);
void sample_table_release(struct sample_table *table);
