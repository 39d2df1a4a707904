#include "session/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/destination.h"
#include "session/output.h"
#include "session/overwrite.h"

static const struct packer *gzip;

void out_file_use_gzip(const struct packer *packer)
{
    gzip = packer;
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
    bool is_packed = text_equal(strrchr(path->text, '.'), ".gz");
    if (is_packed && !gzip)
        return -ENOTSUP;
    int manner = cuts && !overwrite_is_stream(path->text) ? O_TRUNC : O_APPEND;
    file->fd = destination_open(path->text, O_WRONLY | O_CREAT | manner);
    file->is_open = file->fd >= 0;
    if (!file->is_open)
        return *path->text ? -errno : -ENAMETOOLONG;
    return !is_packed || (file->packing = gzip->begin()) ? 0 : -ENOMEM;
}

static void write_packed(struct out_file *file, const struct buffer *text)
{
    struct buffer packed = {.failed = text && text->failed};
    gzip->pack(file->packing, text, &packed);
    file->error = file->error ? file->error : output_write(file->fd, &packed);
    buffer_release(&packed);
}

bool out_file_flush(struct out_file *file)
{
    if (file->packing && file->text.length)
        write_packed(file, &file->text);
    else if (file->is_open && !file->error)
        file->error = output_write(file->fd, &file->text);
    buffer_clear(&file->text);
    return !file->error;
}

int out_file_close(struct out_file *file)
{
    out_file_flush(file);
    if (file->packing)
        write_packed(file, NULL);
    file->packing = NULL;
    /* A network file system may report a full disk only now. */
    if (file->is_open && close(file->fd) != 0 && !file->error)
        file->error = -errno;
    file->is_open = false;
    buffer_release(&file->text);
    return file->error;
}
