#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/compat/compat.h"
#include "cli/compat/qmassa_states.h"
#include "ergtop.h"
#include "formats/write/json.h"

struct settings {
    struct options *options;
    int64_t interval_ms;
    int64_t count;
    int64_t pid;
    char *json_in;
    const char *json_out;
    bool is_headless;
    bool tells_version;
    struct out_file file;
    struct qmassa_states states;
};

static int take_word(struct options *options)
{
    if (options->command != COMMAND_LIVE || !text_lists("replay plot", ' ', optarg))
        return compat_refuse_word(&QMASSA_TOOL);
    options->command = text_equal(optarg, "plot") ? COMMAND_PLOT : COMMAND_REPLAY;
    return EXIT_SUCCESS;
}

/* Before `plot`, -o gives a driver's options. */
static int take_plot_flag(struct options *options, int code)
{
    if (options->command != COMMAND_PLOT) {
        print_error("as qmassa, ergtop supports the option '-%c' only after 'plot'", code);
        return EXIT_USAGE;
    }
    *(code == 'o' ? &options->output : &options->charts) = optarg;
    return EXIT_SUCCESS;
}

static int take_flag(void *opaque, int code)
{
    struct settings *settings = opaque;
    struct options *options = settings->options;
    switch (code) {
    case COMPAT_WORD:
        return take_word(options);
    case 'm':
        return compat_take_whole('m', 1, &settings->interval_ms);
    case 'n':
        return compat_take_whole('n', INT64_MIN, &settings->count);
    case 'p':
        return compat_take_whole('p', 1, &settings->pid);
    case 'o':
    case 'c':
        return take_plot_flag(options, code);
    default:
        options->devices = code == 'd' ? optarg : options->devices;
        settings->json_in = code == 'j' ? optarg : settings->json_in;
        settings->json_out = code == 't' ? optarg : settings->json_out;
        options->all |= code == 'a';
        options->groups_by_process |= code == 'g';
        settings->is_headless |= code == 'x';
        settings->tells_version |= code == 'V';
        return EXIT_SUCCESS;
    }
}

static void add_text_or_null(struct buffer *out, const char *key, const char *text)
{
    json_key(out, key);
    if (text)
        json_text(out, text);
    else
        buffer_add(out, "null");
}

static void add_first_lines(struct buffer *out, const struct settings *settings)
{
    const struct options *options = settings->options;
    buffer_add(out, "\"" QMASSA_VERSION "\"\n{");
    add_text_or_null(out, "dev_slots", options->devices);
    add_text_or_null(out, "pid", options->pid ? TEXT("%d", options->pid) : NULL);
    json_number_member(out, "ms_interval", (double)settings->interval_ms, 0);
    json_number_member(out, "nr_iterations", options->count ? (double)options->count : -1, 0);
    json_flag_member(out, "all_clients", options->all);
    json_flag_member(out, "group_by_pid", options->groups_by_process);
    buffer_add(out, ",\"show_pciid\":false,\"all_sensors\":true,\"to_json\":null,\"log_file\":null,"
                    "\"no_tui\":false,\"drv_options\":null,\"command\":null}\n");
}

static bool record(void *opaque, const struct erg_snapshot *snapshot)
{
    struct settings *settings = opaque;
    qmassa_states_add(&settings->states, snapshot, &settings->file.text);
    return out_file_flush(&settings->file);
}

static int run_headless(const struct options *options)
{
    struct stream stream;
    int status = stream_open(&stream, options);
    for (struct erg_snapshot *snapshot; !status && (snapshot = stream_next(&stream));)
        snapshot_free(snapshot);
    return stream_close(&stream, status);
}

static int watch(struct settings *settings)
{
    struct options *options = settings->options;
    options->interval_s = (double)settings->interval_ms / 1000;
    options->count = settings->count > 0 ? (uint64_t)settings->count : 0;
    options->pid = settings->pid < INT_MAX ? (int)settings->pid : INT_MAX;
    options->on_sample = settings->json_out ? record : NULL;
    options->on_sample_context = settings;
    settings->states.groups = options->groups_by_process;
    int status = settings->json_out ? compat_open_output(&settings->file, settings->json_out,
                                                         OUTPUT_QMASSA, options)
                                    : 0;
    if (status)
        return status;
    if (settings->json_out)
        add_first_lines(&settings->file.text, settings);
    status = settings->is_headless ? run_headless(options) : LIVE_COMMAND.run(options);
    qmassa_states_release(&settings->states);
    return out_file_finish(&settings->file, status);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    static const struct compat_flags flags = {"d:p:m:n:agt:xj:o:c:V",
                                              {{"dev-slots", required_argument, NULL, 'd'},
                                               {"pid", required_argument, NULL, 'p'},
                                               {"ms-interval", required_argument, NULL, 'm'},
                                               {"nr-iterations", required_argument, NULL, 'n'},
                                               {"all-clients", no_argument, NULL, 'a'},
                                               {"group-by-pid", no_argument, NULL, 'g'},
                                               {"to-json", required_argument, NULL, 't'},
                                               {"no-tui", no_argument, NULL, 'x'},
                                               {"json-file", required_argument, NULL, 'j'},
                                               {"out-prefix", required_argument, NULL, 'o'},
                                               {"charts", required_argument, NULL, 'c'},
                                               {"version", no_argument, NULL, 'V'}},
                                              take_flag};
    struct settings settings = {.options = options, .interval_ms = 1500};
    int status = compat_parse(tool, &flags, &settings, argc, argv, options);
    if (!status && settings.tells_version)
        printf("qmassa (ergtop %s)\n", erg_version());
    if (status || options->help || settings.tells_version)
        return status;
    if ((options->command == COMMAND_LIVE) != !settings.json_in) {
        print_error("'replay' and 'plot' need -j FILE, and nothing else takes it");
        return EXIT_USAGE;
    }
    if (options->command == COMMAND_LIVE)
        return watch(&settings);
    struct options with_file = *options;
    with_file.names_as_qmassa = true;
    with_file.arguments.items = (char *[]){settings.json_in, NULL};
    with_file.arguments.count = 1;
    return COMMANDS[options->command]->run(&with_file);
}

const struct tool QMASSA_TOOL = {
    "qmassa",
    "Usage: qmassa [OPTION]...\n"
    "       qmassa replay -j FILE\n"
    "       qmassa plot -j FILE -o PREFIX [-d LIST] [-c meminfo,engines,freqs,power,temps,fans]\n\n"
    "  -d, --dev-slots LIST     only these devices\n"
    "  -p, --pid PID            only this process and its descendants\n"
    "  -m, --ms-interval MS     between samples (1500)\n"
    "  -n, --nr-iterations N    stop after N samples\n"
    "  -a, --all-clients        also idle clients\n"
    "  -g, --group-by-pid       add up the clients of a process\n"
    "  -t, --to-json FILE       record, in the format of qmassa " QMASSA_VERSION "\n"
    "  -x, --no-tui             show nothing\n",
    run};
