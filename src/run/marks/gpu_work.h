/* Marks of kernels and copies that have already run, with the GPU's own times. */
#pragma once

#include "base/text.h"
#include "run/marks/shared_marks.h"

/*
 * In any order, and from one thread at a time. Gives false for times that cannot be, which count as
 * a lost mark. All three need marks_in_use().
 */
bool gpu_work_add(uint32_t parent, enum mark_kind kind, uint64_t target, const char *name,
                  struct time_range range);

void gpu_work_note(enum gpu_work_stage stage);

/* For the summary, after "Lost:". */
void gpu_work_tell_loss(const char *format, ...) PRINTF_LIKE(1, 2);
