/* The report as one HTML page that needs nothing else. */
#pragma once

#include "formats/charts/parts.h"

/* It may thin the timeline further. */
void page_write(struct buffer *out, const struct result *result, struct timeline *timeline,
                bool as_tree);

/* The same, with a section for each part if there are several. */
void page_write_parts(struct buffer *out, struct parts *parts, bool as_tree);

/* In page_charts.c. `series_count` is that of the whole page, whose charts the scripts follow. */
void page_add_charts(struct buffer *out, struct timeline *timeline, size_t series_count);
void page_add_scripts(struct buffer *out);

/* Files that the build embeds. Those of dygraphs are empty where it was not found. */
extern const char PAGE_STYLE[], PAGE_SCRIPT[], DYGRAPHS_STYLE[], DYGRAPHS_SCRIPT[],
    DYGRAPHS_LICENCE[];
