#include "formats/read/import/csv_rows.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/parse.h"

/* Copies a quoted text, which may go on in further lines, and gives what follows its end. */
static const char *add_quoted(struct buffer *out, struct text_input *input, const char *text)
{
    while (text && out->length <= LONGEST_LINE_BYTES) {
        size_t length = strcspn(text, "\"");
        bool is_doubled = text[length] && text[length + 1] == '"';
        buffer_add_bytes(out, text, length + is_doubled);
        if (is_doubled)
            text += length + 2;
        else if (text[length])
            return text + length + 1;
        else if ((text = text_input_next_any(input, &(size_t){0})))
            buffer_add(out, "\n");
    }
    return "";
}

/* Whether the quote at the start has a partner that ends a cell of the same line. */
static bool is_closed(const char *text, const char *separator)
{
    do
        text = strchr(text + 1, '"');
    while (text && *++text == '"');
    if (!text)
        return false;
    text += strspn(text, " \r");
    return !*text || *text == *separator;
}

/* Gives where the next cell begins, or NULL. */
static const char *add_cell(struct csv_rows *rows, struct text_input *input, const char *text)
{
    size_t start = rows->text.length;
    text += strspn(text, " ");
    if (*text == '"' && (!rows->has_bare_text || is_closed(text, rows->separator)))
        text = add_quoted(&rows->text, input, text + 1);
    size_t length = strcspn(text, rows->separator), kept = length;
    while (kept && strchr(" \t\r", text[kept - 1]))
        kept--;
    buffer_add_bytes(&rows->text, text, kept);
    if (rows->width < CSV_MOST_CELLS) {
        rows->starts[rows->width++] = start;
        if (rows->text.length > start)
            rows->count = rows->width;
    }
    buffer_add_bytes(&rows->text, "", 1);
    return text[length] ? text + length + 1 : NULL;
}

bool csv_rows_next(struct csv_rows *rows, struct text_input *input)
{
    rows->count = 0;
    for (const char *text; !rows->count && (text = text_input_next(input, &(size_t){0}));) {
        if (text_after(text, "sep="))
            continue;
        const char *separator = strpbrk(text, ",;\t");
        if (!*rows->separator)
            *rows->separator = *(separator ? separator : ",");
        struct line_place place = input->place;
        buffer_clear(&rows->text);
        for (rows->width = 0; text;)
            text = add_cell(rows, input, text);
        input->place = place;
        if (rows->text.failed || rows->text.length > LONGEST_LINE_BYTES) {
            input->error = rows->text.failed ? ENOMEM : EFBIG;
            return false;
        }
    }
    return rows->count && !input->error;
}

void csv_rows_join_first(struct csv_rows *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        rows->text.bytes[rows->starts[1] - 1] = *rows->separator;
        array_remove(rows->starts, &rows->width, sizeof *rows->starts, 1, 1);
        rows->count--;
    }
}

const char *csv_rows_text(const struct csv_rows *rows, size_t cell)
{
    return cell < rows->count ? rows->text.bytes + rows->starts[cell] : "";
}

double csv_rows_amount(const struct csv_rows *rows, size_t cell, const char *unit)
{
    char copy[64];
    const char *text = csv_rows_text(rows, cell);
    if (*rows->separator != ',' && strchr(text, ',') && text_copy(copy, sizeof copy, text)) {
        copy[strcspn(copy, ",")] = '.';
        text = copy;
    }
    double number;
    if (!scan_real(&text, &number))
        return NAN;
    return !*text || text_equal(text_skip_blanks(text), unit) ? number : NAN;
}

double csv_rows_number(const struct csv_rows *rows, size_t cell)
{
    return csv_rows_amount(rows, cell, NULL);
}

size_t csv_rows_find(const struct csv_rows *rows, const char *text)
{
    size_t cell = 0;
    while (cell < rows->count && strcasecmp(csv_rows_text(rows, cell), text) != 0)
        cell++;
    return cell;
}
