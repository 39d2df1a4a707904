#include "plugins/cupti/records.h"

#include <stdlib.h>

#include "base/index.h"
#include "base/text.h"
#include "plugins/cupti/launches.h"
#include "plugins/cupti/library.h"
#include "run/marks/gpu_work.h"
#include "run/marks/mark.h"

enum {
    MOST_DEVICES = 128
};

static uint64_t targets[MOST_DEVICES]; /* by CUDA's ordinal, which CUDA_VISIBLE_DEVICES decides */
static int device_count;
static int64_t latest_ns;

void records_find_devices(void)
{
    int (*get_device)(int *device, int ordinal);
    int (*get_address)(char *text, int size, int device);
    if (device_count || !find_loaded_function("libcuda.so.1", "cuDeviceGet", &get_device) ||
        !find_loaded_function("libcuda.so.1", "cuDeviceGetPCIBusId", &get_address))
        return;
    for (int device; device_count < MOST_DEVICES && get_device(&device, device_count) == 0;) {
        char text[32] = "";
        get_address(text, sizeof text - 1, device);
        targets[device_count++] = mark_target_of(text);
    }
}

/* Loading libstdc++ could give the program an older one than it will need. */
static const char *demangle(struct arena *arena, const char *name)
{
    char *(*cxa_demangle)(const char *name, char *room, size_t *size, int *status);
    if (!find_loaded_function("libstdc++.so.6", "__cxa_demangle", &cxa_demangle))
        return NULL;
    char *plain = cxa_demangle(name, NULL, NULL, NULL);
    const char *copy = plain ? arena_format(arena, "%.*s", MARK_NAME_MAX, plain) : NULL;
    free(plain);
    return copy;
}

static const char *name_kernel(const char *name)
{
    static struct arena arena;
    static struct index plain_names;
    if (!name || !text_after(name, "_Z"))
        return name ? name : "(unnamed)";
    const char **plain = index_find(&plain_names, name);
    if (!plain && plain_names.count < MARK_PATH_LIMIT &&
        (plain = index_add(&plain_names, &arena, name, sizeof *plain)))
        *plain = demangle(&arena, name);
    return plain && *plain ? *plain : name;
}

static const char *name_copy(const struct cu_copy *copy)
{
    static const char *const names[UINT8_MAX + 1] = {[CU_ACTIVITY_MEMCPY_KIND_HTOD] = "Memcpy HtoD",
                                                     [CU_ACTIVITY_MEMCPY_KIND_DTOH] = "Memcpy DtoH",
                                                     [CU_ACTIVITY_MEMCPY_KIND_DTOD] = "Memcpy DtoD",
                                                     [CU_ACTIVITY_MEMCPY_KIND_PTOP] =
                                                         "Memcpy PtoP"};
    if (copy->kind == CU_ACTIVITY_KIND_MEMSET)
        return "Memset";
    return names[copy->copy_kind] ? names[copy->copy_kind] : "Memcpy";
}

static void add(enum mark_kind kind, const char *name, uint32_t ordinal, uint32_t correlation,
                uint64_t start_ns, uint64_t end_ns)
{
    uint64_t target = ordinal < (uint32_t)device_count ? targets[ordinal] : TARGET_SOME_GPU;
    struct time_range range = {(int64_t)start_ns, (int64_t)end_ns};
    if (gpu_work_add(launches_find_path(correlation), kind, target, name, range))
        latest_ns = max_ns(latest_ns, range.to_ns);
}

void records_take(const void *record)
{
    const struct cu_kernel *kernel = record;
    const struct cu_copy *copy = record;
    const struct cu_peer_copy *peer = record;
    uint32_t kind = *(const uint32_t *)record;
    if (kind == CU_ACTIVITY_KIND_CONCURRENT_KERNEL)
        add(MARK_KERNEL, name_kernel(kernel->name), kernel->device_id, kernel->correlation_id,
            kernel->start, kernel->end);
    else if (kind == CU_ACTIVITY_KIND_MEMCPY || kind == CU_ACTIVITY_KIND_MEMSET)
        add(MARK_COPY, name_copy(copy), copy->device_id, copy->correlation_id, copy->start,
            copy->end);
    else if (kind == CU_ACTIVITY_KIND_MEMCPY2)
        add(MARK_COPY, "Memcpy PtoP", peer->device_id, peer->correlation_id, peer->start,
            peer->end);
}

int64_t records_latest_ns(void)
{
    return latest_ns;
}
