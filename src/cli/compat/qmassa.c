#include <limits.h>

#include "cli/compat/compat.h"
#include "cli/compat/qmassa_states.h"
#include "formats/write/json.h"

struct recording {
    struct out_file file;
    struct qmassa_states states;
};

static void add_text_or_null(struct buffer *out, const char *key, const char *text)
{
    json_key(out, key);
    if (text)
        json_text(out, text);
    else
        buffer_add(out, "null");
}

static void add_first_lines(struct buffer *out, const struct options *options)
{
    buffer_add(out, "\"" QMASSA_VERSION "\"\n{");
    add_text_or_null(out, "dev_slots", options->devices);
    add_text_or_null(out, "pid", options->pid ? TEXT("%d", options->pid) : NULL);
    json_number_member(out, "ms_interval", options->interval_s * 1000, 0);
    json_number_member(out, "nr_iterations", options->count ? (double)options->count : -1, 0);
    json_flag_member(out, "all_clients", options->all);
    json_flag_member(out, "group_by_pid", options->groups_by_process);
    buffer_add(out, ",\"show_pciid\":false,\"all_sensors\":true,\"to_json\":null,\"log_file\":null,"
                    "\"no_tui\":false,\"drv_options\":null,\"command\":null}\n");
}

static bool add_state(void *opaque, const struct erg_snapshot *snapshot)
{
    struct recording *recording = opaque;
    qmassa_states_add(&recording->states, snapshot, &recording->file.text);
    return out_file_flush(&recording->file);
}

static int record(const char *path, int (*sample)(const struct options *), struct options *options)
{
    struct recording recording = {.states.groups = options->groups_by_process};
    int status = compat_open_output(&recording.file, path, OUTPUT_QMASSA, options);
    if (status)
        return status;
    add_first_lines(&recording.file.text, options);
    options->on_sample = add_state;
    options->on_sample_context = &recording;
    status = sample(options);
    qmassa_states_release(&recording.states);
    return out_file_finish(&recording.file, status);
}

static int read_file(const char *path, const char *word, const struct options *options)
{
    struct options with_file = *options;
    with_file.command = text_equal(word, "plot") ? COMMAND_PLOT : COMMAND_REPLAY;
    with_file.names_as_qmassa = true;
    with_file.arguments.items = (char *[]){(char *)path, NULL};
    with_file.arguments.count = 1;
    return COMMANDS[with_file.command]->run(&with_file);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    int64_t interval_ms = 1500, count = 0, pid = 0;
    const char *json_in = NULL, *json_out = NULL;
    bool is_headless = false;
    /* Before `plot`, the original's -o gives a driver's options. */
    struct compat_syntax syntax = {
        .flags = {{'d', "dev-slots", .text = &options->devices},
                  {'p', "pid", .number = &pid, .least = 1},
                  {'m', "ms-interval", .number = &interval_ms, .least = 1},
                  {'n', "nr-iterations", .number = &count, .least = INT64_MIN},
                  {'a', "all-clients", .is_set = &options->all},
                  {'g', "group-by-pid", .is_set = &options->groups_by_process},
                  {'t', "to-json", .text = &json_out},
                  {'x', "no-tui", .is_set = &is_headless},
                  {'j', "json-file", .text = &json_in},
                  {'o', "out-prefix", .text = &options->output, .follows = "plot"},
                  {'c', "charts", .text = &options->charts, .follows = "plot"},
                  {'V', "version", .is_set = &options->version}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help || options->version)
        return status;
    if (!syntax.word != !json_in)
        return REFUSE_WITH("'replay' and 'plot' need -j FILE, and nothing else takes it");
    if (json_in)
        return read_file(json_in, syntax.word, options);
    options->interval_s = (double)interval_ms / 1000;
    options->count = count > 0 ? (uint64_t)count : 0;
    options->pid = pid < INT_MAX ? (int)pid : INT_MAX;
    int (*sample)(const struct options *) = is_headless ? compat_sample : LIVE_COMMAND.run;
    return json_out ? record(json_out, sample, options) : sample(options);
}

const struct tool QMASSA_TOOL = {
    "qmassa", "replay plot",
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
