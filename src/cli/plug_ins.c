#include "cli/plug_ins.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/output.h"

enum {
    LARGEST_SCRIPT_BYTES = 256 << 10,
    MOST_LOOKS = 1000,
    MOST_TEXT_BYTES = 4 << 20
};

static const char SEPARATORS[] = " \t\n\"'`;&|()<>";

#define KOKKOS_PLUG_IN "libergtop-kokkos.so"
#define NVTX_PLUG_IN "libergtop-nvtx.so"
#define CUPTI_PLUG_IN "libergtop-cupti.so"
#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

static bool command_sets_tools;

/* On macOS, reading /dev/stdin would take the command's input from it. */
static bool is_stream(const char *path)
{
    return text_after(path, "/dev/") || text_after(path, "/proc/") || text_after(path, "/sys/");
}

/* Gives whether the file is there. Opening anything but a regular one could have an effect. */
static bool add_script(struct buffer *all, const char *path)
{
    static char text[LARGEST_SCRIPT_BYTES];
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (status.st_size > LARGEST_SCRIPT_BYTES || all->length > MOST_TEXT_BYTES || is_stream(path))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    if (length > 0 && !memchr(text, '\0', (size_t)length))
        buffer_format(all, "%.*s\n", (int)length, text);
    return true;
}

static void add_program(struct buffer *all, const char *name)
{
    const char *list = getenv("PATH");
    char *copy = list && !strchr(name, '/') ? strdup(list) : NULL, *cursor = copy;
    for (const char *folder; copy && (folder = text_next(&cursor, ':'));) {
        if (add_script(all, PATH("%s/%s", folder, name)))
            break;
    }
    free(copy);
}

/* The text grows as it is read. Of a script's words, only those like a path or "a.sh" are tried. */
static void add_named_scripts(struct buffer *all)
{
    size_t command_length = all->length, at = 0;
    for (int looks = 0; at < all->length && looks < MOST_LOOKS;) {
        size_t length = strcspn(all->bytes + at, SEPARATORS);
        struct short_text word = short_text("%.*s", (int)length, all->bytes + at);
        if (at < command_length || strchr(word.text, '/') || strstr(word.text, ".sh")) {
            add_script(all, word.text);
            looks++;
        }
        at += length + 1;
    }
}

/* Adds the command's words, the scripts that they name, and those that these name in turn. */
static void scripts_read(char *const *words, struct buffer *all)
{
    for (char *const *word = words; *word; word++)
        buffer_format(all, "%s\n", *word);
    if (*words)
        add_program(all, *words);
    add_named_scripts(all);
}

static bool find(const char *option, const char *name, char path[PATH_MAX])
{
    int error = self_find_companion(name, path);
    if (error)
        print_error("%s needs %s beside the program: %s", option, name, strerror(-error));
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

static void set_if(bool is_set, const char *name, const char *value)
{
    if (is_set)
        setenv(name, value, true);
    else
        unsetenv(name);
}

/*
 * Kokkos loads only the first tool. Up to 3.6 it reads the old variable, and later it aborts if the
 * two differ. So a command that may set one itself, as a module of kokkos-tools does, is given only
 * that one. Kokkos also warns of the old one, which a user can avoid by leaving that empty.
 */
static void enable_kokkos(const char *plug_in, char *const *words)
{
    const char *list = getenv(KOKKOS_VARIABLE), *old_list = getenv(OLD_KOKKOS_VARIABLE);
    struct buffer chain = {0}, scripts = {0};
    buffer_add(&chain, plug_in);
    add_users_tools(&chain, list && *list ? list : old_list);
    scripts_read(words, &scripts);
    const char *text = buffer_text(&scripts);
    bool sets_old = strstr(text, OLD_KOKKOS_VARIABLE);
    bool sets_new = strstr(text, KOKKOS_VARIABLE) || (!sets_old && strstr(text, "kokkos-tools"));
    bool wants_old = !sets_new && (!old_list || *old_list);
    set_if(wants_old, OLD_KOKKOS_VARIABLE, buffer_text(&chain));
    set_if(!wants_old || !sets_old, KOKKOS_VARIABLE, buffer_text(&chain));
    command_sets_tools = sets_new || sets_old;
    buffer_release(&scripts);
    buffer_release(&chain);
}

/* Such a variable has room for one tool, and the user's own stays. */
static bool inject(const char *variable, const char *plug_in, const char *prize)
{
    const char *tool = getenv(variable);
    if (!tool || !*tool || text_equal(text_base_name(tool), text_base_name(plug_in)))
        return setenv(variable, plug_in, true) == 0;
    print_error("%s names another tool, which gets the %s", variable, prize);
    return false;
}

int plug_ins_enable(char *const *words)
{
    char kokkos[PATH_MAX], nvtx[PATH_MAX];
    if (!find("--regions", KOKKOS_PLUG_IN, kokkos) || !find("--regions", NVTX_PLUG_IN, nvtx))
        return EXIT_FAILURE;
    enable_kokkos(kokkos, words);
    inject(NVTX_VARIABLE, nvtx, "NVTX ranges");
    return EXIT_SUCCESS;
}

int plug_ins_enable_kernels(bool *is_enabled)
{
    char cupti[PATH_MAX], nvtx[PATH_MAX];
    if (!find("--kernels", CUPTI_PLUG_IN, cupti) || !find("--kernels", NVTX_PLUG_IN, nvtx))
        return EXIT_FAILURE;
    *is_enabled = inject(CUDA_VARIABLE, cupti, "kernels");
    if (*is_enabled)
        inject(NVTX_VARIABLE, nvtx, "NVTX ranges");
    return EXIT_SUCCESS;
}

void plug_ins_tell_of_no_regions(void)
{
    print_error("the command marked no regions through Kokkos, NVTX or libergtop");
    if (command_sets_tools)
        print_error("if it sets Kokkos's tools itself, keep ours first, as in " KOKKOS_VARIABLE
                    "=\"$" KOKKOS_VARIABLE
                    ";other.so\"; before 3.7, Kokkos reads only " OLD_KOKKOS_VARIABLE);
}
