#include <stdlib.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/compat/compat.h"
#include "cli/compat/intel_devices.h"
#include "cli/compat/intel_figures.h"

/* The original prints a sample at once, and scripts skip it. Ours is short, but measured. */
static const int64_t FIRST_SAMPLE_NS = 50 * NS_PER_MS;

enum {
    ROWS_PER_HEADER = 20
};

struct settings {
    char format; /* 'J', 'c' or 'l'; else 0 */
    const char *filter;
    const char *output;
    bool lists;
    bool by_instance;
    const char *id;
};

/* Only that GPU is read from now on, with the host for the package's power. */
static void sample_only(struct options *options, const struct erg_snapshot *snapshot,
                        const char *id)
{
    options->devices = id;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (options->devices && !values_has(&device->values, METRIC_INDEX))
            options->devices = arena_format(&options->arena, "%s,%s", options->devices, device->id);
    }
}

static int choose_gpu(struct settings *settings, struct options *options)
{
    struct stream stream;
    int status = stream_open(&stream, options);
    struct erg_snapshot *snapshot = status ? NULL : stream_glance(&stream);
    if (snapshot && settings->lists) {
        struct buffer list = {0};
        intel_devices_list(snapshot, &list);
        status = output_print(&list);
    } else if (snapshot) {
        const struct erg_device *gpu = intel_devices_choose(snapshot, settings->filter);
        settings->id = gpu ? arena_copy(&options->arena, gpu->id) : NULL;
        sample_only(options, snapshot, settings->id);
        status = settings->id ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    snapshot_free(snapshot);
    return stream_close(&stream, status);
}

struct printer {
    struct out_file file;
    struct intel_figures first;
    uint64_t count;
};

static bool print_sample(struct printer *printer, const struct settings *settings,
                         const struct erg_snapshot *snapshot)
{
    struct buffer *out = &printer->file.text;
    bool as_csv = settings->format == 'c';
    struct intel_figures figures;
    intel_figures_make(&figures, snapshot, settings->id, settings->by_instance);
    if (!printer->count) {
        printer->first = figures;
        if (figures.gpu && figures.gpu->engine_busy_method == BUSY_FROM_VISIBLE_CLIENTS)
            print_error("warning: the engines' load leaves out other users' processes; "
                        "'ergtop doctor' has the remedy");
    }
    if (settings->format == 'J') {
        buffer_add(out, printer->count ? ",\n" : "");
        intel_add_json(out, &figures);
    } else {
        if (!printer->count ||
            (!as_csv && printer->count % ROWS_PER_HEADER == 0 && isatty(printer->file.fd)))
            intel_add_header(out, &printer->first, as_csv);
        intel_add_row(out, &printer->first, &figures, as_csv);
    }
    printer->count++;
    return out_file_flush(&printer->file);
}

static int print_samples(struct stream *stream, const struct settings *settings)
{
    struct printer printer = {0};
    enum output_kind kind = settings->format == 'c' ? OUTPUT_INTEL_CSV : OUTPUT_INTEL_TEXT;
    if (settings->format == 'J')
        kind = OUTPUT_INTEL_JSON;
    int status = compat_open_output(&printer.file, settings->output, kind, stream->options);
    if (status)
        return status;
    buffer_add(&printer.file.text, settings->format == 'J' ? "[\n\n" : "");
    sampler_hasten(stream->monitor->sampler, clock_monotonic_ns() + FIRST_SAMPLE_NS);
    bool goes_on = out_file_flush(&printer.file);
    for (struct erg_snapshot *snapshot; goes_on && (snapshot = stream_next(stream));) {
        goes_on = print_sample(&printer, settings, snapshot);
        snapshot_free(snapshot);
    }
    /* A sample that did not fit has been taken back, and the bracket still may. */
    struct buffer end = {0};
    buffer_add(&end, settings->format == 'J' ? "]\n" : "");
    int error = output_write(printer.file.fd, &end);
    printer.file.error = printer.file.error ? printer.file.error : error;
    buffer_release(&end);
    return out_file_finish(&printer.file, status);
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    struct settings settings = {0};
    int64_t period_ms = 1000, count = 0;
    struct compat_syntax syntax = {.flags = {{'J', .choice = &settings.format},
                                             {'l', .choice = &settings.format},
                                             {'c', .choice = &settings.format},
                                             {'s', .number = &period_ms, .least = 1},
                                             {'n', .number = &count, .least = INT64_MIN},
                                             {'o', .text = &settings.output},
                                             {'d', .text = &settings.filter},
                                             {'L', .is_set = &settings.lists},
                                             {'p', .is_set = &settings.by_instance}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help)
        return status;
    status = choose_gpu(&settings, options);
    if (status || settings.lists)
        return status;
    options->interval_s = (double)period_ms / 1000;
    options->count = count > 0 ? (uint64_t)count : 0;
    if (!settings.format && !settings.output && isatty(STDOUT_FILENO))
        return LIVE_COMMAND.run(options);
    struct stream stream;
    status = stream_open(&stream, options);
    if (!status)
        status = print_samples(&stream, &settings);
    return stream_close(&stream, status);
}

const struct tool INTEL_GPU_TOP_TOOL = {
    "intel_gpu_top", NULL,
    "Usage: intel_gpu_top [OPTION]...\n\n"
    "  -J, -c, -l    write JSON, CSV or text, in place of the live view\n"
    "  -o FILE       write to this file; - is standard output\n"
    "  -s MS         between samples (1000)\n"
    "  -n N          stop after N samples\n"
    "  -p            single engines and GTs, in place of classes\n"
    "  -L            list the GPUs and their filters\n"
    "  -d FILTER     pci:, sriov:, device:, drm: or sys:\n",
    run};
