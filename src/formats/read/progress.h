/*
 * The line on a terminal that tells how far the reading of files has come. A timeline is read whole
 * before its first record, so those who take bytes or rows report here.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Until this, and after progress_end(), the others show nothing. A size of 0 is unknown. Without
 * files, the activity is shown alone.
 */
void progress_begin(const char *activity, size_t file_count, int64_t size_bytes);
void progress_end(void);

void progress_add_bytes(int64_t bytes);
void progress_add_row(void); /* of a database, which is not read from start to end */
void progress_end_file(int64_t size_bytes);

/* Takes the line away for a message. It comes back with the next bytes. */
void progress_clear(void);
