/* Walks a JSON file of any size, without keeping it. */
#pragma once

#include "formats/read/reader.h"

enum {
    JSON_STREAM_DEPTH = 10,
    JSON_STREAM_KEY_BYTES = 32
};

/* Set the first three, and leave the rest zero. */
struct json_stream {
    /* A number as it is written, or a string. The text is not terminated. */
    void (*take_value)(struct json_stream *stream, const char *text, size_t length);
    /* The place is that of the object itself. False stops the walk. */
    bool (*end_object)(struct json_stream *stream);
    void *context;

    /*
     * The place: in {"a": [{"b": 1}]}, the 1 has depth 3, and the keys "a", "" and "b". A key that
     * is too long is "?", and what lies deeper than JSON_STREAM_DEPTH is passed over.
     */
    int depth;
    char keys[JSON_STREAM_DEPTH][JSON_STREAM_KEY_BYTES];
    int64_t unparsed_bytes; /* since the latest value */
};

/* Gives false if the file is cut short or damaged, and then the reader has failed. */
bool json_stream_read(struct json_stream *stream, struct reader *reader);

/* A number times 10 to the power of `decimals`, exactly. False if it is none, or is too large. */
bool json_stream_number(const char *text, size_t length, int decimals, int64_t *number);
