#include "formats/write/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/destination.h"
#include "base/output.h"
#include "formats/write/regions.h"
#include "formats/write/result_json.h"

static bool is_regular(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static int open_file(struct result_file *file, const struct file_path *path, enum output_kind kind,
                     const struct overwrite_rules *rules)
{
    *file = (struct result_file){.path = *path, .fd = STDOUT_FILENO};
    if (!text_equal(path->text, "-")) {
        if (overwrite_check(path->text, kind, rules))
            return EXIT_FAILURE;
        file->fd = destination_open(path->text, O_WRONLY | O_CREAT | O_EXCL);
        file->is_new = file->fd >= 0;
    }
    if (file->fd < 0 && errno == EEXIST)
        file->fd = destination_open(path->text, O_WRONLY | O_CREAT | O_APPEND);
    file->is_open = file->fd >= 0;
    if (!file->is_open) {
        print_error("cannot write the result to '%s': %s", path->text, strerror(errno));
        return EXIT_FAILURE;
    }
    claim_take(&file->claim, path->text, file->fd);
    return EXIT_SUCCESS;
}

bool result_file_is(const struct result_file *file, int fd)
{
    struct stat own, other;
    return file->is_open && fstat(file->fd, &own) == 0 && fstat(fd, &other) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

int result_files_open(struct result_files *files, const struct file_path *json,
                      const struct file_path *csv, const struct overwrite_rules *rules)
{
    int status = json ? open_file(&files->json, json, OUTPUT_RESULT, rules) : EXIT_SUCCESS;
    status = status || !csv ? status : open_file(&files->csv, csv, OUTPUT_REGIONS, rules);
    if (status || !csv || !result_file_is(&files->json, files->csv.fd))
        return status;
    print_error("--json and --csv cannot both write to '%s'", csv->text);
    return EXIT_USAGE;
}

/* /dev/stdout may be a file that holds the command's output. */
static int write_result(struct result_file *file, const struct buffer *text)
{
    if (!claim_holds(&file->claim)) {
        int error = claim_anew(&file->claim, &file->fd);
        if (error)
            return error;
        file->is_new = true;
    }
    bool is_stream = result_file_is(file, STDOUT_FILENO) || result_file_is(file, STDERR_FILENO);
    if (!is_stream && is_regular(file->fd) && ftruncate(file->fd, 0) != 0)
        return -errno;
    return output_write(file->fd, text);
}

static int close_with(struct result_file *file, struct buffer *text)
{
    if (!file->is_open)
        return EXIT_SUCCESS;
    bool has_text = text->length || text->failed;
    int error = has_text ? write_result(file, text) : 0;
    buffer_release(text);
    bool is_ours = (has_text && !error) || claim_holds(&file->claim);
    if (file->fd != STDOUT_FILENO && close(file->fd) != 0 && !error)
        error = -errno;
    if (file->is_new && (!has_text || error) && is_ours)
        destination_remove(file->claim.path.text);
    file->is_open = false;
    return output_status(error, TEXT("'%.400s'", file->path.text));
}

int result_files_close(struct result_files *files, const struct result *result, bool is_report)
{
    struct buffer json = {0}, csv = {0};
    if (result && files->json.is_open)
        result_add_json(&json, result, is_report);
    if (result && files->csv.is_open)
        regions_add_csv(&csv, result);
    int status = close_with(&files->json, &json);
    return close_with(&files->csv, &csv) ? EXIT_FAILURE : status;
}

int result_print_summary(int fd, const struct result *result, struct summary_form form)
{
    struct winsize terminal;
    bool has_width = ioctl(fd, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col;
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    canvas.table_width = has_width ? terminal.ws_col : 0;
    summary_write(&canvas, result, form);
    int error = output_write(fd, &text);
    buffer_release(&text);
    return error;
}
