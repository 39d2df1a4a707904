#include "plugins/kokkos/targets.h"

#include <dlfcn.h>
#include <string.h>

#include "base/text.h"
#include "run/marks/mark.h"

enum backend {
    SERIAL,
    OPENMP,
    CUDA,
    HIP,
    HPX = 5,
    THREADS
};

enum {
    ORDINAL_COUNT = 128
};

static const uint64_t INTERFACE_OF_3_4 = 20210225;
static const uint64_t INTERFACE_OF_3_5 = 20210623;
static const uint64_t INTERFACE_OF_3_6 = 20211015;

static _Atomic uint64_t known_targets[2][ORDINAL_COUNT];
static _Atomic uint64_t only_target;
static _Atomic bool has_seen_gpu;
static bool lacks_ordinals;
static uint64_t interface_version;
static enum backend unnamed_backend;

void targets_ask_runtime_for_ordinal(void)
{
    lacks_ordinals = true;
}

/* Only in a runtime that the program has loaded. CUDA's runtime may be static, but not its driver.
 */
static bool find_function(enum backend backend, const char *name, void *pointer)
{
    void *driver = backend == CUDA ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *address = dlsym(driver ? driver : RTLD_DEFAULT, name);
    memcpy(pointer, &address, sizeof address);
    return address;
}

void targets_start(uint64_t version)
{
    void (*function)(void);
    interface_version = version;
    lacks_ordinals |= version < INTERFACE_OF_3_6;
    if (version >= INTERFACE_OF_3_5)
        return;
    if (find_function(CUDA, "cuCtxGetDevice", &function))
        unnamed_backend = CUDA;
    else if (find_function(HIP, "hipGetDevice", &function))
        unnamed_backend = HIP;
}

/*
 * Before 3.5, 0 is Serial's id and is also given for no device at all: in 3.3 and 3.4 for a View's
 * initialisation, and in 3.2, which has the same interface as 3.3, for each reduction too.
 */
static enum backend backend_of(uint32_t device_id, const char *name)
{
    bool may_be_unnamed = !device_id && (interface_version < INTERFACE_OF_3_4 ||
                                         (name && text_after(name, "Kokkos::View::")));
    return may_be_unnamed ? unnamed_backend : (enum backend)(device_id >> 24);
}

/* The ordinal is the runtime's, which CUDA_VISIBLE_DEVICES and its like have renumbered. */
static uint64_t resolve(enum backend backend, int ordinal)
{
    int (*get_current)(int *ordinal);
    int (*get_address)(char *text, int size, int ordinal);
    char text[32] = "";
    if (lacks_ordinals &&
        (!find_function(backend, backend == CUDA ? "cuCtxGetDevice" : "hipGetDevice",
                        &get_current) ||
         get_current(&ordinal) != 0))
        return TARGET_SOME_GPU;
    const char *name = backend == CUDA ? "cuDeviceGetPCIBusId" : "hipDeviceGetPCIBusId";
    if (!find_function(backend, name, &get_address) ||
        get_address(text, sizeof text - 1, ordinal) != 0)
        return TARGET_SOME_GPU;
    return mark_target_of(text);
}

uint64_t target_of(uint32_t device_id, const char *name)
{
    enum backend backend = backend_of(device_id, name);
    uint32_t ordinal = (device_id >> 17) % ORDINAL_COUNT;
    if (backend == SERIAL || backend == OPENMP || backend == HPX || backend == THREADS)
        return TARGET_HOST;
    if (!PEEK(has_seen_gpu))
        POKE(has_seen_gpu, true);
    if (backend != CUDA && backend != HIP)
        return TARGET_SOME_GPU;
    _Atomic uint64_t *known = &known_targets[backend == HIP][ordinal];
    if (!PEEK(*known)) {
        uint64_t target = resolve(backend, (int)ordinal);
        only_target = !only_target || only_target == target ? target : TARGET_SOME_GPU;
        POKE(*known, target);
    }
    return PEEK(*known);
}

bool targets_have_seen_gpu(void)
{
    return PEEK(has_seen_gpu);
}

uint64_t target_of_copy(void)
{
    return only_target ? only_target : TARGET_SOME_GPU;
}
