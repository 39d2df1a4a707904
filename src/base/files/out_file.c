#include "base/files/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files/overwrite.h"
#include "base/os/destination.h"
#include "base/output.h"

enum {
    BLOCK_BYTES = 1 << 14
};

static const struct gzip_functions *gzip;

void out_file_use_gzip(const struct gzip_functions *gzip_functions)
{
    gzip = gzip_functions;
}

bool out_file_read_start(int fd, char *out, size_t size)
{
    if (gzip)
        return gzip->unpack_start(fd, out, size);
    bool has_read = read(fd, out, size) > 0;
    close(fd);
    return has_read;
}

int out_file_open(struct out_file *file, const struct file_path *path, bool cuts)
{
    file->path = *path;
    bool is_gzipped = text_equal(strrchr(path->text, '.'), ".gz");
    if (is_gzipped && !gzip)
        return -ENOTSUP;
    int manner = cuts && !overwrite_is_stream(path->text) ? O_TRUNC : O_APPEND;
    file->fd = destination_open(path->text, O_WRONLY | O_CREAT | manner);
    file->is_open = file->fd >= 0;
    if (!file->is_open)
        return *path->text ? -errno : -ENAMETOOLONG;
    claim_take(&file->claim, path->text, file->fd);
    return !is_gzipped || (file->gzip_state = gzip->begin()) ? 0 : -ENOMEM;
}

/* The draft is on the file's own disk, as it can be large. Without one, we write in place. */
int out_file_open_deferred(struct out_file *file, const struct file_path *path)
{
    int error = out_file_open(file, path, true);
    struct file_path draft;
    if (error || !file->claim.is_of_file ||
        !text_format(draft.text, sizeof draft.text, "%s.%d~", file->claim.path.text, getpid()))
        return error;
    file->draft_fd = destination_open(draft.text, O_RDWR | O_CREAT | O_EXCL);
    file->has_draft = file->draft_fd >= 0;
    if (file->has_draft)
        destination_remove(draft.text);
    return 0;
}

/* Each write leaves our offset at the end. A file that has only been moved is still ours. */
static bool has_other_writer(const struct out_file *file)
{
    struct stat status;
    return file->claim.is_of_file && fstat(file->fd, &status) == 0 &&
           (status.st_size != lseek(file->fd, 0, SEEK_CUR) ||
            claim_is_displaced(&file->claim, file->fd));
}

static int write_text(const struct out_file *file, const struct buffer *text)
{
    if (file->yields && has_other_writer(file))
        return -EBUSY;
    return output_write(file->has_draft ? file->draft_fd : file->fd, text);
}

static void write_gzipped(struct out_file *file, const struct buffer *text)
{
    struct buffer packed = {.failed = text && text->failed};
    gzip->pack(file->gzip_state, text, &packed);
    file->error = file->error ? file->error : write_text(file, &packed);
    buffer_release(&packed);
}

bool out_file_flush(struct out_file *file)
{
    if (file->gzip_state && file->text.length)
        write_gzipped(file, &file->text);
    else if (file->is_open && !file->error)
        file->error = write_text(file, &file->text);
    buffer_clear(&file->text);
    return !file->error;
}

static int deliver_draft(struct out_file *file)
{
    int error = claim_holds(&file->claim) ? 0 : claim_anew(&file->claim, &file->fd);
    char block[BLOCK_BYTES];
    ssize_t length = 0;
    for (off_t done = 0; !error && (length = pread(file->draft_fd, block, sizeof block, done)) > 0;
         done += length)
        error = output_write(file->fd, &(struct buffer){.bytes = block, .length = (size_t)length});
    error = length < 0 ? -errno : error;
    close(file->draft_fd);
    file->has_draft = false;
    return error;
}

int out_file_close(struct out_file *file)
{
    out_file_flush(file);
    if (file->gzip_state)
        write_gzipped(file, NULL);
    file->gzip_state = NULL;
    int error = file->has_draft ? deliver_draft(file) : 0;
    file->error = file->error ? file->error : error;
    /* A network file system may report a full disk only now. */
    if (file->is_open && close(file->fd) != 0 && !file->error)
        file->error = -errno;
    file->is_open = false;
    buffer_release(&file->text);
    return file->error;
}
