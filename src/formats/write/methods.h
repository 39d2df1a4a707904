/* A paragraph for a paper on how a result was obtained. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"

/* Adds one line without its end. It holds users' text, so put it on a canvas. */
void methods_add(struct buffer *out, const struct result *result);
