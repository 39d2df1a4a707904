#include "formats/charts/markup.h"

#include <limits.h>
#include <string.h>

/* Without a locale to ask: scripts from Hangul on are mostly wide. */
static int width_of(uint32_t character)
{
    return character >= 0x1100 && character != REPLACEMENT_CHARACTER ? 2 : 1;
}

int markup_measure(const char *text)
{
    int width = 0;
    for (uint32_t character; *text; width += width_of(character))
        text += text_decode(text, &character);
    return width;
}

void markup_add_within(struct buffer *out, const char *text, int width)
{
    bool is_cut = markup_measure(text) > width;
    for (width -= is_cut; *text;) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        if ((width -= width_of(character)) < 0)
            break;
        /* XML allows neither controls nor U+FFFE and U+FFFF. */
        if (text_is_control(character) ||
            (character >= REPLACEMENT_CHARACTER && character <= 0xFFFF))
            buffer_add(out, "\xEF\xBF\xBD");
        else if (length == 1 && strchr("&<>\"'", *text))
            buffer_format(out, "&#%d;", *text);
        else
            buffer_add_bytes(out, text, length);
        text += length;
    }
    buffer_add(out, is_cut ? "…" : "");
}

void markup_add(struct buffer *out, const char *text)
{
    markup_add_within(out, text, INT_MAX);
}
