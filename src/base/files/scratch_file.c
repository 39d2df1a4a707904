#include "base/files/scratch_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/paths.h"
#include "base/output.h"

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

static bool note(struct scratch_file *file, int error)
{
    file->error = file->error ? file->error : error;
    file->has_failed = file->error;
    return !file->error;
}

bool scratch_file_open(struct scratch_file *file)
{
    struct file_path path;
    text_format(path.text, sizeof path.text, "%s/ergtop-XXXXXX", folder());
    *file = (struct scratch_file){.fd = mkstemp(path.text)};
    return note(file, file->fd < 0 || unlink(path.text) != 0 ? -errno : 0);
}

static bool flush(struct scratch_file *file)
{
    note(file, file->error ? 0 : output_write(file->fd, &file->text));
    buffer_clear(&file->text);
    return !file->error;
}

bool scratch_file_spill(struct scratch_file *file)
{
    enum {
        SPILL_BYTES = 1 << 16
    };
    return file->text.length < SPILL_BYTES ? !file->error : flush(file);
}

bool scratch_file_rewind(struct scratch_file *file)
{
    return flush(file) && note(file, lseek(file->fd, 0, SEEK_SET) < 0 ? -errno : 0);
}

int scratch_file_close(struct scratch_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    buffer_release(&file->text);
    if (file->error)
        print_error("cannot use a temporary file in '%s': %s; TMPDIR names another folder",
                    folder(), strerror(-file->error));
    return file->error ? EXIT_FAILURE : EXIT_SUCCESS;
}
