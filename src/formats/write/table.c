#include "formats/write/table.h"

enum {
    COLUMN_GAP = 2,
    LEAST_LAST_WIDTH = 16
};

void table_add(struct table *table, const char *text)
{
    if (!table->arena.failed)
        text_list_add(&table->cells, &table->arena, text ? text : "-");
}

static void measure_columns(const struct table *table, int widths[TABLE_COLUMN_LIMIT])
{
    for (size_t column = 0; column < table->column_count; column++) {
        widths[column] = canvas_measure(table->columns[column].title);
        for (size_t i = column; i < table->cells.count; i += table->column_count)
            widths[column] = max_int(widths[column], canvas_measure(table->cells.items[i]));
    }
}

void table_fit(const struct table_column *columns, size_t count, int gap, int available,
               int *widths)
{
    for (;;) {
        int needed = 0;
        const struct table_column *least = NULL;
        for (size_t i = 0; i < count; i++) {
            if (!widths[i])
                continue;
            needed += i + 1 < count ? widths[i] + gap : min_int(widths[i], LEAST_LAST_WIDTH);
            if (columns[i].importance && (!least || columns[i].importance < least->importance))
                least = &columns[i];
        }
        if (needed <= available || !least)
            return;
        widths[least - columns] = 0;
    }
}

/* The header is the row of no cells. */
static void draw_row(const struct table *table, const char *const *cells,
                     const int widths[TABLE_COLUMN_LIMIT], struct canvas *canvas)
{
    enum style style = cells ? STYLE_PLAIN : STYLE_HEADER;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!widths[i])
            continue;
        canvas_cell(canvas, style, cells ? cells[i] : column->title, widths[i], column->right);
        canvas_pad_to(canvas, style, canvas->column + COLUMN_GAP);
    }
    canvas_end_line(canvas);
}

static void draw_rows(const struct table *table, struct canvas *canvas)
{
    int widths[TABLE_COLUMN_LIMIT] = {0};
    measure_columns(table, widths);
    table_fit(table->columns, table->column_count, COLUMN_GAP,
              canvas->table_width ? canvas->table_width : canvas->width, widths);
    draw_row(table, NULL, widths, canvas);

    size_t rows = table->cells.count / table->column_count;
    for (size_t row = 0; row < rows; row++)
        draw_row(table, &table->cells.items[row * table->column_count], widths, canvas);
}

void table_draw(struct table *table, struct canvas *canvas)
{
    if (canvas->emit_table)
        canvas->emit_table(canvas, table);
    else
        draw_rows(table, canvas);
    arena_release(&table->arena);
}
