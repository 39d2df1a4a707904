/* Masks the keys, tokens and passwords in command lines. Masking twice changes nothing more. */
#pragma once

#include "base/buffer.h"

/* Adds the arguments, joined by spaces as the kernel's line gives them. */
void secrets_add_masked_line(struct buffer *out, const char *line);

/* Adds one argument, which is judged by those before it. */
void secrets_add_masked_word(struct buffer *out, const char *const *words, size_t place);
