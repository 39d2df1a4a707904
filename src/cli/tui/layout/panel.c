#include "cli/tui/layout/layout.h"

enum {
    FACT_WIDTH = 40,
    MOST_FACT_WIDTH = 68,
    LEAST_COLUMNS_FOR_LINKS = 3,
    LEAST_WRAPPING_HEIGHT = 8
};

void panel_add_text(struct panel *panel, const char *keys, const char *text, enum style style)
{
    if (!text)
        return;
    if (keys && canvas_measure(keys) > HELP_KEYS_WIDTH - 2) {
        ARENA_APPEND(panel->arena, &panel->lines, &(struct text_line){keys, "", style});
        keys = "";
    }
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

static void count_facts(struct panel *panel, int *widest)
{
    ARRAY_EACH(const struct fact, fact, &panel->facts.list) {
        if (!fact->is_main && !panel->has_all_facts)
            continue;
        int width = canvas_measure(fact->label) + 1 + canvas_measure(fact->text) + FACT_SPACING;
        *widest = max_int(*widest, width);
        panel->topics[fact->topic].count++;
    }
}

/* A topic is never split. Gives whether they all fit in columns of `rows`. */
static bool place_topics(struct panel *panel, int rows)
{
    int column = 0, row = 0;
    bool fits = true;
    for (struct topic_place *topic = panel->topics; topic < panel->topics + TOPIC_COUNT; topic++) {
        if (!topic->count)
            continue;
        if (row && row + 1 + topic->count > rows && column + 1 < panel->fact_columns) {
            column++;
            row = 0;
        }
        topic->column = column;
        topic->row = row;
        fits &= row + 1 + topic->count <= rows;
        row += 1 + topic->count + panel->has_all_facts;
    }
    return fits;
}

int panel_arrange(struct panel *panel)
{
    int needed = FACT_WIDTH, room = panel->area.width + FACT_SPACING;
    count_facts(panel, &needed);
    panel->fact_columns = max_int(room / needed, 1);
    if (panel->fact_columns < LEAST_COLUMNS_FOR_LINKS && !panel->has_all_facts)
        panel->topics[TOPIC_LINKS].count = 0;
    while (!place_topics(panel, panel->fact_rows))
        panel->fact_rows++;
    int used_columns = 1;
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        used_columns = max_int(used_columns, panel->topics[topic].column + 1);
    panel->fact_pitch = min_int(room / used_columns, max_int(needed, MOST_FACT_WIDTH));
    return (int)panel->lines.count + panel->fact_rows;
}

/* Takes a fact from the longest topic, but never an alarm, the energy, or a topic's first. */
static bool leave_one_out(struct panel *panel)
{
    struct topic_place *longest = NULL;
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++) {
        struct topic_place *place = &panel->topics[topic];
        if (topic != TOPIC_HEALTH && place->count > 1 + (topic == TOPIC_POWER) &&
            (!longest || place->count >= longest->count))
            longest = place;
    }
    if (!longest)
        return false;
    longest->count--;
    longest->left_out++;
    return true;
}

void panel_fit(struct panel *panel, struct view *view, bool may_scroll)
{
    if (!may_scroll && panel->area.height < LEAST_WRAPPING_HEIGHT && panel->lines.count > 1)
        panel->lines.count = 1;
    int room = panel->area.height - (int)panel->lines.count;
    view->first_line = clamp_int(view->first_line, 0, may_scroll ? panel->fact_rows - room : 0);
    if (may_scroll)
        view->page_rows = max_int(panel->area.height - 1, 2);
    if (may_scroll || panel->fact_rows <= room)
        return;
    panel->fact_pitch = (panel->area.width + FACT_SPACING) / panel->fact_columns;
    while (!place_topics(panel, room) && leave_one_out(panel))
        continue;
}
