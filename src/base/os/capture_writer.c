#include "base/os/capture_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

struct writer {
    struct os *machine;
    int directory_fd;
    int error;
    struct buffer times;
};

static void note_failure(struct writer *writer, int error)
{
    if (!writer->error && error != -EEXIST)
        writer->error = error;
}

static void make_parents(struct writer *writer, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        if (mkdirat(writer->directory_fd, PATH("%.*s", (int)(slash - path - 1), path + 1), 0777))
            note_failure(writer, -errno);
    }
}

static void make_link(struct writer *writer, const char *path, const char *target)
{
    make_parents(writer, path);
    if (symlinkat(target, writer->directory_fd, path + 1) != 0)
        note_failure(writer, -errno);
}

static void write_file(struct writer *writer, const char *path, int flags, const void *bytes,
                       size_t length)
{
    make_parents(writer, path);
    int fd = openat(writer->directory_fd, path + 1, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    ssize_t written = fd < 0 ? -1 : write(fd, bytes, length);
    if (written != (ssize_t)length)
        note_failure(writer, written < 0 ? -errno : -ENOSPC);
    if (fd >= 0 && close(fd) != 0)
        note_failure(writer, -errno);
}

static void write_text(struct writer *writer, const char *path, const char *text)
{
    write_file(writer, path, O_TRUNC, text, strlen(text));
}

/* Links are made relative, so that a capture can be moved. */
static void copy_link(struct writer *writer, const char *path, const char *target, int type)
{
    struct buffer relative = {0};
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        buffer_add(&relative, "../");
    buffer_add(&relative, target + 1);
    make_parents(writer, type == OS_DIRECTORY ? PATH("%s/", target) : target);
    make_link(writer, path, buffer_text(&relative));
    buffer_release(&relative);
}

/* Recreates the links on the way to `path`, and gives the path that it has without them. */
static struct short_text copy_route(struct writer *writer, const char *path)
{
    struct short_text here = {""};
    struct short_text steps = short_text("%s", path);
    char *cursor = steps.text + (*steps.text == '/');
    for (char *step; (step = text_next(&cursor, '/'));) {
        struct short_text next = short_text("%s/%s", here.text, step);
        int type = writer->machine->resolve(writer->machine, next.text, here.text);
        if (type < 0 || capture_path_is_private(here.text))
            here = next;
        else if (!text_equal(here.text, next.text))
            copy_link(writer, next.text, here.text, type);
    }
    return here;
}

static bool is_written(const struct writer *writer, const char *path)
{
    return faccessat(writer->directory_fd, path + 1, F_OK, 0) == 0;
}

static bool leads_somewhere_private(const struct writer *writer, const char *path)
{
    char resolved[OS_PATH_MAX];
    return writer->machine->resolve(writer->machine, path, resolved) >= 0 &&
           capture_path_is_private(resolved);
}

static void write_read(struct writer *writer, const struct capture_entry *entry)
{
    if (leads_somewhere_private(writer, entry->path))
        return;
    const char *folder = entry->stage == STAGE_LATER_READ ? CAPTURE_LATER : "";
    struct short_text place = short_text("%s%s", folder, copy_route(writer, entry->path).text);
    struct short_text error_place = short_text("%s" CAPTURE_ERROR_SUFFIX, place.text);
    if (!*place.text || !*error_place.text) {
        note_failure(writer, -ENAMETOOLONG);
        return;
    }
    /* Energy is also read within a long interval, and rates must start from the first read. */
    if (entry->stage == STAGE_BETWEEN_READS &&
        (is_written(writer, place.text) || is_written(writer, error_place.text)))
        return;

    if (entry->result < 0) {
        write_text(writer, error_place.text, TEXT("%d\n", saved_error_number(-entry->result)));
    } else {
        unlinkat(writer->directory_fd, error_place.text + 1, 0);
        write_file(writer, place.text, O_TRUNC, entry->bytes, (size_t)entry->result);
    }
    if (entry->stage == STAGE_FIRST_READ || entry->stage == STAGE_LATER_READ)
        buffer_format(&writer->times, "%" PRId64 " %s%s\n", entry->time_ns, folder, entry->path);
}

static void write_presence(struct writer *writer, const struct capture_entry *entry)
{
    char resolved[OS_PATH_MAX];
    int type = *entry->path ? writer->machine->resolve(writer->machine, entry->path, resolved) : -1;
    if (type < 0)
        return;
    struct short_text place = copy_route(writer, entry->path);
    if (type == OS_DIRECTORY)
        make_parents(writer, PATH("%s/", place.text));
    else
        write_file(writer, place.text, 0, "", 0);
}

static void write_manifest(struct writer *writer, const struct capture_journal *journal)
{
    const struct os *machine = writer->machine;
    struct short_text manifest =
        short_text("format %d\nfirst_ns %" PRId64 "\nlater_ns %" PRId64
                   "\nsimulated %d\nhides_processes %d\nforeign_pids %d\n",
                   CAPTURE_FORMAT, journal->first_ns, journal->later_ns, machine->simulated,
                   machine->hides_processes, machine->foreign_pids);
    write_text(writer, CAPTURE_MANIFEST, manifest.text);
}

int capture_write(const struct capture_journal *journal, struct os *machine, int directory_fd)
{
    struct writer writer = {.machine = machine,
                            .directory_fd = directory_fd,
                            .error = journal->arena.failed ? -ENOMEM : 0};
    /* First, so that not even half a capture of a simulated machine passes for a real one. */
    write_manifest(&writer, journal);
    ARRAY_EACH(const struct capture_entry, entry, &journal->entries) {
        if (entry->kind == ENTRY_READ)
            write_read(&writer, entry);
        else if (entry->kind == ENTRY_PRESENCE)
            write_presence(&writer, entry);
        else
            make_link(&writer, entry->path, entry->bytes);
    }
    if (writer.times.failed)
        note_failure(&writer, -ENOMEM);
    write_text(&writer, CAPTURE_TIMES, buffer_text(&writer.times));
    buffer_release(&writer.times);
    return writer.error;
}
