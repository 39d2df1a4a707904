#include <signal.h>
#include <stdlib.h>

#include "base/output.h"
#include "cli/signals.h"
#include "cli/tui/terminal.h"
#include "cli/tui/watch.h"

struct screen {
    struct view *view;
    struct layout layout;
    struct painter painter;
};

static void draw(struct screen *screen)
{
    terminal_begin_frame(&screen->painter);
    const struct canvas *canvas = &screen->painter.screen;
    layout_make(&screen->layout, screen->view, canvas->width, canvas->height);
    draw_screen(&screen->painter);
}

/* A key or a click is meant for the screen as the one before it has left it. */
static void take_input(struct screen *screen)
{
    bool has_acted = false;
    for (struct terminal_event event; terminal_read(&event);) {
        if (has_acted && event.is_click)
            draw(screen);
        else if (has_acted)
            layout_make(&screen->layout, screen->view, screen->painter.screen.width,
                        screen->painter.screen.height);
        const struct target *target =
            event.is_click ? painter_find_target(&screen->painter, event.column, event.row) : NULL;
        if (target)
            input_click(screen->view, target->kind, target->argument);
        else if (event.key)
            input_press(screen->view, event.key);
        has_acted = true;
    }
}

static void run(struct screen *screen, struct channel *channel)
{
    /* ncurses keeps a change of size to itself, so that signal may come only during the wait. */
    sigset_t resize, before;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &resize, &before);
    while (!screen->view->wants_quit && !signals_want_stop() && !terminal_has_hung_up()) {
        channel->update(channel, screen->view);
        if (channel->has_ended)
            break;
        draw(screen);
        terminal_end_frame();
        watch_wait(channel, terminal_input_fd());
        take_input(screen);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
    struct buffer message = {0};
    preferences_save(&now, &message);
    if (message.length)
        print_error("%s", buffer_text(&message));
    buffer_release(&message);
}

int watch_on_terminal(struct view *view, struct channel *channel)
{
    if (!terminal_open()) {
        const char *name = getenv("TERM");
        print_error("cannot drive a terminal of type '%s'; try TERM=xterm, or 'ergtop pipe'",
                    name ? name : "");
        return EXIT_FAILURE;
    }
    if (view->notice.length)
        buffer_add(&view->notice, " ");
    struct preferences loaded = preferences_load(&view->notice), at_start = loaded;
    at_start.shows_idle |= view->preferences.shows_idle;
    at_start.grouping = view->preferences.grouping ? view->preferences.grouping : loaded.grouping;
    view->preferences = at_start;
    struct screen screen = {view, .painter = {.view = view, .layout = &screen.layout}};
    run(&screen, channel);
    terminal_close();
    keep_choices(view->preferences, at_start, loaded);
    arena_release(&screen.layout.arena);
    free(screen.painter.targets.items);
    return EXIT_SUCCESS;
}
