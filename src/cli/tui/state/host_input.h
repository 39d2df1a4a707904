/* What keys and clicks do to the list of hosts. */
#pragma once

#include "cli/tui/state/input.h"

/* Gives false for a key that means the same on every screen. */
bool host_input_press(struct view *view, int key);
void host_input_click(struct view *view, enum target_kind kind, int argument);
