/* What comparing commands and comparing files have in common. */
#pragma once

#include "analysis/compare/comparison.h"
#include "base/files/out_file.h"
#include "cli/options.h"

/* All zeroes, but for the options. */
struct comparing {
    const struct options *options;
    struct comparison comparison;
    struct out_file json;
    struct out_file markdown;
};

/* These give an exit status, once they have said what is wrong. */
int compare_commands(struct comparing *comparing);
int comparing_open_files(struct comparing *comparing);
int comparing_write(struct comparing *comparing);
int comparing_judge(const struct comparing *comparing); /* by --fail-above */
int comparing_close(struct comparing *comparing, int status);
