#include "cli/witness.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/self.h"
#include "run/witness/protocol.h"

static pid_t own_witness;
static atomic_int socket_fd = -1;

static char **make_arguments(char *const *command_words)
{
    size_t count = 0;
    while (command_words[count])
        count++;
    char **words = calloc(count + 2, sizeof *words);
    if (!words)
        return NULL;
    words[0] = WITNESS_PROGRAM;
    memcpy(words + 1, command_words, count * sizeof *words);
    return words;
}

/* It starts with all signals blocked, as none may end it before it has set its handlers. */
static pid_t spawn(const char *path, char *const *words, int input_fd)
{
    posix_spawn_file_actions_t files;
    if (!words || posix_spawn_file_actions_init(&files) != 0)
        return 0;
    bool has_streams =
        posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) == 0;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid;
    if (!has_streams || posix_spawn(&pid, path, &files, NULL, words, (char *[]){NULL}) != 0)
        pid = 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    posix_spawn_file_actions_destroy(&files);
    return pid;
}

void witness_start(char *const *command_words)
{
    char path[PATH_MAX];
    int ends[2];
    if (self_find_companion(WITNESS_PROGRAM, path) != 0 || descriptors_open_socket_pair(ends) != 0)
        return;
    char **words = make_arguments(command_words);
    own_witness = spawn(path, words, ends[1]);
    free(words);
    close(ends[1]);
    if (own_witness)
        socket_fd = ends[0];
    else
        close(ends[0]);
}

static bool tell(struct witness_request request)
{
    int fd = socket_fd;
    return fd >= 0 && send(fd, &request, sizeof request, MSG_NOSIGNAL) == sizeof request;
}

void witness_meet_command(void)
{
    tell((struct witness_request){.command_pid = getpid()});
}

bool witness_pass_on(int number, bool was_held_up)
{
    return tell((struct witness_request){.signal_number = number, .was_held_up = was_held_up});
}

int64_t witness_await_end_ns(int64_t patience_ns)
{
    int fd = socket_fd;
    int64_t end_ns;
    if (fd < 0)
        return 0;
    clock_wait_until(clock_monotonic_ns() + patience_ns, fd);
    return read(fd, &end_ns, sizeof end_ns) == sizeof end_ns ? end_ns : 0;
}

pid_t witness_pid(void)
{
    return own_witness;
}

/* It may have been stopped, and would then not see the socket close. */
void witness_dismiss(void)
{
    if (!own_witness)
        return;
    close(atomic_exchange(&socket_fd, -1));
    kill(own_witness, SIGKILL);
    waitpid(own_witness, NULL, 0);
    own_witness = 0;
}
