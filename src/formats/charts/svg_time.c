#include <math.h>
#include <string.h>

#include "base/calendar.h"
#include "formats/charts/markup.h"
#include "formats/charts/svg.h"

enum {
    LEFT = 76,
    RIGHT = SVG_WIDTH - 24,
    BOTTOM = SVG_HEADER_HEIGHT + 270,
    LEGEND_TOP = BOTTOM + 64,
    LEGEND_PITCH = 20,
    LETTER_WIDTH = 7,
    SWATCH_WIDTH = 22
};

struct frame {
    const struct time_chart *chart;
    struct axis_unit time_unit;
    struct axis across;
    struct axis upward;
};

static void add_stroke(struct buffer *out, const struct time_line *line, double width)
{
    buffer_format(out,
                  "\" fill=\"none\" stroke=\"%s\" stroke-width=\"%g\" stroke-linejoin=\"round\" "
                  "stroke-linecap=\"round\"%s/>\n",
                  line->colour, width, line->is_dashed ? " stroke-dasharray=\"5 5\"" : "");
}

/* A point between two gaps is a dot. */
static void add_line(struct buffer *out, const struct frame *frame, const struct time_line *line,
                     double width)
{
    struct buffer dots = {0};
    struct chart_point point, next;
    bool has_begun = false;
    buffer_add(out, "<path d=\"");
    for (size_t cursor = 0; timeline_next_point(line->series, &cursor, &point);) {
        double x = axis_place(&frame->across, (point.time_s - frame->chart->timeline->origin_s) /
                                                  frame->time_unit.scale);
        double y = axis_place(&frame->upward, point.value / frame->chart->unit.scale);
        if (!(x > LEFT - 0.1 && x < RIGHT + 0.1))
            continue;
        bool begins = point.follows_gap || !has_begun;
        if (begins &&
            (!timeline_next_point(line->series, &(size_t){cursor}, &next) || next.follows_gap))
            buffer_format(&dots, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\" fill=\"%s\"/>", x, y,
                          line->colour);
        buffer_add(out, begins ? "M" : "L");
        buffer_add_number(out, x, 1);
        buffer_add(out, " ");
        buffer_add_number(out, y, 1);
        has_begun = true;
    }
    add_stroke(out, line, width);
    buffer_add(out, buffer_text(&dots));
    buffer_release(&dots);
}

/* Gives how many rows it takes. */
static int add_legend(struct buffer *out, const struct time_chart *chart)
{
    int x = LEFT, rows = 1;
    for (size_t i = 0; i < chart->line_count + (chart->left_out > 0); i++) {
        struct short_text name = i < chart->line_count
                                     ? short_text("%s", chart->lines[i].name.text)
                                     : short_text("and %zu more", chart->left_out);
        int width = SWATCH_WIDTH + 6 + LETTER_WIDTH * markup_measure(name.text);
        if (x + width > RIGHT) {
            x = LEFT;
            rows++;
        }
        int y = LEGEND_TOP + (rows - 1) * LEGEND_PITCH;
        if (i < chart->line_count) {
            buffer_format(out, "<path d=\"M%d %dh%d", x, y - 4, SWATCH_WIDTH);
            add_stroke(out, &chart->lines[i], 2.5);
        }
        svg_add_text(out, x + SWATCH_WIDTH + 6, y, "", name.text, 80);
        x += width + 16;
    }
    return rows;
}

static struct short_text title_time_axis(const struct timeline *timeline, const char *symbol)
{
    if (!timeline->has_dates ||
        !(timeline->origin_s > 0 && timeline->origin_s < LATEST_MONOTONIC_S))
        return short_text("Time (%s)", symbol);
    struct calendar_text start = calendar_text(ns_of(timeline->origin_s));
    return short_text("Time (%s) since %.10s %.8s UTC", symbol, start.text, start.text + 11);
}

void svg_add_time_chart(struct buffer *out, const struct time_chart *chart)
{
    const struct timeline *timeline = chart->timeline;
    struct frame frame = {
        chart, .time_unit = axis_unit_for(UNIT_SECONDS, timeline->to_s - timeline->from_s)};
    frame.across = axis_make((timeline->from_s - timeline->origin_s) / frame.time_unit.scale,
                             (timeline->to_s - timeline->origin_s) / frame.time_unit.scale, false,
                             LEFT, RIGHT);
    frame.upward = axis_make(chart->lowest / chart->unit.scale, chart->highest / chart->unit.scale,
                             true, BOTTOM, SVG_HEADER_HEIGHT + 6);
    struct buffer legend = {0};
    int rows = chart->line_count > 1 || chart->lines[0].series->label || chart->lines[0].is_dashed
                   ? add_legend(&legend, chart)
                   : 0;
    svg_begin(out, LEGEND_TOP - 8 + rows * LEGEND_PITCH, chart->kind->file_title,
              chart->subtitle.text);
    svg_add_axis(out, &frame.upward, true, LEFT, RIGHT,
                 TEXT("%s (%s)", chart->kind->file_title, chart->unit.symbol));
    svg_add_axis(out, &frame.across, false, BOTTOM, BOTTOM,
                 title_time_axis(timeline, frame.time_unit.symbol).text);
    for (size_t i = 0; i < chart->line_count; i++)
        add_line(out, &frame, &chart->lines[i],
                 chart->line_count > 1 && chart->lines[i].series->metric == METRIC_BUSY ? 4.5
                                                                                        : 1.5);
    buffer_format(out, "%s</svg>\n", buffer_text(&legend));
    buffer_release(&legend);
}
