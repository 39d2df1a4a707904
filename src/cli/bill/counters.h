/* Fills a bill from the counters of `serve` that Prometheus has scraped. */
#pragma once

#include "cli/bill/bill.h"
#include "cli/options.h"

/* Also sets the period. Gives an exit status, once it has said what is wrong. */
int bill_add_counters(struct bill *bill, const struct options *options);
