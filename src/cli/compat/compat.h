/* ergtop in the place of another tool: with its flags, its formats and its habits. */
#pragma once

#include "analysis/clients.h"
#include "cli/stream.h"

struct tool {
    const char *name;
    const char *words; /* its subcommands, with spaces between them; may be NULL */
    const char *help;
    /* argv[0] is the tool's name. `options` has the simulated machine or the root, if any. */
    int (*run)(const struct tool *tool, int argc, char **argv, struct options *options);
};

extern const struct tool INTEL_GPU_TOP_TOOL, MACMON_TOOL, QMASSA_TOOL;

/* NULL if no tool has that name. */
const struct tool *compat_find(const char *name);
int compat_run(const struct tool *tool, int argc, char **argv, struct options *options);

/* An option of a tool. Just one of its four pointers is set, which tells what kind it is. */
struct compat_flag {
    char letter;      /* 0 for none */
    const char *name; /* the long one; NULL for none */
    bool *is_set;
    char *choice; /* gets the letter, so that the last of several options wins */
    const char **text;
    int64_t *number;
    int64_t least;       /* that the number may be */
    const char *if_bare; /* if its value is optional: the text that it gets without one */
    const char *follows; /* the subcommand that must come before it, if any */
};

/* Set the flags, of which an empty one ends the list. Parsing fills in the rest. */
struct compat_syntax {
    struct compat_flag flags[24];
    const char *word; /* the subcommand that was given, or NULL */
};

/*
 * Also takes --demo, --root, --force, --command-lines and -h, into `options`. Any other flag is
 * refused by name. Gives an exit status.
 */
int compat_parse(const struct tool *tool, struct compat_syntax *syntax, int argc, char **argv,
                 struct options *options);

/* Samples to the end and shows nothing, for the sake of `on_sample`. Gives an exit status. */
int compat_sample(const struct options *options);

/* The text of a metric, or "". */
const char *compat_text(const struct erg_values *values, enum metric metric);

/* "8086:9A49", or "" for a device that is not on PCI. */
struct short_text compat_pci_id(const struct erg_values *device);

/* A device's clients that have a PID. With `merges`, those of one process are added up. */
client_groups compat_list_processes(const struct erg_device *device, struct arena *arena,
                                    bool merges);

/* NULL and "-" are standard output. */
int compat_open_output(struct out_file *file, const char *path, enum output_kind kind,
                       const struct options *options);
