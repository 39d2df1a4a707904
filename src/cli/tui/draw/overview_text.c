#include "cli/tui/draw/overview_text.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/tui/draw/draw.h"
#include "cli/tui/state/fleet.h"

static const int DETAILS_WIDTH = 120;

static void draw_title(const struct erg_snapshot *snapshot, const char *notice,
                       struct canvas *canvas)
{
    const char *unmeasured = values_text(&snapshot->values, METRIC_UNMEASURED);
    const char *machine = machine_name(snapshot);
    canvas_format(canvas, STYLE_PLAIN, "ergtop  %s%senergy in %s", machine, *machine ? "  " : "",
                  human_duration(seconds_if_known(snapshot->elapsed_ns)).text);
    if (unmeasured && *unmeasured) {
        canvas_put(canvas, STYLE_NOTICE, "  not measured: ");
        canvas_put(canvas, STYLE_NOTICE, unmeasured);
    }
    canvas_end_line(canvas);
    if (notice)
        canvas_put_line(canvas, STYLE_NOTICE, notice);
}

/* Text has no key to open a device's screen, so the main facts of that screen are added here. */
static void draw_details(const struct erg_device *device, struct arena *arena, int width,
                         struct canvas *canvas)
{
    struct facts facts = {.arena = arena};
    facts_of_device(&facts, device);
    if (values_has(&device->values, METRIC_INDEX))
        canvas_format(canvas, STYLE_STRONG, "%s  ", figure_device_title(device).text);
    canvas_format(canvas, STYLE_STRONG, "%s%s", facts.heading ? facts.heading : "",
                  device->traits & TRAIT_DISPLAY_ONLY ? "  display only" : "");
    canvas_end_line(canvas);
    ARRAY_EACH(const struct fact, fact, &facts.list) {
        if (!fact->adds_to_overview)
            continue;
        int end = canvas->column + 3 + canvas_measure(fact->label) + canvas_measure(fact->text);
        if (canvas->column && end > width)
            canvas_end_line(canvas);
        canvas_format(canvas, STYLE_PLAIN, "  %s %s", fact->label, fact->text);
    }
    if (canvas->column)
        canvas_end_line(canvas);
}

static void draw_overview(struct view *view, int width, struct buffer *text)
{
    struct layout layout = {0};
    struct canvas canvas = canvas_for_text(text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    struct painter painter = {canvas, ALPHABET_ASCII, .view = view, .layout = &layout};
    layout_make(&layout, view, width, CANVAS_UNLIMITED);
    /* A screen without a GPU has no clients, but a display adapter's must be listed here. */
    layout.client_grid.area = (struct area){.width = width, .height = CANVAS_UNLIMITED};
    client_grid_fit(&layout.client_grid, view);

    draw_title(view->shown, layout.notice_text, &canvas);
    draw_panel(&painter);
    draw_devices(&painter);
    canvas_end_line(&canvas);
    draw_clients(&painter);
    canvas_end_line(&canvas);
    ARRAY_EACH(const struct erg_device, device, &view->shown->devices)
        draw_details(device, &layout.arena, min_int(width, DETAILS_WIDTH), &canvas);
    text->failed |= layout.arena.failed;
    arena_release(&layout.arena);
    free(painter.targets.items);
}

int overview_print_hosts(struct view *view, bool is_first)
{
    const struct host_rows *rows = &view->fleet->rows;
    struct buffer text = {0};
    struct layout layout = {.host_grid.area = {0, 0, CANVAS_UNLIMITED, CANVAS_UNLIMITED}};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    struct painter painter = {canvas, ALPHABET_ASCII, .view = view, .layout = &layout};
    view_refresh(view);
    host_grid_fit(&layout.host_grid, view);
    buffer_format(&text, "%sergtop  %s%s  %s\n", is_first ? "" : "\n",
                  rows->is_simulated ? "SIMULATED  " : "", describe_host_count(rows).text,
                  describe_free_count(rows).text);
    draw_hosts(&painter);
    text.failed |= rows->arena.failed;
    int error = output_write(STDOUT_FILENO, &text);
    buffer_release(&text);
    free(painter.targets.items);
    return error;
}

int overview_print(struct erg_snapshot *snapshot, int width, bool is_first)
{
    struct view view = {
        .shown = snapshot,
        .preferences = {{.metric = METRIC_BUSY}, .is_descending = true, .shows_idle = true}};
    columns_update(&view.known_columns, snapshot);
    view_refresh(&view);
    struct buffer text = {0};
    buffer_add(&text, is_first ? "" : "\n");
    draw_overview(&view, width, &text);
    int error = output_write(STDOUT_FILENO, &text);
    buffer_release(&text);
    rows_release(&view.rows);
    return error;
}
