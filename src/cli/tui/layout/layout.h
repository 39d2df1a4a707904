/* What goes where, on a screen of some size. Nothing here draws. */
#pragma once

#include "cli/tui/layout/charts.h"
#include "cli/tui/layout/device_table.h"
#include "cli/tui/layout/facts.h"
#include "cli/tui/state/host_rows.h"

/* A part that is not shown has the height 0. */
struct area {
    int left;
    int top;
    int width;
    int height;
};

enum {
    FACT_SPACING = 3,
    HELP_KEYS_WIDTH = 15,
    MOST_CHART_COLUMNS = 4,
    KEY_HINT_LIMIT = 20
};

struct text_line {
    const char *keys; /* in the help, where they have a column of their own; or NULL */
    const char *text;
    enum style style;
};

/* Lines of text over facts in columns, under the headings of their topics, which scroll together.
 */
struct panel {
    struct area area;
    struct arena *arena;
    ARRAY(struct text_line) lines;
    struct facts facts;
    bool has_all_facts; /* and not only the main ones */
    int fact_columns;
    int fact_pitch;
    int fact_rows;
    struct topic_place {
        int column;
        int row;   /* of its heading */
        int count; /* of the facts that are shown */
        int left_out;
    } topics[TOPIC_COUNT];
};

struct chart_grid {
    struct area area;
    chart_list charts;
    int columns;
    int rows;
    int shown;
    int side_width; /* of the list of bands beside a stack that comes first; else 0 */
};

struct client_grid {
    struct area area;
    int widths[TABLE_COLUMN_LIMIT];
    int spacing;
    int command_shift; /* columns of the command that are scrolled out */
};

struct host_grid {
    struct area area;
    int widths[HOST_COLUMN_COUNT + 1];
    int spacing;
    int row_count; /* that are in sight */
};

/* One entry of the footer. */
struct key_hint {
    const char *keys; /* NULL ends a list */
    const char *action;
    int key; /* that a click presses */
    int importance;
    bool applies;
};

struct layout {
    struct arena arena;
    struct area header;
    struct area progress;
    struct area notice;
    struct area tabs;
    struct area devices;
    struct area footer;
    const char *notice_text;
    struct key_hint hints[KEY_HINT_LIMIT];
    struct device_table device_table;
    struct panel panel;
    struct chart_grid chart_grid;
    struct client_grid client_grid;
    struct host_grid host_grid;
};

/* Also keeps the view's scrolling within what there is. Release the arena at the end. */
void layout_make(struct layout *layout, struct view *view, int width, int height);

/* The parts, for layout.c. */
void help_list_hints(const struct view *view, struct key_hint hints[KEY_HINT_LIMIT]);
void help_fill_panel(struct panel *panel, const struct view *view);
void glossary_fill_panel(struct panel *panel, const struct view *view);
void panel_add_text(struct panel *panel, const char *keys, const char *text, enum style style);
int panel_arrange(struct panel *panel); /* gives the height that it would like */
void panel_fit(struct panel *panel, struct view *view, bool may_scroll);
void host_grid_fit(struct host_grid *grid, struct view *view);
void client_grid_fit(struct client_grid *grid, struct view *view);
