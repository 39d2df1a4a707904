/* Many calls of one path at once, as in a server. A fit's time and memory would grow with each. */
#pragma once

#include "model/marks.h"

/* Replaces the spans of each such path and process by one bin for each millisecond. */
void crowds_fold(struct mark_batch *batch);
