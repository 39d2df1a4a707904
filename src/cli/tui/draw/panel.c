#include <math.h>

#include "cli/tui/draw/draw.h"

enum {
    BAR_COLUMN = 15,
    FIGURE_WIDTH = 14,
    LEAST_LABEL_WIDTH = 12
};

static void draw_fact(const struct painter *painter, struct canvas *canvas, const struct fact *fact)
{
    int width = canvas->width, text_width = canvas_measure(fact->text);
    int label_width = canvas_measure(fact->label);
    int bar_width = width - BAR_COLUMN - FIGURE_WIDTH;
    bool has_bar = isfinite(fact->ratio) && bar_width >= 4 && text_width < FIGURE_WIDTH;
    int room = has_bar ? BAR_COLUMN - 1 : width - text_width - 1;
    draw_text(painter, canvas, STYLE_LABEL, fact->label,
              min_int(label_width, max_int(room, LEAST_LABEL_WIDTH)));
    canvas->column++;
    if (has_bar) {
        canvas->column = BAR_COLUMN;
        draw_bar(painter, canvas, fact->ratio, bar_width);
    }
    canvas_pad_to(canvas, STYLE_PLAIN, width - text_width);
    draw_text(painter, canvas, fact->is_alarm ? STYLE_NOTICE : STYLE_PLAIN, fact->text, text_width);
}

static struct canvas place_fact(const struct painter *painter, int place)
{
    const struct panel *panel = &painter->layout->panel;
    struct area area = panel->area;
    area.left += place / panel->fact_rows * panel->fact_pitch;
    area.width = panel->fact_pitch - FACT_SPACING;
    struct canvas canvas = painter_canvas(painter, area);
    canvas.row = (int)panel->lines.count + place % panel->fact_rows - painter->view->first_line;
    return canvas;
}

static void draw_lines(const struct painter *painter)
{
    const struct panel *panel = &painter->layout->panel;
    struct canvas canvas = painter_canvas(painter, panel->area);
    canvas.row = -painter->view->first_line;
    ARRAY_EACH(const struct text_line, line, &panel->lines) {
        if (line->keys) {
            canvas.column = 1;
            canvas_cell(&canvas, STYLE_STRONG, line->keys, HELP_KEYS_WIDTH - 1, false);
        }
        canvas_put_line(&canvas, line->style, line->text);
    }
}

void draw_panel(struct painter *painter)
{
    const struct panel *panel = &painter->layout->panel;
    int count = (int)panel->facts.list.count;
    draw_lines(painter);
    for (int i = 0; i < count; i++) {
        struct canvas canvas = place_fact(painter, i);
        draw_fact(painter, &canvas, &panel->facts.list.items[i]);
    }
    if (panel->facts_left_out && panel->fact_rows) {
        struct canvas canvas = place_fact(painter, count);
        painter_add_target(painter, &canvas, canvas.width, TARGET_KEY, 'i');
        canvas_format(&canvas, STYLE_FAINT, "and %d more, with i", panel->facts_left_out);
    }
}
