/* Text that is too long to hold, in a nameless file under TMPDIR. */
#pragma once

#include "base/buffer.h"

struct scratch_file {
    int fd;
    int error;
    bool has_failed;
    struct buffer text; /* that is yet to be written */
};

/* These give false once anything has failed. Close the file either way. */
bool scratch_file_open(struct scratch_file *file);
bool scratch_file_spill(struct scratch_file *file); /* writes the text, if there is much of it */
bool scratch_file_rewind(struct scratch_file *file);

/* Gives an exit status, once it has said what failed. */
int scratch_file_close(struct scratch_file *file);
