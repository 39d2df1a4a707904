#include "cli/tui/layout/layout.h"

enum {
    FACT_WIDTH = 40,
    MOST_FACT_WIDTH = 56,
    LEAST_WRAPPING_HEIGHT = 8
};

void panel_add_text(struct panel *panel, const char *keys, const char *text, enum style style)
{
    if (!text)
        return;
    int width = panel->area.width - (keys ? HELP_KEYS_WIDTH : 0);
    do {
        size_t length = canvas_wrap(text, width);
        const char *piece = arena_format(panel->arena, "%.*s", (int)length, text);
        if (piece)
            ARENA_APPEND(panel->arena, &panel->lines, &(struct text_line){keys, piece, style});
        keys = keys ? "" : NULL;
        text += length;
    } while (*text);
}

static int widest_fact(const struct facts *facts)
{
    int widest = FACT_WIDTH;
    ARRAY_EACH(const struct fact, fact, &facts->list) {
        int width = canvas_measure(fact->label) + 1 + canvas_measure(fact->text) + FACT_SPACING;
        widest = max_int(widest, width);
    }
    return widest;
}

int panel_arrange(struct panel *panel, bool may_scroll)
{
    int needed = may_scroll ? widest_fact(&panel->facts) : FACT_WIDTH;
    int room = panel->area.width + FACT_SPACING;
    panel->fact_columns = max_int(room / needed, 1);
    panel->fact_pitch = min_int(room / panel->fact_columns, max_int(needed, MOST_FACT_WIDTH));
    panel->fact_rows =
        ((int)panel->facts.list.count + panel->fact_columns - 1) / panel->fact_columns;
    return (int)panel->lines.count + panel->fact_rows;
}

/* Where it does not scroll, the last place tells how many facts there is no room for. */
void panel_fit(struct panel *panel, struct view *view, bool may_scroll)
{
    if (!may_scroll && panel->area.height < LEAST_WRAPPING_HEIGHT && panel->lines.count > 1)
        panel->lines.count = 1;
    int room = panel->area.height - (int)panel->lines.count;
    int last_line = may_scroll ? panel->fact_rows - room : 0;
    view->first_line = clamp_int(view->first_line, 0, last_line);
    if (may_scroll)
        view->page_rows = max_int(panel->area.height - 1, 2);
    if (may_scroll || panel->fact_rows <= room)
        return;
    panel->fact_rows = max_int(room, 0);
    int kept = max_int(room * panel->fact_columns - 1, 0);
    panel->facts_left_out = (int)panel->facts.list.count - kept;
    panel->facts.list.count = (size_t)kept;
}
