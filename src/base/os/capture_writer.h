/* Turns what a capture has kept in memory into its folder. */
#pragma once

#include "base/arena.h"
#include "base/os/capture.h"

enum capture_stage {
    STAGE_DISCOVERY,
    STAGE_FIRST_READ,
    STAGE_BETWEEN_READS,
    STAGE_LATER_READ
};

enum capture_entry_kind {
    ENTRY_READ,     /* `result` bytes, or an error */
    ENTRY_PRESENCE, /* only that the path exists */
    ENTRY_LINK,     /* `bytes` is its target */
};

struct capture_entry {
    enum capture_entry_kind kind;
    enum capture_stage stage;
    int64_t time_ns;
    const char *path;
    int result;
    const char *bytes;
};

struct capture_journal {
    struct arena arena;
    ARRAY(struct capture_entry) entries;
    int64_t first_ns;
    int64_t later_ns;
};

/* `machine` is asked where its links lead. Writes all that it can, and gives the first error. */
int capture_write(const struct capture_journal *journal, struct os *machine, int directory_fd);
