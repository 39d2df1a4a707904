#include "cli/compat/compat.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/rights.h"
#include "formats/write/privacy.h"

/* What getopt_long() gives, beside letters. */
enum {
    WORD_CODE = 1,
    LONG_CODE = 256 /* plus the place of the flag in its list */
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
    if (!status && options->version)
        printf("%s (ergtop %s)\n", tool->name, erg_version());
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
        return REFUSE_WITH("option '%s' needs a value", name.text);
    return REFUSE_WITH(
        "as %s, ergtop does not support the option '%s'; -h lists those that it does", tool->name,
        name.text);
}

static int take_word(const struct tool *tool, struct compat_syntax *syntax)
{
    if (syntax->word || !text_lists(tool->words, ' ', optarg))
        return REFUSE_WITH("as %s, ergtop does not support '%s'; -h lists what it does", tool->name,
                           optarg);
    syntax->word = optarg;
    return EXIT_SUCCESS;
}

static int take_flag(const struct tool *tool, const struct compat_syntax *syntax, int code)
{
    const struct compat_flag *flag = syntax->flags;
    while (code != flag->letter && code != LONG_CODE + (flag - syntax->flags))
        flag++;
    if (flag->follows && !text_equal(flag->follows, syntax->word))
        return REFUSE_WITH("as %s, ergtop supports the option '-%c' only after '%s'", tool->name,
                           flag->letter, flag->follows);
    if (flag->number && (!parse_i64(optarg, flag->number) || *flag->number < flag->least))
        return REFUSE_WITH("option '-%c' needs a whole number%s, not '%s'", flag->letter,
                           flag->least > 0 ? " above 0" : "", optarg);
    if (flag->is_set)
        *flag->is_set = true;
    if (flag->choice)
        *flag->choice = flag->letter;
    if (flag->text)
        *flag->text = optarg ? optarg : flag->if_bare;
    return EXIT_SUCCESS;
}

static int take_arguments(const struct tool *tool, struct compat_syntax *syntax, int argc,
                          char **argv)
{
    struct option names[COUNT_OF(syntax->flags)] = {0}, *name = names;
    struct short_text letters = {"-:"};
    for (const struct compat_flag *flag = syntax->flags; flag->letter || flag->name; flag++) {
        int value = flag->text || flag->number ? required_argument : no_argument;
        if (flag->letter)
            letters = short_text("%s%c%s", letters.text, flag->letter, value ? ":" : "");
        if (flag->name)
            *name++ = (struct option){flag->name, flag->if_bare ? optional_argument : value, NULL,
                                      LONG_CODE + (int)(flag - syntax->flags)};
    }
    int status = 0;
    optind = 0;
    for (int code; !status && (code = getopt_long(argc, argv, letters.text, names, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return refuse_flag(tool, code, argv[optind - 1]);
        status = code == WORD_CODE ? take_word(tool, syntax) : take_flag(tool, syntax, code);
    }
    return status;
}

int compat_parse(const struct tool *tool, struct compat_syntax *syntax, int argc, char **argv,
                 struct options *options)
{
    const struct compat_flag own[] = {{0, "demo", .text = &options->demo, .if_bare = ""},
                                      {0, "root", .text = &options->root},
                                      {0, "force", .is_set = &options->force},
                                      {0, "command-lines", .is_set = &options->command_lines},
                                      {'h', "help", .is_set = &options->help}};
    memmove(syntax->flags + COUNT_OF(own), syntax->flags, sizeof syntax->flags - sizeof own);
    memcpy(syntax->flags, own, sizeof own);
    int status = take_arguments(tool, syntax, argc, argv);
    if (options->command_lines)
        privacy_keep_command_lines();
    if (!status && (options->root || options->demo))
        status = rights_drop();
    if (!status && !options->help && options->demo)
        print_error("this is a simulated machine");
    return status;
}

int compat_sample(const struct options *options)
{
    struct stream stream;
    int status = stream_open(&stream, options);
    for (struct erg_snapshot *snapshot; !status && (snapshot = stream_next(&stream));)
        snapshot_free(snapshot);
    return stream_close(&stream, status);
}

const char *compat_text(const struct erg_values *values, enum metric metric)
{
    const char *text = values_text(values, metric);
    return text ? text : "";
}

struct short_text compat_pci_id(const struct erg_values *device)
{
    const char *vendor = compat_text(device, METRIC_PCI_VENDOR_ID);
    struct short_text id =
        short_text("%s%s%s", vendor, *vendor ? ":" : "", compat_text(device, METRIC_PCI_DEVICE_ID));
    for (char *letter = id.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return id;
}

client_groups compat_list_processes(const struct erg_device *device, struct arena *arena,
                                    bool merges)
{
    group_members clients = {0};
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        if (values_has(&client->values, METRIC_PID))
            ARENA_APPEND(arena, &clients, &(struct group_member){.values = &client->values});
    }
    client_groups processes = group_clients(&clients, merges ? GROUP_PROCESS : GROUP_NONE, arena);
    /* Engines and pools are the values with names, and add up. The rest is the first client's. */
    ARRAY_EACH(struct client_group, process, &processes) {
        values_merge(&process->sums, process->members.items[0].values);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (metric_info(metric)->per_name)
                client_group_add_up(process, metric);
        }
    }
    return processes;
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
    if (!tool)
        return REFUSE_WITH("'as' needs a tool: intel_gpu_top, macmon or qmassa");
    struct options options = {.argv = given->argv,
                              .demo = given->demo,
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
    .summary = "Stand in for intel_gpu_top, macmon or qmassa.\n"
               "A link to ergtop that has one of those names does the same.",
    .examples = "  ergtop as intel_gpu_top -J -s 500\n"
                "  ergtop as macmon pipe -s 10\n"
                "  ergtop as qmassa -h                   the flags that it takes\n",
    .arguments = ARGUMENTS_COMMAND,
    .run = run_as,
};
