/* The keys, for the footer and for the page of help. */
#pragma once

#include "cli/tui/state/view.h"

struct key_hint {
    const char *keys;
    const char *action;
    int key; /* that a click presses */
};

enum {
    KEY_HINT_LIMIT = 20
};

/* Those that apply now and fit in `width`, with one column after the keys and two after each. */
size_t help_choose_hints(const struct view *view, int width, struct key_hint hints[KEY_HINT_LIMIT]);

/* Lines of keys, a tab and what they do; or of a heading alone. */
const char *help_text(const struct view *view, struct arena *arena);
