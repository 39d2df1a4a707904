/*
 * A profiler's timeline, as a recording that has marks and no samples. A format has a function that
 * fills a builder from the whole file, and a line in FORMATS of reader.c:
 *
 *     const struct format KINETO_FORMAT = TIMELINE_FORMAT("kineto", recognises, fill);
 */
#pragma once

#include "formats/read/reader.h"
#include "formats/read/timeline/builder.h"

/* The reader's state. */
struct timeline_state {
    struct builder builder;
    enum record_type next_type;
    size_t next_path;
    size_t next_bin;
    size_t next_span;
};

#define TIMELINE_FORMAT(name, recognises, fill)                                                    \
    {                                                                                              \
        name, recognises, timeline_next, sizeof(struct timeline_state), timeline_release_state,    \
            .fill_timeline = (fill)                                                                \
    }

bool timeline_next(struct reader *reader);
void timeline_release_state(void *state);

/* Fails the reader with "'FILE' " and the reason, and gives false. */
bool timeline_refuse(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
