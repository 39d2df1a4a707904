/* Each step is opened from the one before, so that no link can be put in after the check. */
#include "base/os/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"

/* O_PATH needs no right to list the folder. */
#ifdef O_PATH
static const int AS_FOLDER = O_PATH | O_DIRECTORY | O_CLOEXEC;
#else
static const int AS_FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
#endif

bool destination_trusts(uid_t owner)
{
    const char *text = getuid() == 0 ? getenv("SUDO_UID") : NULL;
    uint64_t sudo_uid;
    return owner == 0 || owner == geteuid() ||
           (text && parse_u64(text, &sudo_uid) && owner == sudo_uid);
}

static int examine(struct destination *step, const char *name, size_t length, bool *is_shared)
{
    struct stat status;
    if (!text_format(step->name, sizeof step->name, "%.*s", (int)length, name))
        return -ENAMETOOLONG;
    if (fstat(step->folder_fd, &status) != 0)
        return -errno;
    *is_shared = (status.st_mode & S_IWOTH) || (*is_shared && !destination_trusts(status.st_uid));
    step->is_link = fstatat(step->folder_fd, step->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISLNK(status.st_mode);
    return step->is_link && *is_shared && !destination_trusts(status.st_uid) ? -EACCES : 0;
}

static int open_step(const struct destination *step, int flags)
{
    return openat(step->folder_fd, step->name, flags | (step->is_link ? 0 : O_NOFOLLOW), 0666);
}

int destination_find(const char *path, struct destination *found)
{
    if (!*path)
        return -ENOENT;
    bool is_shared = false;
    *found = (struct destination){.folder_fd = open(*path == '/' ? "/" : ".", AS_FOLDER)};
    int error = found->folder_fd < 0 ? -errno : 0;
    while (!error) {
        path += strspn(path, "/");
        size_t length = strcspn(path, "/");
        error = examine(found, length ? path : ".", length ? length : 1, &is_shared);
        path += length;
        if (error || !*path)
            break;
        int next_fd = open_step(found, AS_FOLDER);
        error = next_fd < 0 ? -errno : 0;
        close(found->folder_fd);
        found->folder_fd = next_fd;
    }
    if (error && found->folder_fd >= 0)
        close(found->folder_fd);
    return error;
}

static bool find(const char *path, struct destination *found)
{
    int error = destination_find(path, found);
    errno = -error;
    return !error;
}

static int leave(const struct destination *place, int result)
{
    int error = errno;
    close(place->folder_fd);
    errno = error;
    return result;
}

int destination_open(const char *path, int flags)
{
    struct destination place;
    return find(path, &place) ? leave(&place, open_step(&place, flags | O_CLOEXEC)) : -1;
}

int destination_make_folder(const char *path, mode_t mode)
{
    char trimmed[PATH_MAX];
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (!text_format(trimmed, sizeof trimmed, "%.*s", (int)length, path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    struct destination place;
    return find(trimmed, &place) ? leave(&place, mkdirat(place.folder_fd, place.name, mode)) : -1;
}

int destination_remove(const char *path)
{
    struct destination place;
    return find(path, &place) ? leave(&place, unlinkat(place.folder_fd, place.name, 0)) : -1;
}
