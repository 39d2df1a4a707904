/* The client table's share of the layout: which rows and columns are in sight. */
#include <string.h>

#include "cli/tui/layout/layout.h"

enum {
    ROOMY_WIDTH = 132,
    NARROW_WIDTH = 60,
    MINOR_IMPORTANCE = 5, /* of ids, the mean load, and engines and pools that nobody has used */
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

static int widest_cell(const struct client_grid *grid, const struct view *view,
                       const struct column_id *id)
{
    int widest = 0, end = min_int((int)view->rows.list.count, view->first_row + grid->area.height);
    struct human_text room;
    for (int i = view->first_row; i < end; i++)
        widest = max_int(widest, canvas_measure(row_cell(&view->rows.list.items[i], id, &room)));
    return widest;
}

/* By the first rows, and not those in sight, so that scrolling moves no column. */
static int wanted_command_width(const struct client_grid *grid, const struct view *view)
{
    int widest = 0, most = grid->area.width / 3;
    for (int i = 0; i < min_int((int)view->rows.list.count, grid->area.height); i++) {
        const struct client_row *row = &view->rows.list.items[i];
        const char *command = client_command(row->values, &(struct human_text){0});
        widest = max_int(widest, 3 * row->depth + (int)strnlen(command, (size_t)most));
    }
    return min_int(widest, most);
}

/* By all rows, so that scrolling moves no column. */
static int branches_width(const struct client_grid *grid, const struct view *view)
{
    int deepest = 0;
    ARRAY_EACH(const struct client_row, row, &view->rows.list)
        deepest = max_int(deepest, row->depth);
    return min_int(3 * deepest, grid->area.width / 4);
}

/* The columns are those of the whole machine, so some say nothing about one GPU's processes. */
static bool is_of_other_gpus(const struct view *view, const struct client_column *column)
{
    if (!*view->device_id || !view->rows.list.count || column_id_equal(&column->id, &view->sort) ||
        !(column->is_text || *column->id.label) || !column->importance)
        return false;
    ARRAY_EACH(const struct client_row, row, &view->rows.list) {
        const char *text = row_cell(row, &column->id, &(struct human_text){0});
        if (*text && !text_equal(text, "-"))
            return false;
    }
    return true;
}

/* Minor columns give way to the whole command, and the others only to its start. */
static void drop_least_important(struct client_grid *grid, const struct view *view)
{
    struct table_column columns[TABLE_COLUMN_LIMIT] = {{0}}, minor[TABLE_COLUMN_LIMIT] = {{0}};
    size_t count = view->columns.count;
    for (size_t i = 0; i < count; i++) {
        const struct client_column *column = &view->columns.items[i];
        columns[i].importance = column_id_equal(&column->id, &view->sort) ? 0 : column->importance;
        if (view_has_tree(view) && column->id.metric == METRIC_COUNT && columns[i].importance)
            columns[i].importance = 1;
        if (is_of_other_gpus(view, column))
            grid->widths[i] = 0;
        minor[i].importance = columns[i].importance <= MINOR_IMPORTANCE ? columns[i].importance : 0;
    }
    if (count && grid->area.width != CANVAS_UNLIMITED)
        table_fit(minor, count - 1, grid->spacing,
                  grid->area.width - grid->spacing - wanted_command_width(grid, view),
                  grid->widths);
    /* On a narrow screen, a figure is worth more than the end of a command. */
    int lent = grid->area.width < NARROW_WIDTH ? 7 : 0;
    table_fit(columns, count, grid->spacing, grid->area.width + lent - branches_width(grid, view),
              grid->widths);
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
