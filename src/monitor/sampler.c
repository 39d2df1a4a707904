#include "monitor/sampler.h"

#include <errno.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/process.h"
#include "monitor/energy/totals.h"
#include "monitor/selection.h"
#include "monitor/shares/shares.h"
#include "monitor/ticker.h"

/* Within a long interval, energy is still read this often: counters wrap, and power varies. */
static const int64_t ENERGY_PERIOD_NS = NS_PER_S;
/* The first few reads for a command come this close together, to find a fast sensor's period. */
static const int64_t PROBING_PERIOD_NS = NS_PER_MS;
enum {
    PROBING_READS = 4
};
static const int64_t QUICK_READ_NS = NS_PER_MS;
static const int64_t LEAST_PATIENCE_NS = 250 * NS_PER_MS;
static const int64_t MOST_PATIENCE_NS = NS_PER_S;
/* Less than this is noise from reading two clocks in turn. */
static const int64_t SHORTEST_SUSPEND_NS = 200 * NS_PER_MS;

struct sampler {
    struct os *os;
    struct sampler_settings settings;
    struct device_list list;
    struct waker waker;
    atomic_bool interrupted;
    atomic_bool lists_idle_clients;
    _Atomic int64_t wanted_interval_ns; /* 0 unless a change is waiting */
    _Atomic int64_t hastened_ns;        /* INT64_MAX unless a sample is wanted early */
    struct ticker *ticker;
    struct shares shares;
    struct erg_snapshot *baseline;
    int probing_reads_left;
    char host[OS_NAME_MAX];
    uint64_t only_pid_start_time;
    int64_t start_ns;
    int64_t sampled_ns;
    int64_t read_ns; /* of a sample, or of energy alone */
    int64_t due_ns;
    int64_t suspended_ns;
};

int sampler_new(struct os *os, const struct sampler_settings *settings, struct sampler **created)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    int error = sampler ? waker_open(&sampler->waker) : -ENOMEM;
    if (error) {
        free(sampler);
        return error;
    }
    sampler->os = os_retain(os);
    sampler->settings = *settings;
    sampler->lists_idle_clients = settings->all;
    sampler->hastened_ns = INT64_MAX;
    sampler->probing_reads_left = settings->energy_period_ns ? PROBING_READS : 0;
    if (!settings->patience_ns)
        sampler->settings.patience_ns =
            min_ns(max_ns(settings->interval_ns / 2, LEAST_PATIENCE_NS), MOST_PATIENCE_NS);
    if (!settings->start_patience_ns)
        sampler->settings.start_patience_ns = START_PATIENCE_NS;
    *created = sampler;
    return 0;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    ticker_free(sampler->ticker);
    device_list_close(&sampler->list);
    shares_release(&sampler->shares);
    snapshot_free(sampler->baseline);
    waker_close(&sampler->waker);
    os_release(sampler->os);
    free(sampler);
}

/* The monotonic clock stands still while the machine sleeps, and counters often restart. */
static void notice_suspend(struct sampler *sampler)
{
    int64_t suspended_ns = sampler->os->suspended_ns(sampler->os);
    if (suspended_ns - sampler->suspended_ns < SHORTEST_SUSPEND_NS)
        return;
    sampler->suspended_ns = suspended_ns;
    ARRAY_EACH(struct device_sampler, device, &sampler->list.devices) {
        rates_forget(&device->rates);
        account_restart(&device->account);
    }
}

/* Gives false if the ticker, which may be NULL, has been left behind. */
static bool read_devices(struct sampler *sampler, bool energy_only, struct ticker *ticker)
{
    struct os *os = sampler->os;
    int64_t patience_ns = sampler->settings.patience_ns;
    int64_t deadline_ns = clock_monotonic_ns() + patience_ns;
    notice_suspend(sampler);
    sampler->read_ns = os->now_ns(os);
    struct read_request request = {.sample_ns = sampler->read_ns,
                                   .energy_only = energy_only,
                                   .wants_holders = sampler->settings.energy_period_ns,
                                   .only_pid = sampler->settings.only_pid};
    ARRAY_EACH(struct device_sampler, device, &sampler->list.devices) {
        bool is_due = energy_only ? device_sampler_has_energy_due(device, sampler->read_ns)
                                  : device->selected;
        device->account.keeps_steps = sampler->settings.energy_period_ns;
        if (!is_due || !device_sampler_prepare_read(device, request))
            continue;
        if (!ticker || worker_last_duration_ns(device->worker) > QUICK_READ_NS)
            worker_start(device->worker);
        else if (!ticker_read(ticker, device->worker))
            return false;
    }
    ARRAY_EACH(struct device_sampler, device, &sampler->list.devices)
        device_sampler_await_read(device, deadline_ns, patience_ns, &sampler->interrupted);
    return true;
}

/* Gives false as read_devices() does. */
static bool read_energy(struct sampler *sampler, struct ticker *ticker)
{
    if (!read_devices(sampler, true, ticker))
        return false;
    ARRAY_EACH(struct device_sampler, device, &sampler->list.devices) {
        if (device_sampler_has_energy_due(device, sampler->read_ns))
            device_sampler_take_energy(device, sampler->os->reading_ns(sampler->os));
    }
    if (sampler->probing_reads_left)
        sampler->probing_reads_left--;
    return true;
}

static void describe_instant(const struct sampler *sampler, struct erg_snapshot *snapshot)
{
    struct os *os = sampler->os;
    int64_t read_ns = sampler->read_ns;
    snapshot_set_wall_time(snapshot, os->wall_ns(os) - (os->now_ns(os) - read_ns));
    snapshot_set_times(snapshot, read_ns, read_ns - sampler->start_ns,
                       read_ns - sampler->sampled_ns);
    values_set_text(&snapshot->values, METRIC_HOST, *sampler->host ? sampler->host : NULL);
    if (os->simulated)
        snapshot_set_simulated(snapshot);
}

static int read_and_report(struct sampler *sampler, struct erg_snapshot **result)
{
    struct os *os = sampler->os;
    struct erg_snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return -ENOMEM;
    if (os->begin_reads)
        os->begin_reads(os);
    int64_t reading_ns = os->reading_ns(os);
    read_devices(sampler, false, NULL);

    bool has_interval = sampler->sampled_ns;
    describe_instant(sampler, snapshot);
    sampler->sampled_ns = sampler->read_ns;
    ARRAY_EACH(struct device_sampler, device, &sampler->list.devices) {
        struct erg_device *added = device->selected ? snapshot_add_device(snapshot) : NULL;
        if (added)
            device_sampler_report(device, reading_ns, sampler->lists_idle_clients, added);
        snapshot->omits_accelerator |= !device->selected && device->rank < RANK_DISPLAY;
    }
    device_list_report_missing(&sampler->list, snapshot);
    if (snapshot_has_accelerator(snapshot))
        ARRAY_KEEP(struct missing_reading, missing, &snapshot->missing, !missing->explains_no_gpu);
    /* Without memory, a device may lack even its id. */
    if (!snapshot->arena.failed)
        totals_add_up(snapshot);
    if (!snapshot->arena.failed && !sampler->settings.energy_period_ns && has_interval)
        shares_apply(&sampler->shares, snapshot, NULL);
    ARRAY_EACH(struct erg_device, device, &snapshot->devices)
        ARRAY_KEEP(const struct erg_client, client, &device->clients, !client->is_unwanted);
    if (snapshot->arena.failed) {
        snapshot_free(snapshot);
        return -ENOMEM;
    }
    *result = snapshot;
    return 0;
}

static int find_devices(struct sampler *sampler)
{
    int error = device_list_refresh(&sampler->list, &sampler->settings,
                                    sampler->os->now_ns(sampler->os), &sampler->interrupted);
    selection_apply(&sampler->list, sampler->settings.devices, sampler->settings.all);
    return error;
}

static int check_process(struct sampler *sampler, struct buffer *message)
{
    int pid = sampler->settings.only_pid;
    struct process_status status = {0};
    if (pid && process_read_status(sampler->os, pid, &status) != 0) {
        buffer_format(message, "there is no process %d", pid);
        return -ESRCH;
    }
    sampler->only_pid_start_time = status.start_time;
    return 0;
}

static int open_devices(struct sampler *sampler, struct buffer *message)
{
    const struct sampler_settings *settings = &sampler->settings;
    int error = selection_check_sources(settings->sources, message);
    if (error)
        return error;
    error = check_process(sampler, message);
    if (error)
        return error;
    error = selection_open_sources(&sampler->list, sampler->os, settings->sources);
    if (error)
        return error;
    error = find_devices(sampler);
    if (error)
        return error;
    return selection_check_devices(&sampler->list, settings->devices, message);
}

int sampler_start(struct sampler *sampler, struct buffer *message)
{
    machine_read_host_name(sampler->os, sampler->host);
    sampler->suspended_ns = sampler->os->suspended_ns(sampler->os);
    int error = open_devices(sampler, message);
    if (error)
        return error;
    error = read_and_report(sampler, &sampler->baseline);
    if (!sampler->settings.energy_period_ns)
        snapshot_free(sampler_take_baseline(sampler));
    sampler->start_ns = sampler->read_ns;
    sampler->due_ns = sampler->start_ns + sampler->settings.interval_ns;
    return error;
}

const char *sampler_unstarted_source(const struct sampler *sampler)
{
    return device_list_unstarted_source(&sampler->list);
}

struct erg_snapshot *sampler_take_baseline(struct sampler *sampler)
{
    struct erg_snapshot *baseline = sampler->baseline;
    sampler->baseline = NULL;
    return baseline;
}

int sampler_sample(struct sampler *sampler, struct erg_snapshot **snapshot)
{
    int error = find_devices(sampler);
    if (error)
        return error;
    error = read_and_report(sampler, snapshot);
    /* Devices that the interruption did not wait for would pass for stale. */
    if (!error && atomic_exchange(&sampler->interrupted, false)) {
        snapshot_free(*snapshot);
        *snapshot = NULL;
        return -EINTR;
    }
    return error;
}

/* Gives -EAGAIN if the plan may have changed meanwhile. */
static int wait_until(struct sampler *sampler, int64_t deadline_ns)
{
    int woken = sampler->os->wait_until(sampler->os, deadline_ns, sampler->waker.read_fd);
    if (woken)
        waker_clear(&sampler->waker);
    if (atomic_exchange(&sampler->interrupted, false))
        return -EINTR;
    return woken || sampler->wanted_interval_ns ? -EAGAIN : 0;
}

/* Samples fall on whole multiples of the interval. One that is too close to the last is skipped. */
static void plan_next_sample(struct sampler *sampler)
{
    int64_t wanted_ns = atomic_exchange(&sampler->wanted_interval_ns, 0);
    if (wanted_ns) {
        sampler->settings.interval_ns = wanted_ns;
        sampler->due_ns = sampler->sampled_ns + wanted_ns;
    }
    int64_t interval_ns = sampler->settings.interval_ns;
    int64_t earliest_ns = sampler->sampled_ns + interval_ns / 2;
    if (sampler->due_ns <= earliest_ns)
        sampler->due_ns += ((earliest_ns - sampler->due_ns) / interval_ns + 1) * interval_ns;
}

static int64_t energy_period_ns(const struct sampler *sampler)
{
    if (sampler->probing_reads_left)
        return PROBING_PERIOD_NS;
    return sampler->settings.energy_period_ns ? sampler->settings.energy_period_ns
                                              : ENERGY_PERIOD_NS;
}

static int wait_as_planned(struct sampler *sampler, struct ticker *ticker)
{
    plan_next_sample(sampler);
    int64_t due_ns = min_ns(sampler->due_ns, sampler->hastened_ns);
    while (due_ns - sampler->read_ns > energy_period_ns(sampler) * 3 / 2) {
        int error = wait_until(sampler, sampler->read_ns + energy_period_ns(sampler));
        if (error)
            return error;
        if (!read_energy(sampler, ticker))
            return -ECANCELED;
    }
    return wait_until(sampler, due_ns);
}

static int wait_for_sample(void *sampler, struct ticker *ticker)
{
    int error;
    while ((error = wait_as_planned(sampler, ticker)) == -EAGAIN)
        continue;
    return error;
}

int sampler_next(struct sampler *sampler, struct erg_snapshot **snapshot)
{
    int error = sampler->settings.energy_period_ns ? -EAGAIN : wait_for_sample(sampler, NULL);
    while (error == -EAGAIN)
        error = ticker_run(&sampler->ticker, sampler->os, wait_for_sample, sampler,
                           sampler->settings.patience_ns);
    sampler->hastened_ns = INT64_MAX;
    if (error)
        return error;
    return sampler_sample(sampler, snapshot);
}

void sampler_hasten(struct sampler *sampler, int64_t time_ns)
{
    if (atomic_exchange(&sampler->hastened_ns, time_ns) != time_ns)
        waker_wake(&sampler->waker);
}

void sampler_set_interval(struct sampler *sampler, int64_t interval_ns)
{
    sampler->wanted_interval_ns = interval_ns;
    waker_wake(&sampler->waker);
}

void sampler_list_idle_clients(struct sampler *sampler, bool wanted)
{
    sampler->lists_idle_clients = wanted || sampler->settings.all;
}

void sampler_interrupt(struct sampler *sampler)
{
    sampler->interrupted = true;
    waker_wake(&sampler->waker);
}

bool sampler_process_has_ended(struct sampler *sampler, const struct erg_snapshot *latest)
{
    if (!sampler->settings.only_pid)
        return false;
    ARRAY_EACH(const struct erg_device, device, &latest->devices) {
        if (device->clients.count)
            return false;
    }
    struct process_status status;
    int error = process_read_status(sampler->os, sampler->settings.only_pid, &status);
    if (error)
        return error == -ENOENT || error == -ESRCH;
    return status.ended || status.start_time != sampler->only_pid_start_time;
}
