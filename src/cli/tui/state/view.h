/* The state of the live view. It knows nothing of terminals, or of where samples come from. */
#pragma once

#include "cli/tui/state/columns.h"
#include "cli/tui/state/rows.h"

enum {
    VIEW_TEXT_MAX = 128
};

/* A key makes its request here, and the player carries it out before another key comes. */
struct playback {
    bool is_replay;
    bool is_at_end;
    bool is_growing; /* it comes from a pipe that is still open */
    bool is_live;    /* and each of its samples is shown as it comes */
    double silent_s; /* since the last of those, once the next is overdue; else 0 */
    int64_t wall_ns; /* that a replay of many hosts has reached; else 0 */
    double speed;
    double position_ratio;
    int requested_steps;
    double requested_shift_s;
    bool asks_to_jump;
    double requested_ratio;
};

/* The client whose screen is open. The values are a copy, which outlives the client. */
struct open_client {
    uint64_t identity; /* 0 if none is open */
    bool has_ended;
    struct arena arena;
    struct erg_values values;
    const char *device;
};

struct selection {
    uint64_t identity; /* 0 for none */
    double pid;
    int index;
};

struct view {
    struct fleet *fleet;        /* NULL for one machine */
    struct erg_snapshot *shown; /* NULL before the first sample */
    struct erg_snapshot *held;  /* the newest, while a live view is paused */
    struct history history;
    struct preferences preferences;
    struct client_columns known_columns;
    struct client_columns columns;
    struct column_id sort; /* the preferred one, if this table has it */
    struct client_rows rows;
    struct selection selection;
    struct open_client client;
    struct playback playback;
    struct buffer notice;
    char device_id[VIEW_TEXT_MAX]; /* "" on the overview */
    char filter[VIEW_TEXT_MAX];
    uint64_t within_group;
    uint64_t taken_count;
    double interval_s;
    /* How far each part is scrolled, which the layout keeps within bounds: */
    int first_row;
    int pan;
    int first_chart;
    int first_line;
    int most_rows; /* that this screen's table has had */
    int page_rows; /* that PgUp and PgDn move by */
    bool has_charts_in_sight;
    bool shows_help;
    bool is_typing;
    bool is_paused;
    bool has_fixed_interval;
    bool wants_quit;
};

/* Takes the snapshot over. */
void view_take(struct view *view, struct erg_snapshot *snapshot);

/* Brings the rows and the selection up to date, after a change to what is listed. */
void view_refresh(struct view *view);

/* Gives the requests of the keys, and clears them. */
struct playback view_take_requests(struct view *view);
bool playback_asks_to_move(const struct playback *requests);

void view_set_paused(struct view *view, bool is_paused);
void view_select(struct view *view, int index);
void view_open_client(struct view *view, uint64_t client);
void view_forget_machine(struct view *view); /* all but its history */
void view_release(struct view *view);

const struct erg_device *view_device(const struct view *view); /* NULL on the overview */
bool view_shows_hosts(const struct view *view);
bool view_is_overview(const struct view *view);
bool view_has_groups(const struct view *view); /* as its rows, and not single clients */

bool view_has_tree(const struct view *view);

/* The focus that holds on this screen. */
enum focus view_focus(const struct view *view);

/* Whether the arrows move text, and not the selection. */
bool view_scrolls_text(const struct view *view);

/* Whether < and > change the charts, as in qmassa, and not the sort column, as in htop. */
bool view_turns_charts(const struct view *view);
