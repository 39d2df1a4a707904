#include "base/files/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/input_files.h"
#include "base/files/overwrite.h"
#include "base/os/destination.h"
#include "base/output.h"

void claim_take(struct claim *claim, const char *path, int fd)
{
    if (!realpath(path, claim->path.text))
        text_copy(claim->path.text, sizeof claim->path.text, path);
    claim->is_of_file = fd > STDERR_FILENO && fstat(fd, &claim->status) == 0 &&
                        S_ISREG(claim->status.st_mode) && !overwrite_is_stream(path) &&
                        claim->status.st_nlink && input_file_is(claim->path.text, &claim->status);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool claim_holds(const struct claim *claim)
{
    const struct stat *before = &claim->status;
    struct stat now;
    if (!claim->is_of_file)
        return true;
    if (stat(claim->path.text, &now) != 0 || !is_same_file(&now, before))
        return false;
    return !now.st_size || (now.st_size == before->st_size && now.st_mtime == before->st_mtime);
}

bool claim_is_displaced(const struct claim *claim, int fd)
{
    struct stat own, named;
    return claim->is_of_file && fstat(fd, &own) == 0 &&
           (!own.st_nlink || (stat(claim->path.text, &named) == 0 && !is_same_file(&named, &own)));
}

/* "a.json" for 0, then "a.ergtop-1.json" and so on. */
static struct file_path numbered(struct file_path path, int number)
{
    const char *dot = strrchr(text_base_name(path.text), '.');
    int stem_length = (int)(dot ? (size_t)(dot - path.text) : strlen(path.text));
    struct file_path other = {.is_own = false};
    if (!text_format(other.text, sizeof other.text, "%.*s.ergtop-%d%s", stem_length, path.text,
                     number, path.text + stem_length))
        *other.text = '\0';
    return number ? other : path;
}

int claim_anew(struct claim *claim, int *fd)
{
    for (int number = 0;; number++) {
        struct file_path path = numbered(claim->path, number);
        int new_fd = destination_open(path.text, O_WRONLY | O_CREAT | O_EXCL);
        if (new_fd < 0 && errno == EEXIST)
            continue;
        if (new_fd < 0)
            return -errno;
        if (number)
            print_error("something else wrote '%s' meanwhile, so ergtop's output is in '%s'",
                        claim->path.text, path.text);
        close(*fd);
        *fd = new_fd;
        claim_take(claim, path.text, new_fd);
        return 0;
    }
}
