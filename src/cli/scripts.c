#include "cli/scripts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/files.h"

enum {
    LARGEST_SCRIPT_BYTES = 256 << 10,
    MOST_LOOKS = 1000,
    MOST_TEXT_BYTES = 4 << 20
};

static const char SEPARATORS[] = " \t\n\"'`;&|()<>";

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

void scripts_read(char *const *words, struct buffer *all)
{
    for (char *const *word = words; *word; word++)
        buffer_format(all, "%s\n", *word);
    if (*words)
        add_program(all, *words);
    add_named_scripts(all);
}
