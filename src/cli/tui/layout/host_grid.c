#include "cli/tui/layout/layout.h"
#include "cli/tui/state/fleet.h"

enum {
    ROOMY_WIDTH = 110,
    LEAST_LIST_WIDTH = 9,
    LEAST_NAME_WIDTH = 12,
    LEAST_MAP_WIDTH = 16,
    MOST_BAR_WIDTH = 24
};

/* Wide enough for the usual figures, so that the table stands still. */
static const int LEAST_WIDTHS[HOST_COLUMN_COUNT] = {
    [HOST_LOAD_BAR] = 4, [HOST_MEMORY] = 11, [HOST_POWER] = 7, [HOST_ENERGY] = 7};

static int measure_cell(const struct host_row *row, enum host_column column)
{
    return row->cells[column].text ? canvas_measure(row->cells[column].text) : 0;
}

/* On a screen, each title has room for the sign of the order. */
static int widest_cell(const struct host_rows *rows, enum host_column column, bool is_file)
{
    if (!host_rows_have_column(rows, column) || (is_file && column == HOST_LOAD_BAR))
        return 0;
    int widest = canvas_measure(host_rows_title(rows, column)) + !is_file;
    ARRAY_EACH(const struct host_row, row, &rows->list)
        widest = max_int(widest, measure_cell(row, column));
    if (!host_rows_have_groups(rows))
        widest = max_int(widest, measure_cell(&rows->total, column));
    return is_file ? widest : max_int(widest, LEAST_WIDTHS[column]);
}

static bool models_differ(const struct host_rows *rows)
{
    const char *first = NULL;
    ARRAY_EACH(const struct host_row, row, &rows->list) {
        const char *model = row->cells[HOST_MODEL].text;
        first = first ? first : model;
        if (model && !text_equal(model, first))
            return true;
    }
    return false;
}

/* Among hosts, the bar outlasts the jobs, which `g` lists, and a model that all have. */
static void favour_bar(struct table_column *columns, const struct host_rows *rows)
{
    columns[HOST_JOBS].importance = 1;
    columns[HOST_LOAD_BAR].importance = 2;
    columns[HOST_MODEL].importance = models_differ(rows) ? 3 : 1;
}

/* Names get the room that is left before the bar does. */
static void spread(struct host_grid *grid, const int *wanted)
{
    int *widths = grid->widths, spare = grid->area.width + grid->spacing;
    for (enum host_column column = 0; column < HOST_COLUMN_COUNT; column++)
        spare -= widths[column] ? widths[column] + grid->spacing : 0;
    for (int before = 0; spare > 0 && spare != before;) {
        before = spare;
        for (enum host_column column = 0; column < HOST_COLUMN_COUNT && spare > 0; column++) {
            bool grows = widths[column] && widths[column] < wanted[column];
            widths[column] += grows;
            spare -= grows;
        }
    }
    if (widths[HOST_LOAD_BAR])
        widths[HOST_LOAD_BAR] = min_int(widths[HOST_LOAD_BAR] + max_int(spare, 0), MOST_BAR_WIDTH);
}

/* The titles take a line, and so do the total and the word that there are more rows. */
static void scroll_to_selection(struct host_grid *grid, struct view *view)
{
    struct host_rows *rows = &view->fleet->rows;
    int count = (int)rows->list.count;
    int room = grid->area.height - (host_rows_have_groups(rows) ? 1 : 2);
    room = count > room ? max_int(room - 1, 1) : count;
    view->page_rows = grid->row_count = room;
    rows->first_row = clamp_int(rows->first_row, rows->selected - room + 1, rows->selected);
    rows->first_row = clamp_int(rows->first_row, 0, count - room);
}

void host_grid_fit(struct host_grid *grid, struct view *view)
{
    int width = grid->area.width, wanted[HOST_COLUMN_COUNT];
    bool is_file = width == CANVAS_UNLIMITED;
    grid->spacing = width < ROOMY_WIDTH ? 1 : 2;
    struct table_column columns[HOST_COLUMN_COUNT + 1] = {{0}};
    for (enum host_column column = 0; column < HOST_COLUMN_COUNT; column++) {
        columns[column] = HOST_COLUMNS[column];
        grid->widths[column] = wanted[column] = widest_cell(&view->fleet->rows, column, is_file);
        if (!is_file && (column == HOST_MODEL || column >= HOST_USERS))
            grid->widths[column] = min_int(wanted[column], LEAST_LIST_WIDTH);
    }
    scroll_to_selection(grid, view);
    if (is_file)
        return;
    grid->widths[HOST_NAME] = min_int(wanted[HOST_NAME], max_int(width / 3, LEAST_NAME_WIDTH));
    grid->widths[HOST_MAP] = min_int(wanted[HOST_MAP], LEAST_MAP_WIDTH);
    if (!host_rows_have_groups(&view->fleet->rows))
        favour_bar(columns, &view->fleet->rows);
    /* With an empty last column, as that is the one that may be cut. */
    table_fit(columns, HOST_COLUMN_COUNT + 1, grid->spacing, width + grid->spacing, grid->widths);
    spread(grid, wanted);
}
