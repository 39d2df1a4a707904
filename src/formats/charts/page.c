/* The tables and notes are those of the summary, drawn on a canvas that writes HTML. */
#include "formats/charts/page.h"

#include <math.h>
#include <string.h>

#include "ergtop.h"
#include "formats/charts/markup.h"
#include "formats/charts/svg.h"
#include "formats/write/footprint.h"
#include "formats/write/human.h"
#include "formats/write/regions.h"
#include "formats/write/summary.h"

static void add_element(struct buffer *out, const char *tag, const char *attributes,
                        const char *text)
{
    buffer_format(out, "<%s%s>", tag, attributes);
    markup_add(out, text);
    buffer_format(out, "</%s>", tag);
}

static void emit_line(struct canvas *canvas, const char *text)
{
    if (!*text)
        return;
    add_element(canvas->text, "p", "", text);
    buffer_add(canvas->text, "\n");
}

/* A phone shows a wide table without the columns that a narrow terminal leaves out. */
static bool is_minor(const struct table *table, size_t column)
{
    return table->column_count > 4 && table->columns[column].importance;
}

static const char *class_of(const struct table *table, size_t column)
{
    if (table->columns[column].right)
        return is_minor(table, column) ? " class=\"number minor\"" : " class=\"number\"";
    return is_minor(table, column) ? " class=\"minor\"" : "";
}

static void emit_table(struct canvas *canvas, const struct table *table)
{
    struct buffer *out = canvas->text;
    buffer_add(out, "<div class=\"table\"><table>\n<thead><tr>");
    for (size_t i = 0; i < table->column_count; i++)
        add_element(out, "th", class_of(table, i), table->columns[i].title);
    for (size_t i = 0, column = 0; i < table->cells.count; i++) {
        if (!column)
            buffer_add(out, i ? "</tr>\n<tr>" : "</tr></thead>\n<tr>");
        add_element(out, "td", class_of(table, column), table->cells.items[i]);
        column = column + 1 < table->column_count ? column + 1 : 0;
    }
    buffer_add(out, "</tr>\n</table></div>\n");
    for (size_t i = 0; i < table->column_count && !table->omits_notes; i++) {
        const struct table_column *column = &table->columns[i];
        if (column->note)
            add_element(out, "p", is_minor(table, i) ? " class=\"minor\"" : "", column->note);
    }
}

struct canvas page_canvas(struct buffer *out)
{
    return (struct canvas){.emit_line = emit_line, .emit_table = emit_table, .text = out};
}

/* Only if the body has anything. It releases the body. */
static void add_section(struct buffer *out, const char *title, struct buffer *body)
{
    if (body->length)
        buffer_format(out, "<h2>%s</h2>\n%s", title, body->bytes);
    out->failed |= body->failed;
    buffer_release(body);
}

void page_add_figure(struct buffer *out, const char *label, const char *figure, const char *remark)
{
    buffer_add(out, "<div>");
    add_element(out, "dt", "", label);
    add_element(out, "dd", "", figure);
    add_element(out, "dd", " class=\"remark\"", remark);
    buffer_add(out, "</div>\n");
}

/* The remark under an energy begins with its uncertainty, if that is known. */
static void add_energy(struct buffer *out, const char *label, double energy_j, double uncertainty_j,
                       const char *remark)
{
    page_add_figure(
        out, label, human_joules(energy_j).text,
        isnan(uncertainty_j)
            ? remark
            : TEXT("± %s; %s", human_uncertainty_of(uncertainty_j, energy_j).text, remark));
}

static void add_totals(struct buffer *out, const struct result *result)
{
    const struct energy_figures *total = &result->total;
    if (isnan(result->duration_s))
        return;
    buffer_add(out, "<dl>\n");
    if (isnan(total->energy_j))
        page_add_figure(out, "The devices drew", "not measured", "");
    else
        add_energy(out, "The devices drew", total->energy_j, total->uncertainty_j,
                   strchr(human_joules(total->energy_j).text, 'J')
                       ? TEXT("%.4g Wh", total->energy_j / 3600)
                       : TEXT("%.4g MJ", total->energy_j / 1e6));
    if (!isnan(total->command_energy_j))
        add_energy(out, "The command's share", total->command_energy_j,
                   total->command_uncertainty_j, "estimated");
    if (!isnan(total->mean_power_w))
        page_add_figure(out, "Mean power", human_number(UNIT_WATTS, total->mean_power_w).text,
                        isnan(total->peak_power_w)
                            ? ""
                            : TEXT("peak %s", human_number(UNIT_WATTS, total->peak_power_w).text));
    page_add_figure(out, "Time",
                    result->duration_s < 600 || result->duration_s >= 3600
                        ? human_seconds(result->duration_s).text
                        : human_duration(result->duration_s).text,
                    result->repetitions > 1 ? TEXT("means of %d runs", result->repetitions) : "");
    struct footprint_line lines[FOOTPRINT_LINE_LIMIT];
    size_t count = footprint_describe(result, lines);
    for (size_t i = 0; i < count; i++)
        page_add_figure(out, lines[i].label, lines[i].figure.text, lines[i].remark.text);
    buffer_add(out, "</dl>\n");
}

static void add_method(struct buffer *out, const struct result *result, enum energy_method method,
                       const char *words)
{
    enum {
        MOST_NAMED = 12
    };
    size_t count = 0;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        if (!device->in_total || device->energy_method != method || count++ >= MOST_NAMED)
            continue;
        buffer_format(out, count > 1 ? ", " : "<p>%s: ", words);
        markup_add(out, result_name_device(result, device).text);
    }
    if (count)
        buffer_format(out, "%s.</p>\n",
                      count > MOST_NAMED ? TEXT(" and %zu more", count - MOST_NAMED) : "");
}

static void add_methods(struct buffer *out, const struct result *result)
{
    struct buffer body = {0};
    add_method(&body, result, ENERGY_FROM_COUNTER, "Read from the device's counter of energy");
    add_method(&body, result, ENERGY_INTEGRATED, "Added up from readings of power");
    if (body.length)
        buffer_add(&body,
                   "<p>No device counts twice. A ± is half of a 95% interval, and leaves out the "
                   "sensors' own gain error of about 5%. Shares by process are estimates.</p>\n");
    add_section(out, "How this was obtained", &body);
}

static void add_warnings(struct buffer *out, const struct result *result)
{
    struct canvas canvas = page_canvas(out);
    buffer_add(out, "<div class=\"notes\">");
    summary_write_notes(&canvas, result, true);
    buffer_add(out, "</div>\n");
}

static void add_tables(struct buffer *out, const struct result *result, bool as_tree)
{
    struct buffer body = {0};
    struct canvas canvas = page_canvas(&body);
    summary_draw_devices(&canvas, result);
    add_section(out, "Devices", &body);
    page_add_flame(&body, &result->regions);
    if (result->regions.rows.count) {
        buffer_add(&body, "<div class=\"bars\">");
        svg_add_regions(&body, result);
        buffer_add(&body, "</div>\n");
    }
    regions_draw(&canvas, result, as_tree);
    add_section(out, result->regions.rows.count ? "Regions" : "Work", &body);
    summary_draw_job(&canvas, result);
    add_section(out, "Nodes and ranks", &body);
    summary_draw_usage(&canvas, result);
    add_section(out, "Processes", &body);
}

static struct short_text title_of(const struct result *result)
{
    struct short_text title = short_text("Energy of");
    ARRAY_EACH(const char *const, word, &result->command) {
        if (strlen(title.text) < 100)
            title = short_text("%s %.60s", title.text, *word);
    }
    bool has_host = result->nodes.count == 1 && result->nodes.items->host && !result->is_simulated;
    if (!result->command.count)
        title = short_text("Energy of %.60s", has_host ? result->nodes.items->host : "a recording");
    return short_text("%s%s", title.text, result->is_simulated ? " (simulated)" : "");
}

void page_begin(struct buffer *out, const char *title)
{
    buffer_add(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width\">\n"
                    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                    "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                    "<link rel=\"icon\" href=\"data:,\">\n");
    add_element(out, "title", "", title);
    buffer_format(out, "\n<style>\n%s\n%s</style>\n<main>\n", DYGRAPHS_STYLE, PAGE_STYLE);
}

void page_end(struct buffer *out)
{
    buffer_format(out, "<footer>Made by ergtop %s.</footer>\n</main>\n</html>\n", erg_version());
}

static void begin_section(struct buffer *out, const struct parts *parts, const struct part *part)
{
    struct buffer heading = {0};
    parts_add_heading(&heading, parts, part);
    buffer_add(out, "<section>\n");
    add_element(out, "p", " class=\"run\"", buffer_text(&heading));
    out->failed |= heading.failed;
    buffer_release(&heading);
}

void page_write(struct buffer *out, struct parts *parts, bool as_tree)
{
    bool has_sections = parts->list.count > 1;
    size_t series_count = 0, region_count = 0;
    ARRAY_EACH(const struct part, part, &parts->list) {
        series_count += part->timeline.series_count;
        region_count += part->result->regions.rows.count;
    }
    page_begin(out, has_sections ? TEXT("Energy of %zu separate runs", parts->list.count)
                                 : title_of(parts->list.items->result).text);
    ARRAY_EACH(struct part, part, &parts->list) {
        if (has_sections)
            begin_section(out, parts, part);
        add_element(out, "h1", "", title_of(part->result).text);
        page_add_lead(out, parts, part);
        add_totals(out, part->result);
        add_warnings(out, part->result);
        page_add_total(out, &part->total_chart);
        add_tables(out, part->result, as_tree);
        add_methods(out, part->result);
        page_add_charts(out, &part->timeline, series_count);
        buffer_add(out, has_sections ? "</section>\n" : "");
    }
    if (series_count)
        page_add_scripts(out);
    if (region_count)
        buffer_format(out, "<script type=\"module\">\n%s</script>\n", FLAME_SCRIPT);
    page_end(out);
}
