/* The whole screen, and what stands around its parts: header, tabs, a notice and the footer. */
#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "cli/tui/draw/draw.h"
#include "cli/tui/state/fleet.h"

enum {
    PART_SPACING = 2
};

struct header_part {
    struct short_text text; /* "" for none */
    enum style style;
    int importance;
};

/* A replay tells when its sample was taken: "2026-03-01 12:00:01 UTC". */
static struct short_text describe_time(const struct view *view)
{
    int64_t wall_ns = view->shown ? view->shown->wall_ns : view->playback.wall_ns;
    if (!view->playback.is_replay || wall_ns <= 0)
        return short_text("%s", "");
    struct calendar_text time = calendar_text(wall_ns);
    return short_text("%.10s %.8s UTC", time.text, time.text + 11);
}

static struct short_text describe_pace(const struct view *view)
{
    if (view->playback.is_live)
        return short_text("live");
    if (view->playback.is_replay)
        return short_text("replay x%g", view->playback.speed);
    return view->interval_s < 1 ? short_text("every %g ms", view->interval_s * 1000)
                                : short_text("every %g s", view->interval_s);
}

static struct short_text describe_halt(const struct view *view)
{
    if (view->playback.is_at_end && !view->playback.is_growing)
        return short_text("END");
    return short_text("%s", view->is_paused ? "PAUSED" : "");
}

static struct short_text describe_choice(const struct view *view)
{
    enum grouping grouping = view->preferences.grouping;
    if (grouping == GROUP_NONE)
        return short_text("%s", "");
    if (view_has_tree(view))
        return short_text("as a tree");
    return short_text("%s %s", view->within_group ? "within one" : "by", GROUPING_NAMES[grouping]);
}

static struct short_text describe_count(const struct view *view)
{
    size_t count = view->rows.process_count;
    if (!view->shown)
        return short_text("%s", "");
    if (!*view->filter)
        return short_text("%zu process%s%s", count, count == 1 ? "" : "es",
                          view->preferences.shows_idle ? " with idle" : "");
    return short_text("%zu of %zu match /%s", view->rows.matching_count, count, view->filter);
}

static void draw_parts(struct canvas *canvas, const struct header_part *parts, size_t count,
                       size_t first_at_right)
{
    struct table_column columns[TABLE_COLUMN_LIMIT + 1] = {{0}};
    int widths[TABLE_COLUMN_LIMIT + 1] = {0}, right_width = -PART_SPACING;
    for (size_t i = 0; i < count; i++) {
        columns[i].importance = parts[i].importance;
        widths[i] = canvas_measure(parts[i].text.text);
    }
    /* With an empty last column, as that is the one that may be cut. */
    table_fit(columns, count + 1, PART_SPACING, canvas->width + PART_SPACING, widths);
    for (size_t i = first_at_right; i < count; i++)
        right_width += widths[i] ? widths[i] + PART_SPACING : 0;
    for (size_t i = 0; i < count; i++) {
        if (i == first_at_right)
            canvas_pad_to(canvas, STYLE_PLAIN, canvas->width - right_width);
        if (widths[i]) {
            canvas_put(canvas, parts[i].style, parts[i].text.text);
            canvas->column += PART_SPACING;
        }
    }
}

static void draw_hosts_header(const struct painter *painter)
{
    const struct view *view = painter->view;
    const struct host_rows *rows = &view->fleet->rows;
    const char *grouping = rows->grouping ? GROUPING_NAMES[rows->grouping] : "";
    const struct header_part parts[] = {
        {short_text("ergtop"), STYLE_STRONG, 2},
        {short_text("%s", rows->is_simulated ? "SIMULATED" : ""), STYLE_NOTICE, 0},
        {describe_host_count(rows), rows->up_count < rows->host_count ? STYLE_NOTICE : STYLE_PLAIN,
         7},
        {describe_free_count(rows), STYLE_PLAIN, 3},
        {*rows->within_group ? short_text("%s %.24s", grouping, rows->within_group)
                             : short_text("%s%s", *grouping ? "by " : "", grouping),
         STYLE_LABEL, 6},
        {short_text("%s%.24s", *view->filter ? "/" : "", view->filter), STYLE_NOTICE, 8},
        {describe_halt(view), STYLE_NOTICE, 0},
        {describe_time(view), STYLE_PLAIN, 4},
        {describe_pace(view), STYLE_LABEL, view->playback.is_replay ? 5 : 1},
    };
    struct canvas canvas = painter_canvas(painter, painter->layout->header);
    draw_parts(&canvas, parts, COUNT_OF(parts), 6);
}

static void draw_header(const struct painter *painter)
{
    const struct view *view = painter->view;
    const struct host *host = view->fleet ? view->fleet->open : NULL;
    const struct erg_snapshot *sample =
        view->shown ? view->shown : &(struct erg_snapshot){.elapsed_ns = NO_TIME};
    const char *unmeasured = values_text(&sample->values, METRIC_UNMEASURED);
    double elapsed_s = seconds_if_known(sample->elapsed_ns);
    const struct header_part parts[] = {
        {short_text("ergtop"), STYLE_STRONG, 6},
        {short_text("%.32s", host ? host->name : ""), STYLE_STRONG, 11},
        {short_text("%s", host && (host->state != HOST_UP || host->is_older) ? host_state_name(host)
                                                                             : ""),
         STYLE_NOTICE, 0},
        {short_text("%.24s", host && !sample->is_simulated ? "" : machine_name(sample)),
         sample->is_simulated ? STYLE_NOTICE : STYLE_PLAIN, sample->is_simulated ? 0 : 4},
        {describe_count(view), *view->filter ? STYLE_NOTICE : STYLE_PLAIN, *view->filter ? 10 : 2},
        {describe_choice(view), STYLE_LABEL, 7},
        {short_text("%s%.30s", unmeasured && *unmeasured ? "not measured: " : "",
                    unmeasured ? unmeasured : ""),
         STYLE_NOTICE, 3},
        {describe_halt(view), STYLE_NOTICE, 0},
        {describe_time(view), STYLE_PLAIN, 1},
        {describe_pace(view), STYLE_LABEL, 8},
        {short_text("%s", isnan(elapsed_s) ? "" : human_duration(elapsed_s).text), STYLE_PLAIN, 9},
    };
    struct canvas canvas = painter_canvas(painter, painter->layout->header);
    draw_parts(&canvas, parts, COUNT_OF(parts), 7);
}

static void draw_progress(struct painter *painter)
{
    struct canvas canvas = painter_canvas(painter, painter->layout->progress);
    for (; canvas.column < canvas.width; canvas.column++)
        painter_add_target(painter, &canvas, 1, TARGET_POSITION,
                           canvas.column * POSITION_STEPS / max_int(canvas.width - 1, 1));
    canvas.column = 0;
    int done = (int)lround(painter->view->playback.position_ratio * canvas.width);
    canvas_repeat(&canvas, STYLE_LABEL, painter->alphabet == ALPHABET_FULL ? "━" : "=", done);
    canvas_repeat(&canvas, STYLE_FAINT, painter_glyphs(painter)->baseline, canvas.width - done);
}

static struct short_text name_tab(const struct erg_snapshot *snapshot, int place)
{
    if (place < 0)
        return short_text(" all ");
    return short_text(" %s ", figure_device_title(&snapshot->devices.items[place]).text);
}

static void draw_tabs(struct painter *painter)
{
    const struct erg_snapshot *snapshot = painter->view->shown;
    struct canvas canvas = painter_canvas(painter, painter->layout->tabs);
    int current = (int)(view_device(painter->view) - snapshot->devices.items), first = current + 1;
    for (int used = 0; first > -1 && (used += canvas_measure(name_tab(snapshot, first - 1).text)) <=
                                         canvas.width;)
        first--;
    for (int place = first; place < (int)snapshot->devices.count; place++) {
        struct short_text name = name_tab(snapshot, place);
        if (canvas.column + canvas_measure(name.text) > canvas.width)
            break;
        painter_add_target(painter, &canvas, canvas_measure(name.text), TARGET_DEVICE, place);
        canvas_put(&canvas, place == current ? STYLE_SELECTED : STYLE_LABEL, name.text);
    }
}

static void draw_prompt(const struct painter *painter, struct canvas *canvas)
{
    const char *filter = painter->view->filter;
    for (uint32_t character; *filter && canvas_measure(filter) > canvas->width - 12;)
        filter += text_decode(filter, &character);
    canvas_put(canvas, STYLE_LABEL, "Filter: ");
    canvas_put(canvas, STYLE_STRONG, filter);
    canvas_put(canvas, STYLE_SELECTED, " ");
    canvas->column += PART_SPACING;
}

static void draw_footer(struct painter *painter)
{
    struct canvas canvas = painter_canvas(painter, painter->layout->footer);
    const struct key_hint *hints = painter->layout->hints;
    if (painter->view->is_typing)
        draw_prompt(painter, &canvas);
    struct table_column columns[KEY_HINT_LIMIT];
    int widths[KEY_HINT_LIMIT];
    size_t count = 0;
    for (const struct key_hint *hint = hints; hint->keys; hint++, count++) {
        columns[count] = (struct table_column){.importance = hint->importance};
        widths[count] = hint->applies ? (int)(strlen(hint->keys) + 1 + strlen(hint->action)) : 0;
    }
    table_fit(columns, count, PART_SPACING, canvas.width - canvas.column, widths);
    for (size_t i = 0; i < count; i++) {
        const struct key_hint *hint = &hints[i];
        if (!widths[i])
            continue;
        painter_add_target(painter, &canvas, widths[i], TARGET_KEY, hint->key);
        canvas_put(&canvas, STYLE_STRONG, hint->keys);
        canvas.column++;
        canvas_put(&canvas, STYLE_LABEL, hint->action);
        canvas.column += PART_SPACING;
    }
}

void draw_screen(struct painter *painter)
{
    const struct layout *layout = painter->layout;
    painter->targets.count = 0;
    if (view_shows_hosts(painter->view))
        draw_hosts_header(painter);
    else
        draw_header(painter);
    if (layout->progress.height)
        draw_progress(painter);
    if (layout->notice.height) {
        struct canvas canvas = painter_canvas(painter, layout->notice);
        draw_text(painter, &canvas, STYLE_NOTICE, layout->notice_text, canvas.width);
    }
    if (layout->tabs.height)
        draw_tabs(painter);
    draw_footer(painter);
    if (layout->host_grid.area.height)
        draw_hosts(painter);
    if (layout->devices.height)
        draw_devices(painter);
    if (layout->panel.area.height)
        draw_panel(painter);
    if (layout->chart_grid.area.height)
        draw_charts(painter);
    if (layout->client_grid.area.height)
        draw_clients(painter);
}
