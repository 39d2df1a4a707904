/* jansson's values live in one arena, which is faster than the heap and bounds a line's memory. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "formats/read/reader.h"

static struct arena arena;
static size_t used_bytes;

static void *allocate(size_t size)
{
    used_bytes += size + sizeof(max_align_t) / 2;
    /* jansson overruns a buffer if one allocation fails and the next succeeds. */
    return used_bytes > READER_MOST_JSON_BYTES || arena.failed ? NULL
                                                               : arena_alloc_raw(&arena, size);
}

static void leave(void *memory)
{
    (void)memory;
}

json_t *reader_parse_json(struct reader *reader, const char *text, size_t length)
{
    /* jansson overlooks a NUL that follows a number. */
    if (memchr(text, '\0', length))
        return NULL;
    json_set_alloc_funcs(allocate, leave);
    arena_reset(&arena);
    used_bytes = 0;
    json_error_t error;
    json_t *value = json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY, &error);
    if (used_bytes > READER_MOST_JSON_BYTES)
        reader_refuse_line(reader, "needs more than %d MiB of memory, which no recording's does",
                           READER_MOST_JSON_BYTES >> 20);
    else if (arena.failed)
        reader_fail(reader, ENOMEM);
    else if (!value && json_error_code(&error) == json_error_stack_overflow)
        reader_refuse_line(reader, "is nested more than %d deep, which no recording's is",
                           JSON_PARSER_MAX_DEPTH);
    return reader_failed(reader) ? NULL : value;
}

void reader_release_json(void)
{
    arena_release(&arena);
}

const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool member_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

double number_of_json(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}
