#include "formats/write/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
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
           (is_locked || status.st_size) && !overwrite_is_stream(recording->path.text);
}

/* Not even the end of a gzip stream may be written. */
static void abandon(struct out_file *recording)
{
    recording->error = -EEXIST;
    out_file_close(recording);
    recording->error = 0;
}

int recorder_open(struct out_file *recording, const char *pattern,
                  const struct overwrite_rules *rules)
{
    struct file_path path = path_prepare(pattern);
    if (overwrite_check(path.text, OUTPUT_RECORDING, rules))
        return EXIT_FAILURE;
    int error = out_file_open(recording, &path, rules->force);
    if (!error && !rules->force && is_taken(recording)) {
        abandon(recording);
        print_error("another ergtop is recording to '%s'; put %%p in the name", path.text);
        return EXIT_FAILURE;
    }
    if (error == -ENOTSUP)
        print_error("cannot record to '%s': gzip needs a build with zlib and jansson", path.text);
    else if (error)
        print_error("cannot record to '%s': %s", *path.text ? path.text : pattern,
                    strerror(-error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

bool recorder_add_start(struct out_file *recording, const struct run_header *header)
{
    jsonl_add_start(&recording->text, header);
    return out_file_flush(recording);
}

bool recorder_add(struct out_file *recording, struct erg_snapshot *snapshot)
{
    if (recording->is_open) {
        privacy_mask_clients(snapshot);
        jsonl_add_sample(&recording->text, snapshot);
    }
    return out_file_flush(recording);
}

bool recorder_add_marks(struct out_file *recording, const struct mark_batch *batch)
{
    if (recording->is_open)
        jsonl_add_marks(&recording->text, batch);
    return out_file_flush(recording);
}

bool recorder_add_end(struct out_file *recording, int exit_status, const text_list *losses)
{
    jsonl_add_end(&recording->text, exit_status, losses);
    return out_file_flush(recording);
}
