/* SIGINT, SIGTERM, SIGHUP and SIGQUIT end the program between two lines, never within one. */
#pragma once

#include <stdbool.h>

#include "monitor/sampler.h"

/* From now on those signals interrupt `sampler`, which may be NULL. */
void signals_interrupt(struct sampler *sampler);

bool signals_want_stop(void);
