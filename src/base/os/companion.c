#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/privilege.h"
#include "base/os/self.h"

/*
 * From the file that holds this code: a plug-in or anything in a build folder, the installed
 * library, and the installed program. None leads out of the prefix, to where others might put a
 * file.
 */
static const char *const FOLDERS[] = {".", "ergtop", COMPANIONS_FROM_PROGRAM};

/* A folder such as /tmp may be on the way, but not last: others can put a hard link in it. */
static bool only_root_can_change(const char *path)
{
    bool is_shared = false;
    for (size_t length = 1;; length += 1 + strcspn(path + length + 1, "/")) {
        char part[PATH_MAX];
        struct stat status;
        text_format(part, sizeof part, "%.*s", (int)length, path);
        if (lstat(part, &status) != 0 || status.st_uid != 0 ||
            (is_shared && !S_ISDIR(status.st_mode)))
            return false;
        is_shared = !S_ISLNK(status.st_mode) && (status.st_mode & (S_IWGRP | S_IWOTH));
        if (!path[length] || (is_shared && !(status.st_mode & S_ISVTX)))
            return !is_shared;
    }
}

/* A link to the program keeps its capabilities, so its folder may be of the caller's choosing. */
static bool may_be_loaded(const char *tried, const char *resolved)
{
    return !privilege_is_lent() || (only_root_can_change(tried) && only_root_can_change(resolved));
}

int self_find_companion(const char *name, char path[PATH_MAX])
{
    char own[PATH_MAX];
    int error = self_find_own_file(own);
    if (error)
        return error;
    int folder_length = (int)(text_base_name(own) - own);
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) {
        char tried[PATH_MAX];
        if (text_format(tried, sizeof tried, "%.*s%s/%s", folder_length, own, FOLDERS[i], name) &&
            realpath(tried, path))
            return may_be_loaded(tried, path) ? 0 : -EPERM;
    }
    return -ENOENT;
}

const void *self_load_module(const char *name, const char *symbol, struct buffer *error)
{
    char path[PATH_MAX];
    int result = self_find_companion(name, path);
    if (result == -EPERM) {
        buffer_format(error, "with capabilities, %s is loaded only where root alone can replace it",
                      name);
        return NULL;
    }
    if (result) {
        buffer_format(error, "cannot find %s, which is installed with ergtop: %s", name,
                      strerror(-result));
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *address = library ? dlsym(library, symbol) : NULL;
    if (!address)
        buffer_format(error, "cannot load %s: %s", name, dlerror());
    return address;
}

const char *self_load_functions(const char *library, const char *const *names, void *pointers)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return dlerror();
    for (size_t i = 0; names[i]; i++) {
        void *address = dlsym(handle, names[i]);
        if (!address)
            return dlerror();
        memcpy((char *)pointers + i * sizeof address, &address, sizeof address);
    }
    return NULL;
}
