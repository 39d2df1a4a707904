#include <math.h>

#include "cli/tui/draw/draw.h"

enum {
    BAR_COLUMN = 15,
    FIGURE_WIDTH = 14,
    LEAST_LABEL_WIDTH = 12
};

/* A long label takes its room from the bar. */
static void draw_fact(const struct painter *painter, struct canvas *canvas, const struct fact *fact)
{
    int width = canvas->width, text_width = canvas_measure(fact->text);
    int label_width = canvas_measure(fact->label);
    int bar_column = max_int(BAR_COLUMN, label_width + 1);
    int bar_width = width - bar_column - max_int(FIGURE_WIDTH, text_width + 1);
    draw_text(painter, canvas, STYLE_LABEL, fact->label,
              min_int(label_width, max_int(width - text_width - 1, LEAST_LABEL_WIDTH)));
    canvas->column++;
    if (isfinite(fact->ratio) && bar_width >= 4) {
        canvas->column = bar_column;
        /* A clock at its top is no cause for concern, nor is a process's being all resident. */
        bool has_levels = fact->topic != TOPIC_CLOCKS &&
                          !(fact->topic == TOPIC_MEMORY && painter->view->client.identity);
        draw_bar(painter, canvas, has_levels ? style_of_level(fact->ratio) : STYLE_BAR, fact->ratio,
                 bar_width);
    }
    canvas_pad_to(canvas, STYLE_PLAIN, width - text_width);
    draw_text(painter, canvas, fact->is_alarm ? STYLE_NOTICE : STYLE_PLAIN, fact->text, text_width);
}

static void draw_topic(struct painter *painter, enum topic topic)
{
    const struct panel *panel = &painter->layout->panel;
    const struct topic_place *place = &panel->topics[topic];
    struct area area = panel->area;
    area.left += place->column * panel->fact_pitch;
    area.width = panel->fact_pitch - FACT_SPACING;
    struct canvas canvas = painter_canvas(painter, area);
    canvas.row = (int)panel->lines.count + place->row - painter->view->first_line;
    struct short_text more = short_text(" %d more, with i", place->left_out);
    if (place->left_out && canvas.row < canvas.height)
        painter_add_target(painter, &canvas, canvas.width, TARGET_KEY, 'i');
    else
        *more.text = '\0';
    canvas_put(&canvas, STYLE_STRONG, TOPIC_NAMES[topic]);
    canvas.column++;
    canvas_repeat(&canvas, STYLE_FAINT, painter_glyphs(painter)->baseline,
                  canvas.width - canvas.column - canvas_measure(more.text));
    canvas_put_line(&canvas, STYLE_FAINT, more.text);
    int end = canvas.row + place->count;
    ARRAY_EACH(const struct fact, fact, &panel->facts.list) {
        if (fact->topic != topic || canvas.row == end || !(fact->is_main || panel->has_all_facts))
            continue;
        draw_fact(painter, &canvas, fact);
        canvas_end_line(&canvas);
    }
}

static void draw_lines(const struct painter *painter)
{
    const struct panel *panel = &painter->layout->panel;
    struct canvas canvas = painter_canvas(painter, panel->area);
    canvas.row = -painter->view->first_line;
    ARRAY_EACH(const struct text_line, line, &panel->lines) {
        if (line->keys) {
            canvas.column = 1;
            canvas_put(&canvas, STYLE_STRONG, line->keys);
            canvas_pad_to(&canvas, STYLE_PLAIN, HELP_KEYS_WIDTH);
        }
        canvas_put_line(&canvas, line->style, line->text);
    }
}

void draw_panel(struct painter *painter)
{
    draw_lines(painter);
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        if (painter->layout->panel.topics[topic].count)
            draw_topic(painter, topic);
    }
}
