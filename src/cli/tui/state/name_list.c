#include "cli/tui/state/name_list.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"
#include "base/parse.h"

static int order_naturally(const void *a, const void *b)
{
    return text_compare_naturally(*(const char *const *)a, *(const char *const *)b);
}

static void drop_repeats(text_list *names)
{
    size_t kept = 0;
    ARRAY_EACH(const char *const, name, names) {
        if (!kept || !text_equal(*name, names->items[kept - 1]))
            names->items[kept++] = *name;
    }
    names->count = kept;
}

/* Of what stands before the digits at its end. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static bool share_stem(const char *a, const char *b)
{
    size_t length = stem_length(a);
    return a[length] && stem_length(b) == length && b[length] && !strncmp(a, b, length);
}

static bool follows(const char *digits, const char *before)
{
    uint64_t number, earlier;
    return strlen(digits) == strlen(before) && parse_u64(digits, &number) &&
           parse_u64(before, &earlier) && number == earlier + 1;
}

static void add_ranges(struct buffer *out, const char *const *names, size_t count)
{
    size_t stem = stem_length(names[0]);
    buffer_add_bytes(out, names[0], stem);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && follows(names[last + 1] + stem, names[last] + stem);)
            last++;
        buffer_format(out, "%c%s", first ? ',' : '[', names[first] + stem);
        if (last > first)
            buffer_format(out, "-%s", names[last] + stem);
    }
    buffer_add(out, "]");
}

const char *name_list_join(text_list *names, bool makes_ranges, struct arena *arena)
{
    struct buffer list = {0};
    ARRAY_SORT(names, order_naturally);
    drop_repeats(names);
    for (size_t first = 0, end; first < names->count; first = end) {
        end = first + 1;
        while (makes_ranges && end < names->count &&
               share_stem(names->items[first], names->items[end]))
            end++;
        buffer_add(&list, first ? "," : "");
        if (end - first > 1)
            add_ranges(&list, names->items + first, end - first);
        else
            buffer_format(&list, "%.*s", MOST_LISTED_BYTES, names->items[first]);
    }
    const char *text = arena_copy(arena, list.bytes);
    buffer_release(&list);
    return text;
}
