/* The keys, for the footer and for the screen of help. */
#include <string.h>

#include "cli/tui/layout/layout.h"
#include "cli/tui/state/fleet.h"
#include "cli/tui/state/input.h"

/* A line without keys is a heading. */
struct help_line {
    const char *keys;
    const char *text;
    enum {
        ALWAYS,
        IF_LIVE,
        IF_REPLAY
    } when;
};

static const char SIGNS[] = "Signs";

static const struct help_line HELP[] = {
    {NULL, "Screens", ALWAYS},
    {"Tab Shift-Tab", "next or previous device", ALWAYS},
    {"Enter", "open the process or the group", ALWAYS},
    {"Esc", "back", ALWAYS},
    {"c v i", "fill the screen with the processes, charts or all details", ALWAYS},
    {"< >", "other charts; over a table, sort by another column", ALWAYS},
    {"space", "pause", ALWAYS},
    {"q", "quit", ALWAYS},
    {"+ -", "longer or shorter interval", IF_LIVE},
    {NULL, "Replay", IF_REPLAY},
    {"+ -", "faster or slower", IF_REPLAY},
    {"[ ]", "one sample back or on", IF_REPLAY},
    {"{ }", "one minute back or on", IF_REPLAY},
    {"0 to 9 $", "jump to that tenth, or to the end", IF_REPLAY},
    {NULL, "Processes", ALWAYS},
    {"arrows hjkl", "select, and scroll sideways; also PgUp, PgDn, Home, End", ALWAYS},
    {"/", "filter by command, user, job or PID", ALWAYS},
    {"s r", "sort by the next column; reverse the order", ALWAYS},
    {"p m e n", "sort by load, memory, energy or PID", ALWAYS},
    {"g", "group by process, user, job, pod or container", ALWAYS},
    {"a", "show or hide idle processes", ALWAYS},
    {"t", "show the processes as a tree, under their parents", ALWAYS},
    {"mouse", "click to select, open or sort; turn the wheel to scroll", ALWAYS},
    {NULL, SIGNS, ALWAYS},
    {"-", "unknown", ALWAYS},
    {"~ >", "an estimate; at least this much", ALWAYS},
    {"( )", "not added to the total, as another device includes it", ALWAYS},
    {"! *", "throttled; differs within the group", ALWAYS},
};

static const struct help_line HOSTS_HELP[] = {
    {NULL, "Hosts", ALWAYS},
    {"arrows jk", "select; also PgUp, PgDn, Home, End, and the mouse", ALWAYS},
    {"Enter Esc", "open the host, or list the group's hosts; back", ALWAYS},
    {"/", "filter by host, state, model, user, job or program", ALWAYS},
    {"g", "group by user or job", ALWAYS},
    {"< > r", "sort by another column; reverse the order", ALWAYS},
    {"n f i", "sort by name, free GPUs or idle ones", ALWAYS},
    {"p m e", "sort by load, memory or power", ALWAYS},
    {"space q", "pause; quit", ALWAYS},
    {"+ - [ ] { }", "faster or slower; a sample or a minute back or on", IF_REPLAY},
    {"0 to 9 $", "jump to that tenth, or to the end", IF_REPLAY},
    {NULL, SIGNS, ALWAYS},
    {". #", "a free GPU; one in use", ALWAYS},
    {"o ?", "held but idle; unknown", ALWAYS},
    {"- >", "unknown; at least this much", ALWAYS},
    {"slow down", "its samples are late; it has failed, and is tried again", IF_LIVE},
    {"older", "it runs an older ergtop, which gives fewer figures", IF_LIVE},
};

void help_fill_panel(struct panel *panel, const struct view *view)
{
    bool shows_hosts = view_shows_hosts(view), is_replay = view->playback.is_replay;
    const struct help_line *lines = shows_hosts ? HOSTS_HELP : HELP;
    bool has_live_lines = !is_replay && (shows_hosts || !view->has_fixed_interval);
    for (size_t i = 0; i < (shows_hosts ? COUNT_OF(HOSTS_HELP) : COUNT_OF(HELP)); i++) {
        if (lines[i].text == SIGNS)
            glossary_fill_panel(panel, view);
        enum style style = lines[i].keys ? STYLE_PLAIN : STYLE_LABEL;
        if (lines[i].when == ALWAYS || (lines[i].when == IF_LIVE ? has_live_lines : is_replay))
            panel_add_text(panel, lines[i].keys, lines[i].text, style);
    }
}

static void list_hosts_hints(const struct view *view, struct key_hint hints[KEY_HINT_LIMIT])
{
    bool is_replay = view->playback.is_replay;
    const struct key_hint of_hosts[] = {
        {"Esc", "back", PRESS_ESCAPE, 9, *view->filter || view->fleet->rows.grouping},
        {"Enter", "open", PRESS_ENTER, 8, true},
        {"<>", "sort", '>', 3, true},
        {"f", "free", 'f', 1, !host_rows_have_groups(&view->fleet->rows)},
        {"/", "filter", '/', 7, true},
        {"g", "group", 'g', 6, true},
        {"space", view->is_paused ? "resume" : "pause", ' ', 5, true},
        {"{}", "seek", '}', 4, is_replay},
        {"+-", "speed", '+', 2, is_replay},
        {"?", "help", '?', 0, true},
        {"q", "quit", 'q', 0, true},
    };
    memcpy(hints, of_hosts, sizeof of_hosts);
}

void help_list_hints(const struct view *view, struct key_hint hints[KEY_HINT_LIMIT])
{
    static const struct key_hint in_help[] = {{"jk", "scroll", 'j', 1, true},
                                              {"Esc", "back", PRESS_ESCAPE, 0, true},
                                              {"q", "quit", 'q', 0, true}};
    static const struct key_hint in_filter[] = {{"Enter", "keep", PRESS_ENTER, 2, true},
                                                {"Esc", "clear", PRESS_ESCAPE, 1, true}};
    enum focus focus = view_focus(view);
    bool has_table = !view_scrolls_text(view) && focus != FOCUS_CHARTS;
    bool turns_charts = view_turns_charts(view), is_replay = view->playback.is_replay;
    bool is_inside = !view_is_overview(view);
    const struct key_hint usual[] = {
        {"Esc", "back", PRESS_ESCAPE, 18,
         is_inside || view->fleet || focus || *view->filter || view->within_group},
        {"Tab", "device", PRESS_TAB, 17, true},
        {"Enter", "open", PRESS_ENTER, 13, has_table},
        {"jk", "scroll", 'j', 13, view_scrolls_text(view)},
        {"<>", turns_charts ? "chart" : "sort", '>', 12, true},
        {"s", "sort", 's', 4, has_table && turns_charts},
        {"/", "filter", '/', is_inside ? 6 : 11, has_table},
        {"g", "group", 'g', is_inside ? 5 : 10, has_table},
        {"a", "idle", 'a', 3, has_table},
        {"t", "tree", 't', 3, has_table},
        {"c", "processes", 'c', 1, has_table && !focus},
        {"v", "charts", 'v', 2, focus != FOCUS_CHARTS},
        {"i", "details", 'i', 9, is_inside && focus != FOCUS_FACTS},
        {"space", view->is_paused ? "resume" : "pause", ' ', is_replay || view->is_paused ? 19 : 8,
         true},
        {"[]", "step", ']', 16, is_replay},
        {"{}", "seek", '}', 15, is_replay},
        {"+-", is_replay ? "speed" : "interval", '+', is_replay ? 14 : 7,
         !view->has_fixed_interval},
        {"?", "help", '?', 0, true},
        {"q", "quit", 'q', 0, true},
    };
    if (view->shows_help)
        memcpy(hints, in_help, sizeof in_help);
    else if (view->is_typing)
        memcpy(hints, in_filter, sizeof in_filter);
    else if (view->fleet && !view->fleet->open)
        list_hosts_hints(view, hints);
    else
        memcpy(hints, usual, sizeof usual);
}
