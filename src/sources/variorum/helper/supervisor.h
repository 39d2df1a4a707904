/* Runs a library's calls in a process that can be killed, and tells ergtop how that one ended. */
#pragma once

#include <stddef.h>

#include "base/text.h"

/* Standard input is the socket to ergtop. Gives the exit status of the process that it is in. */
int supervise(void (*serve)(void));

/* These are for `serve`. The first gives false once ergtop has gone. */
bool await_question(void);
void answer(const char *format, ...) PRINTF_LIKE(1, 2);

/* The last line that the library has printed since the previous call, after ": "; else empty. */
const char *take_last_words(void);
