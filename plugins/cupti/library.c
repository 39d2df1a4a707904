#include "plugins/cupti/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "run/marks/gpu_work.h"

#define PATH_VARIABLE "ERGTOP_CUPTI"

enum {
    OLDEST_CUDA = 11,
    FIRST_YEAR = 2000 /* a file's full version begins with its year, and not with CUDA's */
};

struct cupti cupti;
static long driver_cuda;

/* From the folder of a library of CUDA's: in conda's or pip's CUDA 13, pip's 12, and a toolkit. */
static const char *const FROM_LIBRARY[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                           "../../../extras/CUPTI/lib64"};
/* From a Python environment or a toolkit. */
static const char *const FROM_PREFIX[] = {"lib*/python*/*-packages/nvidia/*/lib", "lib*",
                                          "targets/*/lib", "extras/CUPTI/lib64"};
static const char *const PREFIX_VARIABLES[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME",
                                               "CUDA_PATH"};

static bool find_function(void *library, const char *name, void *pointer)
{
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(pointer, &address, sizeof address);
    return address;
}

bool find_loaded_function(const char *library, const char *name, void *pointer)
{
    return find_function(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name, pointer);
}

/* The major version in its name, or 0. */
static long cuda_of(const char *path)
{
    const char *ending = strstr(text_base_name(path), ".so.");
    return ending ? strtol(ending + strlen(".so."), NULL, 10) : 0;
}

/* A search may lead into a folder such as /tmp, where anyone could have put a library. */
static bool is_trusted(const char *path, const char *folder)
{
    struct stat file, start;
    return stat(path, &file) == 0 && stat(folder, &start) == 0 &&
           (!file.st_uid || file.st_uid == geteuid() || file.st_uid == start.st_uid);
}

static void take_newest_that_suits(const glob_t *found, const char *folder)
{
    for (size_t i = 0; i < found->gl_pathc; i++) {
        if (cuda_of(found->gl_pathv[i]) <= driver_cuda && is_trusted(found->gl_pathv[i], folder))
            text_copy(cupti.path, sizeof cupti.path, found->gl_pathv[i]);
    }
}

/* The folder is plain text, and the places below it are patterns. */
static bool look_below(const char *folder, size_t length, const char *const *places, size_t count)
{
    for (size_t i = 0; length && i < count && !*cupti.path; i++) {
        struct buffer pattern = {0};
        for (size_t at = 0; at < length; at++)
            buffer_format(&pattern, strchr("*?[\\", folder[at]) ? "\\%c" : "%c", folder[at]);
        buffer_format(&pattern, "/%s/libcupti.so.*", places[i]);
        glob_t found = {0};
        if (!pattern.failed && glob(buffer_text(&pattern), 0, NULL, &found) == 0)
            take_newest_that_suits(&found, TEXT("%.*s", (int)length, folder));
        globfree(&found);
        buffer_release(&pattern);
    }
    return *cupti.path;
}

static bool look_in_prefix(const char *prefix)
{
    return prefix && look_below(prefix, strlen(prefix), FROM_PREFIX, COUNT_OF(FROM_PREFIX));
}

static int take_if_cupti(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    const char *name = text_base_name(library->dlpi_name);
    /* A wheel's own copy has a hash in its name. */
    return (text_after(name, "libcupti.so") || text_after(name, "libcupti-")) &&
           text_copy(cupti.path, sizeof cupti.path, library->dlpi_name);
}

static int look_beside_cuda(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    const char *path = library->dlpi_name, *name = text_base_name(path);
    return (text_after(name, "libcudart") || text_after(name, "libcublas")) &&
           look_below(path, (size_t)(name - path), FROM_LIBRARY, COUNT_OF(FROM_LIBRARY));
}

/* An environment need not be activated. Its python is a link, so the name that was run counts. */
static bool look_in_own_prefix(void)
{
    const char *program = program_invocation_name;
    return strchr(program, '/') &&
           look_in_prefix(TEXT("%.*s..", (int)(text_base_name(program) - program), program));
}

static bool look_in_named_prefixes(void)
{
    for (size_t i = 0; i < COUNT_OF(PREFIX_VARIABLES); i++) {
        if (look_in_prefix(secure_getenv(PREFIX_VARIABLES[i])))
            return true;
    }
    return false;
}

static bool ask_loader(void)
{
    for (long cuda = driver_cuda; cuda >= OLDEST_CUDA; cuda--) {
        struct short_text name = short_text("libcupti.so.%ld", cuda);
        if (dlopen(name.text, RTLD_LAZY))
            return text_copy(cupti.path, sizeof cupti.path, name.text);
    }
    return false;
}

/* The program's own copy comes first, as that suits its driver, and two in one process clash. */
static bool find(void)
{
    const char *named = secure_getenv(PATH_VARIABLE);
    if (named && *named)
        return text_copy(cupti.path, sizeof cupti.path, named);
    return dl_iterate_phdr(take_if_cupti, NULL) || dl_iterate_phdr(look_beside_cuda, NULL) ||
           look_in_own_prefix() || look_in_named_prefixes() || ask_loader() ||
           (!getenv("CUDA_HOME") && look_in_prefix("/usr/local/cuda"));
}

/* CUPTI 13.2 crashes at its first call where it cannot use the driver. */
static bool find_one_that_suits(void)
{
    int (*get_version)(int *version), version = 0;
    if (find_loaded_function("libcuda.so.1", "cuDriverGetVersion", &get_version))
        get_version(&version);
    driver_cuda = version / 1000;
    if (!find())
        gpu_work_tell_loss(
            "the kernels, as libcupti was not found for CUDA %ld. Install it with pip, "
            "conda or the toolkit, or name the file in " PATH_VARIABLE,
            driver_cuda);
    else if (cuda_of(cupti.path) > driver_cuda && cuda_of(cupti.path) < FIRST_YEAR)
        gpu_work_tell_loss("the kernels, as the driver has CUDA %ld, which is too old for %s",
                           driver_cuda, cupti.path);
    else
        return true;
    return false;
}

bool cupti_load(void)
{
    if (!find_one_that_suits())
        return false;
    void *library = dlopen(cupti.path, RTLD_LAZY);
    bool is_whole = true;
#define FIND(name, parameters)                                                                     \
    is_whole = is_whole && find_function(library, "cupti" #name, &cupti.name);
    CUPTI_FUNCTIONS(FIND)
    if (!is_whole)
        gpu_work_tell_loss("the kernels, which need the libcupti of CUDA 11.6 or later: %s",
                           dlerror());
    return is_whole;
}
