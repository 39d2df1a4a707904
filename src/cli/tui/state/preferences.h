/* The choices that last from one start to the next, in $XDG_CONFIG_HOME/ergtop/view.conf. */
#pragma once

#include "analysis/clients.h"
#include "base/buffer.h"
#include "cli/tui/state/history.h"

/* What fills the screen. */
enum focus {
    FOCUS_ALL,
    FOCUS_CLIENTS,
    FOCUS_CHARTS,
    FOCUS_FACTS,
    FOCUS_COUNT
};

/* METRIC_COUNT stands for the number of clients in a group. */
struct column_id {
    enum metric metric;
    char label[LABEL_MAX];
};

struct preferences {
    struct column_id sort;
    bool is_descending;
    bool shows_idle;
    enum grouping grouping;
    enum focus focus;
    bool shows_tree; /* of the groups, while those are processes */
};

bool column_id_equal(const struct column_id *a, const struct column_id *b);
bool preferences_equal(const struct preferences *a, const struct preferences *b);

/* A file that cannot be used gives the defaults, and `message` then says why. */
struct preferences preferences_load(struct buffer *message);

/* A file that could not be used is kept as view.conf.old. A failure is printed. */
void preferences_save(const struct preferences *preferences);
