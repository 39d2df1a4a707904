/* Cuts JSON objects out of a text, whatever stands or is missing between them. */
#pragma once

#include "formats/read/reader.h"

/* Set the first part, and leave the rest zero. The owner releases the buffers. */
struct objects {
    int outer_depth; /* how many braces the wanted ones stand within */
    /* Optional. A line that begins with this key begins an object, even if the last was cut. */
    const char *first_key;
    /* Optional. On a line that begins with this key, quotes in the value are not escaped. */
    const char *raw_key;

    struct buffer text;
    struct buffer repaired;
    struct line_place place;
    const char *rest; /* of the line */
    int depth;
    bool has_first_key;
};

/* NULL at the end. What is not JSON is noted as damage, and passed over. */
json_t *objects_next(struct objects *objects, struct reader *reader);
