/* What `run` and its witness say to each other, on the socket that is the witness's input. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Nothing that picks processes by ergtop's name or file may pick this one. */
#define WITNESS_PROGRAM "signal-witness"

/* All that can be caught and would end a process, but the two that a failed write brings. */
static inline bool signal_is_passed_on(int number)
{
    switch (number) {
#ifdef SIGINFO /* BSD ignores both */
    case SIGINFO:
    case SIGIO:
#endif
    case SIGKILL:
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGCONT:
    case SIGCHLD:
    case SIGURG:
    case SIGWINCH:
    case SIGPIPE:
    case SIGXFSZ:
        return false;
    default:
        return true;
    }
}

/* For a handler, which must then let it end the process. The same signals can be sent by others. */
static inline bool signal_is_own_fault(const siginfo_t *info)
{
    int number = info->si_signo;
    bool is_sent =
        (info->si_code == SI_USER || info->si_code == SI_QUEUE) && info->si_pid != getpid();
    return !is_sent &&
           (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
            number == SIGTRAP || number == SIGSYS || number == SIGABRT);
}

/* The first names the command, and each other a signal that `run` has got. */
struct witness_request {
    int32_t command_pid;
    int32_t signal_number;
    int32_t was_held_up; /* by a stop, so that it may have been sent long ago */
};

/* The witness sends one thing: the monotonic time of the command's end, as an int64_t. */
