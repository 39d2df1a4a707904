/* The client table's share of the layout: which rows and columns are in sight. */
#include "cli/tui/layout/layout.h"

enum {
    ROOMY_WIDTH = 132,
    NARROW_WIDTH = 60,
    COMMAND_STEP = 8
};

static int clamp(int number, int least, int most)
{
    return number > most ? (most > least ? most : least) : number < least ? least : number;
}

static void keep_selection_in_sight(struct view *view, int rows)
{
    view->page_rows = rows > 2 ? rows : 2;
    if (view->selection.identity)
        view->first_row =
            clamp(view->first_row, view->selection.index - rows + 1, view->selection.index);
    view->first_row = clamp(view->first_row, 0, (int)view->rows.list.count - rows);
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
    table_fit(columns, view->columns.count, grid->gap, grid->area.width + lent, grid->widths);
}

static int longest_command(const struct client_grid *grid, const struct view *view)
{
    int longest = 0;
    for (int i = view->first_row;
         i < (int)view->rows.list.count && i < view->first_row + grid->area.height; i++) {
        int width = canvas_measure(
            client_command(view->rows.list.items[i].values, &(struct human_text){0}));
        longest = width > longest ? width : longest;
    }
    return longest;
}

/* The first step to the right brings back all columns. The PID stays while they pass. */
static void pan(struct client_grid *grid, struct view *view)
{
    int middle_count = (int)view->columns.count - 2;
    int hidden = longest_command(grid, view) - (grid->area.width - grid->widths[0] - grid->gap);
    int command_steps = hidden > 0 ? (hidden + COMMAND_STEP - 1) / COMMAND_STEP : 0;
    view->pan = clamp(view->pan, 0, 1 + middle_count + command_steps);
    for (int i = 1; i < view->pan && i <= middle_count; i++)
        grid->widths[i] = 0;
    if (view->pan - 1 > middle_count)
        grid->command_shift = (view->pan - 1 - middle_count) * COMMAND_STEP;
}

void client_grid_fit(struct client_grid *grid, struct view *view)
{
    keep_selection_in_sight(view, grid->area.height - 1);
    grid->gap = grid->area.width < ROOMY_WIDTH ? 1 : 2;
    for (size_t i = 0; i < view->columns.count; i++)
        grid->widths[i] = view->columns.items[i].width;
    if (view->pan)
        pan(grid, view);
    else
        drop_least_important(grid, view);
}
