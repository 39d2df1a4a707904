/* The files that a command is to read. A folder stands for the files in it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/files/out_file.h"
#include "cli/options.h"

struct input {
    const char *path;
    int64_t size_bytes;
    bool is_named;  /* by itself, and not by its folder */
    bool is_stream; /* so that it can be read only once */
    /* A second reading needs these. The copy is of a stream, and is closed with the inputs. */
    ARRAY(struct recording *) recordings; /* those that can be read again */
    struct out_file *copy;
};

/* All zeroes is empty. */
struct inputs {
    struct arena arena;
    struct index known; /* by device and inode, so that a file given twice is listed once */
    ARRAY(struct input) files;
    int64_t size_bytes;
};

/* These give an exit status, once they have said what is wrong. Adding also checks. */
int inputs_check_output(const char *path); /* that standard output is not among its files */
int inputs_add(struct inputs *inputs, const char *path);

void inputs_release(struct inputs *inputs);
