/* --record: a start line, the samples and the marks, and an end line. */
#pragma once

#include "analysis/analysis.h"
#include "base/files/out_file.h"
#include "base/files/overwrite.h"

/* Gives an exit status, once it has said what is wrong. Close the file either way. */
int recorder_open(struct out_file *recording, const char *pattern,
                  const struct overwrite_rules *rules);

/* These give false once a write has failed, and then write no more. */
bool recorder_add_start(struct out_file *recording, const struct run_header *header);
bool recorder_add(struct out_file *recording, struct erg_snapshot *snapshot); /* which it masks */
bool recorder_add_marks(struct out_file *recording, const struct mark_batch *batch);
bool recorder_add_end(struct out_file *recording, int exit_status, const text_list *losses);
