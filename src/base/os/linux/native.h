/* What the files of the Linux os share. */
#pragma once

#include "base/os/posix/native.h"

/* These fill in their parts of the table: for a real /proc, and for this machine. */
void native_attach_live_processes(struct os *os);
void native_attach_helpers(struct os *os);
