#include "inject.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "sim/apple/stand_in.h"
#include "sim/nvidia/internal.h"
#include "turns.h"

static struct sim *machine;
static bool is_in_visitor;
static bool is_in_apples_library;

/* The simulator calls a visitor with its lock held. */
struct visitor {
    os_entry_fn *visit_entry;
    os_device_fd_fn *visit_fd;
    void *context;
};

static void visit_entry(void *opaque, const char *name, uint64_t inode)
{
    const struct visitor *visitor = opaque;
    is_in_visitor = true;
    visitor->visit_entry(visitor->context, name, inode);
    is_in_visitor = false;
}

static void visit_fd(void *opaque, const struct os_device_fd *descriptor)
{
    const struct visitor *visitor = opaque;
    is_in_visitor = true;
    visitor->visit_fd(visitor->context, descriptor);
    is_in_visitor = false;
}

static int read_file(struct os *os, const char *path, size_t offset, void *out, size_t size)
{
    return turn_fails(FAULT_FILE, "read", path) ? -EIO
                                                : machine->os.read(os, path, offset, out, size);
}

static int list(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    return turn_fails(FAULT_FILE, "list", path)
               ? -EMFILE
               : machine->os.list(os, path, visit_entry, &(struct visitor){visit, NULL, context});
}

static int resolve(struct os *os, const char *path, char out[OS_PATH_MAX])
{
    return turn_fails(FAULT_FILE, "resolve", path) ? -EIO : machine->os.resolve(os, path, out);
}

static int process_cpu_ns(struct os *os, int pid, uint64_t *cpu_ns)
{
    return turn_fails(FAULT_PROCESS, __func__, "") ? -EIO
                                                   : machine->os.process_cpu_ns(os, pid, cpu_ns);
}

static int count_fds(struct os *os, int pid)
{
    return turn_fails(FAULT_PROCESS, __func__, "") ? -EIO : machine->os.count_fds(os, pid);
}

static int list_device_fds(struct os *os, int pid, os_device_fd_fn *visit, void *context)
{
    struct visitor visitor = {NULL, visit, context};
    return turn_fails(FAULT_PROCESS, __func__, "")
               ? -EMFILE
               : machine->os.list_device_fds(os, pid, visit_fd, &visitor);
}

static int identify_fd(struct os *os, int pid, struct os_device_fd *descriptor)
{
    return turn_fails(FAULT_PROCESS, __func__, "") ? -EIO
                                                   : machine->os.identify_fd(os, pid, descriptor);
}

static int user_name(struct os *os, unsigned uid, char out[OS_NAME_MAX])
{
    return turn_fails(FAULT_PROCESS, __func__, "") ? -EIO : machine->os.user_name(os, uid, out);
}

static int query(struct os *os, const struct os_query *question, void *reply, size_t size)
{
    return turn_fails(FAULT_DRIVER, "open", question->node)
               ? -EMFILE
               : machine->os.query(os, question, reply, size);
}

static int call_ioctl(struct os *os, int handle, unsigned long request, void *argument)
{
    return turn_fails(FAULT_DRIVER, "ioctl", "") ? -EIO
                                                 : machine->os.ioctl(os, handle, request, argument);
}

static int perf_open(struct os *os, const struct os_perf_event *event, int leader)
{
    return turn_fails(FAULT_DRIVER, __func__, "") ? -EMFILE
                                                  : machine->os.perf_open(os, event, leader);
}

static int perf_read(struct os *os, int leader, uint64_t *words, size_t size)
{
    return turn_fails(FAULT_DRIVER, __func__, "") ? -EIO
                                                  : machine->os.perf_read(os, leader, words, size);
}

static int open_library(struct os *os, const char *name, struct os_library *library)
{
    if (!turn_fails(FAULT_VENDOR, "open", name))
        return machine->os.open_library(os, name, library);
    *library = (struct os_library){.path = "Too many open files"};
    return -ENOENT;
}

static os_function *find_function(struct os *os, const struct os_library *library, const char *name)
{
    /* A driver without this one lays out its lists of processes in another way. */
    bool may_fail = !text_equal(name, "nvmlDeviceGetRunningProcessDetailList");
    return may_fail && turn_fails(FAULT_VENDOR, "find", name)
               ? NULL
               : machine->os.find_function(os, library, name);
}

static void destroy(struct os *os)
{
    (void)os;
    os_release(&machine->os);
    machine = NULL;
}

struct os *inject_into(struct sim *sim)
{
    static struct os os;
    machine = sim;
    os_inherit(&os, &sim->os);
    os.read = read_file;
    os.list = list;
    os.resolve = resolve;
    os.process_cpu_ns = process_cpu_ns;
    os.count_fds = count_fds;
    os.list_device_fds = list_device_fds;
    os.identify_fd = identify_fd;
    os.user_name = user_name;
    os.query = query;
    os.ioctl = call_ioctl;
    os.perf_open = perf_open;
    os.perf_read = perf_read;
    os.open_library = os.open_library ? open_library : NULL;
    os.find_function = find_function;
    os.destroy = destroy;
    return &os;
}

/* The linker sends calls of NAME here. CMakeLists.txt finds the names by this word. */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

/* The simulator's own allocations are made under its lock, and never fail. */
static bool allocation_fails(enum fault_kind kind, const char *call)
{
    if (!turn.is_armed || turn.number || is_in_apples_library)
        return false;
    if (machine && !is_in_visitor &&
        (pthread_mutex_trylock(&machine->mutex) != 0 || pthread_mutex_unlock(&machine->mutex) != 0))
        return false;
    bool has_failed = turn_fails(kind, call, "");
    if (has_failed)
        errno = ENOMEM;
    return has_failed;
}

WRAP(void *, malloc, (size_t size))
{
    return allocation_fails(FAULT_HEAP, "malloc") ? NULL : __real_malloc(size);
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return allocation_fails(FAULT_HEAP, "calloc") ? NULL : __real_calloc(count, size);
}

WRAP(void *, realloc, (void *memory, size_t size))
{
    return allocation_fails(FAULT_HEAP, "realloc") ? NULL : __real_realloc(memory, size);
}

WRAP(char *, strdup, (const char *text))
{
    return allocation_fails(FAULT_HEAP, "strdup") ? NULL : __real_strdup(text);
}

static bool arena_fails(struct arena *arena, const char *call)
{
    bool has_failed = allocation_fails(FAULT_ARENA, call);
    arena->failed |= has_failed;
    return has_failed;
}

WRAP(void *, arena_alloc, (struct arena * arena, size_t size))
{
    return arena_fails(arena, "arena_alloc") ? NULL : __real_arena_alloc(arena, size);
}

WRAP(void *, arena_alloc_raw, (struct arena * arena, size_t size))
{
    return arena_fails(arena, "arena_alloc_raw") ? NULL : __real_arena_alloc_raw(arena, size);
}

WRAP(char *, arena_copy, (struct arena * arena, const char *text))
{
    return text && arena_fails(arena, "arena_copy") ? NULL : __real_arena_copy(arena, text);
}

PRINTF_LIKE(2, 3) char *__wrap_arena_format(struct arena *arena, const char *format, ...);
WRAP(char *, arena_format, (struct arena * arena, const char *format, ...))
{
    static char text[1 << 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return arena_fails(arena, "arena_format") ? NULL : __real_arena_copy(arena, text);
}

/* Every simulated call of NVML begins with one of the next three. */
static void plan_nvml_call(const char *name)
{
    struct sim_nvml_function *function = sim_nvml_function(machine->nvidia, name);
    function->failure = turn_fails(FAULT_VENDOR, "call", name) ? NV_UNKNOWN : NV_SUCCESS;
}

WRAP(bool, sim_nvml_enter,
     (struct call * call, const char *name, enum call_scope scope, struct sim_nvidia *driver,
      bool has_arguments))
{
    plan_nvml_call(name);
    return __real_sim_nvml_enter(call, name, scope, driver, has_arguments);
}

WRAP(bool, sim_nvml_enter_on,
     (struct call * call, const char *name, enum call_scope scope, nvml_device device,
      bool has_arguments))
{
    plan_nvml_call(name);
    return __real_sim_nvml_enter_on(call, name, scope, device, has_arguments);
}

WRAP(int, sim_nvml_answer,
     (const char *name, nvml_device device, sim_number_fn *number, unsigned which, unsigned *out))
{
    plan_nvml_call(name);
    return __real_sim_nvml_answer(name, device, number, which, out);
}

WRAP(struct sim_apple *, stand_in_enter, (void))
{
    is_in_apples_library = true;
    return __real_stand_in_enter();
}

WRAP(void, stand_in_leave, (void))
{
    is_in_apples_library = false;
    __real_stand_in_leave();
}

WRAP(cf_ref, stand_in_leave_with, (cf_ref result))
{
    is_in_apples_library = false;
    return __real_stand_in_leave_with(result);
}

WRAP(bool, stand_in_fails, (void))
{
    return __real_stand_in_fails() || turn_fails(FAULT_VENDOR, "call", "of Apple's");
}

/* Real time stands still, so that no call seems slow on a busy machine. */
WRAP(int64_t, clock_monotonic_ns, (void))
{
    return NS_PER_S;
}

static unsigned count_wakes(const struct sim *sim)
{
    unsigned count = 0;
    ARRAY_EACH(struct sim_gpu *const, gpu, &sim->gpus)
        count += (*gpu)->wake_count;
    return count;
}

/* Under steady loads, a machine changes only as time passes or a GPU wakes. */
WRAP(void, sim_advance, (struct sim * sim))
{
    static unsigned wake_count;
    if (!machine || sim->now_ns != sim->clock_ns || count_wakes(sim) != wake_count)
        __real_sim_advance(sim);
    wake_count = count_wakes(sim);
}
