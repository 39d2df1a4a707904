/* intel_gpu_top: its list of devices, its filters and its flags. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/parse.h"
#include "cli/compat/compat.h"
#include "cli/compat/intel_figures.h"

#define VERSION_VARIABLE "ERGTOP_INTEL_GPU_TOP_VERSION"

static const char INTEL[] = "8086";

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
    enum intel_style style;
    const char *id;
};

static const char *fact(const struct erg_device *device, enum metric metric)
{
    return compat_text(&device->values, metric);
}

static bool is_gpu(const struct erg_device *device)
{
    return device->kind == DEVICE_KIND_GPU && device_is_accelerator(device);
}

static struct short_text filter_for(const struct erg_snapshot *snapshot,
                                    const struct erg_device *device)
{
    struct short_text id = compat_pci_id(&device->values);
    const char *colon = strchr(id.text, ':');
    if (!colon || strchr(device->id, '/'))
        return short_text("sys:%s", device->id);
    int card = 0;
    for (const struct erg_device *other = snapshot->devices.items; other < device; other++)
        card += is_gpu(other) && text_equal(compat_pci_id(&other->values).text, id.text);
    return short_text("pci:vendor=%.4s,device=%s,card=%d", id.text, colon + 1, card);
}

/* Scripts take the filter as the third word, so the name is one. */
static void list_device(const struct erg_snapshot *snapshot, const struct erg_device *device,
                        struct buffer *out)
{
    struct short_text name =
        short_text("%s", *fact(device, METRIC_NAME) ? fact(device, METRIC_NAME) : "GPU");
    struct short_text nodes = short_text("%s", fact(device, METRIC_NODES));
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)(isgraph((unsigned char)*letter) && isascii(*letter) ? *letter : '_');
    char *cursor = nodes.text, *node = text_next(&cursor, ' ');
    buffer_format(out, "%-24s %-30s    %s\n",
                  node ? node : TEXT("gpu%.0f", values_number(&device->values, METRIC_INDEX)),
                  name.text, filter_for(snapshot, device).text);
    while ((node = text_next(&cursor, ' ')))
        buffer_format(out, "%s%-22s\n", *cursor ? "├─" : "└─", node);
}

static bool is_hex(const char *text, const char *id)
{
    uint64_t a, b;
    return parse_hex(text, &a) && parse_hex(id, &b) && a == b;
}

enum verdict {
    DIFFERS,
    MATCHES,
    UNSUPPORTED
};

static enum verdict check_key(const struct erg_device *device, const char *key, const char *value)
{
    const char *vendor = fact(device, METRIC_PCI_VENDOR_ID);
    bool is_form = strcasecmp(value, "integrated") == 0 || strcasecmp(value, "discrete") == 0;
    double function = values_number(&device->values, METRIC_SRIOV_FUNCTION);
    if (text_equal(key, "vendor"))
        return is_hex(value, vendor) || strcasecmp(value, fact(device, METRIC_VENDOR)) == 0;
    if (text_equal(key, "device") && (is_form || parse_hex(value, &(uint64_t){0})))
        return is_hex(value, fact(device, METRIC_PCI_DEVICE_ID)) ||
               strcasecmp(value, fact(device, METRIC_FORM)) == 0;
    if (text_equal(key, "slot"))
        return strcasecmp(value, device->id) == 0;
    if (text_equal(key, "driver"))
        return text_equal(value, fact(device, METRIC_DRIVER));
    if (text_equal(key, "subsystem"))
        return text_equal(value, *vendor ? "pci" : "platform");
    if (text_equal(key, "vf"))
        return parse_numbered(value, "", "") + 1 == function;
    return text_equal(key, "card") || text_equal(key, "pf") ? MATCHES : UNSUPPORTED;
}

/* `*skipped` is set to the number of matches to pass over. */
static enum verdict check_keys(const struct erg_device *device, const char *keys, int *skipped)
{
    struct short_text copy = short_text("%s", keys);
    enum verdict verdict = MATCHES;
    for (char *cursor = copy.text, *value;
         verdict != UNSUPPORTED && (value = text_next(&cursor, ','));) {
        const char *key = *value ? text_next(&value, '=') : "";
        enum verdict own = check_key(device, key, value);
        if (text_equal(key, "card") || text_equal(key, "pf"))
            *skipped = parse_numbered(value, "", "");
        if (own == UNSUPPORTED)
            print_error(
                "as intel_gpu_top, ergtop does not support '%s=%s' in a filter; -L lists filters",
                key, value);
        verdict = own == MATCHES ? verdict : own;
    }
    return verdict;
}

static enum verdict check(const struct erg_device *device, const char *filter, int *skipped)
{
    struct short_text kind = short_text("%.*s", (int)strcspn(filter, ":"), filter);
    const char *rest = filter + strlen(kind.text) + (strchr(filter, ':') != NULL);
    if (text_equal(kind.text, "drm"))
        return text_lists(fact(device, METRIC_NODES), ' ', text_base_name(rest));
    if (text_equal(kind.text, "sys"))
        return text_equal(rest, device->id) || text_lists(rest, '/', device->id) ||
               text_lists(fact(device, METRIC_NODES), ' ', text_base_name(rest));
    if (!text_lists("pci sriov device", ' ', kind.text)) {
        print_error("the filter '%s' begins with none of pci:, sriov:, device:, drm: and sys:",
                    filter);
        return UNSUPPORTED;
    }
    enum verdict verdict = check_keys(device, rest, skipped);
    bool is_virtual = values_number(&device->values, METRIC_SRIOV_FUNCTION) > 0;
    bool wants_physical = text_equal(kind.text, "sriov") && !strstr(rest, "vf=");
    return verdict == MATCHES && wants_physical && is_virtual ? DIFFERS : verdict;
}

static int rank_as_default(const struct erg_device *device)
{
    return 2 * text_equal(fact(device, METRIC_PCI_VENDOR_ID), INTEL) +
           text_equal(fact(device, METRIC_FORM), "discrete");
}

static const struct erg_device *choose_default(const struct erg_snapshot *snapshot)
{
    const struct erg_device *chosen = NULL;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_gpu(device) && (!chosen || rank_as_default(device) > rank_as_default(chosen)))
            chosen = device;
    }
    if (!chosen)
        print_error("no GPU was found; 'ergtop doctor' says why");
    return chosen;
}

/* With a NULL filter, an Intel GPU if there is one. NULL, once it has said why. */
static const struct erg_device *intel_devices_choose(const struct erg_snapshot *snapshot,
                                                     const char *filter)
{
    if (!filter)
        return choose_default(snapshot);
    int match_count = 0, skipped = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        enum verdict verdict = is_gpu(device) ? check(device, filter, &skipped) : DIFFERS;
        if (verdict == UNSUPPORTED)
            return NULL;
        if (verdict == MATCHES && match_count++ == skipped)
            return device;
    }
    print_error("no GPU matches '%s'; -L lists them", filter);
    return NULL;
}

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
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
            if (is_gpu(device))
                list_device(snapshot, device, &list);
        }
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
    intel_figures_make(&figures, snapshot, settings->id, settings->style);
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
    bool is_array = settings->format == 'J' && settings->style != INTEL_1_27;
    if (settings->format == 'J')
        buffer_add(&printer.file.text, is_array ? "[\n\n" : "\n");
    sampler_hasten(stream->monitor->sampler, clock_monotonic_ns() + FIRST_SAMPLE_NS);
    bool goes_on = out_file_flush(&printer.file);
    for (struct erg_snapshot *snapshot; goes_on && (snapshot = stream_next(stream));) {
        goes_on = print_sample(&printer, settings, snapshot);
        snapshot_free(snapshot);
    }
    /* A sample that did not fit has been taken back, and the bracket still may. */
    struct buffer end = {0};
    if (settings->format == 'J')
        buffer_add(&end, is_array ? "]\n" : "\n");
    int error = output_write(printer.file.fd, &end);
    printer.file.error = printer.file.error ? printer.file.error : error;
    buffer_release(&end);
    return out_file_finish(&printer.file, status);
}

/* Callers that were written for an old version have their arguments built in. */
static int choose_style(bool by_instance, struct settings *settings)
{
    const char *version = getenv(VERSION_VARIABLE), *rest = version;
    uint64_t major, minor;
    settings->style = by_instance ? INTEL_INSTANCES : INTEL_CLASSES;
    if (!version || !*version)
        return EXIT_SUCCESS;
    if (!scan_u64(&rest, &major) || *rest++ != '.' || !scan_u64(&rest, &minor) || !major ||
        (*rest && *rest != '.'))
        return REFUSE_WITH(VERSION_VARIABLE " needs a version such as 1.27 or 2.2, not '%s'",
                           version);
    if (major == 1 && minor <= 27)
        settings->style = INTEL_1_27;
    return EXIT_SUCCESS;
}

static int run(const struct tool *tool, int argc, char **argv, struct options *options)
{
    struct settings settings = {0};
    int64_t period_ms = 1000, count = 0;
    bool by_instance = false;
    struct compat_syntax syntax = {.flags = {{'J', .choice = &settings.format},
                                             {'l', .choice = &settings.format},
                                             {'c', .choice = &settings.format},
                                             {'s', .number = &period_ms, .least = 1},
                                             {'n', .number = &count, .least = INT64_MIN},
                                             {'o', .text = &settings.output},
                                             {'d', .text = &settings.filter},
                                             {'L', .is_set = &settings.lists},
                                             {'p', .is_set = &by_instance}}};
    int status = compat_parse(tool, &syntax, argc, argv, options);
    if (status || options->help)
        return status;
    status = choose_style(by_instance, &settings);
    if (!status)
        status = choose_gpu(&settings, options);
    if (status || settings.lists)
        return status;
    /* Frigate 0.16 asks for 1 ms and takes the mean, but clients' times grow in longer steps. */
    if (settings.style == INTEL_1_27 && period_ms < FIRST_SAMPLE_NS / NS_PER_MS)
        period_ms = FIRST_SAMPLE_NS / NS_PER_MS;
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
    "  -d FILTER     pci:, sriov:, device:, drm: or sys:\n\n"
    "With " VERSION_VARIABLE "=1.27, it writes what that version did.\n",
    run};
