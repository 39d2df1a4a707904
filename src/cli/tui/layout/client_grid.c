/* The client table's share of the layout: which rows and columns are in sight. */
#include "cli/tui/layout/layout.h"

enum {
    ROOMY_WIDTH = 132,
    NARROW_WIDTH = 60,
    COMMAND_STEP = 8
};

static void keep_selection_in_sight(struct view *view, int rows)
{
    view->page_rows = max_int(rows, 2);
    if (view->selection.identity)
        view->first_row =
            clamp_int(view->first_row, view->selection.index - rows + 1, view->selection.index);
    view->first_row = clamp_int(view->first_row, 0, (int)view->rows.list.count - rows);
}

static void drop_least_important(struct client_grid *grid, const struct view *view)
{
    struct table_column columns[TABLE_COLUMN_LIMIT];
    for (size_t i = 0; i < view->columns.count; i++) {
        const struct client_column *column = &view->columns.items[i];
        bool is_sorted = column_id_equal(&column->id, &view->sort);
        columns[i] = (struct table_column){.importance = is_sorted ? 0 : column->importance};
    }
    /* On a narrow screen, a figure is worth more than the end of a command. */
    int lent = grid->area.width < NARROW_WIDTH ? 7 : 0;
    table_fit(columns, view->columns.count, grid->spacing, grid->area.width + lent, grid->widths);
}

static int widest_cell(const struct client_grid *grid, const struct view *view,
                       const struct column_id *id)
{
    int widest = 0, end = min_int((int)view->rows.list.count, view->first_row + grid->area.height);
    struct human_text room;
    for (int i = view->first_row; i < end; i++)
        widest = max_int(widest, canvas_measure(row_cell(&view->rows.list.items[i], id, &room)));
    return widest;
}

/* The first step to the right brings back all columns. The PID stays while they pass. */
static void pan(struct client_grid *grid, struct view *view)
{
    int middle_count = (int)view->columns.count - 2;
    int hidden = widest_cell(grid, view, &(struct column_id){METRIC_COMMAND_LINE, ""}) -
                 (grid->area.width - grid->widths[0] - grid->spacing);
    int command_steps = (max_int(hidden, 0) + COMMAND_STEP - 1) / COMMAND_STEP;
    view->pan = clamp_int(view->pan, 0, 1 + middle_count + command_steps);
    for (int i = 1; i < view->pan && i <= middle_count; i++)
        grid->widths[i] = 0;
    if (view->pan - 1 > middle_count)
        grid->command_shift = (view->pan - 1 - middle_count) * COMMAND_STEP;
}

void client_grid_fit(struct client_grid *grid, struct view *view)
{
    keep_selection_in_sight(view, grid->area.height - 1);
    grid->spacing = grid->area.width < ROOMY_WIDTH ? 1 : 2;
    for (size_t i = 0; i < view->columns.count; i++) {
        const struct client_column *column = &view->columns.items[i];
        grid->widths[i] = column->width;
        if (grid->area.width == CANVAS_UNLIMITED)
            grid->widths[i] =
                max_int(canvas_measure(column->title), widest_cell(grid, view, &column->id));
    }
    if (view->pan)
        pan(grid, view);
    else
        drop_least_important(grid, view);
}
