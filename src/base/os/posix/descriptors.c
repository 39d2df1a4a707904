#include "base/os/descriptors.h"

#include <dirent.h>
#include <stddef.h>

#include "base/parse.h"

int descriptors_find(bool (*test)(void *context, int fd), void *context)
{
    DIR *open_files = opendir(DESCRIPTORS_FOLDER);
    if (!open_files)
        return -1;
    int found = -1;
    for (const struct dirent *entry; found < 0 && (entry = readdir(open_files));) {
        int fd = parse_numbered(entry->d_name, "", "");
        if (fd >= 0 && fd != dirfd(open_files) && test(context, fd))
            found = fd;
    }
    closedir(open_files);
    return found;
}
