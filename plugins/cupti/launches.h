/* Which regions were open around each call that gave the GPU work. */
#pragma once

#include "plugins/cupti/abi.h"

/* CUPTI's callback, on the thread that calls CUDA. */
cu_call_fn launches_see_call;

/* Asks for the calls that matter. */
void launches_enable(void *subscriber);

/* MARK_ROOT for a launch that was not seen, or was over a million calls ago. */
uint32_t launches_find_path(uint32_t correlation);

/* A launch through the runtime may count twice. */
uint64_t launches_count(void);
