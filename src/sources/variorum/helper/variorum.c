/*
 * ergtop-variorum: the only process that loads Variorum. It asks for power and nothing else, as the
 * call for energy follows a null pointer in most builds.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "sources/variorum/helper/supervisor.h"
#include "sources/variorum/protocol.h"

typedef int power_fn(char **json);

static const int64_t WARM_UP_NS = 10 * NS_PER_MS;

/*
 * Before 0.6, the older name takes a jansson object. Every release up to 0.8 gives its version as
 * 0.5.0, but only those from 0.6 on have the function that gives it.
 */
static power_fn *find_power_function(void *library)
{
    void *address = dlsym(library, "variorum_get_power_json");
    if (!address && dlsym(library, "variorum_get_current_version"))
        address = dlsym(library, "variorum_get_node_power_json");
    power_fn *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

/* The JSON does not say whose GPUs it lists, but the libraries that Variorum is linked to do. */
static void tell_vendor(void *library)
{
    bool reads_nvidia = dlsym(library, "nvmlInit_v2") != NULL;
    bool reads_amd = dlsym(library, "rsmi_init") != NULL;
    if (reads_nvidia != reads_amd)
        answer(SAYS_VENDOR "%s", reads_nvidia ? "10de" : "1002");
}

/* On Intel, power is the mean since the call before, and 0 the first time. */
static void warm_up(power_fn *get_power)
{
    char *json = NULL;
    get_power(&json);
    free(json);
    take_last_words();
    clock_wait_until(clock_monotonic_ns() + WARM_UP_NS, -1);
}

static void tell_power(power_fn *get_power)
{
    char *json = NULL;
    int64_t start_ns = clock_monotonic_ns();
    int result = get_power(&json);
    int64_t end_ns = clock_monotonic_ns();
    const char *words = take_last_words();
    if (result == 0 && json)
        answer(SAYS_POWER "%" PRId64 " %" PRId64 " %s", end_ns, end_ns - start_ns, json);
    else
        answer(SAYS_FAILED "could not read power%s", words);
    free(json);
}

static void serve(void)
{
    void *library = dlopen("libvariorum.so", RTLD_LAZY | RTLD_LOCAL);
    power_fn *get_power = library ? find_power_function(library) : NULL;
    if (!get_power) {
        answer(SAYS_UNUSABLE "cannot be loaded: %s",
               library ? "libvariorum.so is not a release from 0.6 on" : dlerror());
        return;
    }
    tell_vendor(library);
    if (dlsym(library, "detect_intel_arch"))
        answer(SAYS_MEANS);
    warm_up(get_power);
    while (await_question())
        tell_power(get_power);
}

int main(void)
{
    return supervise(serve);
}
