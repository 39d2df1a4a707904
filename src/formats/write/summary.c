#include "formats/write/summary.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/output.h"
#include "formats/write/human.h"
#include "formats/write/regions.h"

enum {
    LONGEST_TITLE = 100
};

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
    canvas_put(canvas, STYLE_PLAIN, result->is_simulated ? "  [SIMULATED]" : "");
    canvas_end_line(canvas);
    if (result->is_simulated && result->is_of_run) {
        canvas_put(canvas, STYLE_PLAIN,
                   "A process of the simulated machine stands in for the command.");
        canvas_end_line(canvas);
    }
    if (!is_report && result->runs.count && result->runs.items[0].rank >= 0 &&
        result->rank_count != 1) {
        canvas_put(canvas, STYLE_PLAIN,
                   "This is one rank's view. For the job's energy, use --record DIR/%r.jsonl and "
                   "then 'ergtop report DIR'.");
        canvas_end_line(canvas);
    }
}

static void begin_field(struct canvas *canvas, const char *name)
{
    canvas_format(canvas, STYLE_PLAIN, "  %-16s", name);
}

static void end_field(struct canvas *canvas, double deviation, struct human_text (*format)(double))
{
    if (!isnan(deviation))
        canvas_format(canvas, STYLE_PLAIN, ", standard deviation %s", format(deviation).text);
    canvas_end_line(canvas);
}

static void write_uncertainty(struct canvas *canvas, double uncertainty_j)
{
    if (!isnan(uncertainty_j))
        canvas_format(canvas, STYLE_PLAIN, " +/- %s", human_uncertainty(uncertainty_j).text);
}

static void write_share(struct canvas *canvas, const struct result *result)
{
    bool lacks_gpu = false, lacks_any = false;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        lacks_any |= device_result_lacks_share(device);
        lacks_gpu |= device_result_lacks_share(device) && device->kind != DEVICE_KIND_CPU &&
                     !device->is_used;
    }
    begin_field(canvas, "Command's share");
    const struct energy_figures *total = &result->total;
    canvas_put(canvas, STYLE_PLAIN,
               isnan(total->command_energy_j) ? "not known"
                                              : human_joules(total->command_energy_j).text);
    write_uncertainty(canvas, total->command_uncertainty_j);
    canvas_put(canvas, STYLE_PLAIN, isnan(total->command_energy_j) ? "" : ", estimated");
    canvas_put(canvas, STYLE_PLAIN,
               lacks_gpu ? "; it was not seen using a GPU"
               : lacks_any && !isnan(result->total.command_energy_j) ? "; not known on every device"
                                                                     : "");
    end_field(canvas, result->spread.command_energy_j, human_uncertainty);
}

static void write_energy(struct canvas *canvas, const struct result *result)
{
    const struct energy_figures *total = &result->total;
    begin_field(canvas, "Devices drew");
    canvas_put(canvas, STYLE_PLAIN,
               isnan(total->energy_j) ? "not measured" : human_joules(total->energy_j).text);
    write_uncertainty(canvas, total->uncertainty_j);
    end_field(canvas, result->spread.energy_j, human_uncertainty);
    if (isnan(total->above_baseline_j))
        return;
    begin_field(canvas, "Above baseline");
    canvas_put(canvas, STYLE_PLAIN, human_joules(total->above_baseline_j).text);
    canvas_end_line(canvas);
}

void summary_write(struct canvas *canvas, const struct result *result, struct summary_form form)
{
    bool is_report = form.is_report;
    write_title(canvas, result, is_report);
    if (result->repetitions > 1) {
        canvas_format(canvas, STYLE_PLAIN, "Means of %d runs:", result->repetitions);
        canvas_end_line(canvas);
    }
    write_energy(canvas, result);
    if (result->is_of_run && !isnan(result->total.energy_j))
        write_share(canvas, result);
    begin_field(canvas, "Time");
    canvas_put(canvas, STYLE_PLAIN, human_seconds(result->duration_s).text);
    end_field(canvas, result->spread.duration_s, human_seconds);
    summary_draw_devices(canvas, result);
    regions_draw(canvas, result, form.as_tree);
    if (is_report) {
        summary_draw_job(canvas, result);
        summary_draw_usage(canvas, result);
    }
    summary_write_notes(canvas, result, is_report);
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
