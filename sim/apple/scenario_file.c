#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "sim/apple/scenario.h"

enum {
    MOST_MIB = 2
};

static int read_text(const char *path, size_t length, char **text)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return -errno;
    *text = calloc(length + 1, 1);
    int error = !*text ? -ENOMEM : fread(*text, 1, length, file) == length ? 0 : -EIO;
    fclose(file);
    return error;
}

static int load(const char *text, struct sim **sim, struct buffer *complaint)
{
    *sim = sim_new(false);
    int error = *sim ? sim_load_scenario(*sim, text, complaint) : -ENOMEM;
    if (error && *sim)
        os_release(&(*sim)->os);
    return error;
}

int sim_open_scenario(const char *path, struct sim **sim, struct buffer *complaint)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -errno;
    if (status.st_size > MOST_MIB << 20) {
        buffer_format(complaint, "it is no folder, and a Mac's scenario has %d MiB at most",
                      MOST_MIB);
        return -EFBIG;
    }
    char *text = NULL;
    int error = read_text(path, (size_t)status.st_size, &text);
    if (!error)
        error = load(text, sim, complaint);
    free(text);
    return error;
}
