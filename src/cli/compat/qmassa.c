/*
 * qmassa. Each state of its recording repeats the last 40 samples of every series. That format has
 * no unknown: a series is left empty where it can be, and else 0 stands for it.
 */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "cli/compat/compat.h"
#include "formats/write/json.h"
#include "formats/write/tool_keys.h"
#include "monitor/energy/totals.h"
#include "monitor/selection.h"

#define QMASSA_VERSION "2.1"

enum {
    QMASSA_WINDOW = 40
};

struct qmassa_states {
    struct out_file file;
    bool groups; /* the clients of a process */
    uint64_t count;
    struct qmassa_sample {
        struct arena arena;
        struct index elements; /* the JSON of each series' element, by the series' name */
    } window[QMASSA_WINDOW];
};

struct writer {
    struct qmassa_states *states;
    const struct erg_snapshot *snapshot;
    struct buffer *out;
    struct buffer element;   /* of the next series; empty where this sample has none */
    struct short_text owner; /* of the series: a device or a client */
};

static const char *find_element(const struct qmassa_states *states, uint64_t age, const char *name)
{
    return index_find(&states->window[(states->count - age) % QMASSA_WINDOW].elements, name);
}

/* Keeps the element, and writes it after those of the samples just before that have one too. */
static void add_series(struct writer *writer, const char *key)
{
    struct qmassa_states *states = writer->states;
    struct qmassa_sample *sample = &states->window[states->count % QMASSA_WINDOW];
    struct short_text name = short_text("%s %s", writer->owner.text, key);
    char *kept =
        writer->element.length && !find_element(states, 0, name.text)
            ? index_add(&sample->elements, &sample->arena, name.text, writer->element.length + 1)
            : NULL;
    if (kept)
        text_copy(kept, writer->element.length + 1, writer->element.bytes);
    buffer_clear(&writer->element);
    uint64_t length = 0;
    while (length < QMASSA_WINDOW && length <= states->count &&
           find_element(states, length, name.text))
        length++;
    json_begin_array(writer->out, key);
    while (length--) {
        json_separate(writer->out);
        buffer_add(writer->out, find_element(states, length, name.text));
    }
    buffer_add(writer->out, "]");
}

/* A client has a series for each engine of its device. */
static void add_engines(struct writer *writer, const struct erg_values *values,
                        const struct erg_values *gpu)
{
    struct value_range engines = values_of(gpu, METRIC_ENGINE_BUSY);
    json_begin_object_member(writer->out, "eng_usage");
    ARRAY_EACH(const struct erg_value, engine, &engines) {
        buffer_add_number(&writer->element,
                          100 * fmax(values_get(values, METRIC_ENGINE_BUSY, engine->label), 0), 4);
        add_series(writer, engine->label);
    }
    buffer_add(writer->out, "}");
}

/* The RAM that a GPU uses is the pool "gtt", where its driver has one. */
static void add_memory(struct buffer *out, const struct erg_values *values,
                       const struct tool_key *ram_keys, const struct tool_key *vram_keys)
{
    bool has_gtt = values_find(values, ram_keys[0].metric, "gtt") ||
                   values_find(values, ram_keys[1].metric, "gtt");
    json_begin_object(out);
    tool_keys_write(out, ram_keys, values, has_gtt ? "gtt" : "system", "0");
    tool_keys_write(out, vram_keys, values, "vram", "0");
    buffer_add(out, "}");
}

static void add_clock(struct buffer *out, const struct erg_values *gpu,
                      const struct erg_value *clock)
{
    static const char *const reasons[] = {"pl1",  "pl2",     "pl4",    "prochot",
                                          "ratl", "thermal", "vr_tdc", "vr_thermalert"};
    const struct erg_value *own = values_find(gpu, METRIC_CLOCK_THROTTLE, clock->label);
    const char *throttle = own ? own->text : compat_text(gpu, METRIC_THROTTLE);
    json_begin_object(out);
    tool_keys_write(out, QMASSA_CLOCK, gpu, clock->label, "0");
    buffer_add(out, ",\"throttle_reasons\":{");
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        json_flag_member(out, reasons[i], text_lists(throttle, ' ', reasons[i]));
    json_flag_member(out, "status", *throttle);
    buffer_add(out, "}}");
}

static void add_list(struct writer *writer, const struct erg_values *gpu, enum metric metric,
                     const char *key)
{
    struct buffer *element = &writer->element;
    struct value_range range = values_of(gpu, metric);
    buffer_add(element, range.count ? "[" : "");
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (metric == METRIC_FREQUENCY) {
            add_clock(element, gpu, value);
            continue;
        }
        json_begin_object(element);
        json_text_member(element, "name", value->label);
        json_number_member(element, metric == METRIC_FAN ? "speed" : "temp", value->number,
                           metric_unit(metric)->decimals);
        buffer_add(element, "}");
    }
    buffer_add(element, range.count ? "]" : "");
    add_series(writer, key);
}

static void add_power(struct writer *writer, const struct erg_device *device)
{
    const struct erg_values *gpu = &device->values;
    const struct erg_device *cpu = snapshot_find_device(writer->snapshot, device->part_of);
    double watts = values_number(gpu, METRIC_POWER),
           chip_w = values_get(gpu, METRIC_DOMAIN_POWER, "pkg");
    double package_w = cpu ? values_get(&cpu->values, METRIC_DOMAIN_POWER, "package")
                           : values_get(gpu, METRIC_DOMAIN_POWER, "card");
    if (!isnan(watts) && !totals_shares_rail(device)) {
        json_begin_object(&writer->element);
        json_number_member(&writer->element, "gpu_cur_power", isnan(chip_w) ? watts : chip_w, 3);
        json_number_member(&writer->element, "pkg_cur_power", fmax(package_w, 0), 3);
        buffer_add(&writer->element, "}");
    }
    add_series(writer, "power");
}

static void add_stats(struct writer *writer, const struct erg_device *device)
{
    const struct erg_values *gpu = &device->values;
    buffer_add(writer->out, ",\"dev_stats\":{");
    if (values_has(gpu, METRIC_MEMORY_TOTAL))
        add_memory(&writer->element, gpu, QMASSA_RAM, QMASSA_VRAM);
    add_series(writer, "mem_info");
    add_engines(writer, gpu, gpu);
    add_list(writer, gpu, METRIC_FREQUENCY, "freqs");
    add_power(writer, device);
    add_list(writer, gpu, METRIC_TEMPERATURE, "temps");
    add_list(writer, gpu, METRIC_FAN, "fans");
    buffer_add(writer->out, "}");
}

static void add_client(struct writer *writer, const struct erg_device *gpu,
                       const struct client_group *process)
{
    const struct erg_values *values = &process->sums;
    struct buffer *out = writer->out, *element = &writer->element;
    writer->owner =
        short_text("%s %.0f %.0f", gpu->id, values_number(values, METRIC_PID),
                   writer->states->groups ? 0 : values_number(values, METRIC_CLIENT_ID));
    json_begin_object(out);
    json_begin_array(out, "clients");
    ARRAY_EACH(const struct group_member, client, &process->members) {
        json_separate(out);
        buffer_format(out, "[%.0f,%.0f]", fmax(values_number(client->values, METRIC_MINOR), 0),
                      fmax(values_number(client->values, METRIC_CLIENT_ID), 0));
    }
    buffer_add(out, "]");
    json_number_member(out, "pid", values_number(values, METRIC_PID), 0);
    json_text_member(out, "comm", compat_text(values, METRIC_NAME));
    json_text_member(out, "cmdline", compat_text(values, METRIC_COMMAND_LINE));
    buffer_add_number(element, 100 * fmax(values_number(values, METRIC_CPU), 0), 2);
    add_series(writer, "cpu_usage");
    add_engines(writer, values, &gpu->values);
    add_memory(element, values, QMASSA_CLIENT_RAM, QMASSA_CLIENT_VRAM);
    add_series(writer, "mem_info");
    json_flag_member(out, "is_active",
                     values_number(values, METRIC_BUSY) > 0 ||
                         values_highest(values, METRIC_MEMORY_RESIDENT) > 0);
    buffer_add(out, "}");
}

static const char *their_word(const struct tool_word *words, const char *ours,
                              const char *otherwise)
{
    while (words->ours && !text_equal(words->ours, ours))
        words++;
    return words->ours ? words->theirs : otherwise;
}

static void add_identity(struct buffer *out, const struct erg_device *device)
{
    const struct erg_values *gpu = &device->values;
    const char *form = their_word(QMASSA_FORMS, values_text(gpu, METRIC_FORM), NULL);
    const char *role = their_word(QMASSA_ROLES, values_text(gpu, METRIC_SRIOV_ROLE), "NoVirt");
    struct buffer nodes = {0};
    for (const char *byte = compat_text(gpu, METRIC_NODES); *byte; byte++)
        buffer_format(&nodes, *byte == ' ' ? ",%c" : "%c", *byte);
    json_text_member(out, "pci_dev", device->id);
    json_text_member(out, "pci_id", compat_pci_id(gpu).text);
    json_text_member(out, "vdr_dev", compat_text(gpu, METRIC_NAME));
    json_text_member(out, "revision", compat_text(gpu, METRIC_PCI_REVISION));
    json_key(out, "dev_type");
    buffer_add(out, form ? TEXT("{\"%s\":\"%s\"}", form, role) : "\"Unknown\"");
    json_text_member(out, "drv_name", compat_text(gpu, METRIC_DRIVER));
    json_text_member(out, "dev_nodes", buffer_text(&nodes));
    buffer_release(&nodes);
}

static void add_names(struct buffer *out, const struct erg_values *gpu)
{
    struct value_range engines = values_of(gpu, METRIC_ENGINE_BUSY),
                       clocks = values_of(gpu, METRIC_FREQUENCY);
    json_begin_array(out, "eng_names");
    ARRAY_EACH(const struct erg_value, engine, &engines)
        json_text_element(out, engine->label);
    buffer_add(out, "],\"freq_limits\":[");
    ARRAY_EACH(const struct erg_value, clock, &clocks) {
        json_begin_object(out);
        json_text_member(out, "name", clock->label);
        for (const struct tool_key *limit = QMASSA_LIMITS; limit->key; limit++) {
            double mhz = fmax(tool_key_get(limit, gpu, clock->label), 0);
            if (limit->metric == METRIC_FREQUENCY_HARDWARE_MAX)
                mhz = fmax(mhz, values_get(gpu, METRIC_FREQUENCY_MAX, clock->label) / 1e6);
            json_number_member(out, limit->key, mhz, 0);
        }
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_device(struct writer *writer, const struct erg_device *gpu)
{
    struct arena arena = {0};
    client_groups processes = compat_list_processes(gpu, &arena, writer->states->groups);
    writer->owner = short_text("%s", gpu->id);
    json_begin_object(writer->out);
    add_identity(writer->out, gpu);
    add_names(writer->out, &gpu->values);
    add_stats(writer, gpu);
    json_begin_array(writer->out, "clis_stats");
    ARRAY_EACH(const struct client_group, process, &processes)
        add_client(writer, gpu, process);
    buffer_add(writer->out, "]}");
    arena_release(&arena);
}

static void release_sample(struct qmassa_sample *sample)
{
    index_release(&sample->elements);
    arena_release(&sample->arena);
}

static bool add_state(void *context, const struct erg_snapshot *snapshot)
{
    struct qmassa_states *states = context;
    struct buffer *out = &states->file.text;
    struct writer writer = {.states = states, .snapshot = snapshot, .out = out};
    release_sample(&states->window[states->count % QMASSA_WINDOW]);
    buffer_add(out, "{");
    buffer_add_number(&writer.element, 1000 * seconds_if_known(snapshot->elapsed_ns), 0);
    add_series(&writer, "timestamps");
    json_begin_array(out, "devs_state");
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device_is_accelerator(device))
            add_device(&writer, device);
    }
    buffer_add(out, snapshot->is_simulated ? "],\"simulated\":true}\n" : "]}\n");
    buffer_release(&writer.element);
    states->count++;
    return out_file_flush(&states->file);
}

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

static int record(const char *path, int (*sample)(const struct options *), struct options *options)
{
    struct qmassa_states states = {.groups = options->groups_by_process};
    int status = compat_open_output(&states.file, path, OUTPUT_QMASSA, options);
    if (status)
        return status;
    add_first_lines(&states.file.text, options);
    options->on_sample = add_state;
    options->on_sample_context = &states;
    status = sample(options);
    for (size_t i = 0; i < QMASSA_WINDOW; i++)
        release_sample(&states.window[i]);
    return out_file_finish(&states.file, status);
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

static bool names_a_device(const char *word, const struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (selection_word_names(word, &device->values) || text_lists(device->id, ',', word))
            return true;
    }
    return false;
}

static void keep_known_words(struct options *options, const struct erg_snapshot *snapshot)
{
    struct buffer known = {0}, unknown = {0};
    const char *cursor = options->devices;
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        struct buffer *list = names_a_device(word, snapshot) ? &known : &unknown;
        buffer_format(list, "%s%s", list->length ? "," : "", word);
    }
    const char *kept = arena_copy(&options->arena, buffer_text(&known));
    if (known.length && unknown.length && kept) {
        print_error("warning: '%s' in -d names no device, and is passed over",
                    buffer_text(&unknown));
        options->devices = kept;
    }
    buffer_release(&known);
    buffer_release(&unknown);
}

/* The original is content if one of its slots is there, and scripts give it more than slots. */
static int drop_unknown_slots(struct options *options)
{
    if (!options->devices || !strchr(options->devices, ','))
        return EXIT_SUCCESS;
    struct options everything = *options;
    everything.devices = NULL;
    everything.all = true;
    struct stream stream;
    int status = stream_open(&stream, &everything);
    struct erg_snapshot *snapshot = status ? NULL : stream_glance(&stream);
    if (snapshot)
        keep_known_words(options, snapshot);
    snapshot_free(snapshot);
    return stream_close(&stream, status);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    int64_t interval_ms = 1500, count = 0, pid = 0;
    const char *json_in = NULL, *json_out = NULL, *prefix = NULL, *unused_text = NULL;
    bool is_headless = false, unused_flag = false;
    /* Without `plot`, the original's -o gives a driver's options. */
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
                  {'o', "out-prefix", .text = &prefix},
                  {0, "drv-options", .text = &unused_text},
                  {'l', "log-file", .text = &unused_text},
                  {'s', "show-pciid", .is_set = &unused_flag},
                  {'w', "all-sensors", .is_set = &unused_flag},
                  {'c', "charts", .text = &options->charts, .follows = "plot"},
                  {'V', "version", .is_set = &options->version}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help || options->version)
        return status;
    if (!syntax.word != !json_in)
        return REFUSE_WITH("'replay' and 'plot' need -j FILE, and nothing else takes it");
    options->output = text_equal(syntax.word, "plot") ? prefix : NULL;
    if (json_in)
        return read_file(json_in, syntax.word, options);
    status = drop_unknown_slots(options);
    if (status)
        return status;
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
    "  -x, --no-tui             show nothing\n"
    "  -s, -w, -l FILE, -o DRIVER=OPTIONS   are accepted, and change nothing\n",
    run};
