#include "plugins/kokkos/fences.h"

#include "run/marks/shared_marks.h"

static void (*kokkos_fence)(uint32_t device);

/* The first thread launches nearly every kernel, and counts its own without a locked addition. */
static _Atomic int first_threads_host_kernels, other_threads_host_kernels;
static _Thread_local struct {
    bool is_first;
    uint64_t host_bits; /* of its open kernels, the newest lowest */
} thread;

void fences_use(void (*fence)(uint32_t device))
{
    kokkos_fence = fence;
    thread.is_first = true;
}

static void count_host_kernel(int change)
{
    if (thread.is_first)
        POKE(first_threads_host_kernels, PEEK(first_threads_host_kernels) + change);
    else
        other_threads_host_kernels += change;
}

/* While none is, every thread's bits are 0, and reaching `thread` would cost a call. */
static bool is_host_kernel_open(void)
{
    return PEEK(first_threads_host_kernels) || PEEK(other_threads_host_kernels);
}

static bool is_in_own_host_kernel(void)
{
    return is_host_kernel_open() && thread.host_bits;
}

/* Any thread but the first may be one of the pool that runs another's kernel. */
static bool may_be_in_host_kernel(void)
{
    return is_host_kernel_open() && (thread.host_bits || !thread.is_first);
}

void fence_if(bool is_needed)
{
    if (is_needed && kokkos_fence && !may_be_in_host_kernel())
        kokkos_fence(0);
}

/* A thread that launches on a GPU beside another's host kernel is taken for none of its pool. */
static void fence_for_kernel(bool is_needed, bool is_on_host)
{
    if (is_on_host)
        fence_if(is_needed);
    else if (is_needed && kokkos_fence && !is_in_own_host_kernel())
        kokkos_fence(0);
}

bool fence_before_kernel(bool is_needed, bool is_on_host)
{
    bool is_nested = is_in_own_host_kernel();
    fence_for_kernel(is_needed, is_on_host);
    if (is_on_host || is_nested)
        thread.host_bits = thread.host_bits << 1 | is_on_host;
    if (is_on_host)
        count_host_kernel(1);
    return !is_nested;
}

void fence_after_kernel(bool is_needed)
{
    bool is_on_host = false;
    if (is_in_own_host_kernel()) {
        is_on_host = thread.host_bits & 1;
        thread.host_bits >>= 1;
    }
    if (is_on_host)
        count_host_kernel(-1);
    fence_for_kernel(is_needed, is_on_host);
}
