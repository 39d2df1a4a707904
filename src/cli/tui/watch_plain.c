/* Without ncurses, each sample is printed below the last, and Ctrl-C quits. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/output.h"
#include "cli/signals.h"
#include "cli/tui/draw/overview_text.h"
#include "cli/tui/watch.h"

const bool WATCH_HAS_SCREEN = false;

bool watch_prepare(void)
{
    return true;
}

int watch_on_terminal(struct view *view, struct channel *channel)
{
    int error = 0;
    int64_t list_due_ns = 0;
    for (uint64_t printed = 0; !error && !signals_want_stop(); watch_wait(channel, -1)) {
        channel->update(channel, view);
        struct winsize size = {0};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        bool is_last = view->playback.is_at_end && !view->playback.is_growing;
        if (view_shows_hosts(view) && (is_last || clock_monotonic_ns() >= list_due_ns)) {
            error = overview_print_hosts(view, !printed && !list_due_ns);
            list_due_ns = clock_monotonic_ns() + NS_PER_S;
        } else if (view->shown && view->taken_count > printed) {
            error = overview_print(view->shown, size.ws_col ? size.ws_col : 80, !printed);
        }
        printed = view->taken_count;
        if (channel->has_ended || is_last)
            break;
    }
    return output_status(error, "standard output");
}
