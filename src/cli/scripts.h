/* What can be learned of a command by reading its scripts. */
#pragma once

#include "base/buffer.h"

/* Adds the command's words, the scripts that they name, and those that these name in turn. */
void scripts_read(char *const *words, struct buffer *all);
