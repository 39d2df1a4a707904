/* The file of --record: a start, the samples and the marks, and an end. */
#pragma once

#include "base/files/out_file.h"
#include "model/record.h"

/* Gives an exit status, once it has said what is wrong. Close the file either way. */
int recorder_open(struct out_file *recording, const char *pattern,
                  const struct overwrite_rules *rules);

/* Likewise, under the first of the path's numbered names that is free. */
int recorder_open_beside(struct out_file *recording, const char *path,
                         const struct overwrite_rules *rules);

/* Masks a sample's command lines in place. Gives false once a write has failed. */
bool recorder_add(struct out_file *recording, const struct record *record);
