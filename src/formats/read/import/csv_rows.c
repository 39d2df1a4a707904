#include "formats/read/import/csv_rows.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"

static bool has_open_quote(const char *line, char separator, bool is_open)
{
    for (const char *at = line; (at = strchr(at, '"')); at++) {
        bool is_doubled = at > line && at[-1] == '"';
        if (is_open || is_doubled || at == line || at[-1] == separator)
            is_open = !is_open;
    }
    return is_open;
}

static bool read_row(struct csv_rows *rows, struct text_input *input)
{
    const char *line = text_input_next(input, &(size_t){0});
    if (line && text_after(line, "sep="))
        line = text_input_next(input, &(size_t){0});
    if (!line)
        return false;
    const char *separator = strpbrk(line, ",;\t");
    if (!rows->separator)
        rows->separator = *(separator ? separator : ",");
    struct line_place place = input->place;
    buffer_clear(&rows->text);
    buffer_add(&rows->text, line);
    for (bool is_open = has_open_quote(line, rows->separator, false);
         is_open && rows->text.length <= LONGEST_LINE_BYTES &&
         (line = text_input_next_any(input, &(size_t){0}));
         is_open = has_open_quote(line, rows->separator, true))
        buffer_format(&rows->text, "\n%s", line);
    input->place = place;
    if (rows->text.failed || rows->text.length > LONGEST_LINE_BYTES)
        input->error = rows->text.failed ? ENOMEM : EFBIG;
    return !input->error;
}

/* In place. Gives where the next begins, or NULL. */
static char *cut_cell(char *cell, char separator)
{
    char *from = cell, *to = cell;
    bool was_quoted = *from == '"', is_quoted = was_quoted;
    for (from += is_quoted; *from && (is_quoted || *from != separator); from++) {
        if (is_quoted && *from == '"' && from[1] != '"')
            is_quoted = false;
        else
            *to++ = *(from += is_quoted && *from == '"');
    }
    char *next = *from ? from + 1 : NULL;
    *to = '\0';
    if (!was_quoted)
        text_trim_end(cell);
    return next;
}

bool csv_rows_next(struct csv_rows *rows, struct text_input *input)
{
    for (rows->count = 0; !rows->count && read_row(rows, input);) {
        size_t place = 0;
        for (char *cell = rows->text.bytes, *next; cell && place < CSV_MOST_CELLS; cell = next) {
            cell += strspn(cell, " ");
            next = cut_cell(cell, rows->separator);
            rows->cells[place++] = cell;
            rows->width = place;
            rows->count = *cell ? place : rows->count;
        }
    }
    return rows->count;
}

const char *csv_rows_text(const struct csv_rows *rows, size_t cell)
{
    return cell < rows->count ? rows->cells[cell] : "";
}

double csv_rows_number(const struct csv_rows *rows, size_t cell)
{
    char copy[64];
    const char *text = csv_rows_text(rows, cell);
    if (rows->separator != ',' && strchr(text, ',') && text_copy(copy, sizeof copy, text)) {
        copy[strcspn(copy, ",")] = '.';
        text = copy;
    }
    double number;
    return scan_real(&text, &number) && !*text ? number : NAN;
}

size_t csv_rows_find(const struct csv_rows *rows, const char *text)
{
    size_t cell = 0;
    while (cell < rows->count && strcasecmp(rows->cells[cell], text) != 0)
        cell++;
    return cell;
}
