#include "formats/write/markdown.h"

#include <string.h>

#include "formats/write/table.h"

/* Each of the `special` characters becomes a numeric reference, which is never taken for markup. */
static void add_text(struct buffer *out, const char *text, const char *special)
{
    for (size_t length; *text; text += length) {
        uint32_t character;
        length = text_decode(text, &character);
        if (text_is_control(character) || character == REPLACEMENT_CHARACTER)
            buffer_add(out, "?");
        else if (character < 0x80 && strchr(special, *text))
            buffer_format(out, "&#%d;", *text);
        else
            buffer_add_bytes(out, text, length);
    }
}

static const char MARKUP[] = "\\`*_~[]<>&|$@#";

/* In code, GitHub makes no link of an address, a name after @ or a number after #. */
static void add_code(struct buffer *out, const char *text)
{
    bool is_simple = *text && !strpbrk(text, "`|");
    buffer_add(out, is_simple ? "` " : "<code>");
    add_text(out, text, is_simple ? "" : MARKUP);
    buffer_add(out, is_simple ? " `" : "</code>");
}

static void emit_line(struct canvas *canvas, const char *text)
{
    struct buffer *out = canvas->text;
    while (*text) {
        size_t length = strcspn(text, " ");
        struct buffer word = {0};
        buffer_add_bytes(&word, text, length);
        if (strpbrk(buffer_text(&word), "@#") || strstr(buffer_text(&word), "://") ||
            strstr(buffer_text(&word), "www."))
            add_code(out, buffer_text(&word));
        else
            add_text(out, buffer_text(&word), MARKUP);
        out->failed |= word.failed;
        buffer_release(&word);
        text += length + (text[length] == ' ');
        buffer_add(out, *text ? " " : "\n\n");
    }
}

static void emit_table(struct canvas *canvas, const struct table *table)
{
    struct buffer *out = canvas->text;
    for (size_t i = 0; i < table->column_count; i++)
        buffer_format(out, "| %s ", table->columns[i].title);
    buffer_add(out, "|\n");
    for (size_t i = 0; i < table->column_count; i++)
        buffer_add(out, table->columns[i].right ? "|--:" : "|:--");
    buffer_add(out, "|\n");
    for (size_t i = 0, column = 0; i < table->cells.count; i++) {
        bool is_last = column + 1 == table->column_count;
        buffer_add(out, "| ");
        if (is_last && !table->columns[column].right)
            add_code(out, table->cells.items[i]);
        else
            add_text(out, table->cells.items[i], MARKUP);
        buffer_add(out, is_last ? " |\n" : " ");
        column = is_last ? 0 : column + 1;
    }
    buffer_add(out, "\n");
    for (size_t i = 0; i < table->column_count && !table->omits_notes; i++) {
        if (table->columns[i].note)
            emit_line(canvas, table->columns[i].note);
    }
    out->failed |= table->arena.failed;
}

struct canvas canvas_for_markdown(struct buffer *text)
{
    return (struct canvas){.emit_line = emit_line, .emit_table = emit_table, .text = text};
}
