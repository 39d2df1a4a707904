/* Pipes and local sockets that close on exec. These fail as the system's calls do: -1 and errno. */
#pragma once

#include <stdbool.h>

/* `flags` is 0 or O_NONBLOCK. */
int descriptors_open_pipe(int fds[2], int flags);

/* Streams that never block: macOS lets a send wait in spite of MSG_DONTWAIT. */
int descriptors_open_socket(void);
int descriptors_open_socket_pair(int fds[2]);

/* The first of this process's descriptors that passes the test, which may close it; else -1. */
int descriptors_find(bool (*test)(void *context, int fd), void *context);

/* The folder that lists them. */
extern const char DESCRIPTORS_FOLDER[];
