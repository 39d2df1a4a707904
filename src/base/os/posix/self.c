#include "base/os/self.h"

#include <errno.h>
#include <unistd.h>

#include "base/os/descriptors.h"

struct kept_fds {
    const int *fds;
    size_t count;
};

static bool close_unless_kept(void *context, int fd)
{
    const struct kept_fds *kept = context;
    bool is_kept = fd <= STDERR_FILENO;
    for (size_t i = 0; i < kept->count; i++)
        is_kept |= fd == kept->fds[i];
    if (!is_kept)
        close(fd);
    return false;
}

void self_close_other_files(const int *kept, size_t count)
{
    descriptors_find(close_unless_kept, &(struct kept_fds){kept, count});
}

bool self_knows_gone(int pid)
{
    return pid > 0 && kill(pid, 0) != 0 && errno == ESRCH;
}
