/* The library as a file that can be opened, and what happens around each of its calls. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/clock.h"
#include "sim/nvidia/internal.h"

/* Published costs of one query run from 0.1 to 1.2 ms. */
static const int64_t QUERY_NS = 1200 * NS_PER_US;
static const char SONAME[] = "libnvidia-ml.so.1";

static struct sim_nvidia *_Atomic current_driver;

static int compare_names(const void *a, const void *b)
{
    const struct sim_nvml_function *first = a, *second = b;
    return strcmp(first->name, second->name);
}

/* Every simulated call looks up its own entry, so the entries are sorted. */
struct sim_nvml_function *sim_nvml_function(const struct sim_nvidia *driver, const char *name)
{
    if (!driver->functions.count)
        return NULL;
    return bsearch(&(struct sim_nvml_function){.name = name}, driver->functions.items,
                   driver->functions.count, sizeof *driver->functions.items, compare_names);
}

unsigned long sim_nvml_call_count(const struct sim_nvidia *driver)
{
    unsigned long count = 0;
    ARRAY_EACH(const struct sim_nvml_function, function, &driver->functions)
        count += function->call_count;
    return count;
}

unsigned sim_nvml_allocation_count(const struct sim_nvidia *driver)
{
    unsigned count = 0;
    ARRAY_EACH(struct nvml_event_set *const, set, &driver->event_sets)
        count += (*set)->is_allocated;
    ARRAY_EACH(struct nvml_gpm_sample *const, sample, &driver->gpm_samples)
        count += (*sample)->is_allocated;
    return count;
}

static const char *directory_of(const struct sim_nvidia *driver)
{
    if (driver->library == SIM_NVML_STUB)
        return "/usr/local/cuda/targets/x86_64-linux/lib/stubs";
    return driver->is_wsl ? "/usr/lib/wsl/lib" : "/usr/lib/x86_64-linux-gnu";
}

static struct short_text file_of(const struct sim_nvidia *driver)
{
    if (driver->library == SIM_NVML_STUB)
        return short_text("%s/libnvidia-ml.so", directory_of(driver));
    return short_text("%s/libnvidia-ml.so.%s", directory_of(driver),
                      driver->is_wsl ? "1" : driver->library_version);
}

static bool names_library(const struct sim_nvidia *driver, const char *name)
{
    if (driver->library == SIM_NVML_MISSING)
        return false;
    return text_equal(name, PATH("%s/%s", directory_of(driver), SONAME)) ||
           (text_equal(name, SONAME) && driver->library != SIM_NVML_OFF_THE_PATH);
}

static int open_library(struct os *os, const char *name, struct os_library *library)
{
    struct sim *sim = sim_enter(os);
    struct sim_nvidia *driver = sim->nvidia;
    if (!names_library(driver, name)) {
        library->handle = NULL;
        text_format(library->path, sizeof library->path,
                    "%s: cannot open shared object file: No such file or directory", name);
        return sim_leave(sim, -ENOENT);
    }
    library->handle = driver;
    text_copy(library->path, sizeof library->path, file_of(driver).text);
    driver->open_library_count++;
    current_driver = driver;
    return sim_leave(sim, 0);
}

static os_function *find_function(struct os *os, const struct os_library *library, const char *name)
{
    struct sim *sim = sim_enter(os);
    const struct sim_nvidia *driver = library->handle;
    const struct sim_nvml_function *function = sim_nvml_function(driver, name);
    bool is_exported =
        function && !function->is_hidden && function->since_release <= sim_nvidia_release(driver);
    sim_leave(sim, 0);
    return is_exported ? function->address : NULL;
}

static void close_library(struct os *os, struct os_library *library)
{
    struct sim *sim = sim_enter(os);
    sim->nvidia->open_library_count -= library->handle != NULL;
    library->handle = NULL;
    sim_leave(sim, 0);
}

void sim_nvml_attach(struct sim_nvidia *driver)
{
    static const struct sim_nvml_function *const lists[] = {
        SIM_NVML_SESSION,      SIM_NVML_DEVICE,     SIM_NVML_POWER,  SIM_NVML_FIELDS,
        SIM_NVML_PROCESSES,    SIM_NVML_ACCOUNTING, SIM_NVML_EVENTS, SIM_NVML_GPM,
        SIM_NVML_PROCESS_LOAD, SIM_NVML_MIG};
    struct sim *sim = driver->sim;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct sim_nvml_function *function = lists[i]; function->name; function++) {
            struct sim_nvml_function *added = ARENA_PUSH(&sim->arena, &driver->functions);
            sim->failed |= !added;
            if (added)
                *added = *function;
        }
    }
    ARRAY_SORT(&driver->functions, compare_names);
    sim->os.open_library = open_library;
    sim->os.find_function = find_function;
    sim->os.close_library = close_library;
}

void sim_nvml_take_time(const struct sim_nvidia *driver, int64_t duration_ns)
{
    if (driver->has_latencies)
        clock_wait_until(clock_monotonic_ns() + duration_ns, -1);
}

void sim_nvml_wait_for_card(struct sim_nvidia_card *card)
{
    if (!card->hangs)
        return;
    card->hung_call_count++;
    while (card->hangs)
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
    card->hung_call_count--;
}

void sim_nvml_refuse(struct call *call, int result)
{
    call->result = result;
    call->driver->misuse_count += result == NV_INVALID_ARGUMENT || result == NV_UNINITIALIZED ||
                                  result == NV_ARGUMENT_VERSION_MISMATCH;
}

bool sim_nvml_enter(struct call *call, const char *function, enum call_scope scope,
                    struct sim_nvidia *driver, bool has_arguments)
{
    driver = driver ? driver : current_driver;
    *call = (struct call){.driver = driver};
    sim_enter(&driver->sim->os);
    struct sim_nvml_function *entry = sim_nvml_function(driver, function);
    entry->call_count++;
    call->result = driver->library == SIM_NVML_STUB ? NV_DRIVER_NOT_LOADED : entry->failure;
    if (call->result || !sim_nvml_require(call, has_arguments, NV_INVALID_ARGUMENT))
        return false;
    return scope == WITHOUT_SESSION ||
           (sim_nvml_require(call, driver->init_count > 0, NV_UNINITIALIZED) &&
            sim_nvml_require(call, !driver->is_session_stale, NV_DRIVER_NOT_LOADED));
}

bool sim_nvml_enter_on(struct call *call, const char *function, enum call_scope scope,
                       nvml_device device, bool has_arguments)
{
    if (!device) {
        sim_nvml_begin(call, function, scope, NULL, false);
        return false;
    }
    struct sim_nvidia_card *card = device->card;
    sim_nvml_wait_for_card(card);
    sim_nvml_take_time(card->driver, QUERY_NS);
    if (!sim_nvml_begin(call, function, scope, card->driver, has_arguments))
        return false;
    call->card = card;
    call->slice = device->slice;
    return sim_nvml_require(call, device->is_valid, NV_INVALID_ARGUMENT) &&
           sim_nvml_require(call, !card->is_lost && card->gpu->is_present, NV_GPU_IS_LOST) &&
           sim_nvml_require(call, !device->slice || device->slice->profile, NV_NOT_FOUND) &&
           sim_nvml_require(call, !device->slice || scope == ON_CARD_OR_SLICE, NV_INVALID_ARGUMENT);
}

int sim_nvml_end(struct call *call)
{
    return sim_leave(call->driver->sim, call->result);
}

int sim_nvml_answer(const char *function, nvml_device device, sim_number_fn *number, unsigned which,
                    unsigned *out)
{
    struct call call;
    if (sim_nvml_begin_on(&call, function, ON_CARD, device, out)) {
        double value = number(call.card, which);
        if (sim_nvml_require(&call, value >= 0, NV_NOT_SUPPORTED))
            *out = call.card->answers_all_ones ? NV_NO_VALUE_32 : (unsigned)lround(value);
    }
    return sim_nvml_end(&call);
}

void sim_nvml_give_text(struct call *call, const char *text, char *out, unsigned size)
{
    sim_nvml_require(call, size && text_copy(out, size, text), NV_INSUFFICIENT_SIZE);
}
