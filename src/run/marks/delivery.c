#include "run/marks/delivery.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/privilege.h"
#include "base/os/process.h"
#include "base/output.h"

enum {
    MOST_REQUESTS_AT_ONCE = 64,
    LARGEST_CLEAN_ENVIRONMENT_BYTES = 16 << 10
};

struct shared_marks *delivery_ask(const char *socket_name)
{
    int pid;
    return shared_marks_adopt(handover_ask(socket_name, &pid));
}

/* The file comes first, as it needs no answer and is reached from any network namespace. */
static struct shared_marks *find_named(const char *names)
{
    struct short_text copy = short_text("%s", names);
    char *socket_name = copy.text;
    const char *path = text_next(&socket_name, ':');
    int fd = path ? memory_file_open(path, sizeof(struct shared_marks)) : -1;
    if (fd >= 0)
        return shared_marks_adopt(fd);
    return delivery_ask(socket_name);
}

struct shared_marks *delivery_find(void)
{
    const size_t size_bytes = sizeof(struct shared_marks);
    struct shared_marks *shared =
        shared_marks_adopt(memory_file_open_own(OWN_MARKS_FILE_NAME, size_bytes));
    if (shared || privilege_is_lent())
        return shared;
    const char *names = getenv(MARKS_VARIABLE);
    if (!names)
        return shared_marks_adopt(memory_file_open_ancestors(RUN_MARKS_FILE_NAME, size_bytes));
    shared = *names ? find_named(names) : NULL;
    if (!shared && *names)
        print_error(
            "the marks of process %d cannot reach 'ergtop run'. That takes the same machine, "
            "user and version of ergtop, and room under 'ulimit -v' and 'ulimit -f'",
            getpid());
    return shared;
}

int delivery_own_pid(const struct shared_marks *shared)
{
    uint64_t pid_namespace = handover_pid_namespace(0);
    if (pid_namespace == shared->pid_namespace)
        return getpid();
    int pid = 0, fd = handover_ask(shared->socket_name, &pid);
    if (fd >= 0) {
        close(fd);
        return pid;
    }
    /* A PID has 22 bits, and the namespaces of one time have numbers close together. */
    return -(int)(pid_namespace % 512 << 22 | (uint64_t)getpid());
}

/* Apptainer passes on the variables with its prefix even where it drops all others. */
void delivery_offer(const struct shared_marks *shared, const struct memory_file *file)
{
    struct short_text names = short_text("none");
    if (shared && file->fd >= 0)
        names = short_text("%s:%s", file->path.text, shared->socket_name);
    setenv(MARKS_VARIABLE, names.text, true);
    /* Apptainer passes this on even with --cleanenv or --containall. */
    setenv("APPTAINERENV_" MARKS_VARIABLE, names.text, true);
}

void delivery_serve(struct shared_marks *shared, const struct memory_file *file,
                    const struct handover *socket, struct os *os)
{
    struct handover_request request;
    for (int i = 0; i < MOST_REQUESTS_AT_ONCE && handover_accept(socket, &request); i++) {
        bool is_ours = shared && process_descends_from(os, request.pid, getpid());
        if (is_ours && !request.is_same_user)
            shared->lacks_process = true;
        handover_answer(&request, is_ours ? file->fd : -1);
    }
}

static bool is_in_other_pid_namespace(int pid)
{
    uint64_t pid_namespace = handover_pid_namespace(pid);
    return pid_namespace && pid_namespace != handover_pid_namespace(0);
}

static bool lacks_variable(struct os *os, int pid)
{
    char text[LARGEST_CLEAN_ENVIRONMENT_BYTES];
    int length = os_read_text(os, PATH("/proc/%d/environ", pid), text, sizeof text);
    for (int at = 0; at < length; at += (int)strlen(text + at) + 1) {
        if (text_after(text + at, MARKS_VARIABLE "="))
            return false;
    }
    return length >= 0 && length < (int)sizeof text - 1;
}

struct mapped {
    bool has_library;
    bool has_marks;
};

static bool note_mapping(void *context, const char *line)
{
    struct mapped *mapped = context;
    mapped->has_library |= strstr(line, "/libergtop") != NULL;
    mapped->has_marks |= strstr(line, "/memfd:" RUN_MARKS_FILE_NAME) != NULL;
    return !mapped->has_marks;
}

bool delivery_cannot_reach(struct os *os, int pid)
{
    struct mapped mapped = {0};
    if (is_in_other_pid_namespace(pid) && lacks_variable(os, pid))
        os_each_line(os, PATH("/proc/%d/maps", pid), note_mapping, &mapped);
    return mapped.has_library && !mapped.has_marks;
}
