#include <string.h>

#include "cli/tui/draw/draw.h"

/* Part of a number would be another number, so the table ends before one that would be cut. */
static bool has_room(const struct canvas *canvas, const struct client_column *column, int width)
{
    return canvas->column + (column->is_text ? 2 : width) <= canvas->width;
}

static void draw_cell(const struct painter *painter, struct canvas *canvas, enum style style,
                      size_t column, const char *text)
{
    int width = painter->layout->client_grid.widths[column];
    if (painter->view->columns.items[column].is_text)
        draw_text(painter, canvas, style, text, width);
    else
        canvas_cell(canvas, style, canvas_measure(text) > width ? "###" : text, width, true);
    canvas_pad_to(canvas, style, canvas->column + painter->layout->client_grid.spacing);
}

static void draw_titles(struct painter *painter, struct canvas *canvas)
{
    const struct view *view = painter->view;
    const struct glyphs *glyphs = painter_glyphs(painter);
    for (size_t i = 0; i < view->columns.count; i++) {
        const struct client_column *column = &view->columns.items[i];
        int width = painter->layout->client_grid.widths[i];
        if (!width)
            continue;
        if (!has_room(canvas, column, width))
            break;
        const char *sign = "";
        if (canvas->is_screen && column_id_equal(&column->id, &view->sort))
            sign = view->preferences.is_descending ? glyphs->falling : glyphs->rising;
        painter_add_target(painter, canvas, width, TARGET_COLUMN, (int)i);
        draw_cell(painter, canvas, STYLE_HEADER, i,
                  column->is_text ? TEXT("%s%s", column->title, sign)
                                  : TEXT("%s%s", sign, column->title));
    }
    if (canvas->is_screen)
        canvas_pad_to(canvas, STYLE_HEADER, canvas->width);
    canvas_end_line(canvas);
}

static bool is_nothing(const char *text)
{
    text += *text == '~';
    return !strcmp(text, "-") || !strcmp(text, "0%") || !strcmp(text, "0 B");
}

static void draw_branches(const struct painter *painter, struct canvas *canvas, enum style style,
                          const struct client_row *row)
{
    const struct glyphs *glyphs = painter_glyphs(painter);
    for (int level = 0; level < row->depth; level++) {
        bool goes_on = row->open_branches >> level & 1;
        if (level + 1 == row->depth)
            canvas_cell(canvas, style, goes_on ? glyphs->branch : glyphs->last_branch, 3, false);
        else
            canvas_cell(canvas, style, goes_on ? glyphs->axis : "", 3, false);
    }
}

static void draw_row(const struct painter *painter, struct canvas *canvas,
                     const struct client_row *row, bool is_selected)
{
    const struct client_grid *grid = &painter->layout->client_grid;
    const struct client_columns *columns = &painter->view->columns;
    for (size_t i = 0; i < columns->count; i++) {
        const struct client_column *column = &columns->items[i];
        if (!grid->widths[i])
            continue;
        if (!has_room(canvas, column, grid->widths[i]))
            break;
        struct human_text room;
        const char *text = row_cell(row, &column->id, &room);
        if (column->id.metric == METRIC_COMMAND_LINE && grid->command_shift)
            text += canvas_fit(text, grid->command_shift);
        if (column->id.metric == METRIC_COMMAND_LINE)
            draw_branches(painter, canvas, is_selected ? STYLE_SELECTED : STYLE_FAINT, row);
        enum style style = is_nothing(text) || !row->client_count ? STYLE_FAINT : STYLE_PLAIN;
        draw_cell(painter, canvas, is_selected ? STYLE_SELECTED : style, i, text);
    }
    if (is_selected)
        canvas_pad_to(canvas, STYLE_SELECTED, canvas->width);
    canvas_end_line(canvas);
}

void draw_clients(struct painter *painter)
{
    const struct view *view = painter->view;
    struct canvas canvas = painter_canvas(painter, painter->layout->client_grid.area);
    draw_titles(painter, &canvas);
    if (!view->rows.list.count)
        canvas_put_line(&canvas, STYLE_FAINT,
                        *view->filter ? "No process matches." : "No process to show.");
    for (int i = view->first_row; i < (int)view->rows.list.count && canvas.row < canvas.height;
         i++) {
        painter_add_target(painter, &canvas, canvas.width, TARGET_ROW, i);
        draw_row(painter, &canvas, &view->rows.list.items[i],
                 view->selection.identity && view->selection.index == i);
    }
}
