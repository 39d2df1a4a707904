/* What `run` and its witness say to each other, on the socket that is the witness's input. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* Nothing that picks processes by ergtop's name or file may pick this one. */
#define WITNESS_PROGRAM "signal-witness"

#define PASSED_ON_SIGNALS SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM

/* The first names the command, and each other a signal that `run` has got. */
struct witness_request {
    int32_t command_pid;
    int32_t signal_number;
    int32_t was_held_up; /* by a stop, so that it may have been sent long ago */
};

/* The witness sends one thing: the monotonic time of the command's end, as an int64_t. */
