/* A line that was read, as a line of our own format. */
#pragma once

#include "formats/read/reader.h"

void record_write(struct buffer *out, const struct record *line);
