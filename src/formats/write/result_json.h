/* The result of `run` and `report` for programs; see docs/run.md. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"

/* A report also has the nodes, the ranks and the clients. */
void result_add_json(struct buffer *out, const struct result *result, bool is_report);
