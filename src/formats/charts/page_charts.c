/* The page's charts: data for dygraphs, or else SVG. */
#include <math.h>
#include <string.h>

#include "formats/charts/markup.h"
#include "formats/charts/page.h"
#include "formats/charts/svg.h"
#include "formats/write/json.h"

/* At two points each, and 13 bytes a point, they keep the page below 5 MB. */
static const size_t MOST_SLOTS = 140000;

static void thin_to_fit(struct timeline *timeline, size_t series_count)
{
    size_t most = MOST_SLOTS / (series_count + 1);
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices) {
        ARRAY_EACH(struct timeline_series, series, &(*device)->series) {
            while (series->slots.count > most && series->slots.count > 1)
                timeline_thin(series);
        }
    }
}

/* Pairs of a time and a value. The times are steps of `tick_s` from the last; null is a gap. */
static void add_points(struct buffer *out, const struct time_chart *chart,
                       const struct timeline_series *series, double tick_s)
{
    int decimals = (int)fmin(fmax(4 - floor(log10(chart->highest / chart->unit.scale)), 1) - 1, 6);
    double last_ticks = 0;
    struct chart_point point;
    json_begin_array(out, "points");
    for (size_t cursor = 0; timeline_next_point(series, &cursor, &point);) {
        double ticks = round((point.time_s - chart->timeline->origin_s) / tick_s);
        json_separate(out);
        buffer_add(out, point.follows_gap ? "null," : "");
        buffer_add_number(out, ticks - last_ticks, 0);
        buffer_add(out, ",");
        buffer_add_number(out, point.value / chart->unit.scale, decimals);
        last_ticks = ticks;
    }
    buffer_add(out, "]");
}

void page_add_json(struct buffer *out, struct buffer *json)
{
    buffer_add(out, "<script type=\"application/json\">");
    /* A "<" can stand only within a string, where it could end the element. */
    for (char *cursor = json->bytes, *piece; cursor && (piece = text_next(&cursor, '<'));)
        buffer_format(out, "%s%s", piece, *cursor ? "\\u003c" : "");
    buffer_add(out, "</script>");
    out->failed |= json->failed;
    buffer_release(json);
}

static void add_marks(struct buffer *json, const struct time_chart *chart)
{
    json_begin_object_member(json, "marks");
    json_text_member(json, "name", chart->marks_name.text);
    json_text_member(json, "colour", MARK_COLOUR);
    json_begin_array(json, "times_s");
    ARRAY_EACH(const struct interval, mark, &chart->marks->list) {
        json_separate(json);
        buffer_format(json, "[%.3f,%.3f]", mark->from_s - chart->timeline->origin_s,
                      mark->to_s - chart->timeline->origin_s);
    }
    buffer_add(json, "]}");
}

static void add_chart(struct buffer *out, const struct time_chart *chart)
{
    if (!*DYGRAPHS_SCRIPT) {
        svg_add_time_chart(out, chart);
        return;
    }
    const struct timeline *timeline = chart->timeline;
    double tick_s = fmax(pow(10, floor(log10(timeline->to_s - timeline->from_s)) - 5), 1e-6);
    struct buffer json = {0};
    json_begin_object(&json);
    json_text_member(&json, "unit", chart->unit.symbol);
    json_number_member(&json, "tick_s", tick_s, 6);
    json_number_member(&json, "from_s", timeline->from_s - timeline->origin_s, 6);
    json_number_member(&json, "to_s", timeline->to_s - timeline->origin_s, 6);
    json_flag_member(&json, "stacked", chart->is_stacked);
    if (time_chart_has_marks(chart))
        add_marks(&json, chart);
    json_begin_array(&json, "lines");
    for (const struct time_line *line = chart->lines; line < chart->lines + chart->line_count;
         line++) {
        json_begin_object(&json);
        json_text_member(&json, "name", line->name.text);
        json_text_member(&json, "colour", line->colour);
        json_flag_member(&json, "dashed", line->is_dashed);
        add_points(&json, chart, line->series, tick_s);
        buffer_add(&json, "}");
    }
    buffer_add(&json, "]}");
    buffer_format(out,
                  "<figure><figcaption>%s (%s)</figcaption><div class=\"chart\"></div>"
                  "<div class=\"legend\"></div>\n",
                  chart->kind->file_title, chart->unit.symbol);
    page_add_json(out, &json);
    buffer_add(out, "</figure>\n");
}

static void add_meaning(struct buffer *items, const char *word, bool is_reason)
{
    struct short_text meaning = explain_driver_word(word, is_reason);
    struct buffer item = {0};
    buffer_add(&item, "<li>");
    markup_add(&item, meaning.text);
    buffer_add(&item, "</li>");
    if (*meaning.text && !strstr(buffer_text(items), buffer_text(&item)))
        buffer_add(items, buffer_text(&item));
    items->failed |= item.failed;
    buffer_release(&item);
}

static void add_meanings(struct buffer *items, const struct time_chart *chart)
{
    struct short_text words = short_text("%s", chart->reasons ? chart->reasons : "");
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' '));)
        add_meaning(items, word, true);
    for (size_t i = 0; i < chart->line_count; i++) {
        if (chart->lines[i].series->label)
            add_meaning(items, chart->lines[i].series->label, false);
    }
}

static void add_device(struct buffer *out, const struct timeline *timeline,
                       const struct timeline_device *device)
{
    bool has_begun = false;
    struct buffer meanings = {0};
    for (size_t kind = 0; kind < CHART_KIND_COUNT; kind++) {
        struct time_chart chart;
        if (!time_chart_make(&chart, timeline, device, kind, NULL))
            continue;
        if (!has_begun) {
            buffer_add(out, "<h3>");
            markup_add(out, chart.subtitle.text);
            buffer_add(out, "</h3>\n<div class=\"charts\">\n");
        }
        has_begun = true;
        add_chart(out, &chart);
        add_meanings(&meanings, &chart);
    }
    buffer_add(out, has_begun ? "</div>\n" : "");
    if (meanings.length)
        buffer_format(out, "<ul class=\"remark words\">%s</ul>\n", buffer_text(&meanings));
    out->failed |= meanings.failed;
    buffer_release(&meanings);
}

void page_add_total(struct buffer *out, const struct time_chart *chart)
{
    if (!chart->line_count)
        return;
    buffer_add(out, "<div class=\"total\">\n");
    add_chart(out, chart);
    buffer_format(out, "<p class=\"remark\">%s.", chart->subtitle.text);
    for (size_t i = 0; i < chart->line_count; i++) {
        if (chart->lines[i].meaning)
            buffer_format(out, " %s", chart->lines[i].meaning);
    }
    buffer_add(out, "</p>\n</div>\n");
}

void page_add_charts(struct buffer *out, struct timeline *timeline, size_t series_count)
{
    if (!timeline->series_count)
        return;
    thin_to_fit(timeline, series_count);
    buffer_add(out, "<h2>Over time</h2>\n");
    if (*DYGRAPHS_SCRIPT)
        buffer_add(out,
                   "<p>Time is from the start of the recording. <span class=\"hint\">Drag across a "
                   "chart to zoom all of them, and double-click to go back. </span>A long series "
                   "keeps its peaks but not every "
                   "sample: <code>--from</code> and <code>--to</code> give a closer look.</p>\n");
    if (timeline->is_incomplete)
        buffer_format(out, "<p>Only the first %d series are drawn.</p>\n", TIMELINE_MOST_SERIES);
    ARRAY_EACH(struct timeline_device *const, device, &timeline->devices)
        add_device(out, timeline, *device);
}

void page_add_scripts(struct buffer *out)
{
    if (*DYGRAPHS_SCRIPT)
        buffer_format(out, "<script>\n/* dygraphs\n\n%s*/\n%s\n</script>\n<script>\n%s</script>\n",
                      DYGRAPHS_LICENCE, DYGRAPHS_SCRIPT, PAGE_SCRIPT);
}
