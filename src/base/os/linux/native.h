/* What the files of the Linux os share. */
#pragma once

#include "base/os/posix/native.h"

/* Whether `path` is on a file system of that statfs type. */
bool native_is_mounted(const struct os *os, const char *path, long magic);

/* These fill in their parts of the table: for a real /proc, a real /sys, and this machine. */
void native_attach_live_processes(struct os *os);
void native_attach_perf(struct os *os);
void native_attach_helpers(struct os *os);
