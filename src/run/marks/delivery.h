/* How a process that marks finds the shared memory of the one that collects. */
#pragma once

#include "base/os/os.h"
#include "run/marks/shared_marks.h"

/* Names the shared memory for the processes of a command: its file, a colon, and its socket. */
#define MARKS_VARIABLE "ERGTOP_MARKS"

/* The memory that the environment names, or this process has made, or a `run` above it; or NULL. */
struct shared_marks *delivery_find(void);

/* The memory that is given out on that socket; NULL unless this process descends from the giver. */
struct shared_marks *delivery_ask(const char *socket_name);

/* This process's PID in the collector's namespace. Where unknown, a negative one stands for it. */
int delivery_own_pid(const struct shared_marks *shared);

/* For the collector: names the memory in this process's environment. It may be NULL. */
void delivery_offer(const struct shared_marks *shared, const struct memory_file *file);

/* Answers those who wait at the socket. Only this user's descendants of this process get the file.
 */
void delivery_serve(struct shared_marks *shared, const struct memory_file *file,
                    const struct handover *socket, struct os *os);

/* Whether the process has loaded our library, but can see neither this one nor the variable. */
bool delivery_cannot_reach(struct os *os, int pid);
