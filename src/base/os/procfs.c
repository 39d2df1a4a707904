/* Process facts from the text of /proc, be it real, saved, simulated or made for a Mac. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/parse.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS = 15,
    FIELD_CHILDREN_USER_TICKS = 16,
    FIELD_CHILDREN_SYSTEM_TICKS = 17,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_ARGUMENTS_ADDRESS = 48,
};

enum {
    DEEPEST_ANCESTRY = 256,
    /* Past this many new PIDs, listing /proc is cheaper than asking about each. */
    MOST_PIDS_TO_TRY = 4096
};

static bool split_fields(char *cursor, uint64_t fields[FIELD_ARGUMENTS_ADDRESS + 1],
                         bool *hides_cpu)
{
    int number = FIELD_STATE;
    for (char *field; number <= FIELD_ARGUMENTS_ADDRESS && (field = text_next(&cursor, ' '));
         number++) {
        if (parse_u64(field, &fields[number]))
            continue;
        bool is_cpu = number == FIELD_USER_TICKS || number == FIELD_SYSTEM_TICKS;
        if (is_cpu && text_equal(field, HIDDEN_TICKS))
            *hides_cpu = true;
        else if (is_cpu || number == FIELD_PARENT || number == FIELD_START_TIME)
            return false;
    }
    return number > FIELD_START_TIME;
}

int process_read_status(struct os *os, int pid, struct process_status *status)
{
    char text[2048];
    int error = os_read_line(os, PATH("/proc/%d/stat", pid), text, sizeof text);
    if (error)
        return error;
    /* The name can hold anything, parentheses too, but no later field can. */
    char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || name_end[1] != ' ')
        return -EBADMSG;
    *name_end = '\0';

    char state = name_end[2];
    uint64_t fields[FIELD_ARGUMENTS_ADDRESS + 1] = {0};
    status->hides_cpu = false;
    if (!split_fields(name_end + 2, fields, &status->hides_cpu) || fields[FIELD_PARENT] > INT_MAX)
        return -EBADMSG;

    text_copy(status->name, sizeof status->name, name + 1);
    status->parent_pid = (int)fields[FIELD_PARENT];
    status->ended = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1;
    status->start_time = fields[FIELD_START_TIME];
    status->image = fields[FIELD_ARGUMENTS_ADDRESS];
    status->children_cpu_ns =
        (fields[FIELD_CHILDREN_USER_TICKS] + fields[FIELD_CHILDREN_SYSTEM_TICKS]) * NS_PER_TICK;
    error = status->hides_cpu ? -ENOTSUP : os->process_cpu_ns(os, pid, &status->cpu_ns);
    if (error != -ENOTSUP)
        return error;
    status->cpu_ns = (fields[FIELD_USER_TICKS] + fields[FIELD_SYSTEM_TICKS]) * NS_PER_TICK;
    return 0;
}

static int read_last_pid(struct os *os)
{
    char text[128];
    if (os_read_line(os, "/proc/loadavg", text, sizeof text) != 0)
        return 0;
    const char *last_field = strrchr(text, ' ');
    int pid = last_field ? parse_numbered(last_field + 1, "", "") : 0;
    return pid > 0 && pid < INT_MAX ? pid : 0;
}

bool process_find_new(struct os *os, struct last_pids *pids, bool may_try, new_process_fn *visit,
                      void *context)
{
    struct last_pids before = *pids;
    *pids = (struct last_pids){read_last_pid(os), before.latest};
    bool in_order =
        before.earlier > 0 && before.earlier <= before.latest && before.latest <= pids->latest;
    uint64_t cpu_ns;
    if (!may_try || !in_order || pids->latest - before.earlier > MOST_PIDS_TO_TRY ||
        os->process_cpu_ns(os, 1, &cpu_ns) == -ENOTSUP)
        return false;
    /* Threads take PIDs too, but only a process has a clock under its PID. */
    for (int pid = before.earlier + 1; pid <= pids->latest; pid++) {
        int error = os->process_cpu_ns(os, pid, &cpu_ns);
        if (!error)
            visit(context, pid, pid > before.latest);
        else if (error != -ESRCH)
            return false;
    }
    return true;
}

int process_read_uid(struct os *os, int pid, unsigned *uid)
{
    char text[1024];
    int length = os_read_text(os, PATH("/proc/%d/status", pid), text, sizeof text);
    if (length < 0)
        return length;
    uint64_t real_uid;
    if (!find_line_u64(text, "Uid:", &real_uid) || real_uid > UINT_MAX)
        return -EBADMSG;
    *uid = (unsigned)real_uid;
    return 0;
}

int process_read_command_line(struct os *os, int pid, char out[COMMAND_LINE_MAX])
{
    int length = os_read_text(os, PATH("/proc/%d/cmdline", pid), out, COMMAND_LINE_MAX);
    if (length < 0)
        return length;
    while (length && !out[length - 1])
        length--;
    for (int i = 0; i < length; i++) {
        if (!out[i])
            out[i] = ' ';
    }
    return length ? 0 : -ENODATA;
}

bool process_descends_from(struct os *os, int pid, int ancestor)
{
    struct process_status status;
    for (int depth = 0; pid != ancestor && pid > 0 && depth < DEEPEST_ANCESTRY; depth++)
        pid = process_read_status(os, pid, &status) == 0 ? status.parent_pid : 0;
    return pid == ancestor;
}

void machine_read_host_name(struct os *os, char out[OS_NAME_MAX])
{
    if (os_read_line(os, "/proc/sys/kernel/hostname", out, OS_NAME_MAX) != 0)
        *out = '\0';
}

void machine_read_boot_id(struct os *os, char out[OS_NAME_MAX])
{
    if (os_read_line(os, "/proc/sys/kernel/random/boot_id", out, OS_NAME_MAX) != 0)
        *out = '\0';
}
