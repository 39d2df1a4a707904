/* libergtop-kokkos.so. The next tool's work is kept outside what is timed. */
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "plugins/kokkos/chain.h"
#include "plugins/kokkos/sections.h"
#include "plugins/kokkos/targets.h"
#include "run/marks/mark.h"
#include "run/standalone.h"

static bool is_initialised;
/* Before 3.4, Kokkos does not ask, and always fences. */
static bool kernels_are_fenced = true;
static void (*kokkos_fence)(uint32_t device);
static _Thread_local bool copy_needs_fence;

/* The first thread launches nearly every kernel, and counts its own without a locked addition. */
static _Atomic int first_threads_host_kernels, other_threads_host_kernels;
static _Thread_local struct {
    bool is_first;
    uint64_t host_bits; /* of its open kernels, the newest lowest */
} thread;

static bool wants_kernels_fenced(void)
{
    const char *choice = getenv("ERGTOP_KOKKOS_FENCE");
    if (choice && *choice && !text_lists("kernels,regions", ',', choice))
        print_error("ERGTOP_KOKKOS_FENCE is '%s', not 'kernels' or 'regions'; fencing kernels",
                    choice);
    return !text_equal(choice, "regions");
}

void kokkosp_init_library(int sequence, uint64_t version, uint32_t device_count, void *devices)
{
    if (is_initialised)
        return;
    is_initialised = thread.is_first = true;
    sequence = chain_load(sequence);
    targets_start(version);
    FORWARD(init_library, (sequence, version, device_count, devices));
    standalone_start_unless_joined(true);
}

void kokkosp_finalize_library(void)
{
    standalone_finish();
    FORWARD(finalize_library, ());
}

/* A tool that does not say otherwise relies on the fences. */
void kokkosp_request_tool_settings(uint32_t count, struct tool_settings *settings)
{
    struct tool_settings next = {.requires_global_fencing = next_tool.begin_parallel_for ||
                                                            next_tool.request_tool_settings};
    FORWARD(request_tool_settings, (count, &next));
    kernels_are_fenced = wants_kernels_fenced() || next.requires_global_fencing;
    settings->requires_global_fencing = kernels_are_fenced;
}

void kokkosp_provide_tool_programming_interface(uint32_t count,
                                                struct programming_interface interface)
{
    kokkos_fence = interface.fence;
    FORWARD(provide_tool_programming_interface, (count, interface));
}

void kokkosp_declare_metadata(const char *key, const char *value)
{
    if (text_equal(key, "Kokkos Version") && value && text_after(value, "3.6."))
        targets_ask_runtime_for_ordinal();
    FORWARD(declare_metadata, (key, value));
}

/* Unfenced, a GPU kernel's interval is that of its launch, which is the host's work. */
static void begin(uint32_t tag, enum mark_kind kind, uint64_t target, const char *name)
{
    marks_note_timing(kernels_are_fenced ? MARK_FENCED_KERNELS : MARK_FENCED_REGIONS);
    mark_begin(tag, kind, kernels_are_fenced || target == TARGET_ALL ? target : TARGET_HOST, name);
}

static void count_host_kernel(int change)
{
    if (thread.is_first)
        POKE(first_threads_host_kernels, PEEK(first_threads_host_kernels) + change);
    else
        other_threads_host_kernels += change;
}

static bool is_host_kernel_open(void)
{
    return PEEK(first_threads_host_kernels) || PEEK(other_threads_host_kernels);
}

/* With no host kernel open the bits are all 0, and reaching `thread` would cost a call. */
static void begin_kernel(enum mark_kind kind, uint32_t device, const char *name)
{
    uint64_t target = target_of(device, name);
    if (target == TARGET_HOST || is_host_kernel_open())
        thread.host_bits = thread.host_bits << 1 | (target == TARGET_HOST);
    if (target == TARGET_HOST)
        count_host_kernel(1);
    begin(TAG_KOKKOS_KERNEL, kind, target, name);
}

static void end_kernel(void)
{
    mark_end(TAG_KOKKOS_KERNEL);
    if (!is_host_kernel_open())
        return;
    if (thread.host_bits & 1)
        count_host_kernel(-1);
    thread.host_bits >>= 1;
}

void kokkosp_begin_parallel_for(const char *name, uint32_t device, uint64_t *id)
{
    FORWARD(begin_parallel_for, (name, device, id));
    begin_kernel(MARK_PARALLEL_FOR, device, name);
}

void kokkosp_begin_parallel_reduce(const char *name, uint32_t device, uint64_t *id)
{
    FORWARD(begin_parallel_reduce, (name, device, id));
    begin_kernel(MARK_PARALLEL_REDUCE, device, name);
}

void kokkosp_begin_parallel_scan(const char *name, uint32_t device, uint64_t *id)
{
    FORWARD(begin_parallel_scan, (name, device, id));
    begin_kernel(MARK_PARALLEL_SCAN, device, name);
}

void kokkosp_end_parallel_for(uint64_t id)
{
    end_kernel();
    FORWARD(end_parallel_for, (id));
}

void kokkosp_end_parallel_reduce(uint64_t id)
{
    end_kernel();
    FORWARD(end_parallel_reduce, (id));
}

void kokkosp_end_parallel_scan(uint64_t id)
{
    end_kernel();
    FORWARD(end_parallel_scan, (id));
}

static void fence_if(bool is_needed)
{
    if (is_needed && kokkos_fence)
        kokkos_fence(0);
}

void kokkosp_push_profile_region(const char *name)
{
    fence_if(!kernels_are_fenced);
    FORWARD(push_profile_region, (name));
    begin(TAG_KOKKOS_REGION, MARK_REGION, TARGET_ALL, name);
}

void kokkosp_pop_profile_region(void)
{
    fence_if(!kernels_are_fenced);
    mark_end(TAG_KOKKOS_REGION);
    FORWARD(pop_profile_region, ());
}

static bool is_host(const struct space_handle *space)
{
    return strncmp(space->name, "Host", sizeof space->name) == 0;
}

/* Kokkos does not fence for these. Other libraries' work may be queued, and a copy may return
 * early. */
void kokkosp_begin_deep_copy(struct space_handle to_space, const char *to_label, const void *to,
                             struct space_handle from_space, const char *from_label,
                             const void *from, uint64_t bytes)
{
    bool is_on_host = is_host(&to_space) && is_host(&from_space);
    copy_needs_fence = kernels_are_fenced && !is_on_host;
    fence_if(copy_needs_fence);
    FORWARD(begin_deep_copy, (to_space, to_label, to, from_space, from_label, from, bytes));
    char name[MARK_NAME_MAX];
    text_format(name, sizeof name, "%.500s <- %.500s", to_label ? to_label : "",
                from_label ? from_label : "");
    begin(TAG_KOKKOS_COPY, MARK_DEEP_COPY, is_on_host ? TARGET_HOST : target_of_copy(), name);
}

void kokkosp_end_deep_copy(void)
{
    fence_if(copy_needs_fence);
    mark_end(TAG_KOKKOS_COPY);
    FORWARD(end_deep_copy, ());
}

void kokkosp_create_profile_section(const char *name, uint32_t *id)
{
    FORWARD(create_profile_section, (name, id));
    *id = section_create(name, next_tool.create_profile_section ? *id : 0);
}

/*
 * Kokkos never fences for a section, which may hold other libraries' GPU work. From 4.4 on, a fence
 * in the body of a host kernel would wait for a lock that this kernel holds.
 */
static void fence_for_section(void)
{
    fence_if((!kernels_are_fenced || targets_have_seen_gpu()) && !is_host_kernel_open());
}

void kokkosp_start_profile_section(uint32_t id)
{
    fence_for_section();
    id = section_start(id);
    FORWARD(start_profile_section, (id));
}

void kokkosp_stop_profile_section(uint32_t id)
{
    fence_for_section();
    id = section_stop(id);
    FORWARD(stop_profile_section, (id));
}

void kokkosp_destroy_profile_section(uint32_t id)
{
    id = section_destroy(id);
    FORWARD(destroy_profile_section, (id));
}
