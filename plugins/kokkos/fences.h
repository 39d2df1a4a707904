/*
 * Waiting for the GPU. From Kokkos 4.4 on, a fence in the body of a host kernel waits for a lock
 * that this kernel holds. Kokkos's own fences for tools take no care of that, so the plug-in makes
 * its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it on the thread that initialises Kokkos. */
void fences_use(void (*fence)(uint32_t device));

/* Does nothing where the caller may be in the body of a host kernel. */
void fence_if(bool is_needed);

/* A kernel's edges. The first gives false for a kernel within a host kernel, which is not fenced.
 */
bool fence_before_kernel(bool is_needed, bool is_on_host);
void fence_after_kernel(bool is_needed);
