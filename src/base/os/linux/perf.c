/* The Linux os: perf events. */
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/linux/native.h"

static int open_perf_event(struct os *os, const struct os_perf_event *event, int leader)
{
    (void)os;
    struct perf_event_attr attributes = {
        .type = event->pmu_type,
        .size = sizeof attributes,
        .config = event->config,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED,
    };
    long fd =
        syscall(SYS_perf_event_open, &attributes, -1, event->cpu, leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

void native_attach_perf(struct os *os)
{
    os->perf_open = open_perf_event;
}
