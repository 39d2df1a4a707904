/* --json, --csv and the summary. The files are opened early, so that a bad path costs no work. */
#pragma once

#include "base/files/claim.h"
#include "base/files/overwrite.h"
#include "formats/write/summary.h"

/* All zeroes writes no file. */
struct result_file {
    bool is_open;
    bool is_new;
    int fd;
    struct file_path path;
    struct claim claim;
};

struct result_files {
    struct result_file json;
    struct result_file csv;
};

/*
 * Gives an exit status, once it has said what is wrong. A path may be NULL. An old result stays
 * until it is replaced.
 */
int result_files_open(struct result_files *files, const struct file_path *json,
                      const struct file_path *csv, const struct overwrite_rules *rules);

/* Gives an exit status, likewise. With a NULL result, files that were made for it are removed. */
int result_files_close(struct result_files *files, const struct result *result, bool is_report);

bool result_file_is(const struct result_file *file, int fd);

/* Gives a negative errno. */
int result_print_summary(int fd, const struct result *result, struct summary_form form);
