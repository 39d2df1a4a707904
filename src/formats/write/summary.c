#include "formats/write/summary.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/output.h"
#include "formats/write/footprint.h"
#include "formats/write/human.h"
#include "formats/write/regions.h"

enum {
    LONGEST_TITLE = 100
};

void summary_say(struct canvas *canvas, const char *text)
{
    if (canvas->emit_line)
        canvas->emit_line(canvas, text);
    else
        canvas_put_line(canvas, STYLE_PLAIN, text);
}

static void write_title(struct canvas *canvas, const struct result *result, bool is_report)
{
    canvas_put(canvas, STYLE_PLAIN, "ergtop:");
    ARRAY_EACH(const char *const, word, &result->command) {
        if (canvas->column < LONGEST_TITLE)
            canvas_format(canvas, STYLE_PLAIN, " %.60s", *word);
    }
    if (result->pid)
        canvas_format(canvas, STYLE_PLAIN, " process %d and its descendants", result->pid);
    if (!result->is_of_run)
        canvas_put(canvas, STYLE_PLAIN, " all that was recorded");
    if (result->exit_status > 0)
        canvas_format(canvas, STYLE_PLAIN, " (exit status %d)", result->exit_status);
    summary_say(canvas, result->is_simulated ? "  [SIMULATED]" : "");
    if (result->is_simulated && result->is_of_run)
        summary_say(canvas, "A process of the simulated machine stands in for the command.");
    if (!is_report && result->runs.count && result->runs.items[0].rank >= 0 &&
        result->rank_count != 1)
        summary_say(canvas, "This is one rank's view. For the job's energy, use --record "
                            "DIR/%r.jsonl and then 'ergtop report DIR'.");
}

static void begin_field(struct canvas *canvas, const char *name, const char *text)
{
    canvas_format(canvas, STYLE_PLAIN, "  %-16s%s", name, text);
}

static void end_field(struct canvas *canvas, double deviation, struct human_text (*format)(double))
{
    summary_say(canvas,
                isnan(deviation) ? "" : TEXT(", standard deviation %s", format(deviation).text));
}

static void begin_energy_field(struct canvas *canvas, const char *name, const char *if_unknown,
                               double energy_j, double uncertainty_j)
{
    begin_field(canvas, name, isnan(energy_j) ? if_unknown : human_joules(energy_j).text);
    if (!isnan(uncertainty_j))
        canvas_format(canvas, STYLE_PLAIN, " +/- %s",
                      human_uncertainty_of(uncertainty_j, energy_j).text);
}

static void write_share(struct canvas *canvas, const struct result *result)
{
    bool lacks_gpu = false, lacks_any = false;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        lacks_any |= device_result_lacks_share(device);
        lacks_gpu |= device_result_lacks_share(device) && device->kind != DEVICE_KIND_CPU &&
                     !device->is_used;
    }
    const struct energy_figures *total = &result->total;
    bool is_known = !isnan(total->command_energy_j);
    begin_energy_field(canvas, "Command's share", "not known", total->command_energy_j,
                       total->command_uncertainty_j);
    canvas_put(canvas, STYLE_PLAIN, is_known ? ", estimated" : "");
    if (lacks_gpu)
        canvas_put(canvas, STYLE_PLAIN, "; it was not seen using a GPU");
    else if (lacks_any && is_known)
        canvas_put(canvas, STYLE_PLAIN, "; not known on every device");
    end_field(canvas, result->spread.command_energy_j, human_uncertainty);
}

static void write_footprint(struct canvas *canvas, const struct result *result)
{
    struct footprint_line lines[FOOTPRINT_LINE_LIMIT];
    size_t count = footprint_describe(result, lines);
    for (size_t i = 0; i < count; i++) {
        begin_field(canvas, lines[i].label, lines[i].figure.text);
        summary_say(canvas, TEXT(" %s", lines[i].remark.text));
    }
}

static const double NOTABLE_WASTE_RATIO = 0.1;

void summary_write(struct canvas *canvas, const struct result *result, struct summary_form form)
{
    const struct energy_figures *total = &result->total;
    write_title(canvas, result, form.is_report);
    if (result->repetitions > 1)
        summary_say(canvas, TEXT("Means of %d runs:", result->repetitions));
    begin_energy_field(canvas, "Devices drew", "not measured", total->energy_j,
                       total->uncertainty_j);
    end_field(canvas, result->spread.energy_j, human_uncertainty);
    if (!isnan(total->above_baseline_j)) {
        begin_field(canvas, "Above baseline", human_joules(total->above_baseline_j).text);
        canvas_end_line(canvas);
    }
    if (result->is_of_run && !isnan(total->energy_j))
        write_share(canvas, result);
    if (total->wasted_energy_j > NOTABLE_WASTE_RATIO * total->energy_j) {
        begin_field(canvas, "Wasted", human_joules(total->wasted_energy_j).text);
        summary_say(canvas, " while GPUs were held but idle");
    }
    if (!isnan(result->duration_s)) {
        begin_field(canvas, "Time", human_seconds(result->duration_s).text);
        end_field(canvas, result->spread.duration_s, human_seconds);
    }
    write_footprint(canvas, result);
    summary_draw_devices(canvas, result);
    regions_draw(canvas, result, form.as_tree);
    if (form.is_report) {
        summary_draw_job(canvas, result);
        summary_draw_usage(canvas, result);
    }
    summary_write_notes(canvas, result, form.is_report);
}

int summary_print(int fd, const struct result *result, struct summary_form form)
{
    struct winsize terminal;
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    if (ioctl(fd, TIOCGWINSZ, &terminal) == 0)
        canvas.table_width = terminal.ws_col;
    summary_write(&canvas, result, form);
    int error = output_write(fd, &text);
    buffer_release(&text);
    return error;
}
