/* Turns CUPTI's records into marks. One thread at a time may call these. */
#pragma once

#include <stdint.h>

/* Asks the driver where its GPUs are, until it is ready to say. Not for CUPTI's callbacks. */
void records_find_devices(void);

void records_take(const void *record);

/* The latest end of any work so far, or 0. */
int64_t records_latest_ns(void);
