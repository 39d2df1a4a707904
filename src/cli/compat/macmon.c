#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/compat/compat.h"
#include "cli/compat/macmon_line.h"
#include "ergtop.h"

enum {
    SHORTEST_INTERVAL_MS = 100,
    SOC_INFO_CODE = 256
};

struct settings {
    int64_t interval_ms;
    int64_t count;
    bool pipes;
    bool with_soc;
    bool tells_version;
};

static int take_flag(void *opaque, int code)
{
    struct settings *settings = opaque;
    if (code == 'i')
        return compat_take_whole('i', 0, &settings->interval_ms);
    if (code == 's')
        return compat_take_whole('s', 0, &settings->count);
    if (code == COMPAT_WORD && !text_lists("pipe raw", ' ', optarg))
        return compat_refuse_word(&MACMON_TOOL);
    settings->pipes |= code == COMPAT_WORD;
    settings->with_soc |= code == SOC_INFO_CODE;
    settings->tells_version |= code == 'V';
    return EXIT_SUCCESS;
}

static int print_lines(struct stream *stream, bool with_soc)
{
    struct out_file file;
    out_file_open_stdout(&file);
    for (struct erg_snapshot *snapshot; !file.error && (snapshot = stream_next(stream));) {
        macmon_add_line(&file.text, snapshot, with_soc);
        snapshot_free(snapshot);
        out_file_flush(&file);
    }
    return out_file_finish(&file, EXIT_SUCCESS);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    static const struct compat_flags flags = {"i:s:V",
                                              {{"interval", required_argument, NULL, 'i'},
                                               {"samples", required_argument, NULL, 's'},
                                               {"soc-info", no_argument, NULL, SOC_INFO_CODE},
                                               {"version", no_argument, NULL, 'V'}},
                                              take_flag};
    struct settings settings = {.interval_ms = 1000};
    int status = compat_parse(tool, &flags, &settings, argc, argv, options);
    if (!status && settings.tells_version)
        printf("macmon (ergtop %s)\n", erg_version());
    if (status || options->help || settings.tells_version)
        return status;
    options->interval_s =
        (double)(settings.interval_ms < SHORTEST_INTERVAL_MS ? SHORTEST_INTERVAL_MS
                                                             : settings.interval_ms) /
        1000;
    options->count = (uint64_t)settings.count;
    if (!settings.pipes)
        return LIVE_COMMAND.run(options);
    struct stream stream;
    status = stream_open(&stream, options);
    return stream_close(&stream, status ? status : print_lines(&stream, settings.with_soc));
}

const struct tool MACMON_TOOL = {
    "macmon",
    "Usage: macmon [pipe] [OPTION]...\n\n"
    "  pipe                 write a line of JSON for each sample, in place of the live view\n"
    "  -i, --interval MS    between samples, from 100 (1000)\n"
    "  -s, --samples N      stop after N samples; 0 never does\n"
    "      --soc-info       describe the chip in each line\n",
    run};
