/* The energy counters of the AppleCLPC driver, which no group lists. They work on macOS 27. */
#pragma once

#include "sources/apple/report.h"

#define CLPC_CLASS "AppleCLPC"
#define CLPC_GROUP "CLPC"

/* Its channels have the names of Energy Model's. It has none for an unknown driver or macOS. */
struct report clpc_open(const struct apple_library *library);

/* The id of the counter for such a name, or 0. */
uint64_t clpc_channel_id(const char *bundle, const char *name);
