/* Small string helpers. None of them depends on the locale. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))

struct short_text {
    char text[512];
};

/* Formats a text that needs no freeing. One that does not fit comes out empty. */
struct short_text short_text(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same as a string, which lives until the end of the enclosing statement. */
#define TEXT(...) (short_text(__VA_ARGS__).text)

/* Both always terminate `out`, and return false if the text had to be cut. */
bool text_copy(char *out, size_t size, const char *text);
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* In a function that takes `format, ...`: puts that text in a char array, cut if need be. */
#define FORMAT_ARGUMENTS(array, format)                                                            \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);

/* What follows `prefix`, or NULL if `text` starts otherwise. */
const char *text_after(const char *text, const char *prefix);

const char *text_skip_blanks(const char *text);
void text_trim_end(char *text);
const char *text_base_name(const char *path);

/* Cuts the next piece off *cursor in place. NULL at the end. */
char *text_next(char **cursor, char separator);

/* Whether `word` is one of the pieces of `list`. */
bool text_lists(const char *list, char separator, const char *word);

/* The place of `word` among `words`, or else `otherwise`. NULL is none of them. */
int text_place(const char *word, const char *const *words, size_t count, int otherwise);

uint64_t text_hash(const char *text);

/* Like strcmp, but "temp2" comes before "temp10". */
int text_compare_naturally(const char *a, const char *b);

/* Decodes one character and returns its length; a byte that is not valid UTF-8 gives U+FFFD. */
enum {
    REPLACEMENT_CHARACTER = 0xFFFD
};
size_t text_decode(const char *text, uint32_t *character);

/* Whether a terminal would act on the character, or reorder text for it, instead of showing it. */
bool text_is_control(uint32_t character);
