#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/self.h"
#include "base/output.h"
#include "base/rights.h"
#include "cli/compat/compat.h"
#include "cli/gzip.h"
#include "cli/options.h"
#include "ergtop.h"
#include "formats/write/privacy.h"

const struct command *const COMMANDS[COMMAND_COUNT] = {
    [COMMAND_LIVE] = &LIVE_COMMAND,     [COMMAND_LIST] = &LIST_COMMAND,
    [COMMAND_PIPE] = &PIPE_COMMAND,     [COMMAND_RUN] = &RUN_COMMAND,
    [COMMAND_REPLAY] = &REPLAY_COMMAND, [COMMAND_REPORT] = &REPORT_COMMAND,
    [COMMAND_PLOT] = &PLOT_COMMAND,     [COMMAND_EXPORT] = &EXPORT_COMMAND,
    [COMMAND_AS] = &AS_COMMAND,         [COMMAND_DOCTOR] = &DOCTOR_COMMAND,
    [COMMAND_SERVE] = &SERVE_COMMAND,
};

/* Otherwise the next file that is opened, such as a recording, would take a closed stream's place.
 */
static void occupy_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

/* Numbers keep their point in every locale, so the rest of it is left alone. */
static void load_encoding(void)
{
    setlocale(LC_CTYPE, "");
}

static int run(const struct options *options)
{
    bool reads_files = COMMANDS[options->command]->arguments == ARGUMENTS_FILES;
    if ((reads_files || options->root || options->demo) && rights_drop())
        return EXIT_FAILURE;
    /* `pipe` writes only UTF-8, and is 200 KiB smaller without the locale's tables. */
    if (options->command != COMMAND_PIPE)
        load_encoding();
    if (options->command_lines)
        privacy_keep_command_lines();
    if (options->help)
        options_print_help(options->command);
    else if (options->version)
        printf("ergtop %s\n", erg_version());
    else
        return COMMANDS[options->command]->run(options);
    return output_status(fflush(stdout) == 0 ? 0 : -errno, "standard output");
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    if (rights_confine(argc, argv))
        return EXIT_FAILURE;
    self_use_one_heap();
#ifdef ERGTOP_JANSSON
    gzip_enable();
#endif
    struct options options = {.argv = argv};
    const struct tool *tool = argc ? compat_find(text_base_name(argv[0])) : NULL;
    if (tool)
        load_encoding();
    int status =
        tool ? compat_run(tool, argc, argv, &options) : options_parse(argc, argv, &options);
    if (!status && !tool)
        status = run(&options);
    arena_release(&options.arena);
    return status;
}
