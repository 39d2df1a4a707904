#include <signal.h>
#include <stdlib.h>

#include "base/output.h"
#include "cli/signals.h"
#include "cli/tui/terminal.h"
#include "cli/tui/watch.h"

static void draw(struct view *view, struct layout *layout, struct painter *painter)
{
    terminal_begin_frame(painter);
    layout_make(layout, view, painter->screen.width, painter->screen.height);
    draw_screen(painter);
}

/* A key or a click is meant for the screen as the one before it has left it. */
static void take_input(struct view *view, struct layout *layout, struct painter *painter)
{
    bool has_acted = false;
    for (struct terminal_event event; terminal_read(&event);) {
        if (has_acted && event.is_click)
            draw(view, layout, painter);
        else if (has_acted)
            layout_make(layout, view, painter->screen.width, painter->screen.height);
        const struct target *target =
            event.is_click ? painter_find_target(painter, event.column, event.row) : NULL;
        if (target)
            input_click(view, target->kind, target->argument);
        else if (event.key)
            input_press(view, event.key);
        has_acted = true;
    }
}

static void run(struct view *view, struct channel *channel)
{
    struct layout layout = {0};
    struct painter painter = {.view = view, .layout = &layout};
    /* ncurses keeps a change of size to itself, so that signal may come only during the wait. */
    sigset_t resize, before;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &resize, &before);
    while (!view->wants_quit && !signals_want_stop() && !terminal_has_hung_up()) {
        channel->update(channel, view);
        if (channel->has_ended)
            break;
        draw(view, &layout, &painter);
        terminal_end_frame();
        watch_wait(channel, terminal_input_fd());
        take_input(view, &layout, &painter);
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
    run(view, channel);
    terminal_close();
    keep_choices(view->preferences, at_start, loaded);
    return EXIT_SUCCESS;
}
