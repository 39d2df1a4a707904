/* The report as one HTML page that needs nothing else. */
#pragma once

#include "base/canvas.h"
#include "formats/charts/parts.h"

/* Several parts have a section each. It may thin their timelines further. */
void page_write(struct buffer *out, struct parts *parts, bool as_tree);

/* For other pages. A title begins with "Energy of", by which overwrite.c knows a page of ours. */
void page_begin(struct buffer *out, const char *title);
void page_add_figure(struct buffer *out, const char *label, const char *figure, const char *remark);
struct canvas page_canvas(struct buffer *out); /* for summary_say() and table_draw() */
void page_end(struct buffer *out);

/* In page_charts.c. `series_count` is that of the whole page, whose charts the scripts follow. */
void page_add_charts(struct buffer *out, struct timeline *timeline, size_t series_count);
void page_add_total(struct buffer *out, const struct time_chart *chart);
void page_add_scripts(struct buffer *out);
/* As an element that a script reads. It releases the JSON. */
void page_add_json(struct buffer *out, struct buffer *json);

/* In page_lead.c. */
void page_add_lead(struct buffer *out, const struct parts *parts, const struct part *part);

/* In page_flame.c. It stays hidden until FLAME_SCRIPT has drawn it. */
void page_add_flame(struct buffer *out, const struct regions_result *regions);

/* Files that the build embeds. Those of dygraphs are empty where it was not found. */
extern const char PAGE_STYLE[], PAGE_SCRIPT[], FLAME_SCRIPT[], DYGRAPHS_STYLE[], DYGRAPHS_SCRIPT[],
    DYGRAPHS_LICENCE[];
