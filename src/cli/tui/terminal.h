/* The screen, the keyboard and the mouse, through ncurses. */
#pragma once

#include "cli/tui/draw/draw.h"

struct terminal_event {
    int key; /* 0 for none */
    bool is_click;
    int column;
    int row;
};

/* Gives false if this kind of terminal cannot be driven. */
bool terminal_open(void);
void terminal_close(void);

/* Gives the painter a blank screen. What it draws is shown by terminal_end_frame(). */
void terminal_begin_frame(struct painter *painter);
void terminal_end_frame(void);

/* Where keys come from; -1 if from nowhere. */
int terminal_input_fd(void);

/* Never waits, and gives false if there is nothing more. */
bool terminal_read(struct terminal_event *event);

bool terminal_has_hung_up(void);
