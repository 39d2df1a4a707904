#include "sources/apple/library.h"

#include <string.h>

enum function_id {
#define APPLE_FUNCTION(library, name, ...) ID_##name,
#include "sources/apple/functions.def"
#undef APPLE_FUNCTION
    FUNCTION_COUNT
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(bugprone-macro-parentheses, misc-unused-parameters) */
#define APPLE_FUNCTION(library, name, needs, result, failure, parameters)                          \
    static result lacking_##name parameters                                                        \
    {                                                                                              \
        return failure;                                                                            \
    }
#include "sources/apple/functions.def"
#undef APPLE_FUNCTION
/* NOLINTEND(bugprone-macro-parentheses, misc-unused-parameters) */
#pragma GCC diagnostic pop

/* They are in the loader's cache, and no such files exist. */
const char *apple_file_path(enum apple_file file)
{
    static const char paths[APPLE_FILE_COUNT][72] = {
        [APPLE_CF] = "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
        [APPLE_IOKIT] = "/System/Library/Frameworks/IOKit.framework/IOKit",
        [APPLE_IOREPORT] = "/usr/lib/libIOReport.dylib",
        [APPLE_SYSTEM] = "/usr/lib/libSystem.B.dylib",
    };
    return paths[file];
}

static os_function *find(struct apple_library *library, enum apple_file file, const char *name)
{
    struct os *os = library->os;
    os_function *found =
        library->files[file].handle ? os->find_function(os, &library->files[file], name) : NULL;
    if (!found)
        buffer_format(&library->missing, "%s ", name);
    return found;
}

static const void *find_data(struct apple_library *library, enum apple_file file, const char *name)
{
    os_function *found = find(library, file, name);
    const void *address;
    memcpy(&address, &found, sizeof address);
    return address;
}

static os_function *choose(os_function *found[FUNCTION_COUNT], enum function_id id,
                           enum function_id needed, os_function *lacking)
{
    found[id] = found[needed] ? found[id] : NULL;
    return found[id] ? found[id] : lacking;
}

static void fill_table(struct apple_library *table)
{
    os_function *found[FUNCTION_COUNT] = {0};
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define APPLE_FUNCTION(library, name, needs, result, failure, parameters)                          \
    found[ID_##name] = find(table, APPLE_##library, #name);                                        \
    table->name =                                                                                  \
        (result(*) parameters)choose(found, ID_##name, ID_##needs, (os_function *)lacking_##name);
#include "sources/apple/functions.def"
#undef APPLE_FUNCTION
    /* NOLINTEND(bugprone-macro-parentheses) */
    table->array_callbacks = find_data(table, APPLE_CF, "kCFTypeArrayCallBacks");
    table->key_callbacks = find_data(table, APPLE_CF, "kCFTypeDictionaryKeyCallBacks");
    table->value_callbacks = find_data(table, APPLE_CF, "kCFTypeDictionaryValueCallBacks");
    table->task = find_data(table, APPLE_SYSTEM, "mach_task_self_");
}

bool apple_library_open(struct apple_library *library, struct os *os)
{
    bool has_any = false;
    library->os = os;
    for (enum apple_file file = 0; os->open_library && file < APPLE_FILE_COUNT; file++)
        has_any |= os->open_library(os, apple_file_path(file), &library->files[file]) == 0;
    fill_table(library);
    return has_any;
}

void apple_library_close(struct apple_library *library)
{
    for (enum apple_file file = APPLE_FILE_COUNT; file-- > 0;) {
        if (library->files[file].handle)
            library->os->close_library(library->os, &library->files[file]);
    }
    buffer_release(&library->missing);
}
