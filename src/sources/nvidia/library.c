#include "sources/nvidia/library.h"

#include <stdlib.h>
#include <string.h>

static const char SONAME[] = "libnvidia-ml.so.1";
static const char SAVED_STATUS[] = "/nvml/status";

/* Where WSL2, container runtimes and NixOS put it without telling the loader. */
static const char *const DIRECTORIES[] = {
    "",
    "/usr/lib/wsl/lib/",
    "/usr/lib/x86_64-linux-gnu/",
    "/usr/lib/aarch64-linux-gnu/",
    "/usr/lib64/",
    "/usr/local/nvidia/lib64/",
    "/run/nvidia/driver/usr/lib/x86_64-linux-gnu/",
    "/run/opengl-driver/lib/",
};

const char *nv_function_name(enum nv_function function)
{
    static const char *const names[] = {
#define NV_FUNCTION(symbol, ...) #symbol,
#include "sources/nvidia/nvml_functions.def"
#undef NV_FUNCTION
    };
    return names[function];
}

const char *nv_result_text(int result)
{
    static const char *const texts[] = {
        [NV_SUCCESS] = "the value is not available",
        [NV_UNINITIALIZED] = "the library is not started",
        [NV_INVALID_ARGUMENT] = "the driver refuses the request",
        [NV_NOT_SUPPORTED] = "not supported on this device",
        [NV_NO_PERMISSION] = "no permission",
        [NV_NOT_FOUND] = "not found",
        [NV_INSUFFICIENT_SIZE] = "the answer is too long",
        [NV_INSUFFICIENT_POWER] = "a GPU's power cables are not properly attached",
        [NV_DRIVER_NOT_LOADED] = "the driver is not loaded",
        [NV_TIMEOUT] = "timed out",
        [NV_IRQ_ISSUE] = "the kernel module has found a fault in a GPU's interrupts",
        [NV_FUNCTION_NOT_FOUND] = "this driver's library lacks the function",
        [NV_GPU_IS_LOST] = "the GPU has fallen off the bus",
        [NV_RESET_REQUIRED] = "the GPU needs a reset",
        [NV_OPERATING_SYSTEM] = "the operating system blocks access",
        [NV_LIB_RM_VERSION_MISMATCH] = "the library and the kernel module differ in version",
        [NV_GPU_NOT_FOUND] = "no GPU was found",
    };
    bool is_known = result >= 0 && (size_t)result < COUNT_OF(texts) && texts[result];
    return is_known ? texts[result] : "an unknown error";
}

struct nvml *nvml_new(struct os *os)
{
    struct nvml *nvml = malloc(sizeof *nvml);
    if (nvml)
        *nvml =
            (struct nvml){.os = os_retain(os), .references = 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return nvml;
}

void nvml_release(struct nvml *nvml)
{
    if (atomic_fetch_sub(&nvml->references, 1) != 1)
        return;
    pthread_mutex_destroy(&nvml->mutex);
    os_release(nvml->os);
    free(nvml);
}

/* Every other function of the stub prints its warning on our standard output. */
static bool opened_stub(const struct nvml *nvml)
{
    typedef const char *error_string_fn(int result);
    error_string_fn *describe =
        (error_string_fn *)nvml->os->find_function(nvml->os, &nvml->library, "nvmlErrorString");
    const char *text = describe ? describe(NV_SUCCESS) : NULL;
    return text && strstr(text, "stub library");
}

/* A stub on the loader's path does not hide the real library. */
static bool open_real_library(struct nvml *nvml)
{
    struct os *os = nvml->os;
    struct os_library complaint = {.path = "no library can be loaded here"};
    for (size_t i = 0; os->open_library && i < COUNT_OF(DIRECTORIES); i++) {
        bool opened =
            os->open_library(os, PATH("%s%s", DIRECTORIES[i], SONAME), &nvml->library) == 0;
        if (opened && !opened_stub(nvml)) {
            nvml->status.is_stub = false;
            return true;
        }
        if (i == 0 || (opened && !nvml->status.is_stub))
            complaint = nvml->library;
        nvml->status.is_stub |= opened;
        if (opened)
            os->close_library(os, &nvml->library);
    }
    nvml->library = complaint;
    return false;
}

/* The file is named after its version, and a library that cannot start may not tell it. */
static void note_library_version(struct nvml *nvml)
{
    char text[NV_TEXT_BYTES] = "";
    const char *version = text_after(text_base_name(nvml->library.path), "libnvidia-ml.so.");
    nvmlSystemGetNVMLVersion_fn *ask = NV_SYMBOL(nvml, nvmlSystemGetNVMLVersion);
    if (!version || !strchr(version, '.')) {
        /* It starts with CUDA's major version. */
        const char *dot =
            ask && ask(text, sizeof text - 1) == NV_SUCCESS ? strchr(text, '.') : NULL;
        version = dot ? dot + 1 : "unknown";
    }
    text_copy(nvml->status.library_version, NV_TEXT_BYTES, version);
}

static int start(struct nvml *nvml)
{
    if (!open_real_library(nvml))
        return NV_LIBRARY_NOT_FOUND;
    for (enum nv_function id = 0; id < NV_FUNCTION_COUNT; id++)
        nvml->functions[id] =
            nvml->os->find_function(nvml->os, &nvml->library, nv_function_name(id));
    nvml->status.has_wide_entries = nvml->functions[NV_ID_nvmlDeviceGetConfComputeMemSizeInfo] &&
                                    !nvml->functions[NV_ID_nvmlDeviceGetRunningProcessDetailList];

    nvmlInit_v2_fn *init = NV_SYMBOL(nvml, nvmlInit_v2);
    nvmlSystemGetDriverVersion_fn *ask_version = NV_SYMBOL(nvml, nvmlSystemGetDriverVersion);
    int result = init ? init() : NV_FUNCTION_NOT_FOUND;
    if (result != NV_SUCCESS) {
        note_library_version(nvml);
        nvml->os->close_library(nvml->os, &nvml->library);
    } else if (ask_version && ask_version(nvml->status.driver_version, NV_TEXT_BYTES - 1)) {
        *nvml->status.driver_version = '\0';
    }
    return result;
}

static void start_or_replay(struct nvml *nvml)
{
    struct os *os = nvml->os;
    struct nvml_status *status = &nvml->status;
    *status = (struct nvml_status){.result = NV_LIBRARY_NOT_FOUND};
    if (os->is_replay) {
        os->read(os, SAVED_STATUS, 0, status, sizeof *status);
        status->library_version[NV_TEXT_BYTES - 1] = status->driver_version[NV_TEXT_BYTES - 1] = 0;
        text_copy(nvml->library.path, sizeof nvml->library.path, SONAME);
        return;
    }
    status->result = start(nvml);
    if (os->save_reply)
        os->save_reply(os, SAVED_STATUS, status, sizeof *status);
}

bool nvml_hold(struct nvml *nvml)
{
    pthread_mutex_lock(&nvml->mutex);
    bool may_try = nvml->status.result == NV_SUCCESS ||
                   nvml->os->now_ns(nvml->os) - nvml->tried_ns >= NV_RETRY_NS;
    if (!nvml->holder_count && may_try) {
        start_or_replay(nvml);
        nvml->tried_ns = nvml->os->now_ns(nvml->os);
    }
    bool is_held = nvml->status.result == NV_SUCCESS;
    nvml->holder_count += is_held;
    nvml->references += is_held;
    pthread_mutex_unlock(&nvml->mutex);
    return is_held;
}

void nvml_let_go(struct nvml *nvml)
{
    pthread_mutex_lock(&nvml->mutex);
    if (!--nvml->holder_count && !nvml->os->is_replay) {
        if (NV_SYMBOL(nvml, nvmlShutdown))
            NV_SYMBOL(nvml, nvmlShutdown)();
        nvml->os->close_library(nvml->os, &nvml->library);
    }
    pthread_mutex_unlock(&nvml->mutex);
    nvml_release(nvml);
}

bool nvml_is_stub(struct nvml *nvml)
{
    pthread_mutex_lock(&nvml->mutex);
    if (!nvml->holder_count && !nvml->os->is_replay && open_real_library(nvml))
        nvml->os->close_library(nvml->os, &nvml->library);
    bool is_stub = nvml->status.is_stub;
    pthread_mutex_unlock(&nvml->mutex);
    return is_stub;
}

static void explain_mismatch(const struct nvml *nvml, struct arena *arena,
                             struct missing_reading *missing)
{
    char module[OS_NAME_MAX];
    if (os_read_line(nvml->os, "/sys/module/nvidia/version", module, sizeof module) != 0)
        text_copy(module, sizeof module, "unknown");
    missing->cause =
        arena_format(arena, "version mismatch: the library is %s, the kernel module %s",
                     nvml->status.library_version, module);
    missing->remedy = "reboot, so that the kernel loads the module that came with the library";
}

static void explain_status(const struct nvml *nvml, struct arena *arena,
                           struct missing_reading *missing)
{
    int result = nvml->status.result;
    if (nvml->status.is_stub) {
        missing->cause = arena_format(
            arena, "%s is the CUDA toolkit's stub, which is only for linking", nvml->library.path);
        missing->remedy = "take the toolkit's stubs folder out of LD_LIBRARY_PATH, and install the "
                          "driver's own library (libnvidia-ml1 on Debian)";
    } else if (result == NV_LIBRARY_NOT_FOUND) {
        missing->cause = arena_format(arena, "no library: %s", nvml->library.path);
        missing->remedy = "install libnvidia-ml1 (Debian) or libnvidia-compute-VERSION (Ubuntu); a "
                          "container needs --gpus, with 'utility' in NVIDIA_DRIVER_CAPABILITIES";
    } else if (result == NV_LIB_RM_VERSION_MISMATCH) {
        explain_mismatch(nvml, arena, missing);
    } else if (result == NV_NO_PERMISSION || result == NV_OPERATING_SYSTEM) {
        missing->cause = "no permission to open /dev/nvidiactl and /dev/nvidia*";
        missing->remedy =
            "sudo usermod -aG \"$(stat -c %G /dev/nvidiactl)\" \"$USER\", then log in "
            "again; in a container or a batch job, ask for the GPU";
        missing->needs_permission = true;
    } else if (result == NV_DRIVER_NOT_LOADED) {
        missing->cause = "no driver: NVML cannot reach NVIDIA's kernel module";
        missing->remedy = "sudo modprobe nvidia; a container needs /dev/nvidia* passed in";
    } else {
        missing->cause =
            arena_format(arena, "nvmlInit_v2: %s (%d)", nv_result_text(result), result);
        missing->remedy =
            "see the kernel's log (dmesg); a container that has lost its GPUs must be "
            "started again";
    }
}

struct missing_reading nvml_explain_failure(struct nvml *nvml, struct arena *arena)
{
    struct missing_reading missing = {.title = "NVIDIA's readings"};
    pthread_mutex_lock(&nvml->mutex);
    explain_status(nvml, arena, &missing);
    pthread_mutex_unlock(&nvml->mutex);
    return missing;
}
