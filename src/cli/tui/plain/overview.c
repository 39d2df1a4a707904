#include "cli/tui/plain/overview.h"

#include <unistd.h>

#include "base/output.h"
#include "cli/tui/layout/hint.h"
#include "formats/write/human.h"

static void draw_totals(const struct erg_values *values, struct canvas *canvas)
{
    const char *host = values_text(values, METRIC_HOST);
    canvas_put(canvas, STYLE_STRONG, "ergtop");
    if (values_flag(values, METRIC_SIMULATED))
        canvas_put(canvas, STYLE_NOTICE, "  SIMULATED");
    else if (host)
        canvas_format(canvas, STYLE_PLAIN, "  %.24s", host);

    const enum metric totals[] = {METRIC_POWER, METRIC_ENERGY};
    canvas_put(canvas, STYLE_LABEL, "  total");
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        canvas_format(canvas, STYLE_STRONG, " %s ",
                      human_metric(totals[i], values_get(values, totals[i], NULL)).text);
    canvas_put(canvas, STYLE_LABEL, "in ");
    canvas_put(canvas, STYLE_PLAIN, human_duration(values_get(values, METRIC_ELAPSED, NULL)).text);

    const char *unmeasured = values_text(values, METRIC_UNMEASURED);
    if (unmeasured && *unmeasured)
        canvas_format(canvas, STYLE_NOTICE, "  not measured: %s", unmeasured);
    canvas_end_line(canvas);
}

static void draw_hint(const struct erg_snapshot *snapshot, struct canvas *canvas)
{
    struct buffer hint = {0};
    hint_describe(snapshot, canvas->width, &hint);
    if (hint.length) {
        canvas_put(canvas, STYLE_NOTICE, buffer_text(&hint));
        canvas_end_line(canvas);
    }
    buffer_release(&hint);
}

static void overview_draw(const struct erg_snapshot *snapshot, struct canvas *canvas)
{
    draw_totals(&snapshot->values, canvas);
    draw_hint(snapshot, canvas);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (device_is_accelerator(device) || device == snapshot->devices.items ||
            device_is_accelerator(device - 1))
            canvas_end_line(canvas);
        overview_draw_device(device, canvas);
    }
    canvas_end_line(canvas);
    overview_draw_clients(snapshot, canvas);
}

int overview_print(const struct erg_snapshot *snapshot, int width, bool is_first)
{
    struct buffer text = {0};
    buffer_add(&text, is_first ? "" : "\n");
    struct canvas canvas = canvas_for_text(&text, width, CANVAS_UNLIMITED);
    overview_draw(snapshot, &canvas);
    int error = output_write(STDOUT_FILENO, &text);
    buffer_release(&text);
    return error;
}
