#include "formats/write/csv.h"

#include <math.h>
#include <string.h>

static void separate(struct buffer *out)
{
    if (out->length && out->bytes[out->length - 1] != '\n')
        buffer_add(out, ",");
}

/* Line breaks and other controls would reach the terminal of whoever prints the file. */
void csv_text(struct buffer *out, const char *text)
{
    separate(out);
    text = text ? text : "";
    const char *first = text + strspn(text, " \t\r\n");
    buffer_add(out, *first && strchr("=+-@", *first) ? "\"'" : "\"");
    while (*text) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        if (character == REPLACEMENT_CHARACTER || text_is_control(character))
            buffer_add(out, "\xEF\xBF\xBD");
        else if (character == '"')
            buffer_add(out, "\"\"");
        else
            buffer_add_bytes(out, text, length);
        text += length;
    }
    buffer_add(out, "\"");
}

void csv_number(struct buffer *out, double number, int decimals)
{
    separate(out);
    if (isfinite(number))
        buffer_add_number(out, number, decimals);
}

void csv_whole(struct buffer *out, int64_t number)
{
    separate(out);
    buffer_format(out, "%lld", (long long)number);
}

void csv_end_row(struct buffer *out)
{
    buffer_add(out, "\n");
}
