/* The live view on the screen, with the keyboard and the mouse, through ncurses. */
#define NCURSES_NOMACROS

#include <errno.h>
#include <langinfo.h>
#include <ncurses.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/output.h"
#include "cli/signals.h"
#include "cli/tui/draw/draw.h"
#include "cli/tui/watch.h"

/* clang-format off */
#define CURSES_FUNCTIONS(X) \
    X(COLOR_PAIR) X(cbreak) X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) \
    X(getmouse) X(has_colors) X(init_pair) X(keypad) X(leaveok) X(mouseinterval) X(mousemask) \
    X(mvwaddnstr) X(newterm) X(newwin) X(nodelay) X(noecho) X(set_escdelay) X(start_color) \
    X(termname) X(tigetnum) X(tigetstr) X(typeahead) X(ungetch) X(use_default_colors) X(wattrset) \
    X(werase) X(wgetch) X(wrefresh)
/* clang-format on */

const bool WATCH_HAS_SCREEN = true;

static struct {
    CURSES_FUNCTIONS(FUNCTION_POINTER)
} curses;

enum {
    OWN = -1, /* the terminal's colour */
    CONTROL_H = 'H' - '@',
    CONTROL_L = 'L' - '@'
};

/* The 256 colours are mid-tones, with a contrast of about 3 to 1 or more on both black and white.
 */
static const struct look {
    short colour_of_256;
    short colour_of_8;
    attr_t attributes;
} LOOKS[STYLE_COUNT] = {
    [STYLE_PLAIN] = {OWN, OWN, A_NORMAL},
    [STYLE_STRONG] = {OWN, OWN, A_BOLD},
    [STYLE_LABEL] = {31, COLOR_CYAN, A_NORMAL},
    [STYLE_HEADER] = {OWN, OWN, A_REVERSE},
    [STYLE_BAR] = {32, COLOR_CYAN, A_NORMAL},
    [STYLE_NOTICE] = {166, COLOR_MAGENTA, A_BOLD},
    [STYLE_FAINT] = {244, OWN, A_NORMAL},
    [STYLE_SELECTED] = {31, COLOR_CYAN, A_REVERSE | A_BOLD},
    [STYLE_SERIES] = {32, COLOR_CYAN, A_NORMAL},
    {172, COLOR_YELLOW, A_NORMAL},
    {36, COLOR_GREEN, A_NORMAL},
    {161, COLOR_RED, A_NORMAL},
    {98, COLOR_MAGENTA, A_NORMAL},
    {67, COLOR_BLUE, A_BOLD},
    {138, OWN, A_NORMAL},
};

static const struct key_code {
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
    {KEY_F(5), 't'},
    {KEY_F(6), 's'},
    {KEY_F(10), 'q'},
};

/* As in ncurses itself, there is one terminal for the whole process. */
static struct {
    SCREEN *screen;
    WINDOW *window;
    bool has_keyboard;
    bool has_colour;
    bool has_256;
} terminal;

static bool choose_colours(void)
{
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !curses.has_colors() || curses.start_color() == ERR ||
        curses.use_default_colors() == ERR)
        return false;
    bool has_256 = terminal.has_256 = curses.tigetnum("colors") >= 256;
    for (int line = 0; has_256 && line < CHART_LINE_LIMIT; line++) {
        for (int earlier = 0; earlier < line; earlier++)
            curses.init_pair((short)style_of_blend(line, earlier),
                             LOOKS[style_of_line(line)].colour_of_256,
                             LOOKS[style_of_line(earlier)].colour_of_256);
    }
    for (int style = 1; style < STYLE_COUNT; style++)
        curses.init_pair((short)style,
                         (short)(has_256 ? LOOKS[style].colour_of_256 : LOOKS[style].colour_of_8),
                         OWN);
    return true;
}

static enum alphabet choose_alphabet(void)
{
    if (!text_equal(nl_langinfo(CODESET), "UTF-8"))
        return ALPHABET_ASCII;
    return text_after(curses.termname(), "linux") ? ALPHABET_CONSOLE : ALPHABET_FULL;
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

static void close_terminal(void)
{
    curses.endwin();
    curses.delscreen(terminal.screen);
}

/* A second window takes 28 bytes a cell, but some builds of ncurses have no variable stdscr. */
static WINDOW *find_window(void)
{
    static const char *const names[] = {"stdscr", NULL};
    WINDOW **standard = NULL;
    if (self_load_functions(CURSES_FILE, names, (void *)&standard) || !*standard)
        return curses.newwin(0, 0, 0, 0);
    return *standard;
}

/* Gives false if this kind of terminal cannot be driven. */
static bool open_terminal(void)
{
    terminal.screen = curses.newterm(NULL, stdout, stdin);
    if (!terminal.screen)
        return false;
    terminal.window = find_window();
    if (!terminal.window || !curses.tigetstr("cup")) {
        close_terminal();
        return false;
    }
    /* Until it has been suspended once, ncurses makes a system call for each move of the cursor. */
    curses.endwin();
    curses.wrefresh(terminal.window);
    wrap_suspension();
    terminal.has_keyboard = isatty(STDIN_FILENO);
    terminal.has_colour = choose_colours();
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.keypad(terminal.window, TRUE);
    curses.nodelay(terminal.window, TRUE);
    curses.leaveok(terminal.window, TRUE);
    curses.typeahead(-1);
    curses.set_escdelay(25);
    curses.mouseinterval(0);
    if (terminal.has_keyboard)
        curses.mousemask(ALL_MOUSE_EVENTS, NULL);
    return true;
}

static void emit(struct canvas *canvas, enum style style, const char *bytes, size_t length)
{
    attr_t without_colour = style == STYLE_HEADER ? A_UNDERLINE : A_NORMAL;
    attr_t colour = terminal.has_colour ? (attr_t)curses.COLOR_PAIR(style) : without_colour;
    curses.wattrset(terminal.window,
                    (int)((style < STYLE_COUNT ? LOOKS[style].attributes : 0) | colour));
    if (bytes)
        curses.mvwaddnstr(terminal.window, canvas->top + canvas->row, canvas->left + canvas->column,
                          bytes, (int)length);
}

/* Nothing shows until it is refreshed. */
static void draw(struct view *view, struct layout *layout, struct painter *painter)
{
    curses.wattrset(terminal.window, A_NORMAL);
    curses.werase(terminal.window);
    int width = curses.getmaxx(terminal.window), height = curses.getmaxy(terminal.window);
    painter->screen =
        (struct canvas){.width = width, .height = height, .is_screen = true, .emit = emit};
    painter->has_blends = terminal.has_256;
    layout_make(layout, view, width, height);
    draw_screen(painter);
}

/* Gives the key that a turn of the wheel stands for, or 0. */
static int read_mouse(MEVENT *mouse)
{
    if (curses.getmouse(mouse) != OK)
        mouse->bstate = 0;
#ifdef BUTTON5_PRESSED
    if (mouse->bstate & BUTTON5_PRESSED)
        return PRESS_WHEEL_DOWN;
#endif
    return mouse->bstate & BUTTON4_PRESSED ? PRESS_WHEEL_UP : 0;
}

/* A key that terminfo lacks would otherwise be taken letter by letter. */
static int read_after_escape(void)
{
    int next = curses.wgetch(terminal.window);
    if (next != '[' && next != 'O') {
        if (next != ERR)
            curses.ungetch(next);
        return PRESS_ESCAPE;
    }
    while ((next = curses.wgetch(terminal.window)) != ERR && (next < '@' || next == '['))
        continue;
    if (next == 'H' || next == 'F')
        return next == 'H' ? PRESS_HOME : PRESS_END;
    return next == 'Z' ? PRESS_BACK_TAB : 0;
}

/* Gives 0 for a code that means nothing to the view. */
static int read_key(int code)
{
    if (code == PRESS_ESCAPE)
        return read_after_escape();
    if (code == CONTROL_L)
        curses.clearok(terminal.window, TRUE);
    const struct key_code *known = TABLE_FIND(KEYS, &code, order_ints);
    if (known)
        return known->key;
    return code < PRESS_UP ? code : 0;
}

/*
 * A key or a click is meant for the screen as the one before it has left it. Only the moves of a
 * key that is held down are carried out as one, so that they cannot pile up. False for no input.
 */
static bool take_input(struct view *view, struct channel *channel, struct layout *layout,
                       struct painter *painter)
{
    bool has_acted = false;
    int last_key = 0;
    for (int code; terminal.has_keyboard && (code = curses.wgetch(terminal.window)) != ERR;) {
        MEVENT mouse = {0};
        int key = code == KEY_MOUSE ? read_mouse(&mouse) : read_key(code);
        /* A press and a release that come together, as from a tap, are given as one click. */
        bool is_click = mouse.bstate & (BUTTON1_PRESSED | BUTTON1_CLICKED | BUTTON1_DOUBLE_CLICKED);
        if (has_acted && (is_click || key != last_key))
            channel->update(channel, view);
        if (channel->has_ended)
            break;
        last_key = key;
        if (has_acted && is_click)
            draw(view, layout, painter);
        else if (has_acted)
            layout_make(layout, view, painter->screen.width, painter->screen.height);
        const struct target *target =
            is_click ? painter_find_target(painter, mouse.x, mouse.y) : NULL;
        if (target)
            input_click(view, target->kind, target->argument);
        else if (key)
            input_press(view, key);
        has_acted = true;
    }
    return has_acted;
}

static bool has_hung_up(void)
{
    return !isatty(STDOUT_FILENO) || (terminal.has_keyboard && !isatty(STDIN_FILENO));
}

static void run(struct view *view, struct channel *channel)
{
    struct layout layout = {0};
    struct painter painter = {.alphabet = choose_alphabet(),
                              .has_colour = terminal.has_colour,
                              .view = view,
                              .layout = &layout};
    /* ncurses keeps a change of size to itself, so that signal may come only during the wait. */
    sigset_t resize, before;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &resize, &before);
    bool has_input = true;
    while (!view->wants_quit && !signals_want_stop() && !has_hung_up()) {
        channel->update(channel, view);
        if (channel->has_ended)
            break;
        if (has_input || !channel->is_unchanged) {
            draw(view, &layout, &painter);
            curses.wrefresh(terminal.window);
        }
        watch_wait(channel, terminal.has_keyboard ? STDIN_FILENO : -1);
        has_input = take_input(view, channel, &layout, &painter);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    arena_release(&layout.arena);
    free(painter.targets.items);
}

/* What an option has chosen holds for one run. */
static void keep_choices(struct preferences now, struct preferences at_start,
                         struct preferences loaded)
{
    if (preferences_equal(&now, &at_start))
        return;
    if (now.shows_idle == at_start.shows_idle)
        now.shows_idle = loaded.shows_idle;
    if (now.grouping == at_start.grouping)
        now.grouping = loaded.grouping;
    preferences_save(&now);
}

bool watch_prepare(void)
{
    static const char *const names[] = {CURSES_FUNCTIONS(FUNCTION_NAME) NULL};
    const char *problem = self_load_functions(CURSES_FILE, names, &curses);
    if (problem)
        print_error("the live view needs ncurses: %s", problem);
    return !problem;
}

int watch_on_terminal(struct view *view, struct channel *channel)
{
    if (!open_terminal()) {
        const char *name = getenv("TERM");
        return FAIL_WITH("cannot drive a terminal of type '%s'; try TERM=xterm, or 'ergtop pipe'",
                         name ? name : "");
    }
    if (view->notice.length)
        buffer_add(&view->notice, " ");
    struct preferences loaded = preferences_load(&view->notice), at_start = loaded;
    at_start.shows_idle |= view->preferences.shows_idle;
    at_start.grouping = view->preferences.grouping ? view->preferences.grouping : loaded.grouping;
    view->preferences = at_start;
    run(view, channel);
    close_terminal();
    keep_choices(view->preferences, at_start, loaded);
    return EXIT_SUCCESS;
}
