#include <string.h>

#include "cli/tui/draw/draw.h"
#include "cli/tui/state/fleet.h"

static void draw_cell(const struct painter *painter, struct canvas *canvas, enum style style,
                      enum host_column column, const char *text)
{
    int width = painter->layout->host_grid.widths[column];
    if (HOST_COLUMNS[column].right)
        canvas_cell(canvas, style, text, width, true);
    else
        draw_text(painter, canvas, style, text, width);
}

/* Part of a number would be another number. */
static bool is_drawn(const struct painter *painter, const struct canvas *canvas,
                     enum host_column column)
{
    int width = painter->layout->host_grid.widths[column];
    return width && canvas->column + width <= canvas->width;
}

static void draw_titles(struct painter *painter, struct canvas *canvas)
{
    const struct host_grid *grid = &painter->layout->host_grid;
    const struct host_rows *rows = &painter->view->fleet->rows;
    const struct glyphs *glyphs = painter_glyphs(painter);
    for (enum host_column column = 0; column < HOST_COLUMN_COUNT; column++) {
        if (!is_drawn(painter, canvas, column))
            continue;
        const char *title = host_rows_title(rows, column), *sign = "";
        if (canvas->is_screen && column == rows->sort)
            sign = rows->is_descending ? glyphs->falling : glyphs->rising;
        painter_add_target(painter, canvas, grid->widths[column], TARGET_COLUMN,
                           column == HOST_LOAD_BAR ? HOST_LOAD : (int)column);
        draw_cell(painter, canvas, STYLE_HEADER, column,
                  HOST_COLUMNS[column].right ? TEXT("%s%s", sign, title)
                                             : TEXT("%s%s", title, sign));
        canvas_pad_to(canvas, STYLE_HEADER, canvas->column + grid->spacing);
    }
    if (canvas->is_screen)
        canvas_pad_to(canvas, STYLE_HEADER, canvas->width);
    canvas_end_line(canvas);
}

static void draw_map(struct canvas *canvas, const char *map)
{
    static const enum style styles[GPU_USE_COUNT] = {[GPU_FREE] = STYLE_STRONG,
                                                     [GPU_UNKNOWN] = STYLE_NOTICE,
                                                     [GPU_IDLE] = STYLE_NOTICE,
                                                     [GPU_IN_USE] = STYLE_BAR};
    for (size_t length; *map; map += length) {
        const char sign[] = {*map, '\0'};
        length = strspn(map, sign);
        canvas_repeat(canvas, styles[strcspn(GPU_USE_SIGNS, sign)], sign, (int)length);
    }
}

static enum style style_of(const struct host_row *row, enum host_column column, const char *text)
{
    if (column == HOST_STATE)
        return row->is_marked ? STYLE_NOTICE : STYLE_FAINT;
    if (column != HOST_NAME && (text_equal(text, "-") || text_equal(text, "0")))
        return STYLE_FAINT;
    if (column == HOST_FREE)
        return row->cells[column].number > 0 ? STYLE_STRONG : STYLE_FAINT;
    return column == HOST_IDLE ? STYLE_NOTICE : STYLE_PLAIN;
}

/* Any style but the plain one holds for the whole row. */
static void draw_row(const struct painter *painter, struct canvas *canvas,
                     const struct host_row *row, enum style style)
{
    const struct host_grid *grid = &painter->layout->host_grid;
    enum host_column end = row->remark ? HOST_STATE + 1 : HOST_COLUMN_COUNT;
    for (enum host_column column = 0; column < end; column++) {
        const char *text = row->cells[column].text;
        int next = canvas->column + grid->widths[column] + grid->spacing;
        if (!is_drawn(painter, canvas, column))
            continue;
        if (column == HOST_LOAD_BAR)
            draw_bar(painter, canvas, style_of_level(row->cells[HOST_LOAD].number),
                     row->cells[HOST_LOAD].number, grid->widths[column]);
        else if (text && column == HOST_MAP && !style && (int)strlen(text) <= grid->widths[column])
            draw_map(canvas, text);
        else if (text)
            draw_cell(painter, canvas, style ? style : style_of(row, column, text), column, text);
        canvas_pad_to(canvas, style, next);
    }
    if (row->remark)
        draw_text(painter, canvas, style ? style : STYLE_FAINT, row->remark,
                  canvas_measure(row->remark));
    if (style == STYLE_SELECTED)
        canvas_pad_to(canvas, style, canvas->width);
    canvas_end_line(canvas);
}

void draw_hosts(struct painter *painter)
{
    const struct host_rows *rows = &painter->view->fleet->rows;
    struct canvas canvas = painter_canvas(painter, painter->layout->host_grid.area);
    draw_titles(painter, &canvas);
    if (!rows->list.count) {
        canvas_put_line(&canvas, STYLE_FAINT,
                        *painter->view->filter ? "Nothing matches." : "Nothing to show.");
        return;
    }
    int count = (int)rows->list.count, end = rows->first_row + painter->layout->host_grid.row_count;
    for (int i = rows->first_row; i < end; i++) {
        painter_add_target(painter, &canvas, canvas.width, TARGET_ROW, i);
        draw_row(painter, &canvas, &rows->list.items[i],
                 canvas.is_screen && i == rows->selected ? STYLE_SELECTED : STYLE_PLAIN);
    }
    if (end - rows->first_row < count)
        canvas_put_line(&canvas, STYLE_FAINT,
                        TEXT("rows %d to %d of %d", rows->first_row + 1, end, count));
    if (!host_rows_have_groups(rows))
        draw_row(painter, &canvas, &rows->total, STYLE_STRONG);
}

struct short_text describe_host_count(const struct host_rows *rows)
{
    if (rows->up_count < rows->host_count)
        return short_text("%d of %d hosts up", rows->up_count, rows->host_count);
    return short_text("%d host%s", rows->host_count, rows->host_count == 1 ? "" : "s");
}

struct short_text describe_free_count(const struct host_rows *rows)
{
    return short_text("%d of %d GPU%s free", rows->free_count, rows->gpu_count,
                      rows->gpu_count == 1 ? "" : "s");
}
