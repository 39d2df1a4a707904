#include "base/os/darwin/kernel.h"

#include <errno.h>
#include <libproc.h>
#include <mach/mach_time.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysctl.h>

#include "base/array.h"

_Static_assert(KERNEL_NAME_LENGTH == MAXCOMLEN, "names are cut there");

/* libproc would tell the start time only of the user's own processes. */
int kernel_read_process(int pid, struct kernel_process *process)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    struct kinfo_proc info;
    size_t size = sizeof info;
    if (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) != 0)
        return -errno;
    if (size != sizeof info)
        return -ENOENT;
    const struct extern_proc *own = &info.kp_proc;
    *process = (struct kernel_process){
        .parent_pid = info.kp_eproc.e_ppid,
        .real_uid = info.kp_eproc.e_pcred.p_ruid,
        /* Whoever watches for its end is woken before it is a zombie. */
        .has_ended = own->p_stat == SZOMB || own->p_flag & P_WEXIT,
        .start_us =
            (uint64_t)own->p_starttime.tv_sec * 1000000 + (uint64_t)own->p_starttime.tv_usec,
    };
    memcpy(process->name, own->p_comm, KERNEL_NAME_LENGTH);
    return 0;
}

int kernel_read_program_path(int pid, char path[PATH_MAX])
{
    return proc_pidpath(pid, path, PATH_MAX) > 0 ? 0 : -ENOENT;
}

int kernel_read_usage(int pid, struct kernel_usage *usage)
{
    struct rusage_info_v1 info;
    mach_timebase_info_data_t tick;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V1, (rusage_info_t *)&info) != 0)
        return -errno;
    if (mach_timebase_info(&tick) != KERN_SUCCESS)
        return -EIO;
    *usage = (struct kernel_usage){
        .own_ticks = info.ri_user_time + info.ri_system_time,
        .children_ticks = info.ri_child_user_time + info.ri_child_system_time,
        .tick_numerator = tick.numer,
        .tick_denominator = tick.denom,
    };
    memcpy(&usage->program_id, info.ri_uuid, sizeof usage->program_id);
    return 0;
}

int kernel_read_arguments(int pid, char *out, size_t size)
{
    int name[] = {CTL_KERN, KERN_PROCARGS2, pid};
    return sysctl(name, COUNT_OF(name), out, &size, NULL, 0) == 0 ? (int)size : -errno;
}

/* The newest come first, so a list that has grown meanwhile would lose the oldest. */
int kernel_list_pids(int **pids)
{
    int room = 2 * proc_listallpids(NULL, 0);
    *pids = room > 0 ? calloc((size_t)room, sizeof **pids) : NULL;
    int count = *pids ? proc_listallpids(*pids, room * (int)sizeof **pids) : 0;
    return count > 0 ? count : -EIO;
}

int kernel_read_boot_id(char out[OS_NAME_MAX])
{
    size_t size = OS_NAME_MAX;
    return sysctlbyname("kern.bootsessionuuid", out, &size, NULL, 0) == 0 ? 0 : -errno;
}
