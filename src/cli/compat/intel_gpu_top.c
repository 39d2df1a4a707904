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
    int format; /* 'J', 'c' or 'l'; else 0 */
    const char *filter;
    const char *output;
    int64_t period_ms;
    int64_t count;
    bool lists;
    bool by_instance;
    const char *id;
};

static int take_flag(void *opaque, int code)
{
    struct settings *settings = opaque;
    if (code == 's')
        return compat_take_whole('s', 1, &settings->period_ms);
    if (code == 'n')
        return compat_take_whole('n', INT64_MIN, &settings->count);
    settings->filter = code == 'd' ? optarg : settings->filter;
    settings->output = code == 'o' ? optarg : settings->output;
    settings->format = code == 'J' || code == 'c' || code == 'l' ? code : settings->format;
    settings->lists |= code == 'L';
    settings->by_instance |= code == 'p';
    return code == COMPAT_WORD ? compat_refuse_word(&INTEL_GPU_TOP_TOOL) : EXIT_SUCCESS;
}

/* Only that GPU is read from now on, with the host for the package's power. */
static void watch_only(struct options *options, const struct erg_snapshot *snapshot, const char *id)
{
    options->devices = id;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (options->devices && !values_has(&device->values, METRIC_INDEX))
            options->devices = arena_format(&options->arena, "%s,%s", options->devices, device->id);
    }
}

static int look_around(struct settings *settings, struct options *options)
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
        watch_only(options, snapshot, settings->id);
        status = settings->id ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    snapshot_free(snapshot);
    return stream_close(&stream, status);
}

static void warn_if_partial(const struct erg_device *gpu)
{
    if (gpu && gpu->engine_busy_method == BUSY_FROM_VISIBLE_CLIENTS)
        print_error("warning: the engines' load leaves out other users' processes; 'ergtop doctor' "
                    "has the remedy");
}

struct printer {
    struct out_file file;
    struct intel_figures first;
    struct intel_figures figures;
    uint64_t count;
};

static bool print_sample(struct printer *printer, const struct settings *settings,
                         const struct erg_snapshot *snapshot)
{
    struct buffer *out = &printer->file.text;
    bool as_csv = settings->format == 'c';
    intel_figures_make(&printer->figures, snapshot, settings->id, settings->by_instance);
    if (!printer->count) {
        printer->first = printer->figures;
        warn_if_partial(printer->figures.gpu);
    }
    if (settings->format == 'J') {
        buffer_add(out, printer->count ? ",\n" : "");
        intel_add_json(out, &printer->figures);
    } else {
        if (!printer->count ||
            (!as_csv && printer->count % ROWS_PER_HEADER == 0 && isatty(printer->file.fd)))
            intel_add_header(out, &printer->first, as_csv);
        intel_add_row(out, &printer->first, &printer->figures, as_csv);
    }
    printer->count++;
    return out_file_flush(&printer->file);
}

static int print_samples(struct stream *stream, const struct settings *settings)
{
    struct printer printer = {0};
    enum output_kind kind = settings->format == 'J'   ? OUTPUT_INTEL_JSON
                            : settings->format == 'c' ? OUTPUT_INTEL_CSV
                                                      : OUTPUT_INTEL_TEXT;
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
    static const struct compat_flags flags = {"Jlcs:n:o:d:Lp", .take = take_flag};
    struct settings settings = {.period_ms = 1000};
    int status = compat_parse(tool, &flags, &settings, argc, argv, options);
    if (status || options->help || (status = look_around(&settings, options)) || settings.lists)
        return status;
    options->interval_s = (double)settings.period_ms / 1000;
    options->count = settings.count > 0 ? (uint64_t)settings.count : 0;
    if (!settings.format && !settings.output && isatty(STDOUT_FILENO))
        return LIVE_COMMAND.run(options);
    struct stream stream;
    status = stream_open(&stream, options);
    return stream_close(&stream, status ? status : print_samples(&stream, &settings));
}

const struct tool INTEL_GPU_TOP_TOOL = {
    "intel_gpu_top",
    "Usage: intel_gpu_top [OPTION]...\n\n"
    "  -J, -c, -l    write JSON, CSV or text, in place of the live view\n"
    "  -o FILE       write to this file; - is standard output\n"
    "  -s MS         between samples (1000)\n"
    "  -n N          stop after N samples\n"
    "  -p            single engines and GTs, in place of classes\n"
    "  -L            list the GPUs and their filters\n"
    "  -d FILTER     pci:, sriov:, device:, drm: or sys:\n",
    run};
