/* intel_gpu_top's text and CSV. What is unknown is a dash in the one, and empty in the other. */
#include <math.h>

#include "cli/compat/intel_figures.h"

static int width_of(const struct intel_figure *figure, size_t member)
{
    bool is_gt = figure->instance != INTEL_WHOLE && figure->group->gt_width;
    return is_gt ? figure->group->gt_width : figure->group->members[member].width;
}

static void add_headings(struct buffer *out, const struct intel_figures *first)
{
    ARRAY_EACH(const struct intel_figure, figure, first) {
        int width = -1;
        for (size_t i = 0; figure->group->members[i].key; i++)
            width += width_of(figure, i) + 1;
        if (*figure->heading)
            buffer_format(out, "%*s ", width, figure->heading);
    }
    buffer_add(out, "\n");
}

static double find_number(const struct intel_figures *figures, const char *key, size_t member)
{
    ARRAY_EACH(const struct intel_figure, figure, figures) {
        /* Columns cannot say that the package does not include this GPU. */
        bool is_package = figure->group == &INTEL_POWER && member == 1;
        if (text_equal(figure->key, key) && !(is_package && intel_is_beside_package(figures)))
            return figure->numbers[member];
    }
    return NAN;
}

/* The header is the row of no figures. */
static struct short_text describe(const struct intel_figure *column, size_t place,
                                  const struct intel_figures *figures, bool as_csv)
{
    const struct intel_member *member = &column->group->members[place];
    if (!figures)
        return short_text("%s%s%s", as_csv ? column->heading : "", as_csv ? " " : "",
                          member->title);
    double number = find_number(figures, column->key, place);
    if (isnan(number))
        return short_text("%s", as_csv ? "" : "-");
    return short_text("%.*f", as_csv ? 6 : member->decimals, number);
}

void intel_add_row(struct buffer *out, const struct intel_figures *first,
                   const struct intel_figures *figures, bool as_csv)
{
    const char *comma = "";
    ARRAY_EACH(const struct intel_figure, column, first) {
        for (size_t i = 0; *column->heading && column->group->members[i].key; i++) {
            struct short_text cell = describe(column, i, figures, as_csv);
            if (as_csv)
                buffer_format(out, "%s%s", comma, cell.text);
            else
                buffer_format(out, "%*s ", width_of(column, i), cell.text);
            comma = ",";
        }
    }
    buffer_add(out, "\n");
}

void intel_add_header(struct buffer *out, const struct intel_figures *first, bool as_csv)
{
    if (!as_csv)
        add_headings(out, first);
    intel_add_row(out, first, NULL, as_csv);
}
