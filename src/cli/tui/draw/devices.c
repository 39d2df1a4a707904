#include "cli/tui/draw/draw.h"

/* The header is the row of no cells. */
static void draw_row(const struct painter *painter, struct canvas *canvas,
                     const struct device_cell *cells)
{
    const struct device_table *table = &painter->layout->device_table;
    for (enum device_column column = 0; column < DEVICE_COLUMN_COUNT; column++) {
        int width = table->widths[column], start = canvas->column;
        const char *text = cells ? cells[column].text : DEVICE_COLUMNS[column].title;
        enum style style = cells ? cells[column].style : STYLE_LABEL;
        /* Part of a number would be another number. */
        if (!width || start + width > canvas->width)
            continue;
        if (cells && device_column_is_bar(column))
            draw_bar(painter, canvas, style_of_level(cells[column].ratio), cells[column].ratio,
                     width);
        else if (text && DEVICE_COLUMNS[column].right)
            canvas_cell(canvas, text_equal(text, "-") ? STYLE_FAINT : style, text, width, true);
        else if (text)
            draw_text(painter, canvas, style, text, width);
        canvas_pad_to(canvas, STYLE_PLAIN, start + width + table->spacing);
    }
    canvas_end_line(canvas);
}

void draw_devices(struct painter *painter)
{
    const struct device_table *table = &painter->layout->device_table;
    struct canvas canvas = painter_canvas(painter, painter->layout->devices);
    int count = (int)table->rows.count - 1, room = canvas.height - 2;
    int shown = count <= room ? count : max_int(room - 1, 0);
    draw_row(painter, &canvas, NULL);
    for (int i = 0; i < shown; i++) {
        painter_add_target(painter, &canvas, canvas.width, TARGET_DEVICE,
                           table->rows.items[i].device);
        draw_row(painter, &canvas, table->rows.items[i].cells);
    }
    if (shown < count && room > 0) {
        int first = table->rows.items[shown].device, last = table->rows.items[count - 1].device;
        painter_add_target(painter, &canvas, canvas.width, TARGET_DEVICE, first);
        canvas_format(&canvas, STYLE_FAINT, "and %d more, with Tab", last - first + 1);
        canvas_end_line(&canvas);
    }
    if (count >= 0)
        draw_row(painter, &canvas, table->rows.items[count].cells);
}
