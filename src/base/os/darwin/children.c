/* What `run` must know about its forks, and about the signals that it may pass on. */
#include <fcntl.h>
#include <unistd.h>

#include "base/os/self.h"

static bool is_in_foreground(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_terminal = tcgetpgrp(fd) == getpgrp();
    close(fd);
    return has_terminal;
}

/*
 * XNU leaves si_code 0, and names as the sender of Ctrl-C whoever wrote it to the terminal: an
 * emulator, tmux or sshd. That one lives on in another session, as does a shell in another window,
 * whose `kill -INT` is therefore taken for the key.
 */
bool self_was_signalled_by_process(const siginfo_t *info)
{
    if ((info->si_signo != SIGINT && info->si_signo != SIGQUIT) || !is_in_foreground())
        return true;
    pid_t session = info->si_pid ? getsid(info->si_pid) : 0;
    return session < 0 || session == getsid(0);
}

/* Every orphan goes to launchd. */
void self_adopt_orphans(void)
{
}

void self_end_with_parent(void)
{
}

/* Apple supports CoreFoundation, libdispatch and XPC in no child that has only been forked. */
bool self_needs_exec_after_fork(void)
{
    return true;
}
