#include "plugins/kokkos/fences.h"

struct fence_state fences;

static _Thread_local struct {
    bool is_first;
    uint64_t host_bits; /* of its open kernels, the newest lowest */
} thread;

void fences_use(void (*fence)(uint32_t device))
{
    fences.fence = fence;
    thread.is_first = true;
}

static void count_host_kernel(int change)
{
    if (thread.is_first)
        POKE(fences.first_threads_host_kernels, PEEK(fences.first_threads_host_kernels) + change);
    else
        fences.other_threads_host_kernels += change;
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
    if (is_needed && fences.fence && !may_be_in_host_kernel())
        fences.fence(0);
}

/* A thread that launches on a GPU beside another's host kernel is taken for none of its pool. */
static void fence_for_kernel(bool is_needed, bool is_on_host)
{
    if (is_on_host)
        fence_if(is_needed);
    else if (is_needed && fences.fence && !is_in_own_host_kernel())
        fences.fence(0);
}

bool fence_and_open_kernel(bool is_needed, bool is_on_host)
{
    bool is_nested = is_in_own_host_kernel();
    fence_for_kernel(is_needed, is_on_host);
    if (is_on_host || is_nested)
        thread.host_bits = thread.host_bits << 1 | is_on_host;
    if (is_on_host)
        count_host_kernel(1);
    return !is_nested;
}

void close_kernel_and_fence(bool is_needed)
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
