#include "cli/tui/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/select.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/signals.h"

void watch_take_back_keyboard(void)
{
    if (isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return;
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && dup2(fd, STDIN_FILENO) >= 0)
        close(fd);
}

/* The signals are held back until the wait has begun, so that none can slip in before it. */
void watch_wait(const struct channel *channel, int input_fd)
{
    sigset_t all, before, while_waiting;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while_waiting = before;
    sigdelset(&while_waiting, SIGWINCH);

    fd_set readable;
    FD_ZERO(&readable);
    const int fds[] = {channel->ready_fd, input_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0)
            FD_SET(fds[i], &readable);
    }
    struct timespec timeout = timespec_of(max_ns(channel->due_ns - clock_monotonic_ns(), 0));
    if (!signals_want_stop())
        pselect(max_int(fds[0], fds[1]) + 1, &readable, NULL, NULL,
                channel->due_ns == INT64_MAX ? NULL : &timeout, &while_waiting);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
