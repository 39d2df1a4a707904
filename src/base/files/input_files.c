#include "base/files/input_files.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

/* They set a name apart in --config=FILE and in the script of sh -c. */
static const char SEPARATORS[] = " \t\n=,;&|<>()'\"@";

bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool path_names_file(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same_file(&status, file);
}

bool input_stream_is(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && is_same_file(&status, file);
}

bool input_file_is(const char *path, const struct stat *file)
{
    return text_equal(path, "-") ? input_stream_is(STDIN_FILENO, file)
                                 : path_names_file(path, file);
}

static bool has_entry(const char *folder, bool (*test)(const char *, const struct stat *),
                      const struct stat *file)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(entries));) {
        char path[PATH_MAX];
        found = *entry->d_name != '.' &&
                text_format(path, sizeof path, "%s/%s", folder, entry->d_name) && test(path, file);
    }
    closedir(entries);
    return found;
}

bool input_is_kokkos_trace(const char *folder)
{
    char events[PATH_MAX];
    return text_format(events, sizeof events, "%s/events.csv", folder) && access(events, F_OK) == 0;
}

bool input_connector_sibling(const char *path, const char *kind, struct file_path *sibling)
{
    static const char *const ends[] = {"-nvml-power.csv", "-nvml-regions.csv", "-nvml-kernels.csv"};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *end = strstr(text_base_name(path), ends[i]);
        if (end)
            return text_format(sibling->text, sizeof sibling->text, "%.*s-nvml-%s.csv%s",
                               (int)(end - path), path, kind, end + strlen(ends[i]));
    }
    return false;
}

static bool is_file_or_its_trace(const char *path, const struct stat *file)
{
    return path_names_file(path, file) ||
           (input_is_kokkos_trace(path) && has_entry(path, path_names_file, file));
}

bool input_folder_includes(const char *path, const struct stat *file)
{
    return has_entry(path, is_file_or_its_trace, file);
}

static bool is_on_path(const char *program, const struct stat *file)
{
    const char *folders = strchr(program, '/') ? NULL : getenv("PATH");
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        char path[PATH_MAX];
        if (text_format(path, sizeof path, "%.*s/%s", length, folders, program) &&
            path_names_file(path, file) && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static bool word_names(const char *word, const struct stat *file)
{
    if (path_names_file(word, file))
        return true;
    while (*(word += strspn(word, SEPARATORS))) {
        int length = (int)strcspn(word, SEPARATORS);
        char piece[PATH_MAX];
        if (text_format(piece, sizeof piece, "%.*s", length, word) &&
            (path_names_file(piece, file) || is_on_path(piece, file)))
            return true;
        word += length;
    }
    return false;
}

bool input_files_of_command_include(char *const *words, const struct stat *file)
{
    for (; *words; words++) {
        if (word_names(*words, file))
            return true;
    }
    return input_stream_is(STDIN_FILENO, file);
}
