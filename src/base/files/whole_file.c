#include "base/files/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/overwrite.h"
#include "base/os/destination.h"
#include "base/output.h"
#include "base/text.h"

static int write_and_close(int fd, const struct buffer *text)
{
    int error = output_write(fd, text);
    return close(fd) == 0 || error ? error : -errno;
}

static int write_in_place(const char *path, const struct buffer *text)
{
    int fd = destination_open(path, O_WRONLY | O_APPEND);
    return fd < 0 ? -errno : write_and_close(fd, text);
}

static int replace(const struct destination *place, const struct stat *old,
                   const struct buffer *text)
{
    struct short_text draft = short_text("%s.%d~", place->name, getpid());
    int fd = openat(place->folder_fd, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    if (old)
        fchmod(fd, old->st_mode & 0777);
    int error = write_and_close(fd, text);
    if (!error && renameat(place->folder_fd, draft.text, place->folder_fd, place->name) != 0)
        error = -errno;
    if (error)
        unlinkat(place->folder_fd, draft.text, 0);
    return error;
}

static int replace_target(const char *link, const struct stat *old, const struct buffer *text)
{
    char target[PATH_MAX];
    if (!realpath(link, target))
        return -errno;
    /* On a Mac, /dev/stdout leads no further than that. */
    if (text_after(target, "/dev/fd/"))
        return write_in_place(link, text);
    struct destination place;
    int error = destination_find(target, &place);
    if (error)
        return error;
    error = replace(&place, old, text);
    close(place.folder_fd);
    return error;
}

int whole_file_write(const char *path, const struct buffer *text)
{
    struct destination place;
    struct stat old;
    int error = destination_find(path, &place);
    if (error)
        return error;
    if (fstatat(place.folder_fd, place.name, &old, 0) != 0)
        error = replace(&place, NULL, text);
    else if (!S_ISREG(old.st_mode) || overwrite_is_stream(path))
        error = write_in_place(path, text);
    else if (place.is_link || text_after(path, "/dev/fd/"))
        error = replace_target(path, &old, text);
    else
        error = replace(&place, &old, text);
    close(place.folder_fd);
    return error;
}
