#include "cli/tui/state/host_input.h"

#include <string.h>

#include "cli/tui/state/fleet.h"

/* Names come in rising order, and amounts with the largest first. */
static void sort_by(struct host_rows *rows, enum host_column column)
{
    rows->sort = column;
    rows->is_descending = HOST_COLUMNS[column].right || column == HOST_MAP;
    rows->selected_hash = 0;
    rows->selected = 0;
}

static void next_sort(struct host_rows *rows, int direction)
{
    int column = (int)rows->sort;
    do
        column = (column + direction + HOST_COLUMN_COUNT) % HOST_COLUMN_COUNT;
    while (!host_rows_have_column(rows, column) || column == HOST_LOAD_BAR);
    sort_by(rows, column);
}

static void next_grouping(struct host_rows *rows)
{
    if (rows->grouping == GROUP_NONE)
        rows->grouping = GROUP_USER;
    else
        rows->grouping = rows->grouping == GROUP_USER ? GROUP_JOB : GROUP_NONE;
    *rows->within_group = '\0';
    sort_by(rows, rows->grouping == GROUP_NONE ? HOST_NAME : HOST_HELD);
}

static void open_selected(struct view *view)
{
    struct host_rows *rows = &view->fleet->rows;
    if (!rows->list.count)
        return;
    host_rows_select(rows, rows->selected);
    const struct host_row *row = &rows->list.items[rows->selected];
    if (row->host) {
        fleet_open_host(view, row->host);
        return;
    }
    text_copy(rows->within_group, sizeof rows->within_group, row->cells[HOST_NAME].text);
    sort_by(rows, HOST_NAME);
}

static void go_back(struct view *view)
{
    struct host_rows *rows = &view->fleet->rows;
    if (*rows->within_group) {
        sort_by(rows, HOST_HELD);
        rows->selected_hash = text_hash(rows->within_group);
        *rows->within_group = '\0';
    } else if (*view->filter) {
        *view->filter = '\0';
    } else if (rows->grouping != GROUP_NONE) {
        rows->grouping = GROUP_NONE;
        sort_by(rows, HOST_NAME);
    }
}

bool host_input_press(struct view *view, int key)
{
    static const int sort_keys[][2] = {{'n', HOST_NAME},   {'f', HOST_FREE},  {'p', HOST_LOAD},
                                       {'m', HOST_MEMORY}, {'e', HOST_POWER}, {'i', HOST_MAP}};
    struct host_rows *rows = &view->fleet->rows;
    const int *pair = TABLE_FIND(sort_keys, &key, order_ints);
    if (key == 'i' && host_rows_have_groups(rows))
        sort_by(rows, HOST_IDLE);
    else if (pair && host_rows_have_column(rows, pair[1]))
        sort_by(rows, pair[1]);
    else if (key == 's' || key == '>' || key == '<')
        next_sort(rows, key == '<' ? -1 : 1);
    else if (key == 'r')
        rows->is_descending = !rows->is_descending;
    else if (key == 'g')
        next_grouping(rows);
    else if (key == '/')
        view->is_typing = true;
    else if (key == PRESS_ENTER)
        open_selected(view);
    else if (key == PRESS_ESCAPE)
        go_back(view);
    else
        return key >= PRESS_UP || !strchr("? +-[]{}0123456789$", key);
    view_refresh(view);
    return true;
}

void host_input_click(struct view *view, enum target_kind kind, int argument)
{
    struct host_rows *rows = &view->fleet->rows;
    if (kind == TARGET_ROW && argument != rows->selected) {
        host_rows_select(rows, argument);
        return;
    }
    if (kind == TARGET_ROW)
        open_selected(view);
    else if (argument == (int)rows->sort)
        rows->is_descending = !rows->is_descending;
    else
        sort_by(rows, argument);
    view_refresh(view);
}
