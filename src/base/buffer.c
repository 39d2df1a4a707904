#include "base/buffer.h"

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    if (needed <= buffer->capacity)
        return true;
    char *larger = realloc(buffer->bytes, needed * 2);
    if (!larger) {
        buffer->failed = true;
        return false;
    }
    buffer->bytes = larger;
    buffer->capacity = needed * 2;
    return true;
}

void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length)
{
    if (!reserve(buffer, length))
        return;
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !reserve(buffer, (size_t)length))
        return;

    va_start(arguments, format);
    vsnprintf(buffer->bytes + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

void buffer_add_number(struct buffer *buffer, double number, int decimals)
{
    const double largest_exact = 9e18;
    double scaled = fabs(number);
    int places = 0;
    for (; places < decimals && scaled * 10 < largest_exact; places++)
        scaled *= 10;
    if (scaled >= largest_exact) {
        buffer_format(buffer, "%.0f", number);
        return;
    }

    uint64_t digits = (uint64_t)(scaled + 0.5);
    bool negative = number < 0 && digits;
    /* One place stays, so that a reader infers the same type from every line. */
    for (; places > 1 && digits % 10 == 0; places--)
        digits /= 10;

    char text[32];
    char *start = text + sizeof text;
    for (int written = 0; digits || written <= places; written++, digits /= 10) {
        if (written && written == places)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
    }
    if (negative)
        *--start = '-';
    buffer_add_bytes(buffer, start, (size_t)(text + sizeof text - start));
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->length ? buffer->bytes : "";
}

void buffer_drop_start(struct buffer *buffer, size_t length)
{
    buffer->length -= length;
    if (length)
        memmove(buffer->bytes, buffer->bytes + length, buffer->length + 1);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
