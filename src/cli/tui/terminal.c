#include "cli/tui/terminal.h"

#include <errno.h>
#include <langinfo.h>
#include <ncurses.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OWN = -1, /* the terminal's colour */
    CONTROL_H = 'H' - '@',
    CONTROL_L = 'L' - '@'
};

/* The 256 colours are mid-tones, with a contrast of about 4 to 1 on both black and white. */
static const struct look {
    short colour_of_256;
    short colour_of_8;
    attr_t attributes;
} LOOKS[STYLE_COUNT] = {
    [STYLE_PLAIN] = {OWN, OWN, A_NORMAL},
    [STYLE_STRONG] = {OWN, OWN, A_BOLD},
    [STYLE_LABEL] = {31, COLOR_CYAN, A_NORMAL},
    [STYLE_HEADER] = {OWN, OWN, A_REVERSE},
    [STYLE_BAR] = {29, COLOR_GREEN, A_NORMAL},
    [STYLE_NOTICE] = {166, COLOR_MAGENTA, A_BOLD},
    [STYLE_FAINT] = {244, OWN, A_NORMAL},
    [STYLE_SELECTED] = {31, COLOR_CYAN, A_REVERSE | A_BOLD},
    [STYLE_SERIES] = {32, COLOR_GREEN, A_NORMAL},
    {166, COLOR_MAGENTA, A_NORMAL},
    {29, COLOR_CYAN, A_NORMAL},
    {133, COLOR_RED, A_NORMAL},
    {100, COLOR_YELLOW, A_NORMAL},
    {167, COLOR_BLUE, A_BOLD},
    {244, OWN, A_NORMAL},
};

static const struct {
    int code;
    int key;
} KEYS[] = {
    {KEY_UP, PRESS_UP},
    {KEY_DOWN, PRESS_DOWN},
    {KEY_LEFT, PRESS_LEFT},
    {KEY_RIGHT, PRESS_RIGHT},
    {KEY_PPAGE, PRESS_PAGE_UP},
    {KEY_NPAGE, PRESS_PAGE_DOWN},
    {KEY_HOME, PRESS_HOME},
    {KEY_END, PRESS_END},
    {KEY_BTAB, PRESS_BACK_TAB},
    {KEY_ENTER, PRESS_ENTER},
    {'\r', PRESS_ENTER},
    {KEY_BACKSPACE, PRESS_BACKSPACE},
    {CONTROL_H, PRESS_BACKSPACE},
    {KEY_F(1), '?'},
    {KEY_F(3), '/'},
    {KEY_F(4), '/'},
    {KEY_F(6), 's'},
    {KEY_F(10), 'q'},
};

/* As in ncurses itself, there is one terminal for the whole process. */
static struct {
    SCREEN *screen;
    bool has_keyboard;
    bool has_colour;
    enum alphabet alphabet;
} terminal;

static bool choose_colours(void)
{
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR ||
        use_default_colors() == ERR)
        return false;
    for (int style = 1; style < STYLE_COUNT; style++)
        init_pair((short)style,
                  (short)(COLORS >= 256 ? LOOKS[style].colour_of_256 : LOOKS[style].colour_of_8),
                  OWN);
    return true;
}

static enum alphabet choose_alphabet(void)
{
    if (!text_equal(nl_langinfo(CODESET), "UTF-8"))
        return ALPHABET_ASCII;
    return text_after(termname(), "linux") ? ALPHABET_CONSOLE : ALPHABET_FULL;
}

static struct sigaction curses_suspension;

static void suspend(int number)
{
    int saved_errno = errno;
    curses_suspension.sa_handler(number);
    errno = saved_errno;
}

/* ncurses's handler of Ctrl-Z changes errno under the code that it interrupts. */
static void wrap_suspension(void)
{
    sigaction(SIGTSTP, NULL, &curses_suspension);
    struct sigaction wrapped = curses_suspension;
    wrapped.sa_handler = suspend;
    if (curses_suspension.sa_handler != SIG_IGN && curses_suspension.sa_handler != SIG_DFL)
        sigaction(SIGTSTP, &wrapped, NULL);
}

bool terminal_open(void)
{
    terminal.screen = newterm(NULL, stdout, stdin);
    if (!terminal.screen)
        return false;
    if (!tigetstr("cup")) {
        terminal_close();
        return false;
    }
    /* Until it has been suspended once, ncurses makes a system call for each move of the cursor. */
    endwin();
    refresh();
    wrap_suspension();
    terminal.has_keyboard = isatty(STDIN_FILENO);
    terminal.has_colour = choose_colours();
    terminal.alphabet = choose_alphabet();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    leaveok(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(25);
    mouseinterval(0);
    if (terminal.has_keyboard)
        mousemask(ALL_MOUSE_EVENTS, NULL);
    return true;
}

void terminal_close(void)
{
    endwin();
    delscreen(terminal.screen);
}

static void emit(struct canvas *canvas, enum style style, const char *bytes, size_t length)
{
    attr_t without_colour = style == STYLE_HEADER ? A_UNDERLINE : A_NORMAL;
    attrset(LOOKS[style].attributes | (terminal.has_colour ? COLOR_PAIR(style) : without_colour));
    if (bytes)
        mvaddnstr(canvas->top + canvas->row, canvas->left + canvas->column, bytes, (int)length);
}

void terminal_begin_frame(struct painter *painter)
{
    attrset(A_NORMAL);
    erase();
    painter->screen =
        (struct canvas){.width = COLS, .height = LINES, .is_screen = true, .emit = emit};
    painter->alphabet = terminal.alphabet;
    painter->has_colour = terminal.has_colour;
}

void terminal_end_frame(void)
{
    refresh();
}

int terminal_input_fd(void)
{
    return terminal.has_keyboard ? STDIN_FILENO : -1;
}

/* A press and a release that come together, as from a tap, are given as one click. */
static struct terminal_event read_mouse(void)
{
    const mmask_t clicks = BUTTON1_PRESSED | BUTTON1_CLICKED | BUTTON1_DOUBLE_CLICKED;
    MEVENT mouse;
    if (getmouse(&mouse) != OK)
        return (struct terminal_event){0};
    int key = mouse.bstate & BUTTON4_PRESSED ? PRESS_WHEEL_UP : 0;
#ifdef BUTTON5_PRESSED
    key = mouse.bstate & BUTTON5_PRESSED ? PRESS_WHEEL_DOWN : key;
#endif
    return (struct terminal_event){key, mouse.bstate & clicks, mouse.x, mouse.y};
}

/* A key that terminfo lacks would otherwise be taken letter by letter. */
static int read_after_escape(void)
{
    int next = getch();
    if (next != '[' && next != 'O') {
        if (next != ERR)
            ungetch(next);
        return PRESS_ESCAPE;
    }
    while ((next = getch()) != ERR && (next < '@' || next == '['))
        continue;
    if (next == 'H' || next == 'F')
        return next == 'H' ? PRESS_HOME : PRESS_END;
    return next == 'Z' ? PRESS_BACK_TAB : 0;
}

bool terminal_read(struct terminal_event *event)
{
    int code = terminal.has_keyboard ? getch() : ERR;
    *event = (struct terminal_event){.key = code > 0 && code < 256 ? code : 0};
    if (code == KEY_MOUSE)
        *event = read_mouse();
    else if (code == PRESS_ESCAPE)
        event->key = read_after_escape();
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (KEYS[i].code == code)
            event->key = KEYS[i].key;
    }
    if (code == CONTROL_L)
        clearok(curscr, TRUE);
    return code != ERR;
}

bool terminal_has_hung_up(void)
{
    return !isatty(STDOUT_FILENO) || (terminal.has_keyboard && !isatty(STDIN_FILENO));
}
