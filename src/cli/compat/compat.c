#include "cli/compat/compat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/rights.h"
#include "formats/write/privacy.h"

enum {
    OWN_FLAG_COUNT = 5,
    DEMO_CODE = 1000,
    ROOT_CODE,
    FORCE_CODE,
    COMMAND_LINES_CODE
};

static const struct tool *const TOOLS[] = {&INTEL_GPU_TOP_TOOL, &MACMON_TOOL, &QMASSA_TOOL};

const struct tool *compat_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(TOOLS); i++) {
        if (text_equal(TOOLS[i]->name, name))
            return TOOLS[i];
    }
    return NULL;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A script that starts a link cannot add flags, so the variables of the plug-ins hold here too. */
int compat_run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    options->demo = options->demo ? options->demo : setting("ERGTOP_DEMO");
    options->root = options->root ? options->root : setting("ERGTOP_ROOT");
    options->command = COMMAND_LIVE;
    options->arguments.count = 0;
    int status = tool->run(tool, argc, argv, options);
    if (!status && options->help)
        printf("%s\nThis is ergtop in the place of %s. It also takes --demo[=MACHINE],\n"
               "--root DIR, --force and --command-lines.\n",
               tool->help, tool->name);
    return status;
}

static int refuse_flag(const struct tool *tool, int code, const char *word)
{
    struct short_text name = text_after(word, "--")
                                 ? short_text("%.*s", (int)strcspn(word, "="), word)
                                 : short_text("-%c", optopt);
    if (code == ':')
        print_error("option '%s' needs a value", name.text);
    else
        print_error("as %s, ergtop does not support the option '%s'; -h lists those that it does",
                    tool->name, name.text);
    return EXIT_USAGE;
}

int compat_parse(const struct tool *tool, const struct compat_flags *flags, void *settings,
                 int argc, char **argv, struct options *options)
{
    struct option names[COMPAT_FLAG_LIMIT + OWN_FLAG_COUNT] = {
        {"demo", optional_argument, NULL, DEMO_CODE},
        {"root", required_argument, NULL, ROOT_CODE},
        {"force", no_argument, NULL, FORCE_CODE},
        {"command-lines", no_argument, NULL, COMMAND_LINES_CODE},
        {"help", no_argument, NULL, 'h'}};
    memcpy(names + OWN_FLAG_COUNT, flags->long_names, sizeof flags->long_names);
    struct short_text letters = short_text("-:h%s", flags->letters);
    int status = 0;
    optind = 0;
    for (int code; !status && (code = getopt_long(argc, argv, letters.text, names, NULL)) != -1;) {
        if (code == DEMO_CODE)
            options->demo = optarg ? optarg : "";
        else if (code == ROOT_CODE)
            options->root = optarg;
        else if (code == FORCE_CODE)
            options->force = true;
        else if (code == COMMAND_LINES_CODE)
            options->command_lines = true;
        else if (code == 'h')
            options->help = true;
        else
            status = code == '?' || code == ':' ? refuse_flag(tool, code, argv[optind - 1])
                                                : flags->take(settings, code);
    }
    if (options->command_lines)
        privacy_keep_command_lines();
    if (!status && (options->root || options->demo))
        status = rights_drop();
    if (!status && !options->help && options->demo)
        print_error("this is a simulated machine");
    return status;
}

int compat_take_whole(char letter, int64_t least, int64_t *number)
{
    if (parse_i64(optarg, number) && *number >= least)
        return EXIT_SUCCESS;
    print_error("option '-%c' needs a whole number%s, not '%s'", letter,
                least > 0 ? " above 0" : "", optarg);
    return EXIT_USAGE;
}

int compat_refuse_word(const struct tool *tool)
{
    print_error("as %s, ergtop does not support '%s'; -h lists what it does", tool->name, optarg);
    return EXIT_USAGE;
}

int compat_open_output(struct out_file *file, const char *path, enum output_kind kind,
                       const struct options *options)
{
    struct overwrite_rules rules = options_overwrite_rules(options);
    return out_file_open(file, path ? path : "-", OUT_APPEND | OUT_CUT | OUT_GZIP | OUT_DASH, kind,
                         &rules);
}

static int run_as(const struct options *given)
{
    const struct tool *tool =
        given->arguments.count ? compat_find(given->arguments.items[0]) : NULL;
    if (!tool) {
        print_error("'as' needs a tool: intel_gpu_top, macmon or qmassa");
        return EXIT_USAGE;
    }
    struct options options = {.demo = given->demo,
                              .root = given->root,
                              .force = given->force,
                              .command_lines = given->command_lines};
    int status = compat_run(tool, (int)given->arguments.count, given->arguments.items, &options);
    arena_release(&options.arena);
    return status;
}

const struct command AS_COMMAND = {
    .name = "as",
    .usage = "as [OPTION]... TOOL [ITS OPTION]...",
    .summary = "Behave as intel_gpu_top, macmon or qmassa; so does a link of that name.",
    .examples = "  ergtop as intel_gpu_top -J -s 500\n"
                "  ergtop as macmon pipe -s 10\n"
                "  ergtop as qmassa -h                   the flags that it takes\n",
    .arguments = ARGUMENTS_COMMAND,
    .run = run_as,
};
