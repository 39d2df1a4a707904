#include "sources/nvidia/process_list.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_ROOM = 64,
    MOST_ROOM = 65536,
    TRIES = 3,
    HIGHEST_PID = 1 << 22
};

/* The entries have one of three sizes, so they are picked out of bytes. */
struct list_reply {
    unsigned count;
    uint64_t entries[];
};

static const struct list_kind {
    enum nv_context context;
    enum nv_function versions[3]; /* the newest first */
} KINDS[] = {
    {NV_COMPUTE,
     {NV_ID_nvmlDeviceGetComputeRunningProcesses_v3, NV_ID_nvmlDeviceGetComputeRunningProcesses_v2,
      NV_ID_nvmlDeviceGetComputeRunningProcesses}},
    {NV_GRAPHICS,
     {NV_ID_nvmlDeviceGetGraphicsRunningProcesses_v3,
      NV_ID_nvmlDeviceGetGraphicsRunningProcesses_v2, NV_ID_nvmlDeviceGetGraphicsRunningProcesses}},
    {NV_MPS,
     {NV_ID_nvmlDeviceGetMPSComputeRunningProcesses_v3,
      NV_ID_nvmlDeviceGetMPSComputeRunningProcesses_v2,
      NV_ID_nvmlDeviceGetMPSComputeRunningProcesses}},
};

/* The list can grow between two calls. There is always room for the widest entries. */
static const struct list_reply *fetch(struct nv_caller *caller, enum nv_function function,
                                      struct arena *arena)
{
    unsigned room = FIRST_ROOM;
    for (unsigned try = 0; try < TRIES && room <= MOST_ROOM; try++) {
        size_t size = sizeof(struct list_reply) + (size_t)room * NV_PROCESS_WIDEST_BYTES;
        struct list_reply *reply = arena_alloc(arena, size);
        if (!reply)
            return NULL;
        reply->count = room;
        if (nv_begin_call(caller, function, try, reply, size)) {
            nvmlDeviceGetComputeRunningProcesses_fn *list =
                (nvmlDeviceGetComputeRunningProcesses_fn *)caller->nvml->functions[function];
            nv_end_call(caller, list(caller->handle, &reply->count, (void *)reply->entries));
        }
        if (caller->result != NV_INSUFFICIENT_SIZE)
            return caller->result == NV_SUCCESS && reply->count <= room ? reply : NULL;
        room = reply->count < MOST_ROOM ? reply->count + FIRST_ROOM : MOST_ROOM + 1;
    }
    return NULL;
}

bool nv_is_listed(const struct nv_process_list *list, unsigned pid)
{
    return NV_FIND_PID(&list->items, pid);
}

/* A process that is in two lists has the same memory in both. */
static void merge(struct nv_process_list *list, const struct list_reply *reply, size_t entry_bytes,
                  enum nv_context context, struct arena *arena)
{
    for (size_t i = 0; i < reply->count; i++) {
        struct nv_process entry = {0};
        memcpy(&entry, (const char *)reply->entries + i * entry_bytes, NV_PROCESS_V1_BYTES);
        if (!entry.pid || entry.pid > HIGHEST_PID)
            continue;
        struct nv_listed_process *process = NV_FIND_PID(&list->items, entry.pid);
        if (!process && (process = ARENA_PUSH(arena, &list->items)))
            *process = (struct nv_listed_process){.pid = entry.pid, .memory_bytes = NAN};
        if (!process)
            return;
        process->contexts |= context;
        double memory_bytes = nv_number_64(entry.memory_bytes);
        if (metric_is_plausible(METRIC_MEMORY_RESIDENT, memory_bytes))
            process->memory_bytes = fmax(process->memory_bytes, memory_bytes);
    }
}

static bool add_kind(struct nv_process_list *list, struct nv_caller *caller,
                     const struct list_kind *kind, struct arena *arena)
{
    const size_t entry_bytes[] = {caller->nvml->status.has_wide_entries ? NV_PROCESS_WIDEST_BYTES
                                                                        : sizeof(struct nv_process),
                                  sizeof(struct nv_process), NV_PROCESS_V1_BYTES};
    for (size_t version = 0; version < COUNT_OF(kind->versions); version++) {
        const struct list_reply *reply = fetch(caller, kind->versions[version], arena);
        if (reply)
            merge(list, reply, entry_bytes[version], kind->context, arena);
        if (caller->result != NV_FUNCTION_NOT_FOUND)
            return reply;
    }
    return false;
}

struct nv_process_list nv_list_processes(struct nv_caller *caller, struct reading *reading)
{
    struct nv_process_list list = {.is_whole = true};
    for (const struct list_kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        /* A device that cannot have graphics or MPS contexts has none. */
        if (add_kind(&list, caller, kind, &reading->arena) ||
            (kind->context != NV_COMPUTE && caller->result == NV_NOT_SUPPORTED))
            continue;
        nv_put_missing(caller, reading, (struct missing_reading){.title = "processes"});
        list.is_whole = false;
    }
    return list;
}

const char *nv_memory_pool(const struct reading *reading)
{
    return values_flag(&reading->values, METRIC_MEMORY_IS_SHARED) ? "system" : "vram";
}
