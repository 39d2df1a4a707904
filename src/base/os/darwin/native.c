/*
 * The macOS os. It has no perf events, and no helper, as Variorum does not exist for it.
 *
 * A Mac has no /proc, so the few files that base/os/process.h reads are made on demand. A capture
 * thus saves a Mac's processes as it does any others, and replays anywhere.
 */
#include "base/os/posix/native.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/os/darwin/kernel.h"
#include "base/os/files.h"
#include "base/os/process.h"
#include "base/parse.h"

enum {
    /* ARG_MAX. Given too little room, the kernel fills it with the end of the environment. */
    ARGUMENTS_BYTES = 1 << 20,
    PATH_ALIGNMENT = 8
};

/* In two parts, as the whole product could overflow. */
static uint64_t ns_of_ticks(const struct kernel_usage *usage, uint64_t ticks)
{
    return ticks / usage->tick_denominator * usage->tick_numerator +
           ticks % usage->tick_denominator * usage->tick_numerator / usage->tick_denominator;
}

static int read_cpu_ns(struct os *os, int pid, uint64_t *cpu_ns)
{
    (void)os;
    struct kernel_usage usage;
    int error = kernel_read_usage(pid, &usage);
    if (!error)
        *cpu_ns = ns_of_ticks(&usage, usage.own_ticks);
    return error;
}

static void add_name(int pid, const char *name, struct buffer *out)
{
    char path[PATH_MAX];
    bool is_cut = strlen(name) == KERNEL_NAME_LENGTH && kernel_read_program_path(pid, path) == 0 &&
                  text_after(text_base_name(path), name);
    buffer_add(out, is_cut ? text_base_name(path) : name);
}

/* Fields 14 to 17. All time counts as the user's. */
static struct short_text describe_times(const struct kernel_usage *usage)
{
    return short_text("%" PRIu64 " 0 %" PRIu64 " 0",
                      ns_of_ticks(usage, usage->own_ticks) / NS_PER_TICK,
                      ns_of_ticks(usage, usage->children_ticks) / NS_PER_TICK);
}

static void add_zeros(int first_field, int last_field, struct buffer *out)
{
    for (int field = first_field; field <= last_field; field++)
        buffer_add(out, " 0");
}

static int make_stat(int pid, struct buffer *out)
{
    struct kernel_process process;
    struct kernel_usage usage = {0};
    /* In this order, a process that ends in between is gone, and not one that hides its times. */
    bool has_usage = kernel_read_usage(pid, &usage) == 0;
    int error = kernel_read_process(pid, &process);
    if (error)
        return error;
    buffer_format(out, "%d (", pid);
    add_name(pid, process.name, out);
    buffer_format(out, ") %c %d", process.has_ended ? 'Z' : 'S', process.parent_pid);
    add_zeros(5, 13, out);
    buffer_format(out, " %s",
                  has_usage ? describe_times(&usage).text : HIDDEN_TICKS " " HIDDEN_TICKS " 0 0");
    add_zeros(18, 21, out);
    buffer_format(out, " %" PRIu64, process.start_us);
    add_zeros(23, 47, out);
    buffer_format(out, " %" PRIu64 "\n", usage.program_id);
    return 0;
}

static int make_status(int pid, struct buffer *out)
{
    struct kernel_process process;
    int error = kernel_read_process(pid, &process);
    if (!error)
        buffer_format(out, "Uid:\t%u\n", process.real_uid);
    return error;
}

/* The reply is a count, the program's path with padding, the arguments, then the environment. */
static int add_arguments(const char *reply, size_t length, struct buffer *out)
{
    int count;
    if (length < sizeof count)
        return -EBADMSG;
    memcpy(&count, reply, sizeof count);
    reply += sizeof count;
    length -= sizeof count;
    /* Skipping every NUL would also skip an empty argument, and then take in a variable. */
    size_t at = (strnlen(reply, length) / PATH_ALIGNMENT + 1) * PATH_ALIGNMENT;
    for (; count > 0 && at < length; count--) {
        size_t word_length = strnlen(reply + at, length - at);
        buffer_add_bytes(out, reply + at, word_length);
        buffer_add_bytes(out, "", 1);
        at += word_length + 1;
    }
    return 0;
}

static int make_command_line(int pid, struct buffer *out)
{
    char *reply = malloc(ARGUMENTS_BYTES);
    int length = reply ? kernel_read_arguments(pid, reply, ARGUMENTS_BYTES) : -ENOMEM;
    int error = length < 0 ? length : add_arguments(reply, (size_t)length, out);
    free(reply);
    return error;
}

static int make_machine_file(const char *name, struct buffer *out)
{
    char line[OS_NAME_MAX] = "";
    int error = -ENOENT;
    if (text_equal(name, "sys/kernel/hostname"))
        error = gethostname(line, sizeof line - 1) == 0 ? 0 : -errno;
    else if (text_equal(name, "sys/kernel/random/boot_id"))
        error = kernel_read_boot_id(line);
    buffer_format(out, "%s\n", line);
    return error;
}

static int make_file(const char *name, struct buffer *out)
{
    static const struct {
        const char *suffix;
        int (*make)(int pid, struct buffer *out);
    } files[] = {{"/stat", make_stat}, {"/status", make_status}, {"/cmdline", make_command_line}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        int pid = parse_numbered(name, "", files[i].suffix);
        if (pid >= 0)
            return files[i].make(pid, out);
    }
    return make_machine_file(name, out);
}

static int read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    const char *name = text_after(path, "/proc/");
    if (!name)
        return native_read_file(os, path, offset, out, size);
    struct buffer text = {0};
    int error = make_file(name, &text);
    if (!error && text.failed)
        error = -ENOMEM;
    size_t length = error || offset >= text.length ? 0 : text.length - offset;
    length = length < size ? length : size;
    if (length)
        memcpy(out, text.bytes + offset, length);
    buffer_release(&text);
    return error ? error : (int)length;
}

/* No inode tells of a PID that is given out again, but that takes 100,000 new processes. */
static int list_directory(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    if (!text_equal(path, "/proc"))
        return native_list_directory(os, path, visit, context);
    int *pids = NULL;
    int count = kernel_list_pids(&pids);
    /* Oldest first, as Linux has them. */
    for (int i = count; i-- > 0;)
        visit(context, PATH("%d", pids[i]), 0);
    free(pids);
    return count < 0 ? count : 0;
}

int native_list(int directory_fd, os_entry_fn *visit, void *context)
{
    int copy = fcntl(directory_fd, F_DUPFD_CLOEXEC, 0);
    DIR *directory = copy >= 0 ? fdopendir(copy) : NULL;
    if (!directory) {
        int error = -errno;
        close(copy);
        return error;
    }
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            visit(context, entry->d_name, entry->d_ino);
    }
    closedir(directory);
    return 0;
}

/* The system's libraries are in the loader's cache, and are no files. */
bool native_locate_library(void *handle, char path[PATH_MAX])
{
    (void)handle;
    *path = '\0';
    return false;
}

void native_attach_platform(struct os *os)
{
    const struct native *native = os->state;
    if (!native->is_this_machine)
        return;
    os->read = read_file;
    os->list = list_directory;
    os->process_cpu_ns = read_cpu_ns;
}
