/* The history of who drew a GPU's power, in bands that add up to that power in every sample. */
#pragma once

#include "cli/tui/state/history.h"

/* The series of a stack's track, from the top. The first are those of named processes or users. */
enum {
    BAND_OTHERS = 5,
    BAND_UNATTRIBUTED,
    BAND_IDLE,
    BAND_COUNT
};

/* Adds the sample that is numbered `history->end`. */
void stacks_add(struct history *history, const struct erg_snapshot *snapshot);

/* `device` is a device's identity, or TOTAL_IDENTITY for all GPUs. NULL if there is none. */
const struct track *stacks_find(const struct history *history, uint64_t device, bool is_by_user);
