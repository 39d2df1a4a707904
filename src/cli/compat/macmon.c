#include <math.h>

#include "cli/compat/compat.h"
#include "cli/compat/macmon_line.h"

static const double SHORTEST_INTERVAL_S = 0.1;

struct printer {
    struct out_file file;
    bool with_soc;
};

static bool print_line(void *opaque, const struct erg_snapshot *snapshot)
{
    struct printer *printer = opaque;
    macmon_add_line(&printer->file.text, snapshot, printer->with_soc);
    return out_file_flush(&printer->file);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    struct printer printer = {0};
    int64_t interval_ms = 1000, count = 0;
    struct compat_syntax syntax = {.flags = {{'i', "interval", .number = &interval_ms},
                                             {'s', "samples", .number = &count},
                                             {0, "soc-info", .is_set = &printer.with_soc},
                                             {'V', "version", .is_set = &options->version}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help || options->version)
        return status;
    options->interval_s = fmax((double)interval_ms / 1000, SHORTEST_INTERVAL_S);
    options->count = (uint64_t)count;
    if (!syntax.word)
        return LIVE_COMMAND.run(options);
    out_file_open_stdout(&printer.file);
    options->on_sample = print_line;
    options->on_sample_context = &printer;
    return out_file_finish(&printer.file, compat_sample(options));
}

const struct tool MACMON_TOOL = {
    "macmon", "pipe raw",
    "Usage: macmon [pipe] [OPTION]...\n\n"
    "  pipe                 write a line of JSON for each sample, in place of the live view\n"
    "  -i, --interval MS    between samples, from 100 (1000)\n"
    "  -s, --samples N      stop after N samples; 0 never does\n"
    "      --soc-info       describe the chip in each line\n",
    run};
