/* The rows of a CSV file, as a program writes it or a spreadsheet saves it again. */
#pragma once

#include "formats/read/text_input.h"

enum {
    CSV_MOST_CELLS = 256
};

/* All zeroes is ready. The first row decides between commas, semicolons and tabs. */
struct csv_rows {
    char separator[2];
    /* The writer quotes nothing, though a spreadsheet may have. An unclosed quote is then text. */
    bool has_bare_text;
    struct buffer text; /* the cells of the row, each with a terminator */
    size_t starts[CSV_MOST_CELLS];
    size_t width;
    size_t count; /* without empty cells at the end */
};

/* False at the end. */
bool csv_rows_next(struct csv_rows *rows, struct text_input *input);

/* Makes one cell of the first `count`, for a text whose commas were not quoted. */
void csv_rows_join_first(struct csv_rows *rows, size_t count);

/* "" beyond the last. */
const char *csv_rows_text(const struct csv_rows *rows, size_t cell);

/* NaN unless it is a number. Where commas do not separate, one may be the decimal point. */
double csv_rows_number(const struct csv_rows *rows, size_t cell);
/* The same for a number that its unit may follow. */
double csv_rows_amount(const struct csv_rows *rows, size_t cell, const char *unit);

/* `count` if no cell is that text. */
size_t csv_rows_find(const struct csv_rows *rows, const char *text);
