#include <string.h>

#include "cli/tui/layout/layout.h"

enum {
    FACT_WIDTH = 40,
    MOST_FACT_WIDTH = 56,
    LEAST_WRAPPING_HEIGHT = 8,
    HELP_KEYS_WIDTH = 15
};

static void add_lines(struct panel *panel, struct arena *arena, struct text_line line, int width)
{
    do {
        size_t length = canvas_wrap(line.text, width);
        const char *piece = arena_format(arena, "%.*s", (int)length, line.text);
        struct text_line *added = piece ? ARENA_PUSH(arena, &panel->lines) : NULL;
        if (added)
            *added = (struct text_line){line.lead, piece, line.style};
        line.lead = line.lead ? "" : NULL;
        line.text += length;
    } while (*line.text);
}

void panel_add_text(struct panel *panel, struct arena *arena, const char *text, enum style style)
{
    if (text)
        add_lines(panel, arena, (struct text_line){NULL, text, style}, panel->area.width);
}

void panel_add_help(struct panel *panel, struct arena *arena, const char *text)
{
    panel->lead_width = HELP_KEYS_WIDTH;
    char *cursor = arena_copy(arena, text);
    for (char *line; cursor && (line = text_next(&cursor, '\n'));) {
        if (!strchr(line, '\t')) {
            panel_add_text(panel, arena, line, STYLE_LABEL);
            continue;
        }
        const char *keys = text_next(&line, '\t');
        add_lines(panel, arena, (struct text_line){keys, line, STYLE_PLAIN},
                  panel->area.width - HELP_KEYS_WIDTH);
    }
}

static int widest_fact(const struct facts *facts)
{
    int widest = FACT_WIDTH;
    ARRAY_EACH(const struct fact, fact, &facts->list) {
        int width = canvas_measure(fact->label) + 1 + canvas_measure(fact->text) + FACT_GAP;
        widest = width > widest ? width : widest;
    }
    return widest;
}

int panel_arrange(struct panel *panel, bool may_scroll)
{
    int wished = may_scroll ? widest_fact(&panel->facts) : FACT_WIDTH;
    int room = panel->area.width + FACT_GAP,
        most = wished > MOST_FACT_WIDTH ? wished : MOST_FACT_WIDTH;
    panel->fact_columns = room > wished ? room / wished : 1;
    panel->fact_pitch = room / panel->fact_columns < most ? room / panel->fact_columns : most;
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
    view->first_line = view->first_line < last_line ? view->first_line : last_line;
    view->first_line = view->first_line > 0 ? view->first_line : 0;
    if (may_scroll)
        view->page_rows = panel->area.height > 2 ? panel->area.height - 1 : 2;
    if (may_scroll || panel->fact_rows <= room)
        return;
    panel->fact_rows = room > 0 ? room : 0;
    int kept = room > 0 ? room * panel->fact_columns - 1 : 0;
    panel->facts_left_out = (int)panel->facts.list.count - kept;
    panel->facts.list.count = (size_t)kept;
}
