#include "cli/plug_ins.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/self.h"
#include "base/output.h"

#define KOKKOS_PLUG_IN "libergtop-kokkos.so"
#define NVTX_PLUG_IN "libergtop-nvtx.so"
#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

static bool find(const char *name, char path[PATH_MAX])
{
    int error = self_find_companion(name, path);
    if (error)
        print_error("--regions needs %s beside the program: %s", name, strerror(-error));
    return !error;
}

static void add_users_tools(struct buffer *chain, const char *list)
{
    char *copy = strdup(list ? list : ""), *cursor = copy;
    for (char *tool; copy && (tool = text_next(&cursor, ';'));) {
        if (*tool && !text_equal(text_base_name(tool), KOKKOS_PLUG_IN))
            buffer_format(chain, ";%s", tool);
    }
    free(copy);
}

/*
 * Kokkos loads only the first tool. Up to 3.6 it reads the old variable, and later it aborts if the
 * two differ. It also warns of the old one, which a user can avoid by leaving that empty.
 */
static void enable_kokkos(const char *plug_in)
{
    const char *list = getenv(KOKKOS_VARIABLE), *old_list = getenv(OLD_KOKKOS_VARIABLE);
    struct buffer chain = {0};
    buffer_add(&chain, plug_in);
    add_users_tools(&chain, list && *list ? list : old_list);
    if (old_list && !*old_list)
        unsetenv(OLD_KOKKOS_VARIABLE);
    else
        setenv(OLD_KOKKOS_VARIABLE, buffer_text(&chain), true);
    setenv(KOKKOS_VARIABLE, buffer_text(&chain), true);
    buffer_release(&chain);
}

int plug_ins_enable(void)
{
    char kokkos[PATH_MAX], nvtx[PATH_MAX];
    if (!find(KOKKOS_PLUG_IN, kokkos) || !find(NVTX_PLUG_IN, nvtx))
        return EXIT_FAILURE;
    enable_kokkos(kokkos);
    const char *injection = getenv(NVTX_VARIABLE);
    if (!injection || !*injection)
        setenv(NVTX_VARIABLE, nvtx, true);
    else if (!text_equal(text_base_name(injection), NVTX_PLUG_IN))
        print_error("%s names another tool, which gets the NVTX ranges", NVTX_VARIABLE);
    return EXIT_SUCCESS;
}
