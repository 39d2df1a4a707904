/* ergtop in the place of another tool: with its flags, its formats and its habits. */
#pragma once

#include <getopt.h>

#include "cli/stream.h"

struct tool {
    const char *name;
    const char *help;
    /* argv[0] is the tool's name. `options` has the simulated machine or the root, if any. */
    int (*run)(const struct tool *tool, int argc, char **argv, struct options *options);
};

extern const struct tool INTEL_GPU_TOP_TOOL, MACMON_TOOL, QMASSA_TOOL;

/* NULL if no tool has that name. */
const struct tool *compat_find(const char *name);
int compat_run(const struct tool *tool, int argc, char **argv, struct options *options);

/* For the tools: */
enum {
    COMPAT_WORD = 1, /* that is no flag; it is in optarg */
    COMPAT_FLAG_LIMIT = 24
};

struct compat_flags {
    const char *letters; /* as for getopt */
    struct option long_names[COMPAT_FLAG_LIMIT];
    /* Gives 0, or an exit status once it has said what is wrong. */
    int (*take)(void *settings, int code);
};

/*
 * Also takes --demo, --root, --force, --command-lines and -h, into `options`. Any other flag is
 * refused by name. Gives an exit status.
 */
int compat_parse(const struct tool *tool, const struct compat_flags *flags, void *settings,
                 int argc, char **argv, struct options *options);

/* Of optarg. These give an exit status too. */
int compat_take_whole(char letter, int64_t least, int64_t *number);
int compat_refuse_word(const struct tool *tool);

/* NULL and "-" are standard output. */
int compat_open_output(struct out_file *file, const char *path, enum output_kind kind,
                       const struct options *options);
