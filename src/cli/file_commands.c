/* The commands that read recordings. A build without jansson and zlib still describes them. */
#include <stdlib.h>

#include "base/rights.h"
#include "cli/options.h"

const char *file_command_name(const struct options *options)
{
    if (options->command == COMMAND_LIVE)
        return options->hosts ? "--host" : "--prometheus";
    return options->command == COMMAND_COMPARE ? "compare FILE" : COMMANDS[options->command]->name;
}

int file_command_start(const struct options *options)
{
    if (!options->prometheus && (options->match || options->token_file))
        return REFUSE_WITH("option '--%s' needs '--prometheus'",
                           options->match ? "match" : "token-file");
#ifdef ERGTOP_JANSSON
    return rights_drop() ? EXIT_FAILURE : file_command_run(options);
#else
    return FAIL_WITH("'%s' was left out of this build; install libjansson-dev and zlib1g-dev "
                     "(or jansson-devel and zlib-devel) and build again",
                     file_command_name(options));
#endif
}

static int run(const struct options *options)
{
    if (!options->arguments.count && !options->prometheus)
        return REFUSE_WITH("'%s' needs a recording, or a folder of them",
                           file_command_name(options));
    return file_command_start(options);
}

const struct command REPLAY_COMMAND = {
    .name = "replay",
    .usage = "replay [OPTION]... FILE...",
    .summary = "Play a recording in the live view.\n"
               "Make one with --record. You can pause, step, jump and change the speed.",
    .examples = "  ergtop --record day.jsonl             watch, and keep what was seen\n"
                "  ergtop replay day.jsonl               see it again; ? lists the keys\n"
                "  ergtop replay job/                    all the hosts of a job\n"
                "  ssh -n gpu01 ergtop pipe | ergtop replay -\n",
    .arguments = ARGUMENTS_FILES,
    .run = run,
};

const struct command REPORT_COMMAND = {
    .name = "report",
    .usage = "report [OPTION]... FILE...",
    .summary = "Add up the energy in recordings, or make a bill.\n"
               "Make a recording with --record. Logs of nvidia-smi and other tools work too.",
    .examples = "  ergtop report job/                    all the ranks of a job\n"
                "  ergtop report power.jsonl trace.json.gz --by module   with a profiler's trace\n"
                "  ergtop report day.jsonl --html day.html --from 8h --to 17h\n"
                "  ergtop pipe -n 60 | ergtop report -\n"
                "  ergtop report week/ --by job --price 0.30             a bill\n"
                "  ergtop report --prometheus http://localhost:9090 --from 1d   a fleet's bill\n",
    .arguments = ARGUMENTS_FILES,
    .run = run,
};

const struct command PLOT_COMMAND = {
    .name = "plot",
    .usage = "plot [OPTION]... FILE... -o PREFIX",
    .summary = "Draw a recording as SVG charts.\n"
               "It prints the names of the files that it writes.",
    .examples = "  ergtop plot day.jsonl -o day          every chart of every device\n"
                "  ergtop plot run.jsonl -o fig -d 0 --charts power,regions\n",
    .arguments = ARGUMENTS_FILES,
    .run = run,
};

const struct command EXPORT_COMMAND = {
    .name = "export",
    .usage = "export [OPTION]... FILE...",
    .summary = "Convert a recording to CSV, JSON lines or a trace.\n"
               "It writes to standard output, and also reads the logs of other tools.",
    .examples = "  ergtop export day.jsonl.gz -f csv --table clients > clients.csv\n"
                "  ergtop export run.jsonl -f trace > run.trace.json\n"
                "  ergtop export qmassa.json --from 1m > rest.jsonl\n",
    .arguments = ARGUMENTS_FILES,
    .run = run,
};
