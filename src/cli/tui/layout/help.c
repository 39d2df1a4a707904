#include "cli/tui/layout/help.h"

#include <string.h>

#include "cli/tui/state/input.h"

static const char SCREEN_KEYS[] = "Screens\n"
                                  "Tab Shift-Tab\tnext or previous device\n"
                                  "Enter\topen the client or the group\n"
                                  "Esc\tback\n"
                                  "c v i\tfill the screen with the clients, charts or details\n"
                                  "< >\tother charts; over a table, sort by another column\n"
                                  "space\tpause\n"
                                  "q\tquit\n";
static const char LIVE_KEYS[] = "+ -\tlonger or shorter interval\n";
static const char REPLAY_KEYS[] = "Replay\n"
                                  "+ -\tfaster or slower\n"
                                  "[ ]\tone sample back or on\n"
                                  "{ }\tone minute back or on\n"
                                  "0 to 9 $\tjump to that tenth, or to the end\n";
static const char TABLE_KEYS[] =
    "Clients\n"
    "arrows hjkl\tselect, and scroll sideways; also PgUp, PgDn, Home, End\n"
    "/\tfilter by command, user, job or PID\n"
    "s r\tsort by the next column; reverse the order\n"
    "p m e n\tsort by load, memory, energy or PID\n"
    "g\tgroup by process, user or job\n"
    "a\tshow or hide idle clients\n"
    "mouse\tclick to select, open or sort; turn the wheel to scroll\n"
    "Signs\n"
    "-\tunknown\n"
    "~ >\tan estimate; at least this much\n"
    "( )\tnot added to the total, as another device includes it\n"
    "! *\tthrottled; differs within the group\n";

const char *help_text(const struct view *view, struct arena *arena)
{
    return arena_format(arena, "%s%s%s", SCREEN_KEYS,
                        view->playback.is_replay ? REPLAY_KEYS : LIVE_KEYS, TABLE_KEYS);
}

struct candidate {
    struct key_hint hint;
    int importance;
    bool applies;
};

static size_t choose(const struct candidate *candidates, size_t count, int width,
                     struct key_hint *hints)
{
    struct table_column columns[KEY_HINT_LIMIT];
    int widths[KEY_HINT_LIMIT];
    for (size_t i = 0; i < count; i++) {
        const struct key_hint *hint = &candidates[i].hint;
        columns[i] = (struct table_column){.importance = candidates[i].importance};
        widths[i] =
            candidates[i].applies ? (int)(strlen(hint->keys) + 1 + strlen(hint->action)) : 0;
    }
    table_fit(columns, count, 2, width, widths);
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++) {
        if (widths[i])
            hints[chosen++] = candidates[i].hint;
    }
    return chosen;
}

size_t help_choose_hints(const struct view *view, int width, struct key_hint hints[KEY_HINT_LIMIT])
{
    static const struct candidate in_help[] = {{{"jk", "scroll", 'j'}, 1, true},
                                               {{"Esc", "back", PRESS_ESCAPE}, 0, true},
                                               {{"q", "quit", 'q'}, 0, true}};
    static const struct candidate in_filter[] = {{{"Enter", "keep", PRESS_ENTER}, 2, true},
                                                 {{"Esc", "clear", PRESS_ESCAPE}, 1, true}};
    if (view->shows_help)
        return choose(in_help, COUNT_OF(in_help), width, hints);
    if (view->is_typing)
        return choose(in_filter, COUNT_OF(in_filter), width, hints);

    enum focus focus = view_focus(view);
    bool has_table = !view_scrolls_text(view) && focus != FOCUS_CHARTS;
    bool turns_charts = view_turns_charts(view), is_replay = view->playback.is_replay;
    bool is_inside = *view->device_id || view->page.identity;
    const struct candidate candidates[] = {
        {{"Esc", "back", PRESS_ESCAPE},
         18,
         is_inside || focus || *view->filter || view->within_group},
        {{"Tab", "device", PRESS_TAB}, 17, true},
        {{"Enter", "open", PRESS_ENTER}, 13, has_table},
        {{"jk", "scroll", 'j'}, 13, view_scrolls_text(view)},
        {{"<>", turns_charts ? "chart" : "sort", '>'}, 12, true},
        {{"s", "sort", 's'}, 4, has_table && turns_charts},
        {{"/", "filter", '/'}, is_inside ? 6 : 11, has_table},
        {{"g", "group", 'g'}, is_inside ? 5 : 10, has_table},
        {{"a", "idle", 'a'}, 3, has_table},
        {{"c", "clients", 'c'}, 1, has_table && !focus},
        {{"v", "charts", 'v'}, 2, focus != FOCUS_CHARTS},
        {{"i", "details", 'i'}, 9, is_inside && focus != FOCUS_FACTS},
        {{"space", view->is_paused ? "resume" : "pause", ' '},
         is_replay || view->is_paused ? 19 : 8,
         true},
        {{"[]", "step", ']'}, 16, is_replay},
        {{"{}", "seek", '}'}, 15, is_replay},
        {{"+-", is_replay ? "speed" : "interval", '+'}, is_replay ? 14 : 7, true},
        {{"?", "help", '?'}, 0, true},
        {{"q", "quit", 'q'}, 0, true},
    };
    return choose(candidates, COUNT_OF(candidates), width, hints);
}
