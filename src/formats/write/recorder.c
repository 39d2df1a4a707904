#include "formats/write/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/output.h"
#include "formats/write/jsonl.h"
#include "formats/write/privacy.h"

/* Two that start together may both have found no file, or an empty one. */
static bool is_taken(const struct out_file *recording)
{
    struct stat status;
    bool is_locked = flock(recording->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return fstat(recording->fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (is_locked || status.st_size) && !recording->is_stream;
}

static void leave_to_other(struct out_file *recording)
{
    /* The error keeps even the end of a gzip stream out of the other's file. */
    recording->error = -EEXIST;
    out_file_close(recording);
    recording->error = 0;
}

int recorder_open(struct out_file *recording, const char *pattern,
                  const struct overwrite_rules *rules)
{
    struct file_path path = path_prepare(pattern);
    unsigned mode = OUT_APPEND | OUT_GZIP | (rules->force ? OUT_CUT : 0);
    if (out_file_open(recording, path.text, mode, OUTPUT_RECORDING, rules))
        return EXIT_FAILURE;
    if (rules->force || !is_taken(recording))
        return EXIT_SUCCESS;
    leave_to_other(recording);
    return FAIL_WITH("another ergtop is recording to '%s'; put %%p in the name", path.text);
}

int recorder_open_beside(struct out_file *recording, const char *path,
                         const struct overwrite_rules *rules)
{
    /* Nothing is cut. Forcing only spares us the refusal of a file that another has just begun. */
    struct overwrite_rules forced = *rules;
    forced.force = true;
    for (int number = path_next_unused(path, 0);; number = path_next_unused(path, number + 1)) {
        if (out_file_open(recording, path_numbered(path, number).text, OUT_APPEND | OUT_GZIP,
                          OUTPUT_RECORDING, &forced))
            return EXIT_FAILURE;
        if (!is_taken(recording))
            return EXIT_SUCCESS;
        leave_to_other(recording);
    }
}

bool recorder_add(struct out_file *recording, const struct record *record)
{
    if (recording->is_open) {
        privacy_mask_clients(record->snapshot);
        jsonl_add_record(&recording->text, record);
    }
    return out_file_flush(recording);
}
