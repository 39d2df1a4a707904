/*
 * The command's process, and the side of `run` that talks to src/run/witness/. Without a witness,
 * each call for it does nothing.
 */
#include "cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/self.h"
#include "base/output.h"
#include "run/witness/protocol.h"

static pid_t own_witness;
static atomic_int socket_fd = -1;

enum {
    FIRST_REAL_TIME_SIGNAL = 32
};

/* After a stop, this is time enough for us to take the signals that waited, and the witness too. */
static const int64_t WAKING_NS = 500 * NS_PER_MS;

static struct sigaction inherited_actions[NSIG];
static sigset_t inherited_mask;
static struct waker waker;
static atomic_int command_pid;
static atomic_int stop_signal;
static _Atomic int64_t ended_ns;
static _Atomic int64_t continued_ns;
static atomic_bool ended_while_stopped;
static atomic_bool terminal_interrupted;
static bool died_of_interrupt;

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

static void witness_start(char *const *command_words)
{
    char path[PATH_MAX];
    int ends[2];
    if (self_find_companion(WITNESS_PROGRAM, path) != 0 || descriptors_open_socket_pair(ends) != 0)
        return;
    char **words = make_arguments(command_words);
    /* It starts with all signals blocked, as none may end it before it has set its handlers. */
    int pid = words ? self_spawn(path, words, (char *[]){NULL}, ends[1], true) : 0;
    own_witness = pid > 0 ? pid : 0;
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

/* Has a signal passed on unless the command has it too. Gives false if it cannot. For handlers. */
static bool witness_pass_on(int number, bool was_held_up)
{
    return tell((struct witness_request){.signal_number = number, .was_held_up = was_held_up});
}

/* When it saw the command end; 0 if it has not said so in this time. */
static int64_t witness_await_end_ns(int64_t patience_ns)
{
    int fd = socket_fd;
    int64_t end_ns;
    if (fd < 0)
        return 0;
    clock_wait_until(clock_monotonic_ns() + patience_ns, fd);
    return read(fd, &end_ns, sizeof end_ns) == sizeof end_ns ? end_ns : 0;
}

pid_t child_witness_pid(void)
{
    return own_witness;
}

/*
 * Ends it, and waits for that. It may have been stopped, and would then not see the socket close.
 */
static void witness_dismiss(void)
{
    if (!own_witness)
        return;
    close(atomic_exchange(&socket_fd, -1));
    kill(own_witness, SIGKILL);
    waitpid(own_witness, NULL, 0);
    own_witness = 0;
}

/* The last two are only made harmless: a write of ours then fails like any other. */
static bool is_caught(int number)
{
    return signal_is_passed_on(number) || number == SIGCHLD || number == SIGCONT ||
           number == SIGPIPE || number == SIGXFSZ;
}

/* A limit or a timer on our own CPU time says nothing of the command's. */
static bool is_for_own_cpu_time(int number, const siginfo_t *info)
{
    return (number == SIGXCPU || number == SIGPROF || number == SIGVTALRM) &&
           !self_was_signalled_by_process(info);
}

/* The terminal signals the whole group, except that a hang-up goes to the session's leader. */
static bool is_for_us_alone(int number, const siginfo_t *info)
{
    if (self_was_signalled_by_process(info))
        return info->si_pid != command_pid;
    return number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
}

static bool was_just_stopped(void)
{
    sigset_t pending;
    return (sigpending(&pending) == 0 && sigismember(&pending, SIGCONT)) ||
           (continued_ns && clock_monotonic_ns() - continued_ns < WAKING_NS);
}

static void pass_on(int number, const siginfo_t *info)
{
    pid_t pid = command_pid;
    bool is_ours_alone = pid && is_for_us_alone(number, info);
    bool is_from_command = info->si_pid == pid;
    if (pid && !is_from_command && !witness_pass_on(number, was_just_stopped()) && is_ours_alone)
        kill(pid, number);
    if (number == SIGINT && !is_ours_alone)
        terminal_interrupted = true;
    if (number != SIGUSR1 && number != SIGUSR2 && number < FIRST_REAL_TIME_SIGNAL)
        stop_signal = number;
}

/* Gives a child that has ended, or 0. It is left unreaped, so its PID stays its own. */
static pid_t find_ended(idtype_t type, pid_t pid)
{
    siginfo_t info = {0};
    return waitid(type, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 ? info.si_pid : 0;
}

static void handle(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (signal_is_own_fault(info)) {
        sigaction(number, &inherited_actions[number], NULL);
        raise(number);
    } else if (number == SIGCONT) {
        continued_ns = clock_monotonic_ns();
        ended_while_stopped = command_pid && find_ended(P_PID, command_pid);
    } else if (number == SIGCHLD && info->si_pid == command_pid) {
        ended_ns = clock_monotonic_ns();
    } else if (signal_is_passed_on(number) && !is_for_own_cpu_time(number, info)) {
        pass_on(number, info);
    }
    waker_wake(&waker);
    errno = saved_errno;
}

int child_catch_signals(const struct waker **woken)
{
    int error = waker_open(&waker);
    if (error)
        return error;
    struct sigaction action = {.sa_sigaction = handle,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    sigfillset(&action.sa_mask);
    sigset_t needed;
    sigemptyset(&needed);
    sigaddset(&needed, SIGCHLD);
    sigaddset(&needed, SIGCONT);
    sigprocmask(SIG_UNBLOCK, &needed, &inherited_mask);
    for (int number = 1; number < NSIG; number++) {
        if (!is_caught(number) || sigaction(number, NULL, &inherited_actions[number]) != 0)
            continue;
        /* As under nohup. Were SIGCHLD ignored, the command's status would be lost. */
        if (inherited_actions[number].sa_handler != SIG_IGN || sigismember(&needed, number))
            sigaction(number, &action, NULL);
    }
    *woken = &waker;
    return 0;
}

int child_errors_open(struct child_errors *errors)
{
    if (descriptors_open_pipe(errors->fds, 0) != 0)
        return -errno;
    return fcntl(errors->fds[0], F_SETFL, O_NONBLOCK) == 0 ? 0 : -errno;
}

void child_errors_read(struct child_errors *errors)
{
    enum {
        PIPE_BYTES = 1 << 16
    };
    char bytes[KEPT_ERROR_BYTES + PIPE_BYTES];
    memcpy(bytes, errors->tail, errors->length);
    ssize_t gained = read(errors->fds[0], bytes + errors->length, PIPE_BYTES);
    size_t length = errors->length + (gained > 0 ? (size_t)gained : 0);
    errors->length = length < KEPT_ERROR_BYTES ? length : KEPT_ERROR_BYTES;
    memcpy(errors->tail, bytes + length - errors->length, errors->length);
}

static bool replace_streams(const struct child_errors *errors)
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0 &&
           dup2(errors->fds[1], STDERR_FILENO) >= 0;
}

static _Noreturn void become_command(char *const *words, const struct child_errors *errors,
                                     int report_fd)
{
    for (int number = 1; number < NSIG; number++) {
        if (is_caught(number))
            sigaction(number, &inherited_actions[number], NULL);
    }
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    /* The fork itself tells the witness, as `run` may be stopped at any moment. */
    tell((struct witness_request){.command_pid = getpid()});
    if (!errors || replace_streams(errors))
        execvp(words[0], words);
    int error = errno;
    _exit(write(report_fd, &error, sizeof error) < 0);
}

/* A signal that comes before the PID is known must wait, or the command would not get it. */
static pid_t fork_command(char *const *words, const struct child_errors *errors, int report_fd)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_command(words, errors, report_fd);
    int error = errno;
    command_pid = pid > 0 ? pid : 0;
    ended_ns = 0;
    ended_while_stopped = false;
    if (pid > 0 && stop_signal)
        kill(pid, stop_signal);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid > 0 ? pid : -error;
}

void child_prepare(char *const *words)
{
    self_adopt_orphans();
    witness_start(words);
}

int child_start(char *const *words, const struct child_errors *errors)
{
    int report[2] = {-1, -1};
    pid_t pid =
        descriptors_open_pipe(report, 0) == 0 ? fork_command(words, errors, report[1]) : -errno;
    int error = pid < 0 ? -pid : 0;
    close(report[1]);
    if (pid > 0 && read(report[0], &error, sizeof error) > 0) {
        command_pid = 0;
        waitpid(pid, NULL, 0);
    }
    close(report[0]);
    if (!error)
        return pid;
    witness_dismiss();
    bool is_bare_name = error == ENOENT && !strchr(words[0], '/');
    print_error("cannot run '%s': %s", words[0],
                is_bare_name ? "command not found" : strerror(error));
    return error == ENOENT ? -EXIT_NOT_FOUND : -EXIT_CANNOT_RUN;
}

static double seconds_in(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void time_end(struct child_end *end)
{
    int64_t noticed_ns = ended_ns ? ended_ns : clock_monotonic_ns();
    int64_t witnessed_ns = witness_await_end_ns(ended_while_stopped ? WAKING_NS : 0);
    end->time_ns = witnessed_ns ? min_ns(witnessed_ns, noticed_ns) : noticed_ns;
    end->may_be_earlier = ended_while_stopped && !witnessed_ns;
}

/* Once it is reaped, its PID may be another process's, and so nothing may signal it. */
static void reap_command(pid_t pid, struct child_end *end)
{
    command_pid = 0;
    witness_dismiss();
    int status = 0;
    struct rusage usage = {0};
    wait4(pid, &status, 0, &usage);
    died_of_interrupt = WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    end->exit_status =
        WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    end->cpu_s = seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
}

bool child_has_ended(struct tree *tree, struct child_end *end)
{
    for (pid_t pid; (pid = find_ended(P_ALL, 0));) {
        if (pid == command_pid) {
            time_end(end);
            tree_take_leave(tree, pid);
            reap_command(pid, end);
            return true;
        }
        tree_take_leave(tree, pid);
        if (pid == own_witness)
            witness_dismiss();
        else
            waitpid(pid, NULL, 0);
    }
    return false;
}

int child_stop_signal(void)
{
    return stop_signal;
}

void child_pass_on_interrupt(void)
{
    if (!terminal_interrupted || !died_of_interrupt)
        return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
