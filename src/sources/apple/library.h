/* Apple's libraries behind one table, in which every function can be called, present or not. */
#pragma once

#include <math.h>

#include "base/buffer.h"
#include "base/os/os.h"
#include "sources/apple/abi.h"

enum apple_file {
    APPLE_CF,
    APPLE_IOKIT,
    APPLE_IOREPORT,
    APPLE_SYSTEM,
    APPLE_FILE_COUNT
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
struct apple_library {
#define APPLE_FUNCTION(library, name, needs, result, failure, parameters) result(*name) parameters;
#include "sources/apple/functions.def"
#undef APPLE_FUNCTION
    /* Data; NULL where it is missing. */
    const void *array_callbacks;
    const void *key_callbacks;
    const void *value_callbacks;
    const io_handle *task;

    struct os *os;
    struct os_library files[APPLE_FILE_COUNT];
    struct buffer missing; /* the symbols, with a space after each */
};
/* NOLINTEND(bugprone-macro-parentheses) */

const char *apple_file_path(enum apple_file file);

/* Gives whether any of them is there. Close it either way. */
bool apple_library_open(struct apple_library *library, struct os *os);
void apple_library_close(struct apple_library *library);
