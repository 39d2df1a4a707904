/* The process table has room for the most rows that it has had, so that the parts stay in place. */
#include "cli/tui/layout/layout.h"

#include <string.h>

#include "cli/tui/state/fleet.h"
#include "sources/linux/remedies.h"

enum {
    LEAST_CHART_HEIGHT = 6,
    USUAL_CHART_HEIGHT = 7,
    ROOMY_CHART_HEIGHT = 10,
    SIDE_WIDTH = 28,
    SMALL_CHART_WIDTH = 26,
    CHART_WIDTH = 39,
    LEAST_CLIENT_HEIGHT = 3,
    TALL_HEIGHT = 28 /* from which a blank line parts the areas */
};

static bool is_energy(const struct missing_reading *item)
{
    return !item->title && (item->metric == METRIC_POWER || item->metric == METRIC_ENERGY ||
                            item->metric == METRIC_DOMAIN_POWER);
}

static void list_missing(const missing_readings *missing, const char *energy_name, bool only_energy,
                         struct buffer *list)
{
    ARRAY_EACH(const struct missing_reading, item, missing) {
        const char *name = is_energy(item) ? energy_name : missing_title(item);
        if (item->needs_permission && (is_energy(item) || !only_energy) &&
            !strstr(buffer_text(list), name))
            buffer_format(list, "%s%s", list->length ? ", " : "", name);
    }
}

/* Processes and energy come first, as the end of the list may be left out. */
static void list_all_missing(const struct erg_snapshot *snapshot, struct buffer *list)
{
    list_missing(&snapshot->missing, "energy", false, list);
    for (int round = 0; round < 2; round++) {
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
            list_missing(&device->missing,
                         device->kind == DEVICE_KIND_CPU ? "CPU energy" : "energy", round == 0,
                         list);
    }
}

/* In a container, not even root sees the host's processes. */
static bool sudo_would_help(const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct missing_reading, item, &snapshot->missing) {
        if (text_equal(item->remedy, REMEDY_HOST_PROCESSES))
            return false;
    }
    return true;
}

/* Tells what more could be seen, and how: in fewer words for a small `width`. NULL for nothing. */
static const char *describe_missing(const struct erg_snapshot *snapshot, int width,
                                    struct arena *arena)
{
    bool needs_sudo = sudo_would_help(snapshot);
    const char *opening = needs_sudo ? "sudo would add " : "hidden here: ";
    const char *closing = needs_sudo ? "; or see 'ergtop doctor'" : "; see 'ergtop doctor'";
    if (!snapshot_has_accelerator(snapshot))
        return width < 80 ? "No GPU. Try 'ergtop --demo'."
                          : "No GPU to show. 'ergtop doctor' says why; "
                            "'ergtop --demo' simulates some.";
    struct buffer list = {0};
    list_all_missing(snapshot, &list);
    int room = width - (int)(strlen(opening) + strlen(closing));
    for (char *comma;
         list.length && canvas_measure(list.bytes) > room && (comma = strrchr(list.bytes, ','));)
        *comma = '\0';
    const char *line = NULL;
    if (list.length)
        line = arena_format(arena, "%s%s%s", opening, list.bytes,
                            canvas_measure(list.bytes) > room ? "" : closing);
    buffer_release(&list);
    return line;
}

static struct area take_top(struct area *rest, int height)
{
    struct area taken = *rest;
    taken.height = clamp_int(height, 0, rest->height);
    rest->top += taken.height;
    rest->height -= taken.height;
    return taken;
}

static struct area take_bottom(struct area *rest, int height)
{
    struct area taken = *rest;
    *rest = take_top(&taken, rest->height - height);
    return taken;
}

/* They fill the area, unless it is too low for them. Gives whether they do. */
static bool arrange_charts(struct chart_grid *grid, struct view *view, struct area area,
                           int chart_width)
{
    int count = (int)grid->charts.count;
    if (!count || area.height < LEAST_CHART_HEIGHT - 1)
        return false;
    int first = (view->first_chart % count + count) % count;
    int rows = clamp_int(area.height / ROOMY_CHART_HEIGHT, 1, (count + 1) / 2);
    if (area.width < 2 * chart_width)
        rows = clamp_int(area.height / USUAL_CHART_HEIGHT, 1, count);
    if (rows == 1 && grid->charts.items[first].is_stack && area.width >= 2 * SIDE_WIDTH) {
        grid->side_width = SIDE_WIDTH;
        chart_width = area.width < 4 * SIDE_WIDTH ? chart_width : SIDE_WIDTH;
    }
    int most_columns = min_int((count + rows - 1) / rows, MOST_CHART_COLUMNS);
    grid->columns = clamp_int((area.width - grid->side_width) / chart_width, 1, most_columns);
    grid->shown = min_int(count, rows * grid->columns);
    grid->rows = (grid->shown + grid->columns - 1) / grid->columns;
    grid->area = area;
    view->first_chart = first;
    return true;
}

/* With its titles, and a line to spare. */
static int wanted_client_height(const struct view *view, int most)
{
    return clamp_int(view->most_rows + 2, LEAST_CLIENT_HEIGHT, most);
}

/* The charts get what the table does not need. */
static void share_with_clients(struct layout *layout, struct view *view, struct area rest,
                               int client_height, int chart_width)
{
    struct area above = rest, below = take_bottom(&above, client_height);
    take_bottom(&above, layout->footer.top >= TALL_HEIGHT);
    bool has_charts = arrange_charts(&layout->chart_grid, view, above, chart_width);
    layout->client_grid.area = has_charts ? below : rest;
}

static void explain_no_gpu(struct panel *panel, const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct missing_reading, item, &snapshot->missing) {
        if (!item->explains_no_gpu && !item->remedy)
            continue;
        panel_add_text(panel, NULL,
                       item->remedy ? arena_format(panel->arena, "Missing %s: %s.",
                                                   missing_title(item), item->cause)
                                    : arena_format(panel->arena, "Checked: %s.", item->cause),
                       STYLE_PLAIN);
        if (item->remedy)
            panel_add_text(panel, NULL, arena_format(panel->arena, "Remedy: %s", item->remedy),
                           STYLE_PLAIN);
        panel_add_text(panel, NULL, "", STYLE_PLAIN);
    }
}

static void lay_out_overview(struct layout *layout, struct view *view, struct area rest)
{
    int spacing = rest.height >= TALL_HEIGHT;
    bool has_gpu = snapshot_has_accelerator(view->shown);
    device_table_make(&layout->device_table, &layout->arena, view->shown, rest.width);
    int kept = rest.height < 16 ? LEAST_CLIENT_HEIGHT : rest.height / 4;
    int rows = (int)layout->device_table.rows.count + 1;
    layout->devices =
        take_top(&rest, has_gpu || rest.height >= 16 ? min_int(rows, rest.height - kept) : 0);
    if (!has_gpu) {
        take_top(&rest, layout->devices.height > 0);
        layout->panel.area = rest;
        explain_no_gpu(&layout->panel, view->shown);
        return;
    }
    take_top(&rest, spacing);
    int client_height = wanted_client_height(view, rest.height * 55 / 100);
    if (charts_show_chip(view) && rest.height >= USUAL_CHART_HEIGHT + LEAST_CLIENT_HEIGHT)
        client_height = min_int(client_height, rest.height - USUAL_CHART_HEIGHT - spacing);
    else if (rest.height - client_height < USUAL_CHART_HEIGHT)
        client_height = rest.height;
    share_with_clients(layout, view, rest, client_height, SMALL_CHART_WIDTH);
}

static void fill_panel(struct panel *panel, const struct view *view, int width)
{
    const struct erg_device *device = view_device(view);
    panel->area.width = width;
    panel->facts.arena = panel->arena;
    panel->has_all_facts = view_focus(view) == FOCUS_FACTS;
    if (view->client.identity && view->client.has_ended)
        panel_add_text(panel, NULL, "No longer listed. These are its last figures.", STYLE_NOTICE);
    if (view->client.identity)
        facts_of_client(&panel->facts, &view->client.values, view->client.device);
    else if (device)
        facts_of_device(&panel->facts, device);
    else
        facts_of_sample(&panel->facts, &view->shown->values);
    panel_add_text(panel, NULL, panel->has_all_facts ? panel->facts.heading : panel->facts.title,
                   STYLE_STRONG);
}

/* The screen of a device or a client has facts, then charts, and then a GPU's clients. */
static void lay_out_details(struct layout *layout, struct view *view, struct area rest)
{
    bool scrolls = view_scrolls_text(view), is_tall = rest.height >= TALL_HEIGHT;
    fill_panel(&layout->panel, view, rest.width);
    int needed = panel_arrange(&layout->panel);
    int client_height = scrolls ? 0 : wanted_client_height(view, rest.height / 4);
    int height = min_int(needed, rest.height * (scrolls ? 60 : is_tall ? 40 : 48) / 100);
    if (!layout->chart_grid.charts.count ||
        rest.height - client_height - height < LEAST_CHART_HEIGHT - 1)
        height = min_int(needed, rest.height - client_height);
    layout->panel.area = take_top(&rest, height);
    panel_fit(&layout->panel, view, scrolls);
    take_top(&rest, is_tall);
    if (scrolls)
        arrange_charts(&layout->chart_grid, view, rest, CHART_WIDTH);
    else
        share_with_clients(layout, view, rest, client_height, CHART_WIDTH);
}

static void lay_out_body(struct layout *layout, struct view *view, struct area rest)
{
    enum focus focus = view_focus(view);
    if (*view->device_id && !view->client.identity) {
        layout->tabs =
            take_top(&rest, rest.height >= 12 || focus == FOCUS_CLIENTS || focus == FOCUS_CHARTS);
    }
    if (focus == FOCUS_ALL || focus == FOCUS_CHARTS)
        charts_choose(&layout->chart_grid.charts, &layout->arena, view);
    if (focus == FOCUS_CLIENTS) {
        layout->client_grid.area = rest;
    } else if (focus == FOCUS_CHARTS) {
        arrange_charts(&layout->chart_grid, view, rest, CHART_WIDTH);
    } else if (focus == FOCUS_FACTS) {
        layout->panel.area = rest;
        fill_panel(&layout->panel, view, rest.width);
        panel_arrange(&layout->panel);
        panel_fit(&layout->panel, view, true);
    } else if (!view_is_overview(view)) {
        lay_out_details(layout, view, rest);
    } else {
        lay_out_overview(layout, view, rest);
    }
}

static const char *describe_trouble(const struct view *view, struct arena *arena)
{
    static const char *const phrases[] = {[HOST_WAITING] = "No sample yet",
                                          [HOST_SLOW] = "It is slow",
                                          [HOST_DOWN] = "It is down",
                                          [HOST_ENDED] = "Its recording has ended"};
    const struct host *host = view->fleet->open;
    if (!view->shown)
        return arena_format(arena, "%s.", phrases[host->state]);
    return arena_format(arena, "Old figures. %s%s%s", phrases[host->state],
                        *host->remark ? ": " : ".", host->remark);
}

static const char *choose_notice(const struct view *view, int width, struct arena *arena)
{
    if (view->notice.length)
        return arena_copy(arena, view->notice.bytes);
    if (view->playback.silent_s > 0)
        return arena_format(arena, "Old figures. No sample has come for %.0f s.",
                            view->playback.silent_s);
    if (view_shows_hosts(view))
        return NULL;
    if (view->fleet && view->fleet->open->state != HOST_UP)
        return describe_trouble(view, arena);
    if (!view->shown)
        return "Measuring the first interval...";
    if (!view_is_overview(view) || view->shows_help)
        return NULL;
    return describe_missing(view->shown, width, arena);
}

void layout_make(struct layout *layout, struct view *view, int width, int height)
{
    arena_reset(&layout->arena);
    *layout = (struct layout){.arena = layout->arena, .panel.arena = &layout->arena};
    struct area rest = {0, 0, width, height};
    layout->header = take_top(&rest, 1);
    layout->footer = take_bottom(&rest, 1);
    layout->progress = take_top(&rest, view->playback.is_replay && height >= 16);
    help_list_hints(view, layout->hints);
    layout->notice_text = choose_notice(view, width, &layout->arena);
    layout->notice = take_top(&rest, layout->notice_text != NULL);
    if (view->shows_help) {
        layout->panel.area = rest;
        help_fill_panel(&layout->panel, view);
        panel_arrange(&layout->panel);
        panel_fit(&layout->panel, view, true);
    } else if (view_shows_hosts(view)) {
        layout->host_grid.area = rest;
        host_grid_fit(&layout->host_grid, view);
    } else if (view->fleet && !view->shown) {
        layout->panel.area = rest;
        panel_add_text(&layout->panel, NULL, view->fleet->open->remark, STYLE_PLAIN);
    } else if (view->shown) {
        take_top(&rest, height >= TALL_HEIGHT + 4);
        lay_out_body(layout, view, rest);
        view->has_charts_in_sight = layout->chart_grid.area.height > 0;
    }
    if (layout->client_grid.area.height)
        client_grid_fit(&layout->client_grid, view);
}
