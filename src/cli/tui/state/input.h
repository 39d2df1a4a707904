/* What keys and clicks do to the view. */
#pragma once

#include "cli/tui/state/view.h"

/* Below these, a key is a byte as it was typed. */
enum key {
    PRESS_ENTER = '\n',
    PRESS_TAB = '\t',
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN
};

/* What a click means. */
enum target_kind {
    TARGET_KEY,
    TARGET_ROW,
    TARGET_COLUMN,
    TARGET_DEVICE, /* by its place in the snapshot; -1 for the overview */
    TARGET_POSITION
};

enum {
    POSITION_STEPS = 1000
};

void input_press(struct view *view, int key);
void input_click(struct view *view, enum target_kind kind, int argument);
