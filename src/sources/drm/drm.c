/*
 * Every GPU and NPU that has a DRM or accel node.
 * The DRM source's scan: the devices, each with the descriptors that processes hold of it.
 */
#include <string.h>

#include "sources/drm/discovery.h"
#include "sources/drm/holders.h"
#include "sources/linux/remedies.h"

struct drm_source {
    struct drm_catalogue catalogue;
    struct holders holders;
};

static void close_source(void *opaque)
{
    struct drm_source *source = opaque;
    arena_release(&source->catalogue.arena);
    holders_release(&source->holders);
}

/* Gives their number. With a NULL `out` it only counts them. */
static size_t copy_holders(const struct holders *holders, const struct drm_identity *identity,
                           struct drm_holder *out)
{
    size_t count = 0;
    ARRAY_EACH(const struct tracked_process, process, &holders->processes) {
        ARRAY_EACH(const struct os_device_fd, descriptor, &process->gpu_fds) {
            if (!drm_has_node(identity, descriptor->major, descriptor->minor))
                continue;
            if (out)
                out[count] = (struct drm_holder){process->pid, descriptor->fd, descriptor->minor};
            count++;
        }
    }
    return count;
}

/* Gives whether every process could be examined, and else tells doctor why not. */
static bool explain_hidden_processes(const struct holders *holders, struct scan *scan)
{
    struct missing_reading missing = {.title = "other users' processes", .needs_permission = true};
    if (holders->listing_error) {
        missing = (struct missing_reading){.title = "processes"};
        missing.cause = arena_format(&scan->arena, "/proc: %s", strerror(-holders->listing_error));
    } else if (holders->denied_count) {
        missing.cause = arena_format(&scan->arena, "the descriptors of %zu %s may not be read",
                                     holders->denied_count,
                                     holders->denied_count == 1 ? "process" : "processes");
        missing.remedy = REMEDY_OTHER_USERS;
    } else if (holders->os->hides_processes) {
        missing.cause = "/proc shows only some processes: this is a container, or hidepid is set";
        missing.remedy = REMEDY_HOST_PROCESSES;
    } else {
        return true;
    }
    missing_add(&scan->missing, &scan->arena, &missing);
    return false;
}

static void explain_missing_gpu(const struct drm_catalogue *catalogue, struct scan *scan)
{
    ARRAY_EACH(const struct drm_entry, entry, &catalogue->entries) {
        if (entry->rank != RANK_DISPLAY)
            return;
    }
    struct missing_reading missing = {
        .title = "a GPU with a DRM driver",
        .cause = "/sys/class/drm and /sys/class/accel show no GPU or NPU",
        .remedy = "if 'lspci -k' lists one without a driver, install its firmware and "
                  "load the driver; a virtual machine needs the GPU passed through",
        .explains_no_gpu = true};
    missing_add(&scan->missing, &scan->arena, &missing);
}

static void add_device(const struct drm_source *source, const struct drm_entry *entry,
                       bool sees_all_processes, struct scan *scan)
{
    size_t count = copy_holders(&source->holders, &entry->identity, NULL);
    size_t size = sizeof(struct drm_detail) + count * sizeof(struct drm_holder);
    struct drm_detail *detail = arena_alloc(&scan->arena, size);
    if (!detail)
        return;
    detail->identity = entry->identity;
    detail->sees_all_processes = sees_all_processes;
    detail->holder_count = copy_holders(&source->holders, &entry->identity, detail->holders);
    struct found_device found = {
        .facts = &entry->facts,
        .rank = entry->rank,
        .visibility_variables = entry->identity.driver->visibility_variables,
        .generation = entry->generation,
        .detail = detail,
        .detail_size = size,
    };
    scan_add_device(scan, &found);
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct drm_source *source = opaque;
    source->catalogue.os = source->holders.os = scan->os;
    drm_catalogue_refresh(&source->catalogue);
    scan->arena.failed = !source->catalogue.is_filled;
    if (!source->catalogue.is_filled)
        return;
    explain_missing_gpu(&source->catalogue, scan);
    if (!source->catalogue.entries.count)
        return;
    if (!scan->is_hurried)
        holders_refresh(&source->holders, scan->interval_ns);
    bool sees_all_processes = !scan->is_hurried && explain_hidden_processes(&source->holders, scan);
    ARRAY_EACH(const struct drm_entry, entry, &source->catalogue.entries)
        add_device(source, entry, sees_all_processes, scan);
}

const struct source DRM_SOURCE = {
    .name = "drm",
    .size = sizeof(struct drm_source),
    .device_size = sizeof(struct drm_device),
    .files.nodes = {{"dri/renderD", DRM_MAJOR, .first_minor = 128},
                    {"dri/card", DRM_MAJOR, 0},
                    {"accel/accel", ACCEL_MAJOR, 0}},
    .files.granted_nodes = {"/dev/dri/render*", "/dev/accel/*"},
    .files.private_lines = {{"/proc/*/fdinfo/*", .lines = {"drm-client-name"}},
                            {"*/kfd/topology/*/properties", .lines = {"unique_id", "hive_id"}}},
    .is_default = os_is_linux,
    .scan = scan_source,
    .close = close_source,
    .open_device = drm_device_open,
    .read_device = drm_device_read,
    .close_device = drm_device_close,
};
