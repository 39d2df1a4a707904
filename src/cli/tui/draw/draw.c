#include "cli/tui/draw/draw.h"

#include <math.h>

const struct glyphs *painter_glyphs(const struct painter *painter)
{
    static const struct glyphs glyphs[] = {
        [ALPHABET_ASCII] = {"|", ":", ".", "|", "+", "+", "-", "^", "v", "+", "|-", "`-"},
        [ALPHABET_CONSOLE] = {"■", "-", "·", "│", "┤", "└", "─", "^", "v", "»", "├─", "└─"},
        [ALPHABET_FULL] = {"■", "▪", "·", "│", "┤", "└", "─", "▲", "▼", "…", "├─", "└─"},
    };
    return &glyphs[painter->alphabet];
}

enum style style_of_line(int line)
{
    return STYLE_SERIES + line < STYLE_COUNT ? STYLE_SERIES + line : STYLE_FAINT;
}

enum style style_of_blend(int line, int earlier_line)
{
    return STYLE_COUNT + line * (line - 1) / 2 + earlier_line;
}

/* Blue, amber and crimson, which differ for the colour-blind too. */
enum style style_of_level(double ratio)
{
    if (ratio >= 0.9)
        return style_of_line(3);
    return style_of_line(ratio >= 0.6);
}

struct canvas painter_canvas(const struct painter *painter, struct area area)
{
    struct canvas canvas = painter->screen;
    canvas.left = area.left;
    canvas.top = area.top;
    canvas.width = area.width;
    canvas.height = area.height;
    return canvas;
}

void painter_add_target(struct painter *painter, const struct canvas *canvas, int width,
                        enum target_kind kind, int argument)
{
    struct area area = {canvas->left + canvas->column, canvas->top + canvas->row, width, 1};
    ARRAY_APPEND(&painter->targets, &(struct target){area, kind, argument});
}

const struct target *painter_find_target(const struct painter *painter, int column, int row)
{
    ARRAY_EACH(const struct target, target, &painter->targets) {
        const struct area *area = &target->area;
        if (row == area->top && column >= area->left && column < area->left + area->width)
            return target;
    }
    return NULL;
}

/* An unknown ratio has no bar, as an empty one would say 0. */
void draw_bar(const struct painter *painter, struct canvas *canvas, enum style style, double ratio,
              int width)
{
    int end = canvas->column + width;
    if (isfinite(ratio)) {
        const struct glyphs *glyphs = painter_glyphs(painter);
        int halves = (int)lround(fmin(fmax(ratio, 0), 1) * width * 2);
        canvas_repeat(canvas, style, glyphs->bar_full, halves / 2);
        canvas_repeat(canvas, style, glyphs->bar_half, halves % 2);
        canvas_repeat(canvas, STYLE_FAINT, glyphs->bar_empty, width - (halves + 1) / 2);
    }
    canvas_pad_to(canvas, STYLE_PLAIN, end);
}

void draw_text(const struct painter *painter, struct canvas *canvas, enum style style,
               const char *text, int width)
{
    width = min_int(width, canvas->width - canvas->column);
    bool is_cut = width > 1 && text[canvas_fit(text, width)];
    canvas_cell(canvas, style, text, width - is_cut, false);
    if (is_cut)
        canvas_put(canvas, style, painter_glyphs(painter)->cut);
}
