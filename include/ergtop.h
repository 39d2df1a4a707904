/*
 * libergtop: who is using the GPUs, and what that costs in energy.
 *
 * Open a monitor, take snapshots, and walk them:
 *
 *     monitor -> snapshot -> devices -> clients
 *
 * A snapshot, a device and a client each have a set of values, under the keys that `ergtop pipe`
 * writes; docs/metrics.md lists them. A value that could not be read is absent, never 0.
 *
 * Errors. A function that can fail returns 0 or a negative errno, and erg_monitor_error() then says
 * why in words. A function that looks something up gives NULL, 0 or NaN when there is no such
 * thing, and also when it is given NULL, so lookups can be chained. The library never exits or
 * handles a signal, and prints only if the user sets ERGTOP_OUTPUT.
 *
 * Lifetimes. Devices, clients, values and their strings belong to their snapshot. A snapshot never
 * changes, and may outlive its monitor.
 *
 * Threads. Use a monitor from one thread at a time; erg_monitor_interrupt() is the exception. Any
 * number of threads may read a snapshot. A monitor has threads of its own, so the child of a fork()
 * can neither use nor free it.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef ERGTOP_H
#define ERGTOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct erg_monitor erg_monitor;
typedef struct erg_snapshot erg_snapshot;
typedef struct erg_device erg_device;
typedef struct erg_client erg_client;
typedef struct erg_values erg_values;
typedef struct erg_value erg_value;
typedef struct erg_meter erg_meter;
typedef struct erg_call erg_call;

/** The library's version, such as "0.1.0". */
const char *erg_version(void);

/** Makes a monitor of this machine, with an interval of one second. Nothing is read yet. */
int erg_monitor_new(erg_monitor **monitor);

/** Frees the monitor. A thread that hangs in a driver is left behind, not waited for. */
void erg_monitor_free(erg_monitor *monitor);

/** One line on the monitor's latest failure. It is good until the next call on the monitor. */
const char *erg_monitor_error(const erg_monitor *monitor);

/*
 * Settings. Each gives -EBUSY once the monitor has started. Strings are copied, and NULL restores
 * the default. Names are checked when the monitor starts.
 */

/** How often erg_monitor_next() samples: from 0.001 s to a day, else -EINVAL. */
int erg_monitor_set_interval(erg_monitor *monitor, double interval_s);

/** Reads only these devices: ids, indices or UUIDs, with commas between them. */
int erg_monitor_set_devices(erg_monitor *monitor, const char *devices);

/** Uses only these sources, such as "drm,host" or "default,variorum". Overrides ERGTOP_SOURCES. */
int erg_monitor_set_sources(erg_monitor *monitor, const char *sources);

/** Lists only the clients of this process and its descendants; 0 for all. */
int erg_monitor_set_pid(erg_monitor *monitor, int pid);

/** Also lists idle clients and bare display adapters. */
int erg_monitor_set_all(erg_monitor *monitor, bool all);

/** Reads sys/, proc/ and dev/ under this directory, which may be a capture. */
int erg_monitor_set_root(erg_monitor *monitor, const char *directory);

/** Watches a simulated machine; "" names the default one. Its snapshots have "simulated". */
int erg_monitor_set_demo(erg_monitor *monitor, const char *machine);

/**
 * Finds the devices and takes the readings that the first interval, and all energy, start from.
 * A driver that is slow to start is awaited for up to 90 s.
 * Gives -EINVAL for a device, source or machine that is not known, and -ESRCH for such a process.
 * After a failure the settings can be corrected. Sampling starts a monitor that has not started.
 */
int erg_monitor_start(erg_monitor *monitor);

/**
 * Waits until the next sample is due, on a schedule that does not drift, and takes it. Energy is
 * read about once a second meanwhile. Free the snapshot with erg_snapshot_free().
 */
int erg_monitor_next(erg_monitor *monitor, erg_snapshot **snapshot);

/**
 * Samples now; rates cover the time since the sample before. With more than 10 s between calls,
 * energy that cannot be followed across the gap is left out and shows in "unmeasured_s".
 */
int erg_monitor_sample(erg_monitor *monitor, erg_snapshot **snapshot);

/**
 * Makes the present, or else the next, erg_monitor_next() or erg_monitor_sample() give -EINTR.
 * Once the monitor has started, this is safe in a signal handler and from any thread.
 */
void erg_monitor_interrupt(erg_monitor *monitor);

void erg_snapshot_free(erg_snapshot *snapshot);

/** The time, the totals and the host. */
const erg_values *erg_snapshot_values(const erg_snapshot *snapshot);
size_t erg_snapshot_device_count(const erg_snapshot *snapshot);
const erg_device *erg_snapshot_device(const erg_snapshot *snapshot, size_t index);

/**
 * The snapshot as a line of `ergtop pipe`. Like snprintf(), it writes at most `size` bytes and
 * gives the length of the whole text; 0 without memory.
 */
size_t erg_snapshot_json(const erg_snapshot *snapshot, char *out, size_t size);

const erg_values *erg_device_values(const erg_device *device);
size_t erg_device_client_count(const erg_device *device);
const erg_client *erg_device_client(const erg_device *device, size_t index);

const erg_values *erg_client_values(const erg_client *client);

/**
 * A number, or 0 or 1 for a flag; NaN if it is unknown. `label` picks an engine, sensor or pool, as
 * in ("memory_used_bytes", "vram"), and is NULL for a key that has a single value.
 */
double erg_values_number(const erg_values *values, const char *key, const char *label);

/**
 * A text, or a list's words with spaces between them; NULL if it is unknown. The name and command
 * line of a process are its own bytes: they may hold control characters, or not be UTF-8.
 */
const char *erg_values_text(const erg_values *values, const char *key, const char *label);

/** For walking all the values, whatever their keys. */
size_t erg_values_count(const erg_values *values);
const erg_value *erg_values_at(const erg_values *values, size_t index);

const char *erg_value_key(const erg_value *value);
const char *erg_value_label(const erg_value *value); /**< NULL for a key with a single value */
double erg_value_number(const erg_value *value);     /**< NaN for a text or a list */
const char *erg_value_text(const erg_value *value);  /**< NULL for a number or a flag */
const char *erg_value_unit(const erg_value *value);  /**< such as "W"; "" for none */
const char *erg_value_help(const erg_value *value);

/** What a key means; NULL if there is no such key. */
const char *erg_key_help(const char *key);

/*
 * Regions. They nest, each thread's apart, and cost about two reads of the clock. Under `ergtop
 * run` they go to its result, and within a meter's window to the meter's, which costs more. Without
 * either they are measured only if the environment has ERGTOP_OUTPUT, which names the files; a
 * fault with those is then told on standard error. See docs/regions.md.
 */

/** The name is copied, and cut at 1,024 bytes. Nothing waits for the GPU. */
void erg_region_begin(const char *name);

/** Ends this thread's innermost erg_region_begin(). With none open, it is ignored and counted. */
void erg_region_end(void);

/** For regions that overlap, or end on another thread. 0 is none, and is safe to pass anywhere. */
typedef uint64_t erg_region;

/**
 * Opens a region within `parent`; for 0, within what erg_region_begin() or a plug-in has open.
 * `device` is the PCI address of the one GPU that it and its children are charged on, "host" for no
 * GPU, or NULL for those of the process. Close it before the calling thread ends.
 */
erg_region erg_region_open(const char *name, erg_region parent, const char *device);

/** The same, but `interrupted`, such as a suspended coroutine's, gets no time while this is open.
 */
erg_region erg_region_interrupt(const char *name, erg_region parent, const char *device,
                                erg_region interrupted);

/** In any order, and from any thread. Its children go on under their paths. */
void erg_region_close(erg_region region);

/** Gives its time back to what is around it, as when a generator yields. Resume it to close it. */
void erg_region_suspend(erg_region region);

/** Goes on with the same call, under the handle that it gives. `interrupted` is as above, or 0. */
erg_region erg_region_resume(erg_region suspended, erg_region interrupted);

/** A text, such as a request's id, that erg_call_text() gives back. It makes no row. */
void erg_region_set_label(erg_region region, const char *label);

/*
 * Work, such as 4096 "tokens", gives a result the energy per unit. Amounts add up, and can be added
 * until a region ends. Each of these gives -EINVAL unless the unit has 1 to 64 bytes and the amount
 * is from 0 to 1e30. The unit is copied.
 */

/** To this thread's innermost region, if there is one. */
int erg_region_add_work(const char *unit, double amount);

int erg_region_add_work_to(erg_region region, const char *unit, double amount);

/** To the whole run, and to the whole window of each meter. */
int erg_add_work(const char *unit, double amount);

/*
 * A meter gives the program itself what `ergtop run` would give for a window of its time. Windows
 * may overlap, and each has the process's regions that begin within it. Each meter has threads of
 * its own, so the child of a fork() cannot use it.
 */

/**
 * Has a meter's JSON give cost and CO2e. The texts are as for `ergtop run --price`, `--carbon` and
 * `--pue`, whose variables stand in for a NULL. Starting the meter fails if one cannot be read.
 */
int erg_monitor_set_rates(erg_monitor *monitor, const char *price, const char *carbon,
                          const char *pue);

/**
 * Begins a window. `settings` may be NULL; else it is a monitor whose devices, sources, root, demo
 * and rates are copied, and whose erg_monitor_error() tells of a failure here.
 */
int erg_meter_start(erg_monitor *settings, erg_meter **meter);

/**
 * The same, and it writes a recording for `ergtop report`, which is whole once the meter has
 * stopped. There must be no file at `path` yet. NULL is for none.
 */
int erg_meter_record(erg_monitor *settings, const char *path, erg_meter **meter);

/**
 * At once, and from any thread: the energy so far, or NaN if unknown. The sensors have not shown
 * the last moments yet, so those are taken at the latest power, and the uncertainty allows for any
 * other. It is infinite until the first sample. Once stopped, these are the final figures.
 */
int erg_meter_read(erg_meter *meter, double *duration_s, double *energy_j, double *uncertainty_j);

/**
 * For windows that overlap: from now on `ratio`, from 0 to 1, of what the devices draw goes into
 * "share_j". The first call holds from the window's start. Any thread may call it.
 */
int erg_meter_set_share(erg_meter *meter, double ratio);

/** Keeps each outermost call of a region from now on, for erg_meter_next_call(). */
void erg_meter_keep_calls(erg_meter *meter);

/**
 * Begins a lap, which lasts until the next one or the window's end. It comes as a call of that name
 * with all that the devices drew, whatever regions ran. Any thread may call it.
 */
void erg_meter_lap(erg_meter *meter, const char *name);

/**
 * Waits until the sensors have shown the next call to have ended. It is good until this is called
 * again. NULL once the meter has stopped and none is left. One thread may do this while another
 * stops the meter, but not while it is freed. Calls that ran at once split that time's energy.
 */
const erg_call *erg_meter_next_call(erg_meter *meter);

/**
 * "start_s", "time_s", "energy_j", "uncertainty_j", "mean_power_w" or "concurrency", for a NULL
 * label; "work", "energy_per_work_j" or "uncertainty_per_work_j" of a unit; or "energy_by_device_j"
 * of a device's id. NaN if unknown.
 */
double erg_call_number(const erg_call *call, const char *key, const char *label);

/** "name", "label" or "method". NULL if unknown. */
const char *erg_call_text(const erg_call *call, const char *key);

/** All of those as one object, in the way of erg_snapshot_json(). */
size_t erg_call_json(const erg_call *call, char *out, size_t size);

/** Ends the window now, and waits up to 3 s for the sensors to show all of its energy. */
int erg_meter_stop(erg_meter *meter);

/**
 * Once stopped: "energy_j", "uncertainty_j", "command_energy_j", "command_uncertainty_j",
 * "mean_power_w", "min_power_w", "peak_power_w" or "duration_s", of a device's id or, for NULL, of
 * the total, which also has "share_j" and "share_uncertainty_j". NaN if unknown.
 */
double erg_meter_number(const erg_meter *meter, const char *key, const char *device);

/** Once stopped: the whole result, as `ergtop run --json` writes it. Else NULL. */
const char *erg_meter_json(const erg_meter *meter);

void erg_meter_free(erg_meter *meter);

#ifdef __cplusplus
}
#endif

#endif
