#include "monitor/monitor.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/capture.h"
#include "base/os/privilege.h"
#include "base/os/self.h"
#include "sim/module.h"
#include "sources/apple/scenario.h"
#include "sources/source.h"

static const double SHORTEST_INTERVAL_S = 0.001;
static const double LONGEST_INTERVAL_S = 24 * 3600;

const char *erg_version(void)
{
    return ERGTOP_VERSION;
}

int erg_monitor_new(erg_monitor **monitor)
{
    if (!monitor)
        return -EINVAL;
    *monitor = calloc(1, sizeof **monitor);
    if (!*monitor)
        return -ENOMEM;
    (*monitor)->settings.interval_ns = NS_PER_S;
    return 0;
}

static void stop(erg_monitor *monitor)
{
    sampler_free(monitor->sampler);
    os_release(monitor->os);
    monitor->sampler = NULL;
    monitor->os = NULL;
}

void erg_monitor_free(erg_monitor *monitor)
{
    if (!monitor)
        return;
    stop(monitor);
    arena_release(&monitor->strings);
    buffer_release(&monitor->error);
    free(monitor);
}

const char *erg_monitor_error(const erg_monitor *monitor)
{
    return !monitor || monitor->error.failed ? strerror(ENOMEM) : buffer_text(&monitor->error);
}

/* Passes `error` on, with the C library's words for it unless better ones have been found. */
static int explain(erg_monitor *monitor, int error)
{
    if (error && !monitor->error.length)
        buffer_add(&monitor->error, strerror(-error));
    return error;
}

static int begin_setting(erg_monitor *monitor)
{
    if (!monitor)
        return -EINVAL;
    buffer_clear(&monitor->error);
    if (!monitor->sampler)
        return 0;
    buffer_add(&monitor->error, "settings cannot change once the monitor has started");
    return -EBUSY;
}

static int set_text(erg_monitor *monitor, const char **setting, const char *text)
{
    int error = begin_setting(monitor);
    if (error)
        return error;
    const char *copy = arena_copy(&monitor->strings, text);
    if (text && !copy)
        return explain(monitor, -ENOMEM);
    *setting = copy;
    return 0;
}

int erg_monitor_set_interval(erg_monitor *monitor, double interval_s)
{
    int error = begin_setting(monitor);
    if (error)
        return error;
    if (!(interval_s >= SHORTEST_INTERVAL_S && interval_s <= LONGEST_INTERVAL_S)) {
        buffer_add(&monitor->error, "the interval must be from 1 ms to 24 hours");
        return -EINVAL;
    }
    monitor->settings.interval_ns = llround(interval_s * 1e9);
    return 0;
}

int erg_monitor_set_devices(erg_monitor *monitor, const char *devices)
{
    return monitor ? set_text(monitor, &monitor->settings.devices, devices) : -EINVAL;
}

int erg_monitor_set_sources(erg_monitor *monitor, const char *sources)
{
    return monitor ? set_text(monitor, &monitor->settings.sources, sources) : -EINVAL;
}

int erg_monitor_set_root(erg_monitor *monitor, const char *directory)
{
    return monitor ? set_text(monitor, &monitor->root, directory) : -EINVAL;
}

int erg_monitor_set_demo(erg_monitor *monitor, const char *machine)
{
    return monitor ? set_text(monitor, &monitor->demo, machine) : -EINVAL;
}

int erg_monitor_set_rates(erg_monitor *monitor, const char *price, const char *carbon,
                          const char *pue)
{
    int error = monitor ? set_text(monitor, &monitor->price, price) : -EINVAL;
    if (!error)
        error = set_text(monitor, &monitor->carbon, carbon);
    return error ? error : set_text(monitor, &monitor->pue, pue);
}

int erg_monitor_set_pid(erg_monitor *monitor, int pid)
{
    int error = begin_setting(monitor);
    if (error)
        return error;
    if (pid < 0)
        return explain(monitor, -EINVAL);
    monitor->settings.only_pid = pid;
    return 0;
}

int erg_monitor_set_all(erg_monitor *monitor, bool all)
{
    int error = begin_setting(monitor);
    if (!error)
        monitor->settings.all = all;
    return error;
}

static const struct sim_module *load_simulator(struct buffer *error)
{
    return self_load_module(SIM_MODULE_FILE, SIM_MODULE_SYMBOL, error);
}

static int open_demo(erg_monitor *monitor)
{
    if (monitor->root) {
        buffer_add(&monitor->error, "a simulated machine cannot have a root directory");
        return -EINVAL;
    }
    const struct sim_module *sim = load_simulator(&monitor->error);
    return sim ? sim->open_machine(monitor->demo, &monitor->os, &monitor->error) : -ENOTSUP;
}

static int open_scenario(erg_monitor *monitor, const char *path, struct buffer *cause)
{
    const struct sim_module *sim = load_simulator(cause);
    return sim ? sim->open_scenario(path, &monitor->os, cause) : -ENOTSUP;
}

static int open_folder(erg_monitor *monitor, struct buffer *cause)
{
    int error = os_open_native(monitor->root, &monitor->os);
    if (error)
        return error;
    monitor->os->driver_files = sources_driver_files;
    error = replay_open(&monitor->os);
    if (error == -ENOENT) /* It is a plain tree of files, and no capture. */
        return 0;
    if (error == -EBADMSG)
        buffer_add(cause, "its file ergtop-capture is damaged");
    else if (error == -EPROTONOSUPPORT)
        buffer_add(cause, "it is a capture by a newer ergtop");
    return error;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* A scenario is a capture in one file, which the simulator plays. It may lie in a folder. */
static int open_root(erg_monitor *monitor)
{
    struct short_text inside = short_text("%s" SCENARIO_PATH, monitor->root);
    const char *scenario = is_file(monitor->root) ? monitor->root : inside.text;
    struct buffer cause = {0};
    int error =
        is_file(scenario) ? open_scenario(monitor, scenario, &cause) : open_folder(monitor, &cause);
    if (error)
        buffer_format(&monitor->error, "cannot use '%s' as the root: %s", monitor->root,
                      cause.length ? buffer_text(&cause) : strerror(-error));
    buffer_release(&cause);
    return error;
}

static int begin_capture(erg_monitor *monitor)
{
    int error = capture_open(&monitor->os, monitor->capture_directory, sources_driver_files);
    if (error)
        buffer_format(&monitor->error, "cannot capture into '%s': %s", monitor->capture_directory,
                      strerror(-error));
    return error;
}

/* The caller chooses what lies under a root, so that is read without the capabilities. */
static void raise_for_this_machine(const erg_monitor *monitor)
{
    if (!monitor->root)
        privilege_raise();
}

/* Passes `error` on, unless there is none and this fails. */
static int lower_after(int error)
{
    int own_error = privilege_lower();
    return error ? error : own_error;
}

static int open_os(erg_monitor *monitor)
{
    if (monitor->demo)
        return open_demo(monitor);
    if (monitor->root)
        return open_root(monitor);
    return os_open_native(NULL, &monitor->os);
}

static int start_sampler(erg_monitor *monitor)
{
    int error = sampler_new(monitor->os, &monitor->settings, &monitor->sampler);
    if (error)
        return error;
    raise_for_this_machine(monitor);
    return lower_after(sampler_start(monitor->sampler, &monitor->error));
}

int erg_monitor_start(erg_monitor *monitor)
{
    if (!monitor)
        return -EINVAL;
    buffer_clear(&monitor->error);
    if (monitor->sampler)
        return 0;
    int error = open_os(monitor);
    if (!error && monitor->capture_directory)
        error = begin_capture(monitor);
    if (!error)
        error = start_sampler(monitor);
    if (error)
        stop(monitor);
    return explain(monitor, error);
}

static int take(erg_monitor *monitor, erg_snapshot **snapshot,
                int (*sample)(struct sampler *, struct erg_snapshot **))
{
    if (!snapshot)
        return -EINVAL;
    *snapshot = NULL;
    int error = erg_monitor_start(monitor);
    if (error)
        return error;
    raise_for_this_machine(monitor);
    error = lower_after(sample(monitor->sampler, snapshot));
    if (error) {
        snapshot_free(*snapshot);
        *snapshot = NULL;
    }
    return explain(monitor, error);
}

int erg_monitor_next(erg_monitor *monitor, erg_snapshot **snapshot)
{
    return take(monitor, snapshot, sampler_next);
}

int erg_monitor_sample(erg_monitor *monitor, erg_snapshot **snapshot)
{
    return take(monitor, snapshot, sampler_sample);
}

void erg_monitor_interrupt(erg_monitor *monitor)
{
    if (monitor && monitor->sampler)
        sampler_interrupt(monitor->sampler);
}
