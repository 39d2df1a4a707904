/* The native os: vendors' libraries, loaded at run time. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/os/posix/native.h"
#include "base/text.h"

static int open_library(struct os *os, const char *name, struct os_library *library)
{
    (void)os;
    char resolved[PATH_MAX];
    library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library->handle) {
        text_copy(library->path, sizeof library->path, dlerror());
        return -ENOENT;
    }
    bool found = native_locate_library(library->handle, resolved);
    text_copy(library->path, sizeof library->path, found ? resolved : name);
    return 0;
}

/* This machine's library would tell of this machine's GPUs, not of a saved tree's. */
static int refuse_library(struct os *os, const char *name, struct os_library *library)
{
    (void)os;
    library->handle = NULL;
    text_format(library->path, sizeof library->path, "%s: not loaded for a saved tree", name);
    return -ENOENT;
}

static os_function *find_function(struct os *os, const struct os_library *library, const char *name)
{
    (void)os;
    void *address = dlsym(library->handle, name);
    os_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

static void close_library(struct os *os, struct os_library *library)
{
    (void)os;
    dlclose(library->handle);
}

void native_attach_libraries(struct os *os, bool is_this_machine)
{
    os->open_library = is_this_machine ? open_library : refuse_library;
    os->find_function = find_function;
    os->close_library = close_library;
}
