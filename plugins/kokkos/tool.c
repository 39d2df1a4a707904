/* libergtop-kokkos.so. The next tool's work is kept outside what is timed. */
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "plugins/kokkos/chain.h"
#include "plugins/kokkos/fences.h"
#include "plugins/kokkos/sections.h"
#include "plugins/kokkos/targets.h"
#include "run/marks/mark.h"
#include "run/standalone.h"

static bool is_initialised;
/* Before 3.4, Kokkos does not ask, and always fences. */
static bool kernels_are_fenced = true;
static bool follows_other_tool;
static _Thread_local bool copy_needs_fence;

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
    is_initialised = true;
    follows_other_tool = sequence > 0;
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

/* A tool that does not say otherwise relies on fences. One before us may withhold the means. */
void kokkosp_request_tool_settings(uint32_t count, struct tool_settings *settings)
{
    struct tool_settings next = {.requires_global_fencing = next_tool.begin_parallel_for ||
                                                            next_tool.request_tool_settings};
    FORWARD(request_tool_settings, (count, &next));
    kernels_are_fenced = wants_kernels_fenced() || next.requires_global_fencing;
    settings->requires_global_fencing = kernels_are_fenced && follows_other_tool;
}

void kokkosp_provide_tool_programming_interface(uint32_t count,
                                                struct programming_interface interface)
{
    fences_use(interface.fence);
    FORWARD(provide_tool_programming_interface, (count, interface));
}

void kokkosp_declare_metadata(const char *key, const char *value)
{
    if (text_equal(key, "Kokkos Version") && value && text_after(value, "3.6."))
        targets_ask_runtime_for_ordinal();
    FORWARD(declare_metadata, (key, value));
}

static void begin(uint32_t tag, enum mark_kind kind, uint64_t target, const char *name)
{
    marks_note_timing(kernels_are_fenced ? MARK_FENCED_KERNELS : MARK_FENCED_REGIONS);
    mark_begin(tag, kind, target, name);
}

/* Gives its target. Unfenced, a GPU kernel's interval is that of its launch: the host's work. */
static inline uint64_t prepare_kernel(uint32_t device, const char *name)
{
    uint64_t target = target_of(device, name);
    bool can_fence = fence_before_kernel(kernels_are_fenced, target == TARGET_HOST);
    return kernels_are_fenced && can_fence ? target : TARGET_HOST;
}

static inline void end_kernel(void)
{
    fence_after_kernel(kernels_are_fenced);
    mark_end(TAG_KOKKOS_KERNEL);
}

void kokkosp_begin_parallel_for(const char *name, uint32_t device, uint64_t *id)
{
    uint64_t target = prepare_kernel(device, name);
    FORWARD(begin_parallel_for, (name, device, id));
    begin(TAG_KOKKOS_KERNEL, MARK_PARALLEL_FOR, target, name);
}

void kokkosp_begin_parallel_reduce(const char *name, uint32_t device, uint64_t *id)
{
    uint64_t target = prepare_kernel(device, name);
    FORWARD(begin_parallel_reduce, (name, device, id));
    begin(TAG_KOKKOS_KERNEL, MARK_PARALLEL_REDUCE, target, name);
}

void kokkosp_begin_parallel_scan(const char *name, uint32_t device, uint64_t *id)
{
    uint64_t target = prepare_kernel(device, name);
    FORWARD(begin_parallel_scan, (name, device, id));
    begin(TAG_KOKKOS_KERNEL, MARK_PARALLEL_SCAN, target, name);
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

void kokkosp_push_profile_region(const char *name)
{
    fence_if(true);
    FORWARD(push_profile_region, (name));
    begin(TAG_KOKKOS_REGION, MARK_REGION, TARGET_ALL, name);
}

void kokkosp_pop_profile_region(void)
{
    fence_if(true);
    mark_end(TAG_KOKKOS_REGION);
    FORWARD(pop_profile_region, ());
}

static bool is_host(const struct space_handle *space)
{
    return strncmp(space->name, "Host", sizeof space->name) == 0;
}

/* Other libraries' work may be queued, and a copy may return early. */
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
    begin(TAG_KOKKOS_COPY, MARK_DEEP_COPY, copy_needs_fence ? target_of_copy() : TARGET_HOST, name);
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

/* A section may hold other libraries' GPU work. */
static void fence_for_section(void)
{
    fence_if(!kernels_are_fenced || targets_have_seen_gpu());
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
