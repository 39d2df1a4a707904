#include "cli/tui/state/view.h"

#include "cli/tui/state/figures.h"
#include "cli/tui/state/fleet.h"

const struct erg_device *view_device(const struct view *view)
{
    return view->shown && *view->device_id ? snapshot_find_device(view->shown, view->device_id)
                                           : NULL;
}

bool view_shows_hosts(const struct view *view)
{
    return view->fleet && !view->fleet->open;
}

bool view_is_overview(const struct view *view)
{
    return !*view->device_id && !view->client.identity;
}

bool view_has_groups(const struct view *view)
{
    return view->preferences.grouping != GROUP_NONE && !view->within_group;
}

bool view_has_tree(const struct view *view)
{
    return view->preferences.shows_tree && view->preferences.grouping == GROUP_PROCESS &&
           !view->within_group;
}

static bool has_client_table(const struct view *view)
{
    const struct erg_device *device = view_device(view);
    return !view->client.identity && (!device || device_is_accelerator(device));
}

enum focus view_focus(const struct view *view)
{
    if (view->preferences.focus == FOCUS_CLIENTS && !has_client_table(view))
        return FOCUS_ALL;
    return view->preferences.focus;
}

bool view_scrolls_text(const struct view *view)
{
    return view->shows_help || view_focus(view) == FOCUS_FACTS || !has_client_table(view);
}

bool view_turns_charts(const struct view *view)
{
    enum focus focus = view_focus(view);
    return focus == FOCUS_CHARTS || (focus != FOCUS_CLIENTS && !view_is_overview(view));
}

void view_select(struct view *view, int index)
{
    int count = (int)view->rows.list.count;
    if (!count)
        return;
    index = clamp_int(index, 0, count - 1);
    const struct client_row *row = &view->rows.list.items[index];
    view->selection =
        (struct selection){row->identity, values_number(row->values, METRIC_PID), index};
}

/* It stays on its row, or else goes to another of its process, or to the row in its place. */
static void follow_selection(struct view *view)
{
    int found = -1;
    for (size_t i = 0; i < view->rows.list.count; i++) {
        const struct client_row *row = &view->rows.list.items[i];
        if (row->identity == view->selection.identity) {
            found = (int)i;
            break;
        }
        if (found < 0 && values_number(row->values, METRIC_PID) == view->selection.pid)
            found = (int)i;
    }
    view_select(view, found < 0 ? view->selection.index : found);
}

static void copy_client(struct open_client *open, const struct erg_device *device,
                        const struct erg_values *client)
{
    const char *name = values_text(&device->values, METRIC_NAME);
    arena_reset(&open->arena);
    open->values = (struct erg_values){.arena = &open->arena};
    values_merge(&open->values, client);
    open->device =
        arena_format(&open->arena, "%s %s", figure_device_label(device).text, name ? name : "");
    open->has_ended = false;
}

static void refresh_client(struct view *view)
{
    view->client.has_ended = true;
    ARRAY_EACH(const struct erg_device, device, &view->shown->devices) {
        uint64_t of_device = device_identity(device);
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            if (client_identity(of_device, &client->values) == view->client.identity)
                copy_client(&view->client, device, &client->values);
        }
    }
}

void view_open_client(struct view *view, uint64_t client)
{
    view->client.identity = client;
    view->first_line = view->first_chart = 0;
    if (client)
        refresh_client(view);
}

void view_refresh(struct view *view)
{
    if (view_shows_hosts(view)) {
        /* The rows are made of the newest samples. */
        view->is_paused &= view->playback.is_replay;
        host_rows_build(view);
    }
    if (!view->shown)
        return;
    if (!view_device(view))
        *view->device_id = '\0';
    view->columns = columns_for(&view->known_columns, view_has_groups(view));
    view->sort = view->preferences.sort;
    if (columns_find(&view->columns, &view->sort) < 0)
        view->sort = (struct column_id){METRIC_BUSY, ""};
    rows_build(&view->rows, view);
    view->most_rows = max_int(view->most_rows, (int)view->rows.list.count);
    if (view->selection.identity)
        follow_selection(view);
}

static void show(struct view *view, struct erg_snapshot *snapshot)
{
    snapshot_free(view->shown);
    view->shown = snapshot;
    columns_update(&view->known_columns, snapshot);
    view_refresh(view);
    if (view->client.identity)
        refresh_client(view);
}

void view_take(struct view *view, struct erg_snapshot *snapshot)
{
    view->taken_count++;
    history_add(&view->history, snapshot, view->client.identity);
    if (view->is_paused && view->shown && !view->playback.is_replay) {
        snapshot_free(view->held);
        view->held = snapshot;
    } else {
        show(view, snapshot);
    }
}

struct playback view_take_requests(struct view *view)
{
    struct playback requests = view->playback;
    view->playback.asks_to_jump = false;
    view->playback.requested_steps = 0;
    view->playback.requested_shift_s = 0;
    return requests;
}

bool playback_asks_to_move(const struct playback *requests)
{
    return requests->asks_to_jump || requests->requested_shift_s != 0 || requests->requested_steps;
}

void view_set_paused(struct view *view, bool is_paused)
{
    view->is_paused = is_paused;
    if (is_paused || !view->held)
        return;
    show(view, view->held);
    view->held = NULL;
}

void view_forget_machine(struct view *view)
{
    snapshot_free(view->shown);
    snapshot_free(view->held);
    view->shown = view->held = NULL;
    view->rows.list.count = 0;
    view->most_rows = 0;
    view->known_columns = (struct client_columns){0};
    view->client.identity = view->within_group = 0;
    *view->device_id = '\0';
}

void view_release(struct view *view)
{
    snapshot_free(view->shown);
    snapshot_free(view->held);
    history_clear(&view->history);
    rows_release(&view->rows);
    arena_release(&view->client.arena);
    buffer_release(&view->notice);
}
