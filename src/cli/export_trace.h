/* `export -f trace` */
#pragma once

#include "base/files/out_file.h"
#include "cli/options.h"

/* Gives an exit status, once it has said what is wrong. */
int export_trace(struct out_file *out, const struct options *options);
