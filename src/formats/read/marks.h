/* A `regions` line as a batch. */
#pragma once

#include <jansson.h>

#include "model/marks.h"

/* An entry that cannot be counts as lost. The batch's texts are the line's. */
void marks_from_json(const json_t *line, struct mark_batch *batch);
