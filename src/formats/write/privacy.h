/*
 * What is stored or exported of command lines: none of their secrets, and of another user's process
 * only the name. Without memory, less is kept and never more.
 */
#pragma once

#include "model/record.h"

/* For --command-lines. After this, the calls below change nothing. */
void privacy_keep_command_lines(void);

/* These give whether anything has changed. The new words are in the arena. */
bool privacy_mask_command(struct run_header *header, struct arena *arena);
bool privacy_mask_clients(struct erg_snapshot *snapshot);

/* For a snapshot that goes to a file and then to the screen. NULL without memory. */
const char **privacy_save_clients(struct erg_snapshot *snapshot);
void privacy_restore_clients(struct erg_snapshot *snapshot, const char *const *saved);
