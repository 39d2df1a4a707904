/* A line of `macmon pipe`, with the keys of 0.7 and those that later versions added. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

void macmon_add_line(struct buffer *out, const struct erg_snapshot *snapshot, bool with_soc);
