/*
 * ergtop-variorum: the only process that loads Variorum. It asks for power and nothing else, as the
 * call for energy follows a null pointer in most builds. The library's calls run in a process that
 * can be killed, and ergtop is told how that one ended.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/self.h"
#include "sources/variorum/protocol.h"

enum {
    LAST_WORDS_MAX = 300
};

static int socket_fd;
static int printed_fd; /* where the library's standard output and error come out */

typedef int power_fn(char **json);

static const int64_t WARM_UP_NS = 10 * NS_PER_MS;

/* Gives false once ergtop has gone. */
static bool await_question(void)
{
    char question;
    return TEMP_FAILURE_RETRY(recv(socket_fd, &question, 1, 0)) == 1;
}

static PRINTF_LIKE(1, 2) void answer(const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_ARGUMENTS(message, format);
    send(socket_fd, message, strlen(message), MSG_NOSIGNAL);
}

/* The last line that the library has printed since the previous call, after ": "; else empty. */
static const char *take_last_words(void)
{
    static char words[LAST_WORDS_MAX];
    static char printed[65536];
    *words = '\0';
    for (ssize_t length; (length = read(printed_fd, printed, sizeof printed - 1)) > 0;) {
        printed[length] = '\0';
        text_trim_end(printed);
        const char *newline = strrchr(printed, '\n');
        if (*printed)
            text_format(words, sizeof words, ": %s", newline ? newline + 1 : printed);
    }
    return words;
}

/* The pipe never blocks: a library that prints too much loses its words, and carries on. */
static bool arrange_streams(void)
{
    int printed[2];
    /* A pipe of the host's that stayed open here would keep its reader waiting. */
    self_close_other_files(NULL, 0);
    socket_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (socket_fd < 0 || !freopen("/dev/null", "r", stdin) ||
        pipe2(printed, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    printed_fd = printed[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    return dup2(printed[1], STDOUT_FILENO) >= 0 && dup2(printed[1], STDERR_FILENO) >= 0;
}

/* `life_fd` closes when the server ends, and the socket when ergtop is done with it. */
static void watch_over(pid_t server, int life_fd)
{
    struct pollfd ends[] = {{.fd = socket_fd}, {.fd = life_fd}};
    TEMP_FAILURE_RETRY(poll(ends, 2, -1));
    /* A server that is already exiting keeps its status. */
    kill(server, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(server, &status, 0));
    if (WIFSIGNALED(status))
        answer(SAYS_ENDED "crashed (%s)%s", strsignal(WTERMSIG(status)), take_last_words());
    else
        answer(SAYS_ENDED "called exit(%d)%s", (signed char)WEXITSTATUS(status), take_last_words());
}

static bool is_started_by_ergtop(void)
{
    int type = 0;
    socklen_t size = sizeof type;
    return getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
           type == SOCK_SEQPACKET;
}

/* Standard input is the socket to ergtop. Gives the exit status of the process that it is in. */
static int supervise(void (*serve)(void))
{
    if (!is_started_by_ergtop()) {
        fputs(VARIORUM_HELPER ": only ergtop starts this; try: ergtop --source variorum\n", stderr);
        return 2;
    }
    /* The parent ends at once, so that ergtop's host has no child that it did not start. */
    pid_t supervisor = fork();
    if (supervisor != 0)
        return supervisor < 0;
    setsid();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    int life[2];
    pid_t server = arrange_streams() && pipe2(life, O_CLOEXEC) == 0 ? fork() : -1;
    if (server < 0)
        return EXIT_FAILURE;
    if (server == 0) {
        serve();
        return EXIT_SUCCESS;
    }
    close(life[1]);
    watch_over(server, life[0]);
    return EXIT_SUCCESS;
}

/*
 * Before 0.6, the older name takes a jansson object. Every release up to 0.8 gives its version as
 * 0.5.0, but only those from 0.6 on have the function that gives it.
 */
static power_fn *find_power_function(void *library)
{
    void *address = dlsym(library, "variorum_get_power_json");
    if (!address && dlsym(library, "variorum_get_current_version"))
        address = dlsym(library, "variorum_get_node_power_json");
    power_fn *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

/* The JSON does not say whose GPUs it lists, but the libraries that Variorum is linked to do. */
static void tell_vendor(void *library)
{
    bool reads_nvidia = dlsym(library, "nvmlInit_v2") != NULL;
    bool reads_amd = dlsym(library, "rsmi_init") != NULL;
    if (reads_nvidia != reads_amd)
        answer(SAYS_VENDOR "%s", reads_nvidia ? "10de" : "1002");
}

/* On Intel, power is the mean since the call before, and 0 the first time. */
static void warm_up(power_fn *get_power)
{
    char *json = NULL;
    get_power(&json);
    free(json);
    take_last_words();
    clock_wait_until(clock_monotonic_ns() + WARM_UP_NS, -1);
}

static void tell_power(power_fn *get_power)
{
    char *json = NULL;
    int64_t start_ns = clock_monotonic_ns();
    int result = get_power(&json);
    int64_t end_ns = clock_monotonic_ns();
    const char *words = take_last_words();
    if (result == 0 && json)
        answer(SAYS_POWER "%" PRId64 " %" PRId64 " %s", end_ns, end_ns - start_ns, json);
    else
        answer(SAYS_FAILED "could not read power%s", words);
    free(json);
}

static void serve(void)
{
    void *library = dlopen("libvariorum.so", RTLD_LAZY | RTLD_LOCAL);
    power_fn *get_power = library ? find_power_function(library) : NULL;
    if (!get_power) {
        answer(SAYS_UNUSABLE "cannot be loaded: %s",
               library ? "libvariorum.so is not a release from 0.6 on" : dlerror());
        return;
    }
    tell_vendor(library);
    if (dlsym(library, "detect_intel_arch"))
        answer(SAYS_MEANS);
    warm_up(get_power);
    while (await_question())
        tell_power(get_power);
}

int main(void)
{
    return supervise(serve);
}
