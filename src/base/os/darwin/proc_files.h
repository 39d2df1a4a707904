/*
 * A Mac has no /proc, so the few files that base/os/process.h reads are made on demand. A capture
 * thus saves a Mac's processes as it does any others, and replays anywhere.
 */
#pragma once

#include "base/os/os.h"

/* For a native os. */
void proc_files_attach(struct os *os);
