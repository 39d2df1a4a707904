#include "base/files/out_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files/gzip_hooks.h"
#include "base/files/input_files.h"
#include "base/os/destination.h"
#include "base/output.h"

enum {
    BLOCK_BYTES = 1 << 14,
    SPILL_BYTES = 1 << 16
};

const struct gzip_hooks *gzip_hooks;

static void note(struct out_file *file, int error)
{
    if (!file->error)
        file->error = error;
}

static int report(const struct out_file *file, int error)
{
    if (!(file->mode & OUT_TEMPORARY))
        return output_status(error, *file->path.text ? TEXT("'%.400s'", file->path.text)
                                                     : "standard output");
    if (error)
        print_error("cannot use a temporary file in '%s': %s; TMPDIR names another folder",
                    file->path.text, strerror(-error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Remembers which file the name leads to, so that another writer can be noticed later. */
static void adopt(struct out_file *file, const char *path, int fd)
{
    file->is_open = true;
    file->fd = fd;
    if (!realpath(path, file->real_path.text))
        text_copy(file->real_path.text, sizeof file->real_path.text, path);
    file->is_stream = out_file_is(file, STDOUT_FILENO) || out_file_is(file, STDERR_FILENO);
    /* On a Mac, a path such as /dev/fd/3 leads no further than that. */
    file->is_plain = fstat(fd, &file->opened) == 0 && S_ISREG(file->opened.st_mode) &&
                     !file->is_stream && !text_after(file->real_path.text, "/dev/fd/") &&
                     path_names_file(file->real_path.text, &file->opened);
}

static int cut(const struct out_file *file)
{
    bool may_cut = S_ISREG(file->opened.st_mode) && !file->is_stream;
    return may_cut && ftruncate(file->fd, 0) != 0 ? -errno : 0;
}

static int open_path(struct out_file *file, const char *path, unsigned mode)
{
    *file = (struct out_file){.mode = mode, .draft_fd = -1};
    if (!text_copy(file->path.text, sizeof file->path.text, path))
        return -ENAMETOOLONG;
    bool is_gzipped = mode & OUT_GZIP && text_equal(strrchr(path, '.'), ".gz");
    if (is_gzipped && !gzip_hooks)
        return -ENOTSUP;
    int fd = destination_open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
    file->is_new = fd >= 0;
    if (fd < 0 && errno == EEXIST)
        fd = destination_open(path, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return -errno;
    adopt(file, path, fd);
    if (is_gzipped && !(file->gzip_state = gzip_hooks->begin()))
        return -ENOMEM;
    return mode & OUT_CUT ? cut(file) : 0;
}

int out_file_open(struct out_file *file, const char *path, unsigned mode, enum output_kind kind,
                  const struct overwrite_rules *rules)
{
    if (mode & OUT_DASH && text_equal(path, "-")) {
        out_file_open_stdout(file);
        return EXIT_SUCCESS;
    }
    *file = (struct out_file){0};
    if (!path)
        return EXIT_SUCCESS;
    if (overwrite_check(path, kind, rules))
        return EXIT_FAILURE;
    int error = open_path(file, path, mode);
    if (error == -ENOTSUP)
        return FAIL_WITH("cannot write to '%s': gzip needs zlib, and a build with it and jansson",
                         path);
    if (error && !*path)
        return FAIL_WITH("cannot write to a file whose name is empty or too long");
    return error ? FAIL_WITH("cannot write to '%s': %s", path, strerror(-error)) : EXIT_SUCCESS;
}

int out_file_create(struct out_file *file, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? -EEXIST : open_path(file, path, OUT_APPEND);
}

void out_file_open_stdout(struct out_file *file)
{
    *file = (struct out_file){.is_open = true, .fd = STDOUT_FILENO, .draft_fd = -1};
}

bool out_file_open_temporary(struct out_file *file)
{
    const char *folder = getenv("TMPDIR");
    *file = (struct out_file){.mode = OUT_TEMPORARY, .draft_fd = -1};
    text_copy(file->path.text, sizeof file->path.text, folder && *folder ? folder : "/tmp");
    char name[PATH_MAX];
    text_format(name, sizeof name, "%s/ergtop-XXXXXX", file->path.text);
    file->fd = mkstemp(name);
    file->is_open = file->fd >= 0;
    if (!file->is_open || unlink(name) != 0)
        file->error = -errno;
    return !file->error;
}

bool out_file_is(const struct out_file *file, int fd)
{
    struct stat own;
    return file->is_open && fstat(file->fd, &own) == 0 && input_stream_is(fd, &own);
}

int out_file_check_apart(const struct out_file *first, const char *first_option,
                         const struct out_file *second, const char *second_option)
{
    if (!second->is_open || !out_file_is(first, second->fd))
        return EXIT_SUCCESS;
    return REFUSE_WITH("%s and %s cannot both write to '%s'", first_option, second_option,
                       *second->path.text ? second->path.text : "-");
}

/* Whether the name is still that of our file, which is empty or as it was. */
static bool is_untouched(const struct out_file *file)
{
    struct stat now;
    if (stat(file->real_path.text, &now) != 0 || !is_same_file(&now, &file->opened))
        return false;
    return !now.st_size ||
           (now.st_size == file->opened.st_size && now.st_mtime == file->opened.st_mtime);
}

/* Each write leaves our offset at the end. A file that has only been moved is still ours. */
static bool has_other_writer(const struct out_file *file)
{
    struct stat own, named;
    if (!file->is_plain || fstat(file->fd, &own) != 0)
        return false;
    return own.st_size != lseek(file->fd, 0, SEEK_CUR) || !own.st_nlink ||
           (stat(file->real_path.text, &named) == 0 && !is_same_file(&named, &own));
}

/* Changes to a new file: of the same name if that is free, and else beside the other writer's. */
static int open_beside(struct out_file *file)
{
    for (int number = 0;; number++) {
        struct file_path path = path_numbered(file->real_path.text, number);
        int fd = destination_open(path.text, O_WRONLY | O_CREAT | O_EXCL);
        if (fd < 0 && errno == EEXIST)
            continue;
        if (fd < 0)
            return -errno;
        if (number)
            print_error("something else wrote '%s' meanwhile, so ergtop's output is in '%s'",
                        file->real_path.text, path.text);
        close(file->fd);
        file->is_new = true;
        adopt(file, path.text, fd);
        return 0;
    }
}

/* Gives up the old text for that of the draft. From here on the file is appended to. */
static int take_over(struct out_file *file)
{
    int error = file->is_plain && !is_untouched(file) ? open_beside(file) : cut(file);
    char bytes[BLOCK_BYTES];
    for (off_t done = 0; !error && file->draft_fd >= 0;) {
        ssize_t length = pread(file->draft_fd, bytes, sizeof bytes, done);
        if (length <= 0)
            return length ? -errno : 0;
        error = output_write(file->fd, &(struct buffer){.bytes = bytes, .length = (size_t)length});
        done += length;
    }
    return error;
}

/* The draft is on the file's own disk, as it can be large. Without one, we write in place. */
static void open_draft(struct out_file *file)
{
    char name[PATH_MAX];
    if (file->is_plain && text_format(name, sizeof name, "%s.%d~", file->real_path.text, getpid()))
        file->draft_fd = destination_open(name, O_RDWR | O_CREAT | O_EXCL);
    if (file->draft_fd >= 0) {
        destination_remove(name);
        return;
    }
    note(file, take_over(file));
    file->mode &= ~(unsigned)OUT_REPLACE;
}

static void write_bytes(struct out_file *file, const struct buffer *bytes)
{
    if (file->mode & OUT_YIELD && has_other_writer(file))
        note(file, -EBUSY);
    if (!file->error)
        file->error = output_write(file->mode & OUT_REPLACE ? file->draft_fd : file->fd, bytes);
}

/* A NULL text ends the stream. */
static void write_gzipped(struct out_file *file, const struct buffer *text)
{
    struct buffer compressed = {.failed = text && text->failed};
    gzip_hooks->compress(file->gzip_state, text, &compressed);
    write_bytes(file, &compressed);
    buffer_release(&compressed);
}

static bool has_text(const struct out_file *file)
{
    return file->is_open && (file->text.length || file->text.failed);
}

bool out_file_flush(struct out_file *file)
{
    if (has_text(file) && file->mode & OUT_REPLACE && file->draft_fd < 0)
        open_draft(file);
    if (has_text(file) && file->gzip_state)
        write_gzipped(file, &file->text);
    else if (has_text(file))
        write_bytes(file, &file->text);
    buffer_clear(&file->text);
    return !file->error;
}

bool out_file_spill(struct out_file *file)
{
    return file->text.length < SPILL_BYTES ? !file->error : out_file_flush(file);
}

bool out_file_rewind(struct out_file *file)
{
    if (out_file_flush(file) && lseek(file->fd, 0, SEEK_SET) < 0)
        file->error = -errno;
    return !file->error;
}

static void write_rest(struct out_file *file)
{
    bool has_draft_text = file->draft_fd >= 0 && lseek(file->draft_fd, 0, SEEK_CUR) > 0;
    if (file->mode & OUT_REPLACE && (has_draft_text || (has_text(file) && !file->error))) {
        note(file, take_over(file));
        file->mode &= ~(unsigned)OUT_REPLACE;
    }
    out_file_flush(file);
    if (!file->gzip_state)
        return;
    /* A file that keeps its old text must not get the end of an empty stream. */
    if (file->mode & OUT_REPLACE)
        gzip_hooks->compress(file->gzip_state, NULL, &file->text);
    else
        write_gzipped(file, NULL);
}

int out_file_close(struct out_file *file)
{
    if (file->is_open) {
        bool is_removable = file->mode & OUT_REPLACE;
        write_rest(file);
        if (is_removable && file->is_new && is_untouched(file))
            destination_remove(file->real_path.text);
        if (file->draft_fd >= 0)
            close(file->draft_fd);
        /* A network file system may report a full disk only now. */
        if (close(file->fd) != 0)
            note(file, -errno);
    }
    file->is_open = false;
    buffer_release(&file->text);
    return file->error;
}

int out_file_finish(struct out_file *file, int status)
{
    return report(file, out_file_close(file)) ? EXIT_FAILURE : status;
}

/* Writes a file beside this one, and renames it. */
static int swap_in(const struct out_file *file, const struct buffer *text)
{
    struct destination place;
    int error = destination_find(file->real_path.text, &place);
    if (error)
        return error;
    struct short_text draft = short_text("%s.%d~", place.name, getpid());
    int fd = openat(place.folder_fd, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        error = -errno;
        goto close_folder;
    }
    fchmod(fd, file->opened.st_mode & 0777);
    error = output_write(fd, text);
    if (close(fd) != 0 && !error)
        error = -errno;
    if (!error && renameat(place.folder_fd, draft.text, place.folder_fd, place.name) != 0)
        error = -errno;
    if (error)
        unlinkat(place.folder_fd, draft.text, 0);
close_folder:
    close(place.folder_fd);
    return error;
}

int out_file_save(const char *path, const struct buffer *text)
{
    struct out_file file;
    int error = open_path(&file, path, OUT_REPLACE);
    if (!error)
        error = file.is_plain ? swap_in(&file, text) : output_write(file.fd, text);
    note(&file, error);
    return out_file_close(&file);
}
