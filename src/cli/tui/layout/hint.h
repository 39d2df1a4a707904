/* What more could be seen, and how. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

/* Adds one line, shorter for a small `width`, or nothing if no permission is missing. */
void hint_describe(const struct erg_snapshot *snapshot, int width, struct buffer *out);

/* Adds a paragraph for each source that has found no GPU. */
void hint_explain_no_gpu(const struct erg_snapshot *snapshot, struct buffer *out);
