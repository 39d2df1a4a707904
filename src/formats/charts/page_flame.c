/* The page's flame graph: the tree of regions as data, which flame.js draws. */
#include <math.h>

#include "base/index.h"
#include "formats/charts/page.h"
#include "formats/write/json.h"
#include "formats/write/regions.h"
#include "model/kernel_names.h"

/* Each text is written once, as a long kernel name may stand under thousands of callers. */
struct texts {
    struct index numbers; /* from 1 */
    struct arena arena;
    struct buffer json;
};

static void add_text(struct buffer *rows, struct texts *texts, const char *text)
{
    text = text ? text : "";
    size_t *number = index_get(&texts->numbers, &texts->arena, text, sizeof *number);
    if (!number)
        return;
    if (!*number) {
        *number = texts->numbers.count;
        json_text_element(&texts->json, text);
    }
    json_whole(rows, (int64_t)*number - 1);
}

/* To six digits. */
static void add_number(struct buffer *rows, double number)
{
    json_separate(rows);
    if (isfinite(number))
        buffer_add_number(rows, number, (int)fmin(fmax(5 - floor(log10(fabs(number))), 0), 9));
    else
        buffer_add(rows, "null");
}

static void add_row(struct buffer *rows, struct texts *texts, const struct region_result *region)
{
    json_separate(rows);
    buffer_format(rows, "[%d", region->depth > 1 ? region->depth : 1);
    add_text(rows, texts, region->name);
    add_text(rows, texts, region->is_kernel ? kernel_short_name(region->name).text : region->name);
    add_text(rows, texts, region->communicates ? "communication" : region->kind);
    add_text(rows, texts, fit_method_name(region->energy.method));
    add_number(rows, region->calls);
    add_number(rows, region->time_s);
    add_number(rows, region->energy.joules);
    add_number(rows, region->energy.uncertainty_j);
    buffer_add(rows, "]");
}

void page_add_flame(struct buffer *out, const struct regions_result *regions)
{
    if (!regions->rows.count)
        return;
    struct texts texts = {0};
    struct buffer json = {0};
    json_begin_object(&json);
    json_begin_array(&json, "rows");
    json_begin_array(&texts.json, "texts");
    for (const struct region_result *region = regions->first_outermost; region;
         region = region_next_in_tree(region)) {
        /* That would leave no room for a timeline of a few steps. */
        if (!region_is_untraced(region))
            add_row(&json, &texts, region);
    }
    buffer_format(&json, "],%s]}", buffer_text(&texts.json));
    json.failed |= texts.arena.failed || texts.json.failed;
    buffer_add(out,
               "<div class=\"flame\" hidden>\n<h3></h3>\n<p>Each box stands under the one that it "
               "ran in. <span class=\"hint\">Click a box to zoom, and the top one to go "
               "back.</span></p>\n<p><input "
               "type=\"search\" placeholder=\"Search names\" aria-label=\"Search names\"> "
               "<output></output></p>\n<div class=\"frames\"></div><div class=\"legend\"></div>"
               "<p class=\"details\"></p>\n");
    page_add_json(out, &json);
    buffer_add(out, "</div>\n");
    index_release(&texts.numbers);
    arena_release(&texts.arena);
    buffer_release(&texts.json);
}
