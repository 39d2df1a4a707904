/* ergtop-reader is the program with this file in place of start_reader.c. */
#include "cli/hosts/show.h"

int file_command_run(const struct options *options)
{
    static int (*const runners[COMMAND_COUNT])(const struct options *options) = {
        [COMMAND_LIVE] = hosts_run,    [COMMAND_COMPARE] = compare_files_run,
        [COMMAND_REPLAY] = replay_run, [COMMAND_REPORT] = report_run,
        [COMMAND_PLOT] = plot_run,     [COMMAND_EXPORT] = export_run};
    return runners[options->command](options);
}
