#include "sources/variorum/helper/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/self.h"
#include "sources/variorum/protocol.h"

enum {
    LAST_WORDS_MAX = 300
};

static int socket_fd;
static int printed_fd; /* where the library's standard output and error come out */

bool await_question(void)
{
    char question;
    return TEMP_FAILURE_RETRY(recv(socket_fd, &question, 1, 0)) == 1;
}

void answer(const char *format, ...)
{
    char message[MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    send(socket_fd, message, strlen(message), MSG_NOSIGNAL);
}

const char *take_last_words(void)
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

int supervise(void (*serve)(void))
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
