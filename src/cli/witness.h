/* The side of `run` that talks to src/run/witness/. Without a witness, each call does nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

void witness_start(char *const *command_words);

/* For the fork that is about to become the command, as `run` may be stopped at any moment. */
void witness_meet_command(void);

/* Has a signal passed on unless the command has it too. Gives false if it cannot. For handlers. */
bool witness_pass_on(int number, bool was_held_up);

/* When it saw the command end; 0 if it has not said so in this time. */
int64_t witness_await_end_ns(int64_t patience_ns);

/* 0 if there is none. */
pid_t witness_pid(void);

/* Ends it, and waits for that. */
void witness_dismiss(void);
