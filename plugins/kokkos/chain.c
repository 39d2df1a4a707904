#include "plugins/kokkos/chain.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"

struct kokkos_tool next_tool;

static void find_callback(void *library, const char *name, void *pointer)
{
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
}

/* A list that names us twice would have us call ourselves. */
static bool load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        print_error("cannot load the next Kokkos tool: %s", dlerror());
        return false;
    }
    struct kokkos_tool tool;
#define FIND_CALLBACK(name, parameters) find_callback(library, "kokkosp_" #name, &tool.name);
    KOKKOS_CALLBACKS(FIND_CALLBACK)
    if (tool.init_library == kokkosp_init_library)
        return false;
    next_tool = tool;
    return true;
}

int chain_load(int sequence)
{
    const char *list = getenv("KOKKOS_TOOLS_LIBS");
    list = list && *list ? list : getenv("KOKKOS_PROFILE_LIBRARY");
    char *copy = list ? strdup(list) : NULL, *cursor = copy;
    int place = 0;
    for (const char *path; copy && (path = text_next(&cursor, ';')); place++) {
        if (place > sequence && *path && load(path))
            break;
    }
    free(copy);
    return place;
}

/* What says nothing of energy is only passed on. */

void kokkosp_parse_args(int count, char **words)
{
    FORWARD(parse_args, (count, words));
}

void kokkosp_print_help(char *program)
{
    print_error("this tool takes its settings from the environment: ERGTOP_OUTPUT, ERGTOP_FILES, "
                "ERGTOP_ENERGY_PERIOD, ERGTOP_SOURCES, ERGTOP_DEVICES and ERGTOP_KOKKOS_FENCE");
    FORWARD(print_help, (program));
}

void kokkosp_begin_fence(const char *name, uint32_t device, uint64_t *id)
{
    FORWARD(begin_fence, (name, device, id));
}

void kokkosp_end_fence(uint64_t id)
{
    FORWARD(end_fence, (id));
}

void kokkosp_allocate_data(struct space_handle space, const char *label, const void *data,
                           uint64_t bytes)
{
    FORWARD(allocate_data, (space, label, data, bytes));
}

void kokkosp_deallocate_data(struct space_handle space, const char *label, const void *data,
                             uint64_t bytes)
{
    FORWARD(deallocate_data, (space, label, data, bytes));
}

void kokkosp_profile_event(const char *name)
{
    FORWARD(profile_event, (name));
}

void kokkosp_dual_view_sync(const char *label, const void *data, bool is_device)
{
    FORWARD(dual_view_sync, (label, data, is_device));
}

void kokkosp_dual_view_modify(const char *label, const void *data, bool is_device)
{
    FORWARD(dual_view_modify, (label, data, is_device));
}
