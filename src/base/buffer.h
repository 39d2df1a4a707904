/* Text that grows as it is written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"

/* All zeroes is an empty buffer. Writers need not check each call: `failed` stays set. */
struct buffer {
    char *bytes; /* terminated, once anything has been added */
    size_t length;
    size_t capacity;
    bool failed;
};

void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* A finite number with at most `decimals` places, and a point whatever the locale. */
void buffer_add_number(struct buffer *buffer, double number, int decimals);

const char *buffer_text(const struct buffer *buffer);
void buffer_drop_start(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);
void buffer_release(struct buffer *buffer);
