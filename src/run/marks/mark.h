/* Marks, as our libraries make them. Until shared memory is in use, each of these does nothing. */
#pragma once

#include "run/marks/thread_buffer.h"

/* Uses the memory that `run` or another of our libraries has shared. False if there is none. */
bool marks_join(void);

/* Uses shared memory that stays for as long as the process. */
void marks_use(struct shared_marks *shared);

/* NULL while there is none. */
struct shared_marks *marks_in_use(void);

/* The owner of this process's buffers for regions that lie aside from their thread's. */
uint64_t marks_aside_owner(void);

/* Of NULL, "host" or an address such as "0000:3B:00.0". Any other text is some GPU. */
uint64_t mark_target_of(const char *device);

void marks_note_timing(enum mark_timing timing);

/* A tag for a stack of regions that end apart from all others. */
uint32_t marks_new_tag(void);

/* Regions of the calling thread. An end without a beginning gives false, and is counted. */
void mark_begin(uint32_t tag, enum mark_kind kind, uint64_t target, const char *name);
bool mark_end(uint32_t tag);
uint32_t mark_depth(uint32_t tag);
uint32_t mark_current_path(void);

/* Names the calling thread, for another that will end one of its regions. */
struct thread_buffer *mark_thread(void);
void mark_end_on(struct thread_buffer *thread, uint32_t tag);

/* A range stands outside all nesting, and any thread may end it. Its id is never 0. */
uint64_t mark_start_range(enum mark_kind kind, const char *name);
void mark_end_range(uint64_t id);
