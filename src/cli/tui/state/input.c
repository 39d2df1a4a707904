#include "cli/tui/state/input.h"

#include <ctype.h>
#include <string.h>

#include "cli/tui/state/fleet.h"
#include "cli/tui/state/host_input.h"

enum {
    WHEEL_ROWS = 3,
    ALL_THE_WAY = 1 << 24,
    CONTROL_U = 'U' - '@'
};

static const double INTERVALS_S[] = {0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60};
static const double SPEEDS[] = {0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256};
static const double SHIFT_S = 60;

/* Gives the next of the steps that lies that way, or the value itself if there is none. */
static double step_through(const double *steps, size_t count, double value, int direction)
{
    for (size_t i = 0; i < count; i++) {
        double step = steps[direction > 0 ? i : count - 1 - i];
        if ((step - value) * direction > 0)
            return step;
    }
    return value;
}

static void change_pace(struct view *view, int direction)
{
    if (view->playback.is_replay)
        view->playback.speed =
            step_through(SPEEDS, COUNT_OF(SPEEDS), view->playback.speed, direction);
    else if (!view->has_fixed_interval)
        view->interval_s =
            step_through(INTERVALS_S, COUNT_OF(INTERVALS_S), view->interval_s, direction);
}

static void move_by(struct view *view, int rows)
{
    if (view_shows_hosts(view) && !view->shows_help)
        host_rows_select(&view->fleet->rows, view->fleet->rows.selected + rows);
    else if (view_scrolls_text(view))
        view->first_line += rows;
    else if (view->selection.identity || rows > 1)
        view_select(view, view->selection.index + rows);
    else
        view_select(view, 0);
}

static bool press_to_move(struct view *view, int key)
{
    if (key == PRESS_UP || key == PRESS_DOWN)
        move_by(view, key == PRESS_UP ? -1 : 1);
    else if (key == PRESS_WHEEL_UP || key == PRESS_WHEEL_DOWN)
        move_by(view, key == PRESS_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
    else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN)
        move_by(view, key == PRESS_PAGE_UP ? -view->page_rows : view->page_rows);
    else if (key == PRESS_HOME || key == PRESS_END)
        move_by(view, key == PRESS_HOME ? -ALL_THE_WAY : ALL_THE_WAY);
    else if (key == PRESS_LEFT || key == PRESS_RIGHT)
        view->pan = max_int(view->pan + (key == PRESS_LEFT ? -1 : 1), 0);
    else
        return false;
    return true;
}

static void show_device(struct view *view, int place)
{
    text_copy(view->device_id, sizeof view->device_id,
              place < 0 ? "" : view->shown->devices.items[place].id);
    view->most_rows = 0;
    view_open_client(view, 0);
}

static void next_device(struct view *view, int direction)
{
    if (!view->shown)
        return;
    const struct erg_device *device = view_device(view);
    int screens = (int)view->shown->devices.count + 1;
    int screen = device ? (int)(device - view->shown->devices.items) + 1 : 0;
    show_device(view, (screen + direction + screens) % screens - 1);
}

/* Names and numbers that name come in rising order, and amounts with the largest first. */
static void sort_by(struct view *view, const struct column_id *id)
{
    enum unit unit = id->metric == METRIC_COUNT ? UNIT_RATIO : metric_info(id->metric)->unit;
    view->preferences.is_descending = unit != UNIT_TEXT && unit != UNIT_COUNT;
    view->preferences.sort = *id;
}

static void next_sort(struct view *view, int direction)
{
    int count = (int)view->columns.count, place = columns_find(&view->columns, &view->sort);
    if (count)
        sort_by(view, &view->columns.items[(place + direction + count) % count].id);
}

static void sort_by_memory(struct view *view)
{
    int place = columns_find_main_pool(&view->columns);
    if (place >= 0)
        sort_by(view, &view->columns.items[place].id);
}

static void turn(struct view *view, int direction)
{
    if (!view_turns_charts(view))
        next_sort(view, direction);
    else if (view->has_charts_in_sight)
        view->first_chart += direction;
    else
        view->preferences.focus = FOCUS_CHARTS;
}

static void toggle_focus(struct view *view, enum focus focus)
{
    view->preferences.focus = view->preferences.focus == focus ? FOCUS_ALL : focus;
    view->first_line = 0;
}

static void open_selected(struct view *view)
{
    if (view_scrolls_text(view) || !view->rows.list.count)
        return;
    view_select(view, view->selection.index);
    const struct client_row *row = &view->rows.list.items[view->selection.index];
    if (row->client_count > 1)
        view->within_group = row->identity;
    else if (row->client_count)
        view_open_client(view, row->client);
}

/* It never quits: one press too many would lose the energy counted all day. */
static void go_back(struct view *view)
{
    if (view->client.identity) {
        view_open_client(view, 0);
    } else if (view->within_group) {
        view->selection.identity = view->within_group;
        view->within_group = 0;
    } else if (*view->filter) {
        *view->filter = '\0';
    } else if (view_focus(view) != FOCUS_ALL && view->shown) {
        toggle_focus(view, FOCUS_ALL);
    } else if (*view->device_id) {
        show_device(view, -1);
    } else {
        view->selection = (struct selection){0};
        view->first_row = view->pan = 0;
        if (view->fleet)
            fleet_close_host(view);
    }
}

static void jump_to(struct view *view, double ratio)
{
    view->playback.asks_to_jump = true;
    view->playback.requested_ratio = ratio;
}

static void press_in_replay(struct view *view, int key)
{
    if (key == '[' || key == ']') {
        view->playback.requested_steps += key == ']' ? 1 : -1;
        view_set_paused(view, true);
    } else if (key == '{' || key == '}') {
        view->playback.requested_shift_s += key == '}' ? SHIFT_S : -SHIFT_S;
    } else if ((key >= '0' && key <= '9') || key == '$') {
        jump_to(view, key == '$' ? 1 : (key - '0') / 10.0);
    }
}

static void press_on_table(struct view *view, int key)
{
    struct preferences *preferences = &view->preferences;
    switch (key) {
    case '/':
        view->is_typing = true;
        view_open_client(view, 0);
        if (view_focus(view) > FOCUS_CLIENTS)
            preferences->focus = FOCUS_ALL;
        break;
    case 'a':
        preferences->shows_idle = !preferences->shows_idle;
        break;
    case 'g':
        preferences->grouping = columns_next_grouping(&view->known_columns, preferences->grouping);
        preferences->shows_tree = false;
        view->within_group = view->most_rows = 0;
        break;
    case 't':
        preferences->shows_tree = !view_has_tree(view);
        preferences->grouping = preferences->shows_tree ? GROUP_PROCESS : GROUP_NONE;
        view->within_group = view->most_rows = 0;
        break;
    case 's':
        next_sort(view, 1);
        break;
    case 'r':
        preferences->is_descending = !preferences->is_descending;
        break;
    case 'm':
        sort_by_memory(view);
        break;
    case 'p':
        sort_by(view, &(struct column_id){METRIC_BUSY, ""});
        break;
    case 'n':
        sort_by(view, &(struct column_id){METRIC_PID, ""});
        break;
    case 'e':
        sort_by(view, &(struct column_id){METRIC_ENERGY, ""});
        break;
    default:
        if (view->playback.is_replay)
            press_in_replay(view, key);
    }
}

static void press_on_screen(struct view *view, int key)
{
    switch (key) {
    case '?':
        view->shows_help = true;
        view->first_line = 0;
        break;
    case PRESS_TAB:
    case PRESS_BACK_TAB:
        next_device(view, key == PRESS_TAB ? 1 : -1);
        break;
    case '<':
    case '>':
        turn(view, key == '>' ? 1 : -1);
        break;
    case '+':
    case '-':
        change_pace(view, key == '+' ? 1 : -1);
        break;
    case 'c':
        toggle_focus(view, FOCUS_CLIENTS);
        break;
    case 'v':
        toggle_focus(view, FOCUS_CHARTS);
        break;
    case 'i':
        toggle_focus(view, FOCUS_FACTS);
        break;
    case ' ':
        view_set_paused(view, !view->is_paused);
        break;
    case PRESS_ENTER:
        open_selected(view);
        break;
    case PRESS_ESCAPE:
        go_back(view);
        break;
    default:
        press_on_table(view, key);
    }
}

static void type_filter(struct view *view, int key)
{
    size_t length = strlen(view->filter);
    if (key == PRESS_BACKSPACE) {
        while (length && (view->filter[--length] & 0xC0) == 0x80)
            continue;
    } else if (key == PRESS_ESCAPE || key == CONTROL_U) {
        length = 0;
    } else if (key >= ' ' && length + 1 < sizeof view->filter) {
        view->filter[length++] = (char)key;
    }
    view->filter[length] = '\0';
    view->is_typing = key != PRESS_ESCAPE && key != PRESS_ENTER;
}

/* Letters work in either case, and some keys stand for others. */
static int usual_key(int key)
{
    static const int synonyms[][2] = {
        {'k', PRESS_UP},    {'j', PRESS_DOWN}, {'h', PRESS_LEFT},
        {'l', PRESS_RIGHT}, {',', '<'},        {'.', '>'},
        {'=', '+'},         {'_', '-'},        {PRESS_BACKSPACE, PRESS_ESCAPE}};
    if (key < PRESS_BACKSPACE)
        key = tolower(key);
    const int *pair = TABLE_FIND(synonyms, &key, order_ints);
    return pair ? pair[1] : key;
}

void input_press(struct view *view, int key)
{
    buffer_clear(&view->notice);
    if (view->is_typing && key < PRESS_UP) {
        type_filter(view, key);
        view_refresh(view);
        return;
    }
    key = usual_key(key);
    if (press_to_move(view, key))
        return;
    if (key == 'q') {
        view->wants_quit = true;
    } else if (view->shows_help) {
        view->shows_help = false;
        view->first_line = 0;
    } else if (!view_shows_hosts(view)) {
        press_on_screen(view, key);
        view_refresh(view);
    } else if (!host_input_press(view, key)) {
        press_on_screen(view, key);
    }
}

static void click_column(struct view *view, const struct column_id *id)
{
    if (column_id_equal(id, &view->sort))
        view->preferences.is_descending = !view->preferences.is_descending;
    else
        sort_by(view, id);
}

void input_click(struct view *view, enum target_kind kind, int argument)
{
    bool is_selected = view->selection.identity && view->selection.index == argument;
    if (kind == TARGET_KEY) {
        input_press(view, argument);
        return;
    }
    if (view_shows_hosts(view) && kind != TARGET_POSITION) {
        host_input_click(view, kind, argument);
        return;
    }
    if (kind == TARGET_ROW && is_selected)
        open_selected(view);
    else if (kind == TARGET_ROW)
        view_select(view, argument);
    else if (kind == TARGET_COLUMN && argument < (int)view->columns.count)
        click_column(view, &view->columns.items[argument].id);
    else if (kind == TARGET_DEVICE && argument < (int)view->shown->devices.count)
        show_device(view, argument);
    else if (kind == TARGET_POSITION)
        jump_to(view, (double)argument / POSITION_STEPS);
    view_refresh(view);
}
