/* A file that is replaced whole or not at all. */
#pragma once

#include "base/buffer.h"
#include "base/files/paths.h"

/* Gives 0 or a negative errno. A link is followed, and a device, pipe or stream is added to. */
int whole_file_write(const char *path, const struct buffer *text);
