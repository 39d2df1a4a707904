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
    for (size_t i = 0; i < table->column_count && !table->omits_notes; i++) {
        if (table->columns[i].note && widths[i])
            canvas_put_line(canvas, STYLE_PLAIN, table->columns[i].note);
    }
}

static bool is_empty(const struct table *table, size_t column)
{
    for (size_t i = column; i < table->cells.count; i += table->column_count) {
        if (*table->cells.items[i] && !text_equal(table->cells.items[i], "-"))
            return false;
    }
    return table->cells.count > column;
}

static void drop_empty_columns(struct table *table, struct table_column *kept)
{
    bool is_kept[TABLE_COLUMN_LIMIT];
    size_t column_count = 0, cell_count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        is_kept[i] = !is_empty(table, i);
        if (is_kept[i])
            kept[column_count++] = table->columns[i];
    }
    if (!column_count)
        return;
    for (size_t i = 0; i < table->cells.count; i++) {
        if (is_kept[i % table->column_count])
            table->cells.items[cell_count++] = table->cells.items[i];
    }
    table->columns = kept;
    table->column_count = column_count;
    table->cells.count = cell_count;
}

void table_draw(struct table *table, struct canvas *canvas)
{
    struct table_column kept[TABLE_COLUMN_LIMIT];
    struct table shown = *table;
    if (!table->keeps_empty_columns)
        drop_empty_columns(&shown, kept);
    if (canvas->emit_table)
        canvas->emit_table(canvas, &shown);
    else
        draw_rows(&shown, canvas);
    arena_release(&table->arena);
}
