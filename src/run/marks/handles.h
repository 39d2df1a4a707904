/*
 * Regions that end by a handle, in any order and on any thread. One that nests in what its thread
 * has open joins that thread's frames. Any other lies aside, in a buffer of its own.
 */
#pragma once

#include <stdint.h>

/*
 * Gives 0 if nothing is marked. `displaced` gets no time meanwhile; it is usually the parent.
 * Either may be 0 for none.
 */
uint64_t handle_open(uint64_t target, const char *name, uint64_t parent, uint64_t displaced);
void handle_close(uint64_t handle);

/* Goes on with the call of a handle that has been closed, under a new one. */
uint64_t handle_resume(uint64_t closed, uint64_t displaced);

/* Of a handle that is open or not; MARK_ROOT for 0. */
uint32_t handle_path(uint64_t handle);
