/* What `run` must know about its forks, and about the signals that it may pass on. */
#include <sys/prctl.h>

#include "base/os/self.h"

bool self_was_signalled_by_process(const siginfo_t *info)
{
    return info->si_code == SI_USER || info->si_code == SI_QUEUE;
}

void self_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
}

void self_end_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
}

bool self_needs_exec_after_fork(void)
{
    return false;
}
