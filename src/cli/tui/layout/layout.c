/* No height here depends on the number of clients, so that the parts stay where they are. */
#include "cli/tui/layout/layout.h"

#include "cli/tui/layout/help.h"
#include "cli/tui/layout/hint.h"

enum {
    LEAST_CHART_HEIGHT = 6,
    USUAL_CHART_HEIGHT = 7,
    MOST_CHART_HEIGHT = 15,
    SMALL_CHART_WIDTH = 26,
    CHART_WIDTH = 39,
    LEAST_CLIENT_HEIGHT = 3,
    TALL_HEIGHT = 28 /* from which a blank line parts the areas */
};

static int least(int a, int b)
{
    return a < b ? a : b;
}

static int most(int a, int b)
{
    return a > b ? a : b;
}

static struct area take_top(struct area *rest, int height)
{
    struct area taken = *rest;
    taken.height = most(least(height, rest->height), 0);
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

/* Gives the height that they need, of `height`. */
static int arrange_charts(struct chart_grid *grid, int width, int height, int chart_width)
{
    int count = (int)grid->charts.count;
    if (!count || height < LEAST_CHART_HEIGHT - 1)
        return 0;
    int columns = most(least(width / chart_width, count), 1);
    grid->rows = most(least(height / USUAL_CHART_HEIGHT, (count + columns - 1) / columns), 1);
    if (count > 3 && grid->rows == 1 && height >= 3 * USUAL_CHART_HEIGHT)
        grid->rows = 2;
    grid->shown = least(count, grid->rows * columns);
    grid->columns = (grid->shown + grid->rows - 1) / grid->rows;
    return least(height, grid->rows * MOST_CHART_HEIGHT);
}

static void lay_out_overview(struct layout *layout, struct view *view, struct area rest)
{
    int gap = rest.height >= TALL_HEIGHT;
    bool has_gpu = snapshot_has_accelerator(view->shown);
    device_table_make(&layout->device_table, &layout->arena, view->shown, rest.width);
    int kept = rest.height < 16 ? LEAST_CLIENT_HEIGHT : rest.height / 4;
    int rows = (int)layout->device_table.rows.count + 1;
    layout->devices =
        take_top(&rest, has_gpu || rest.height >= 16 ? least(rows, rest.height - kept) : 0);
    if (!has_gpu) {
        take_top(&rest, layout->devices.height > 0);
        layout->panel.area = rest;
        struct buffer why = {0};
        hint_explain_no_gpu(view->shown, &why);
        for (char *cursor = why.bytes, *line; cursor && (line = text_next(&cursor, '\n'));)
            panel_add_text(&layout->panel, &layout->arena, line, STYLE_PLAIN);
        buffer_release(&why);
        return;
    }
    take_top(&rest, gap);
    struct chart_grid *grid = &layout->chart_grid;
    int height = rest.height >= 14 ? rest.height * (rest.height < 36 ? 45 : 50) / 100 : 0;
    if (charts_are_macmons(view) && rest.height >= USUAL_CHART_HEIGHT + LEAST_CLIENT_HEIGHT)
        height = most(height, USUAL_CHART_HEIGHT);
    grid->area = take_top(&rest, arrange_charts(grid, rest.width, height, SMALL_CHART_WIDTH));
    take_top(&rest, gap && grid->area.height);
    layout->client_grid.area = rest;
}

static void fill_panel(struct layout *layout, const struct view *view, int width)
{
    struct panel *panel = &layout->panel;
    const struct erg_device *device = view_device(view);
    panel->area.width = width;
    panel->facts.arena = &layout->arena;
    if (view->page.identity && view->page.has_ended)
        panel_add_text(panel, &layout->arena, "No longer listed. These are its last figures.",
                       STYLE_NOTICE);
    if (view->page.identity)
        facts_of_client(&panel->facts, &view->page.values, view->page.device);
    else if (device)
        facts_of_device(&panel->facts, &device->values);
    else
        facts_of_sample(&panel->facts, &view->shown->values);
    panel_add_text(panel, &layout->arena, panel->facts.heading, STYLE_STRONG);
}

/* Of a device or a client: facts, then charts, then a GPU's clients. */
static void lay_out_page(struct layout *layout, struct view *view, struct area rest)
{
    bool scrolls = view_scrolls_text(view), is_tall = rest.height >= TALL_HEIGHT;
    fill_panel(layout, view, rest.width);
    int wished = panel_arrange(&layout->panel, false), whole = rest.height;
    if (!scrolls) {
        layout->client_grid.area = take_bottom(&rest, most(LEAST_CLIENT_HEIGHT, whole / 5));
        take_bottom(&rest, is_tall);
    }
    int panel_height = least(wished, whole * (is_tall && !scrolls ? 33 : scrolls ? 60 : 48) / 100);
    struct chart_grid *grid = &layout->chart_grid;
    int chart_height =
        arrange_charts(grid, rest.width, rest.height - panel_height - is_tall, CHART_WIDTH);
    layout->panel.area =
        take_top(&rest, least(wished, rest.height - chart_height - (is_tall && chart_height)));
    take_top(&rest, is_tall);
    grid->area = take_top(&rest, chart_height);
    if (!scrolls && rest.height) {
        layout->client_grid.area.top -= rest.height;
        layout->client_grid.area.height += rest.height;
    }
    panel_fit(&layout->panel, view, scrolls);
}

static void lay_out_body(struct layout *layout, struct view *view, struct area rest)
{
    enum focus focus = view_focus(view);
    if (*view->device_id && !view->page.identity) {
        layout->tabs =
            take_top(&rest, rest.height >= 12 || focus == FOCUS_CLIENTS || focus == FOCUS_CHARTS);
    }
    if (focus == FOCUS_ALL || focus == FOCUS_CHARTS)
        charts_choose(&layout->chart_grid.charts, &layout->arena, view);
    if (focus == FOCUS_CLIENTS) {
        layout->client_grid.area = rest;
    } else if (focus == FOCUS_CHARTS) {
        if (arrange_charts(&layout->chart_grid, rest.width, rest.height, CHART_WIDTH))
            layout->chart_grid.area = rest;
    } else if (focus == FOCUS_FACTS) {
        layout->panel.area = rest;
        fill_panel(layout, view, rest.width);
        panel_arrange(&layout->panel, true);
        panel_fit(&layout->panel, view, true);
    } else if (*view->device_id || view->page.identity) {
        lay_out_page(layout, view, rest);
    } else {
        lay_out_overview(layout, view, rest);
    }
}

static void choose_notice(struct layout *layout, const struct view *view, int width)
{
    struct buffer text = {0};
    buffer_add(&text, buffer_text(&view->notice));
    if (!view->shown && !text.length)
        buffer_add(&text, "Measuring the first interval...");
    if (view->shown && !text.length && !*view->device_id && !view->page.identity &&
        !view->shows_help)
        hint_describe(view->shown, width, &text);
    layout->notice_text = text.length ? arena_copy(&layout->arena, text.bytes) : NULL;
    buffer_release(&text);
}

static void keep_charts_in_turn(const struct chart_grid *grid, struct view *view)
{
    int count = (int)grid->charts.count;
    view->has_charts_in_sight = grid->area.height > 0;
    view->first_chart =
        grid->shown && grid->shown < count ? (view->first_chart % count + count) % count : 0;
}

void layout_make(struct layout *layout, struct view *view, int width, int height)
{
    arena_reset(&layout->arena);
    *layout = (struct layout){.arena = layout->arena};
    struct area rest = {0, 0, width, height};
    layout->header = take_top(&rest, 1);
    layout->footer = take_bottom(&rest, 1);
    layout->progress = take_top(&rest, view->playback.is_replay && height >= 16);
    choose_notice(layout, view, width);
    layout->notice = take_top(&rest, layout->notice_text != NULL);
    if (view->shows_help) {
        layout->panel.area = rest;
        panel_add_help(&layout->panel, &layout->arena, help_text(view, &layout->arena));
        panel_arrange(&layout->panel, true);
        panel_fit(&layout->panel, view, true);
    } else if (view->shown) {
        take_top(&rest, height >= TALL_HEIGHT + 4);
        lay_out_body(layout, view, rest);
        keep_charts_in_turn(&layout->chart_grid, view);
    }
    if (layout->client_grid.area.height)
        client_grid_fit(&layout->client_grid, view);
}
