/* Fills a bill from the running sums in recordings. */
#pragma once

#include "cli/bill/bill.h"
#include "cli/options.h"

/* Gives an exit status, once it has said what is wrong. */
int bill_add_recordings(struct bill *bill, const struct options *options);
