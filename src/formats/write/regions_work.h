/* Work, and the energy of each unit of it, in each form. */
#pragma once

#include "analysis/result.h"
#include "base/canvas.h"

/* A member for a number of any size: a FLOP takes picojoules, and a training run has 1e24. */
void work_add_number_member(struct buffer *out, const char *key, double number);

/* Members of the open object; none without work. */
void work_add_json(struct buffer *out, const work_list *work, double energy_j,
                   double uncertainty_j);

/* The units that any row has. The caller frees the list's items. */
text_list work_list_units(const struct regions_result *regions, bool *has_failed);
void work_add_csv_titles(struct buffer *out, const text_list *units);
void work_add_csv_cells(struct buffer *out, const text_list *units,
                        const struct region_result *region);

/* A table for the whole run and its regions; nothing without work. */
void work_draw(struct canvas *canvas, const struct result *result);
