/* The rows of `nvidia-smi --query-gpu --format=csv` and of `nvidia-smi dmon`: one GPU at one time.
 */
#pragma once

#include "formats/read/import/polled.h"

enum smi_text {
    /* These tell GPUs apart, and the earlier the better. */
    SMI_UUID,
    SMI_ADDRESS,
    SMI_INDEX,

    SMI_SERIAL, /* of a board, which may have two GPUs, and 0 on many */
    SMI_NAME,
    SMI_DRIVER_VERSION,
    SMI_REASONS,
    SMI_HOST,
    SMI_DATE,
    SMI_TIME,
    SMI_TEXT_COUNT
};

enum {
    SMI_MOST_FIGURES = 32
};

struct smi_row {
    char texts[SMI_TEXT_COUNT][64]; /* "" where it has none */
    double figures[SMI_MOST_FIGURES];
    struct log_time time;
    struct line_place place;
    bool follows_header;
};

/* Where the header puts each text and figure: its cell plus 1, or 0. All zeroes is no header yet.
 */
struct smi_columns {
    size_t texts[SMI_TEXT_COUNT];
    size_t figures[SMI_MOST_FIGURES];
    size_t count;
    char first_title[64];
    size_t last_cell_tail; /* what followed the whole digits of the latest row's last cell */
};

/* Whether the start of a file has the header of either kind, and whether it may be rows without. */
bool smi_has_header(const char *start);
bool smi_may_be_rows(const char *start);
bool smi_is_other_output(const char *start); /* its table, -q or pmon */

/* Takes the header from --columns, if that was given. False once the reader has failed. */
bool smi_rows_start(struct smi_columns *columns, struct csv_rows *cells, struct reader *reader);

/* False at the end, and once the reader has failed. */
bool smi_rows_next(struct smi_columns *columns, struct csv_rows *cells, struct reader *reader,
                   struct smi_row *row);

double smi_row_power_w(const struct smi_row *row); /* NaN for none */

/* Whether that figure changes so slowly that it tells a GPU from its neighbours. */
bool smi_figure_marks_gpu(size_t figure);

void smi_row_describe(const struct smi_row *row, struct erg_values *gpu);
