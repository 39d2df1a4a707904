/* macOS has no socket without a file, and no namespaces that would need one. */
#include "base/os/handover.h"

#include <errno.h>

int handover_open(struct handover *handover, const char *name)
{
    (void)name;
    *handover = (struct handover){0};
    return -ENOTSUP;
}

void handover_close(struct handover *handover)
{
    (void)handover;
}

bool handover_accept(const struct handover *handover, struct handover_request *request)
{
    (void)handover;
    (void)request;
    return false;
}

void handover_answer(const struct handover_request *request, int given_fd)
{
    (void)request;
    (void)given_fd;
}

int handover_ask(const char *name, int *own_pid)
{
    (void)name;
    *own_pid = 0;
    return -1;
}

uint64_t handover_pid_namespace(int pid)
{
    (void)pid;
    return 0;
}
