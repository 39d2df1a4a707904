#include "cli/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/input_files.h"

static void add_file(struct inputs *inputs, const char *path, const struct stat *status,
                     bool is_named)
{
    /* The Kokkos connector's file of power brings in the other files of its run. */
    struct file_path power;
    struct stat power_status;
    if (input_connector_sibling(path, "power", &power) && stat(power.text, &power_status) == 0) {
        path = arena_copy(&inputs->arena, power.text);
        status = &power_status;
    }
    struct short_text key =
        short_text("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    if (index_find(&inputs->known, key.text) ||
        !index_add(&inputs->known, &inputs->arena, key.text, 1))
        return;
    /* On a Mac, opening a descriptor's name again does not go back to the file's start. */
    bool is_stream = !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) ||
                     text_equal(path, "/dev/stdin") || text_after(path, "/dev/fd/");
    struct input input = {path, status->st_size, is_named, .is_stream = is_stream};
    ARENA_APPEND(&inputs->arena, &inputs->files, &input);
    inputs->size_bytes += status->st_size;
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return text_compare_naturally((*a)->d_name, (*b)->d_name);
}

/* Beside the traces of its ranks lie CSV files of the same run, which are passed over. */
static bool holds_ranks(const char *folder, struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++) {
        struct file_path path;
        if (text_format(path.text, sizeof path.text, "%s/%s", folder, entries[i]->d_name) &&
            input_is_kokkos_trace(path.text))
            return true;
    }
    return false;
}

/* As the shell makes it for `ergtop export job > job/all.jsonl`. */
static bool is_new_output(const struct stat *file)
{
    return !file->st_size && input_stream_is(STDOUT_FILENO, file);
}

/* Gives how many files it has, or a negative errno. */
static int add_folder(struct inputs *inputs, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, compare_entries);
    if (count < 0)
        return -errno;
    int file_count = 0;
    bool has_ranks = holds_ranks(folder, entries, count);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        const char *path =
            arena_format(&inputs->arena, "%s%s%s", folder, slash, entries[i]->d_name);
        struct stat status;
        if (path && stat(path, &status) == 0 && !is_new_output(&status) &&
            (S_ISREG(status.st_mode) ? !has_ranks || !text_equal(strrchr(path, '.'), ".csv")
                                     : input_is_kokkos_trace(path))) {
            add_file(inputs, path, &status, false);
            file_count++;
        }
        free(entries[i]);
    }
    free(entries);
    return file_count;
}

int inputs_check_output(const char *path)
{
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISREG(output.st_mode) ||
        !(input_file_is(path, &output) || (output.st_size && input_folder_includes(path, &output))))
        return EXIT_SUCCESS;
    return FAIL_WITH("standard output is also an input, by way of '%s'; send it to another file",
                     path);
}

int inputs_add(struct inputs *inputs, const char *path)
{
    struct stat status;
    if (inputs_check_output(path))
        return EXIT_FAILURE;
    path = text_equal(path, "-") ? "/dev/stdin" : path;
    int found = stat(path, &status) == 0 ? 1 : -errno;
    if (found > 0 && S_ISDIR(status.st_mode) && !input_is_kokkos_trace(path))
        found = add_folder(inputs, path);
    else if (found > 0)
        add_file(inputs, path, &status, true);
    if (inputs->arena.failed)
        found = -ENOMEM;
    if (found < 0)
        return FAIL_WITH("cannot read '%s': %s", path, strerror(-found));
    return found ? EXIT_SUCCESS : FAIL_WITH("the folder '%s' has no files", path);
}

void inputs_release(struct inputs *inputs)
{
    ARRAY_EACH(const struct input, input, &inputs->files) {
        if (input->copy)
            out_file_close(input->copy);
    }
    index_release(&inputs->known);
    arena_release(&inputs->arena);
}
