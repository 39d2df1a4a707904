/* intel_gpu_top's text and CSV. What is unknown is a dash in the one, and empty in the other. */
#include <math.h>

#include "base/text.h"
#include "cli/compat/intel_figures.h"

static bool has_columns(const struct intel_group *group)
{
    return *group->heading && !(group->is_optional && isnan(group->members[0].value));
}

static void add_headings(struct buffer *out, const struct intel_figures *first)
{
    for (const struct intel_group *group = first->groups; group < first->groups + first->count;
         group++) {
        int width = -1;
        for (const struct intel_member *member = group->members; member->key; member++)
            width += member->width + 1;
        if (has_columns(group))
            buffer_format(out, "%*s ", width, group->heading);
    }
    buffer_add(out, "\n");
}

static double find_value(const struct intel_figures *figures, const char *key, ptrdiff_t member)
{
    for (size_t i = 0; i < figures->count; i++) {
        if (text_equal(figures->groups[i].key, key))
            return figures->groups[i].members[member].value;
    }
    return NAN;
}

/* The header is the row of no figures. */
static struct short_text describe(const struct intel_group *group,
                                  const struct intel_member *member,
                                  const struct intel_figures *figures, bool as_csv)
{
    if (!figures)
        return short_text("%s%s%s", as_csv ? group->heading : "", as_csv ? " " : "", member->title);
    double value = find_value(figures, group->key, member - group->members);
    /* Columns cannot say that the package does not include this GPU. */
    if (text_equal(member->key, "Package") && intel_is_beside_package(figures))
        value = NAN;
    return isnan(value) ? short_text("%s", as_csv ? "" : "-")
                        : short_text("%.*f", as_csv ? 6 : member->decimals, value);
}

void intel_add_row(struct buffer *out, const struct intel_figures *first,
                   const struct intel_figures *figures, bool as_csv)
{
    const char *comma = "";
    for (const struct intel_group *group = first->groups; group < first->groups + first->count;
         group++) {
        for (const struct intel_member *member = group->members; member->key && has_columns(group);
             member++) {
            struct short_text cell = describe(group, member, figures, as_csv);
            if (as_csv)
                buffer_format(out, "%s%s", comma, cell.text);
            else
                buffer_format(out, "%*s ", member->width, cell.text);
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
