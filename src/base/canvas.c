#include "base/canvas.h"

#include <limits.h>
#include <string.h>
#include <wchar.h>

struct glyph {
    char bytes[MB_LEN_MAX];
    size_t length;
    int width;
};

/* Moves *text past the character. */
static struct glyph next_glyph(const char **text)
{
    if (**text >= ' ' && **text <= '~')
        return (struct glyph){{*(*text)++}, 1, 1};
    uint32_t character;
    *text += text_decode(*text, &character);
    struct glyph glyph = {.width = text_is_control(character) ? -1 : wcwidth((wchar_t)character)};
    mbstate_t state = {0};
    if (glyph.width >= 0)
        glyph.length = wcrtomb(glyph.bytes, (wchar_t)character, &state);
    bool is_shown = glyph.width >= 0 && glyph.length != (size_t)-1;
    return is_shown ? glyph : (struct glyph){"?", 1, 1};
}

int canvas_measure(const char *text)
{
    int width = 0;
    while (*text)
        width += next_glyph(&text).width;
    return width;
}

size_t canvas_fit(const char *text, int width)
{
    const char *end = text;
    for (const char *next = text; *next && (width -= next_glyph(&next).width) >= 0;)
        end = next;
    return (size_t)(end - text);
}

size_t canvas_wrap(const char *text, int width)
{
    size_t length = canvas_fit(text, width < 2 ? 2 : width), at_space = length;
    while (text[length] && at_space && text[at_space] != ' ')
        at_space--;
    return text[length] && at_space ? at_space + 1 : length;
}

/* Characters of one style are sent together, as each call of `emit` is costly. */
struct batch {
    char bytes[512];
    size_t length;
    int width;
};

static void send_batch(struct canvas *canvas, enum style style, struct batch *batch)
{
    if (batch->length && canvas->row >= 0 && canvas->row < canvas->height)
        canvas->emit(canvas, style, batch->bytes, batch->length);
    canvas->column += batch->width;
    batch->length = 0;
    batch->width = 0;
}

/* Gives whether all of the text fits before `end_column`. */
static bool add_to_batch(struct canvas *canvas, enum style style, struct batch *batch,
                         const char *text, int end_column)
{
    while (*text) {
        struct glyph glyph = next_glyph(&text);
        if (canvas->column + batch->width + glyph.width > min_int(end_column, canvas->width))
            return false;
        if (batch->length + sizeof glyph.bytes > sizeof batch->bytes)
            send_batch(canvas, style, batch);
        memcpy(batch->bytes + batch->length, glyph.bytes, sizeof glyph.bytes);
        batch->length += glyph.length;
        batch->width += glyph.width;
    }
    return true;
}

static void put_until(struct canvas *canvas, enum style style, const char *text, int times,
                      int end_column)
{
    struct batch batch;
    batch.length = 0;
    batch.width = 0;
    while (times-- > 0 && add_to_batch(canvas, style, &batch, text, end_column))
        continue;
    send_batch(canvas, style, &batch);
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
    put_until(canvas, style, text, 1, canvas->width);
}

void canvas_format(struct canvas *canvas, enum style style, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    canvas_put(canvas, style, text);
}

void canvas_end_line(struct canvas *canvas)
{
    if (canvas->row < canvas->height)
        canvas->emit(canvas, STYLE_PLAIN, NULL, 0);
    canvas->row++;
    canvas->column = 0;
}

void canvas_put_line(struct canvas *canvas, enum style style, const char *text)
{
    canvas_put(canvas, style, text);
    canvas_end_line(canvas);
}

void canvas_repeat(struct canvas *canvas, enum style style, const char *glyph, int count)
{
    put_until(canvas, style, glyph, count, canvas->width);
}

void canvas_pad_to(struct canvas *canvas, enum style style, int column)
{
    if (!canvas->is_screen || style == STYLE_HEADER || style == STYLE_SELECTED)
        canvas_repeat(canvas, style, " ", column - canvas->column);
    else if (column > canvas->column)
        canvas->column = column;
}

void canvas_cell(struct canvas *canvas, enum style style, const char *text, int width, bool right)
{
    int end_column = canvas->column + width;
    if (right)
        canvas_pad_to(canvas, style, end_column - canvas_measure(text));
    put_until(canvas, style, text, 1, end_column);
    canvas_pad_to(canvas, style, end_column);
}

static void emit_text(struct canvas *canvas, enum style style, const char *bytes, size_t length)
{
    (void)style;
    struct buffer *text = canvas->text;
    if (bytes) {
        buffer_add_bytes(text, bytes, length);
        return;
    }
    while (text->length && text->bytes[text->length - 1] == ' ')
        text->length--;
    buffer_add(text, "\n");
}

struct canvas canvas_for_text(struct buffer *text, int width, int height)
{
    return (struct canvas){.width = width, .height = height, .emit = emit_text, .text = text};
}
