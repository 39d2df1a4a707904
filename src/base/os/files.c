#include "base/os/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"

enum {
    NUMBER_BYTES = 64,
    CHUNK_BYTES = 16384
};

int os_read_text(struct os *os, const char *path, char *out, size_t size)
{
    int length = os->read(os, path, 0, out, size - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length;
}

void os_read_up_to(struct os *os, const char *path, size_t most_bytes, struct buffer *out)
{
    char chunk[4096];
    while (!out->failed && out->length < most_bytes) {
        int length = os->read(os, path, out->length, chunk, sizeof chunk);
        if (length <= 0)
            return;
        buffer_add_bytes(out, chunk, (size_t)length);
    }
}

int os_read_line(struct os *os, const char *path, char *out, size_t size)
{
    int length = os_read_text(os, path, out, size);
    if (length < 0)
        return length;
    if (strlen(out) != (size_t)length)
        return -EBADMSG;
    text_trim_end(out);
    return *out ? 0 : -ENODATA;
}

int os_read_u64(struct os *os, const char *path, uint64_t *value)
{
    char text[NUMBER_BYTES];
    int error = os_read_line(os, path, text, sizeof text);
    if (error)
        return error;
    return parse_u64(text, value) ? 0 : -EBADMSG;
}

int os_read_i64(struct os *os, const char *path, int64_t *value)
{
    char text[NUMBER_BYTES];
    int error = os_read_line(os, path, text, sizeof text);
    if (error)
        return error;
    return parse_i64(text, value) ? 0 : -EBADMSG;
}

int os_read_hex(struct os *os, const char *path, uint64_t *value)
{
    char text[NUMBER_BYTES];
    int error = os_read_line(os, path, text, sizeof text);
    if (error)
        return error;
    return parse_hex(text, value) ? 0 : -EBADMSG;
}

bool os_file_says(struct os *os, const char *path, const char *line)
{
    char text[OS_NAME_MAX];
    return os_read_line(os, path, text, sizeof text) == 0 && text_equal(text, line);
}

bool os_exists(struct os *os, const char *path)
{
    char resolved[OS_PATH_MAX];
    return os->resolve(os, path, resolved) >= 0;
}

bool os_is_mac(struct os *os)
{
    return os_exists(os, OS_MAC_SIGN);
}

bool os_is_linux(struct os *os)
{
    return !os_is_mac(os);
}

struct collection {
    os_names names;
    bool has_failed;
};

static void collect_name(void *context, const char *name, uint64_t inode)
{
    (void)inode;
    struct collection *collection = context;
    struct os_name entry = {""};
    if (text_copy(entry.text, sizeof entry.text, name))
        collection->has_failed |= !ARRAY_APPEND(&collection->names, &entry);
}

static int compare_names(const void *a, const void *b)
{
    return text_compare_naturally(a, b);
}

os_names os_list_names(struct os *os, const char *path)
{
    struct collection collection = {0};
    os->list(os, path, collect_name, &collection);
    /* Some of a GPU's engines would pass for all of them. */
    if (collection.has_failed)
        collection.names.count = 0;
    ARRAY_SORT(&collection.names, compare_names);
    return collection.names;
}

struct os_walk os_walk(struct os *os, const char *path)
{
    return (struct os_walk){.names = os_list_names(os, path)};
}

bool os_walk_next(struct os_walk *walk)
{
    walk->name = walk->next < walk->names.count ? walk->names.items[walk->next++].text : NULL;
    if (!walk->name)
        free(walk->names.items);
    return walk->name;
}

int os_each_line(struct os *os, const char *path, os_line_fn *visit, void *context)
{
    char chunk[CHUNK_BYTES];
    for (size_t offset = 0;;) {
        int length = os->read(os, path, offset, chunk, sizeof chunk - 1);
        if (length <= 0)
            return length;
        /* A line that the chunk cuts is read again at the start of the next one. */
        int whole = length;
        while (whole && chunk[whole - 1] != '\n')
            whole--;
        length = whole ? whole : length;
        chunk[length] = '\0';
        offset += (size_t)length;

        char *cursor = chunk;
        for (char *line; (line = text_next(&cursor, '\n'));) {
            if (!visit(context, line))
                return 0;
        }
    }
}
