/* A comparison, in each form. docs/compare.md defines the figures. */
#pragma once

#include "analysis/compare/comparison.h"
#include "base/canvas.h"

/* Draws only with summary_say() and table_draw(). Only a table's last column has users' text. */
void comparison_draw(struct canvas *canvas, const struct comparison *comparison);

void comparison_add_json(struct buffer *out, const struct comparison *comparison);

/* What a reader must know before quoting the figures, in sentences. */
void comparison_list_notes(const struct comparison *comparison, struct arena *arena,
                           text_list *list);

static inline char contender_letter(const struct comparison *comparison,
                                    const struct contender *contender)
{
    return (char)('A' + (contender - comparison->contenders));
}

/* "+3.1%", with more decimals where the interval is narrow, and "x12.5" for a large ratio. */
struct short_text change_describe(struct change change, double ratio);
struct short_text change_describe_interval(struct change change);
