/*
 * Reads a recording, ours or another tool's, one record at a time, so that memory does not grow
 * with the file.
 */
#pragma once

#include <jansson.h>

#include "base/index.h"
#include "formats/read/text_input.h"
#include "model/record.h"

enum {
    READER_LISTED_DAMAGE = 5,
    READER_MOST_JSON_BYTES = 128 << 20,
    READER_MOST_DEVICES = 1024,
    READER_MOST_CLIENTS = 32768,
    READER_MOST_NAMES = 1024, /* of one metric, or in one list */
    READER_MOST_RANKS = 10000000
};

/* Lines that were skipped because they are cut short, or are no lines of a recording. */
struct damage {
    uint64_t count;
    struct line_place first[READER_LISTED_DAMAGE];
};

struct reader {
    struct record record;      /* the latest */
    struct damage damage;      /* zero it to count afresh */
    struct buffer error;       /* why a call failed; it names the file */
    struct buffer remark;      /* what had to be assumed */
    double given_interval_s;   /* for a file that has no times; or 0 */
    const char *given_columns; /* for a log that has no header; or NULL */
    const char *path;
    struct text_input input;
    const struct format *format;
    void *state; /* the format's */
    uint64_t fingerprint;
    bool has_seen_record;
    bool is_no_recording; /* that is the failure */
    bool is_foreign;      /* and it is not even an empty one */
};

struct builder;

/* One kind of file. */
struct format {
    const char *name;
    bool (*recognises)(const char *start);
    bool (*next)(struct reader *reader); /* fills in the record; false at the end */
    size_t state_size;                   /* it starts zeroed */
    void (*release)(void *state);        /* optional */
    struct erg_snapshot *(*next_sample)(struct reader *reader); /* only for import_next() */
    /* Only for timeline_next(). It gives false once the reader or the builder has failed. */
    bool (*fill_timeline)(struct reader *reader, struct builder *builder);
};

extern const struct format NATIVE_FORMAT, INTEL_JSON_FORMAT, INTEL_CSV_FORMAT, MACMON_FORMAT,
    QMASSA_FORMAT, KOKKOS_FORMAT, KINETO_FORMAT;
extern const struct format NVIDIA_SMI_FORMAT, KOKKOS_NVML_FORMAT, TEGRASTATS_FORMAT;
extern const struct format DATABASE_FORMAT, ROCPROF_JSON_FORMAT, ROCPROF_CSV_FORMAT;

/* `path` must outlive the reader. Close it whether or not this succeeds. */
bool reader_open(struct reader *reader, const char *path);
/* The same for a file in our format that is open, and that stands for `path`. */
bool reader_open_copy(struct reader *reader, int fd, const char *path);
/* The same for lines in our format that the caller reads, and gives to reader_take_line(). */
bool reader_open_lines(struct reader *reader, const char *path);
void reader_close(struct reader *reader);

/*
 * The next record of a known type, good until the next call. NULL at the end of the file, and on a
 * failure, which reader_failed() tells apart. A file with no record is a failure.
 */
struct record *reader_next(struct reader *reader);

/* The same for one line, which has no end. It forgets any earlier failure. */
struct record *reader_take_line(struct reader *reader, const char *text, size_t length);

bool reader_failed(const struct reader *reader);

/* Whether it is a plain file of our own format. */
bool reader_can_seek(const struct reader *reader);

/* Goes on from the first line that begins at or after the offset, and forgets any failure. */
bool reader_seek(struct reader *reader, struct line_place place);

/* Adds "skipped 2 damaged lines of 'FILE': line 7, line 90", or nothing if there was none. */
void reader_describe_damage(const struct reader *reader, struct buffer *out);

/* The rest is for the formats. These two give false. A fault follows "line 7 of 'FILE' ". */
bool reader_refuse_line(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
bool reader_fail(struct reader *reader, int error);
/* The same for a file that holds nothing to read, and so does not stop the reading of others. */
bool reader_pass_over(struct reader *reader, const char *reason);
/* The same for a file of an unknown kind. */
bool reader_refuse_foreign(struct reader *reader, const char *reason);
void reader_note_damage(struct reader *reader, struct line_place place);

/*
 * Good until the next call by any reader, and never to be freed. Every number in it is a real.
 * NULL for a damaged text, and for one past a limit, which is also a failure.
 */
json_t *reader_parse_json(struct reader *reader, const char *text, size_t length);

/* These give NULL, false and NaN for what is missing or of another type. */
const char *member_text(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);
double number_of_json(const json_t *value);

/* Whether the snapshot is within the limits, and had enough memory. If not, the reader fails. */
bool reader_accepts(struct reader *reader, const struct erg_snapshot *snapshot);
