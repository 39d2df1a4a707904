/* The socket that `serve` listens on. */
#pragma once

#include "base/os/files.h"

struct listener {
    int fd;
    struct short_text address; /* in numbers, with the port that 0 has become */
};

/* For HOST:PORT. Gives an exit status, once it has said what is wrong. */
int listener_open(struct listener *listener, const char *address);
