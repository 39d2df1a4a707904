#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/canvas.h"
#include "base/os/capture.h"
#include "cli/doctor_verdict.h"
#include "cli/stream.h"
#include "sources/apple/scenario.h"

enum {
    LINE_WIDTH = 80,
    TEXT_COLUMN = 11
};

static void write_field(struct canvas *canvas, const char *name, const char *text)
{
    canvas_format(canvas, STYLE_PLAIN, "%*s: ", TEXT_COLUMN - 2, name);
    canvas_put_line(canvas, STYLE_PLAIN, text);
}

static bool share_an_explanation(const struct missing_reading *a, const struct missing_reading *b)
{
    return text_equal(a->cause, b->cause) && text_equal(a->remedy, b->remedy);
}

/* A remedy is never wrapped, so that it can be pasted. */
static void write_missing(const missing_readings *missing, struct canvas *canvas)
{
    ARRAY_EACH(const struct missing_reading, item, missing) {
        const struct missing_reading *next =
            item + 1 < missing->items + missing->count ? item + 1 : NULL;
        /* Nobody misses a vendor's GPU that the machine never had. */
        if (item->explains_no_gpu && !item->remedy) {
            write_field(canvas, "checked", item->cause);
            continue;
        }
        write_field(canvas, "missing",
                    item->label ? TEXT("%s (%s)", missing_title(item), item->label)
                                : missing_title(item));
        if (next && share_an_explanation(item, next))
            continue;
        write_field(canvas, "cause", item->cause);
        if (!next || !item->remedy || !text_equal(item->remedy, next->remedy))
            write_field(canvas, "remedy", item->remedy ? item->remedy : "none is known");
    }
}

static void write_readings(const struct erg_device *device, struct canvas *canvas)
{
    canvas_format(canvas, STYLE_PLAIN, "%*s:", TEXT_COLUMN - 2, "read");
    bool any = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = metric_info(metric);
        if (info->kind == KIND_INFO || metric == METRIC_UNMEASURED_TIME ||
            !values_has(&device->values, metric))
            continue;
        canvas_put(canvas, STYLE_PLAIN, any ? "," : "");
        if (canvas->column + canvas_measure(info->title) + 2 > LINE_WIDTH) {
            canvas_end_line(canvas);
            canvas_pad_to(canvas, STYLE_PLAIN, TEXT_COLUMN - 1);
        }
        canvas_format(canvas, STYLE_PLAIN, " %s", info->title);
        any = true;
    }
    canvas_put_line(canvas, STYLE_PLAIN, any ? "" : " nothing");
}

static const char *explain_state(const struct erg_device *device)
{
    static const char *const notes[STATE_UNKNOWN + 1] = {
        [STATE_ASLEEP] = "it is asleep and was not woken; run doctor again while it is in use",
        [STATE_RESTING] = "it is idle, and was left unread so that it can fall asleep",
        [STATE_STALE] = "its driver did not answer in time; see the kernel's log (dmesg)",
        [STATE_LOST] = "it has gone: unplugged, or unbound from its driver",
    };
    if (notes[device->state])
        return notes[device->state];
    if (device->traits & TRAIT_DISPLAY_ONLY)
        return "a display adapter that reports no load, memory or power; -a shows it";
    if (device->busy_method == BUSY_FROM_VISIBLE_CLIENTS)
        return "its load is the sum over only the clients that could be read";
    return NULL;
}

static void write_device(const struct erg_device *device, struct canvas *canvas)
{
    const struct erg_values *values = &device->values;
    const char *name = values_text(values, METRIC_NAME);
    const char *driver = values_text(values, METRIC_DRIVER);
    const char *note = explain_state(device);
    canvas_end_line(canvas);
    canvas_format(canvas, STYLE_PLAIN, "%s  %s%s", device->id, name ? name : "",
                  driver ? TEXT("  (%s)", driver) : "");
    canvas_end_line(canvas);
    if (note)
        write_field(canvas, "note", note);
    if (device->traits & TRAIT_DISPLAY_ONLY)
        return;
    if (values_flag(values, METRIC_CLIENT_LOAD_WORKS))
        write_field(canvas, "note", "load per process works");
    if (values_flag(values, METRIC_ACCOUNTING))
        write_field(canvas, "note", "accounting mode is on");
    write_readings(device, canvas);
    write_missing(&device->missing, canvas);
}

static void write_report(const struct erg_snapshot *snapshot, struct canvas *canvas)
{
    doctor_write_verdict(snapshot, canvas);
    canvas_format(canvas, STYLE_PLAIN, "Details, by ergtop %s%s", erg_version(),
                  snapshot->is_simulated ? ", on a SIMULATED machine" : "");
    canvas_end_line(canvas);
    write_missing(&snapshot->missing, canvas);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        write_device(device, canvas);
}

static int finish_capture(struct os *capture, const char *directory, struct canvas *canvas)
{
    int error = capture_finish(capture);
    if (error)
        return FAIL_WITH("the capture in '%s' is incomplete: %s", directory, strerror(-error));
    canvas_end_line(canvas);
    canvas_format(canvas, STYLE_PLAIN, "Saved. Replay it with: ergtop --root %s", directory);
    canvas_end_line(canvas);
    if (access(TEXT("%s" SCENARIO_PATH, directory), F_OK) == 0) {
        canvas_format(canvas, STYLE_PLAIN, "A report needs only the file %s" SCENARIO_PATH,
                      directory);
        canvas_end_line(canvas);
    }
    canvas_put_line(canvas, STYLE_PLAIN,
                    "It names the processes that use a GPU, but holds no serial number, "
                    "user name or command line.");
    return EXIT_SUCCESS;
}

static int examine(struct stream *stream)
{
    struct erg_snapshot *snapshot = stream_next(stream);
    if (!snapshot)
        return EXIT_FAILURE;
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    write_report(snapshot, &canvas);
    snapshot_free(snapshot);
    const char *directory = stream->options->capture;
    int status = directory ? finish_capture(stream->monitor->os, directory, &canvas) : 0;
    return output_print(&text) ? EXIT_FAILURE : status;
}

static int run(const struct options *options)
{
    return stream_run(options, examine);
}

const struct command DOCTOR_COMMAND = {
    .name = "doctor",
    .usage = "doctor [OPTION]...",
    .summary = "Say which readings are missing here, why, and what to do.",
    .examples = "  ergtop doctor\n"
                "  ergtop doctor --capture my-machine    save the readings for a bug report\n"
                "  ergtop doctor --root my-machine       examine them again, anywhere\n",
    .run = run,
};
