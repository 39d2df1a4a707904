/*
 * Waiting for the GPU. From Kokkos 4.4 on, a fence in the body of a host kernel waits for a lock
 * that this kernel holds. Kokkos's own fences for tools take no care of that, so the plug-in makes
 * its own.
 */
#pragma once

#include "run/marks/shared_marks.h"

/* It is here so that a GPU kernel's edges are inline: each call shows in the cost of a mark. */
extern __attribute__((visibility("hidden"))) struct fence_state {
    void (*fence)(uint32_t device);
    /* The first thread launches nearly every kernel, and counts its own without a locked addition.
     */
    _Atomic int first_threads_host_kernels;
    _Atomic int other_threads_host_kernels;
} fences;

/* Call it on the thread that initialises Kokkos. */
void fences_use(void (*fence)(uint32_t device));

/* Does nothing where the caller may be in the body of a host kernel. */
void fence_if(bool is_needed);

/* The general case of the two below. */
bool fence_and_open_kernel(bool is_needed, bool is_on_host);
void close_kernel_and_fence(bool is_needed);

/* While none is, every thread's bits are 0, and reaching them would cost a call. */
static inline bool is_host_kernel_open(void)
{
    return PEEK(fences.first_threads_host_kernels) || PEEK(fences.other_threads_host_kernels);
}

/* Gives false for a kernel within a host kernel, which is not fenced. */
static inline bool fence_before_kernel(bool is_needed, bool is_on_host)
{
    if (is_on_host || is_host_kernel_open())
        return fence_and_open_kernel(is_needed, is_on_host);
    if (is_needed && fences.fence)
        fences.fence(0);
    return true;
}

static inline void fence_after_kernel(bool is_needed)
{
    if (is_host_kernel_open())
        close_kernel_and_fence(is_needed);
    else if (is_needed && fences.fence)
        fences.fence(0);
}
