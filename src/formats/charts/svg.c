#include "formats/charts/svg.h"

#include <math.h>

#include "formats/charts/markup.h"

struct axis axis_make(double low, double high, bool widens, double start, double end)
{
    high = high > low ? high : low + 1;
    double rough = (high - low) / (fabs(end - start) > 400 ? 9 : 6);
    double decade = pow(10, floor(log10(rough)));
    static const double steps[] = {1, 2, 5, 10};
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * decade < rough)
        i++;
    double step = steps[i] * decade;
    return (struct axis){widens ? floor(low / step) * step : low,
                         widens ? ceil(high / step - 1e-6) * step : high, step, start, end};
}

double axis_place(const struct axis *axis, double value)
{
    return axis->start + (value - axis->low) / (axis->high - axis->low) * (axis->end - axis->start);
}

void svg_add_text(struct buffer *out, double x, double y, const char *attributes, const char *text,
                  int most_width)
{
    buffer_format(out, "<text x=\"%.1f\" y=\"%.1f\"%s%s>", x, y, *attributes ? " " : "",
                  attributes);
    markup_add_within(out, text, most_width);
    buffer_add(out, "</text>\n");
}

void svg_begin(struct buffer *out, int height, const char *title, const char *subtitle)
{
    buffer_format(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" role=\"img\" font-family=\"Helvetica,Arial,sans-serif\" "
                  "font-size=\"13\" fill=\"#1a1a1a\">\n<title>",
                  SVG_WIDTH, height, SVG_WIDTH, height);
    markup_add(out, TEXT("%s: %s", title, subtitle));
    buffer_add(out, "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    svg_add_text(out, 16, 25, "font-size=\"16\" font-weight=\"bold\"", title, 70);
    svg_add_text(out, 16, 43, "fill=\"#555\"", subtitle, 100);
}

static void add_rule(struct buffer *out, bool is_upright, double along, double from, double to,
                     const char *colour)
{
    if (is_upright)
        buffer_format(out, "<path d=\"M%.1f %.1fV%.1f\" stroke=\"%s\"/>\n", along, from, to,
                      colour);
    else
        buffer_format(out, "<path d=\"M%.1f %.1fH%.1f\" stroke=\"%s\"/>\n", from, along, to,
                      colour);
}

void svg_add_axis(struct buffer *out, const struct axis *axis, bool is_upright, double at,
                  double across, const char *title)
{
    enum {
        MOST_TICKS = 20
    };
    int decimals = (int)fmax(-floor(log10(axis->step) + 1e-9), 0);
    for (int i = 0; i < MOST_TICKS; i++) {
        double value = (ceil(axis->low / axis->step - 1e-6) + i) * axis->step + 0.0;
        if (value > axis->high + axis->step * 1e-6)
            break;
        double place = axis_place(axis, value);
        add_rule(out, !is_upright, place, at, across, "#e4e4e4");
        add_rule(out, !is_upright, place, at, at + (is_upright ? -5 : 5), "#1a1a1a");
        struct short_text label = short_text("%.*f", decimals, value);
        if (is_upright)
            svg_add_text(out, at - 8, place + 4.5, "text-anchor=\"end\"", label.text, 20);
        else
            svg_add_text(out, place, at + 19, "text-anchor=\"middle\"", label.text, 20);
    }
    add_rule(out, is_upright, at, axis->start, axis->end, "#1a1a1a");
    double middle = (axis->start + axis->end) / 2;
    if (is_upright)
        svg_add_text(out, -middle, 24, "text-anchor=\"middle\" transform=\"rotate(-90)\"", title,
                     90);
    else
        svg_add_text(out, middle, at + 39, "text-anchor=\"middle\"", title, 90);
}
