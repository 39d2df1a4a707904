/* The buffers that CUPTI fills. Its threads only queue them, so that none waits for ours. */
#pragma once

#include "plugins/cupti/abi.h"

cu_request_fn buffers_lend;
cu_complete_fn buffers_take_back;

/* Visits each record of the buffers that have come back, oldest first, and frees those. */
void buffers_read(void (*visit)(const void *record));
