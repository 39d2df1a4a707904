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
    [COMMAND_SERVE] = &SERVE_COMMAND,   [COMMAND_COMPARE] = &COMPARE_COMMAND,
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

/* `pipe` writes only UTF-8. The locale's tables and zlib would add 300 KiB to it. */
static void load_extras(const struct options *options)
{
    bool is_pipe = options->command == COMMAND_PIPE;
    /* Numbers keep their point in every locale, so the rest of it is left alone. */
    if (!is_pipe)
        setlocale(LC_CTYPE, "");
#ifdef ERGTOP_JANSSON
    if (options->record || !(is_pipe || options->command == COMMAND_LIVE))
        gzip_enable();
#endif
}

static int run(const struct options *options)
{
    if ((options->root || options->demo) && rights_drop())
        return EXIT_FAILURE;
    load_extras(options);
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
    struct options options = {.argv = argv};
    const struct tool *tool = argc ? compat_find(text_base_name(argv[0])) : NULL;
    if (tool)
        load_extras(&options);
    int status =
        tool ? compat_run(tool, argc, argv, &options) : options_parse(argc, argv, &options);
    if (!status && !tool)
        status = run(&options);
    arena_release(&options.arena);
    return status;
}
