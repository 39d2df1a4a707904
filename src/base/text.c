#include "base/text.h"

#include <string.h>

struct short_text short_text(const char *format, ...)
{
    struct short_text made;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof made.text)
        made.text[0] = '\0';
    return made;
}

bool text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    bool whole = text[length] == '\0';
    memmove(out, text, length);
    out[length] = '\0';
    return whole;
}

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

const char *text_after(const char *text, const char *prefix)
{
    /* Most calls fail at the first letter, long before the C library would have measured it. */
    for (; *prefix; text++, prefix++) {
        if (*text != *prefix)
            return NULL;
    }
    return text;
}

const char *text_skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

void text_trim_end(char *text)
{
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1]))
        text[--length] = '\0';
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_next(char **cursor, char separator)
{
    char *piece = *cursor;
    if (!*piece)
        return NULL;
    char *end = strchr(piece, separator);
    *cursor = end ? end + 1 : piece + strlen(piece);
    if (end)
        *end = '\0';
    return piece;
}

bool text_lists(const char *list, char separator, const char *word)
{
    while (list) {
        const char *rest = text_after(list, word);
        if (rest && (*rest == separator || !*rest))
            return true;
        list = strchr(list, separator);
        if (list)
            list++;
    }
    return false;
}

int text_place(const char *word, const char *const *words, size_t count, int otherwise)
{
    for (size_t i = 0; word && i < count; i++) {
        if (text_equal(words[i], word))
            return (int)i;
    }
    return otherwise;
}

int text_compare_naturally(const char *a, const char *b)
{
    static const char digits[] = "0123456789";
    for (; *a && *b; a++, b++) {
        size_t a_digits = strspn(a, digits);
        size_t b_digits = strspn(b, digits);
        if (a_digits && b_digits && a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
        if (*a != *b)
            break;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t lowest_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0] < 0x80 ? bytes[0] : REPLACEMENT_CHARACTER;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return 1;

    size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t value = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = value >= 0xD800 && value <= 0xDFFF;
    if (value < lowest_for_length[length] || value > 0x10FFFF || surrogate)
        return 1;
    *character = value;
    return length;
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* FNV-1a. */
uint64_t text_hash(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}
