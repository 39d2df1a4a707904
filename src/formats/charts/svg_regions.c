/* Each bar is a region without its children, so that no joule is drawn twice. */
#include <math.h>
#include <stdlib.h>

#include "formats/charts/markup.h"
#include "formats/charts/svg.h"
#include "model/kernel_names.h"

enum {
    MOST_BARS = 20,
    LEFT = 285,
    RIGHT = SVG_WIDTH - 24,
    TOP = SVG_HEADER_HEIGHT + 6,
    PITCH = 24,
    NAME_WIDTH = 33
};

typedef ARRAY(const struct region_result *) region_list;

static int by_own_energy(const void *a, const void *b)
{
    return ORDER_OF((*(const struct region_result *const *)b)->self.joules,
                    (*(const struct region_result *const *)a)->self.joules);
}

/* A share by time is pale, as it is no measurement. */
static void add_box(struct buffer *out, enum fit_method method, double x, double y, double width)
{
    const char *colours[FIT_METHOD_COUNT] = {[FIT_MEASURED] = chart_colour(5),
                                             [FIT_FITTED] = chart_colour(4),
                                             [FIT_APPORTIONED] = "#ccc"};
    buffer_format(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"16\" fill=\"%s\"/>\n",
                  x, y, width, colours[method]);
}

static struct short_text name_region(const struct region_result *region)
{
    return region->is_kernel ? kernel_short_name(region->name) : short_text("%.400s", region->name);
}

/* With its parent's name, where another bar has the same. */
static struct short_text name_bar(const region_list *bars, const struct region_result *region)
{
    ARRAY_EACH(const struct region_result *const, other, bars) {
        if (*other != region && region->parent && text_equal((*other)->name, region->name))
            return short_text("%.200s in %.200s", name_region(region).text, region->parent->name);
    }
    return name_region(region);
}

/* Kokkos's names differ at their ends, and those of a GPU's kernels at their starts. */
static void add_name(struct buffer *out, const char *name, bool is_kernel, double y)
{
    const char *end = name;
    for (uint32_t character; !is_kernel && markup_measure(end) > NAME_WIDTH;)
        end += text_decode(end, &character);
    svg_add_text(out, LEFT - 8, y, "text-anchor=\"end\"", TEXT("%s%s", end > name ? "…" : "", end),
                 NAME_WIDTH + 2);
}

static void add_bar(struct buffer *out, const struct axis *axis, struct fit_energy energy,
                    double scale, int top)
{
    add_box(out, energy.method, LEFT, top + 4,
            axis_place(axis, fmax(energy.joules, 0) / scale) - LEFT);
    if (isnan(energy.uncertainty_j))
        return;
    double low = axis_place(axis, fmax(energy.joules - energy.uncertainty_j, 0) / scale);
    double high = axis_place(axis, fmax(energy.joules + energy.uncertainty_j, 0) / scale);
    buffer_format(out,
                  "<path d=\"M%.1f %dv10m0 -5H%.1fm0 -5v10\" stroke=\"#1a1a1a\" fill=\"none\"/>\n",
                  low, top + 7, high);
}

static void add_chart(struct buffer *out, const region_list *bars, size_t all_count,
                      bool is_simulated)
{
    double highest_j = 0;
    ARRAY_EACH(const struct region_result *const, bar, bars)
        highest_j = fmax(highest_j, (*bar)->self.joules + fmax((*bar)->self.uncertainty_j, 0));
    struct axis_unit unit = axis_unit_for(UNIT_JOULES, highest_j);
    struct axis axis = axis_make(0, highest_j / unit.scale, true, LEFT, RIGHT);
    int bottom = TOP + PITCH * (int)bars->count;
    struct short_text largest = all_count > bars->count
                                    ? short_text("; the largest %zu of %zu", bars->count, all_count)
                                    : short_text("%s", "");
    svg_begin(out, bottom + 80, "Energy by region",
              TEXT("Each without its children, with its 95%% interval%s%s", largest.text,
                   is_simulated ? " (simulated)" : ""));
    svg_add_axis(out, &axis, false, bottom, TOP, TEXT("Energy (%s)", unit.symbol));
    for (size_t i = 0; i < bars->count; i++) {
        add_name(out, name_bar(bars, bars->items[i]).text, bars->items[i]->is_kernel,
                 TOP + PITCH * (double)i + 16.5);
        add_bar(out, &axis, bars->items[i]->self, unit.scale, TOP + PITCH * (int)i);
    }
    for (enum fit_method method = 0; method < FIT_METHOD_COUNT; method++) {
        double x = LEFT + 120 * (double)method;
        add_box(out, method, x, bottom + 52, 16);
        svg_add_text(out, x + 22, bottom + 65, "", fit_method_name(method), 20);
    }
    buffer_add(out, "</svg>\n");
}

bool svg_add_regions(struct buffer *out, const struct result *result)
{
    region_list bars = {0};
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        const struct region_result **bar = isfinite((*row)->self.joules) ? ARRAY_PUSH(&bars) : NULL;
        if (bar)
            *bar = *row;
    }
    ARRAY_SORT(&bars, by_own_energy);
    size_t count = bars.count;
    bars.count = count < MOST_BARS ? count : MOST_BARS;
    if (count)
        add_chart(out, &bars, count, result->is_simulated);
    free(bars.items);
    return count;
}
