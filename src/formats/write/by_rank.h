/* A job's regions by rank, and its ranks' waiting. docs/jobs.md defines the figures. */
#pragma once

#include "analysis/result.h"
#include "base/canvas.h"

/* These write members of the open object, or nothing where there are no figures. */
void by_rank_add_region_json(struct buffer *out, const struct region_result *region);
void by_rank_add_waiting_json(struct buffer *out, const struct waiting_result *waiting);

void by_rank_draw(struct canvas *canvas, const struct result *result);
