#include "sources/nvidia/accounting.h"

#include <math.h>
#include <stdlib.h>

/* Each record costs a call. What does not fit into one sample waits for the next. */
enum {
    RING_ROOM = 8192,
    RUNNING_PER_SAMPLE = 4,
    ENDED_PER_SAMPLE = 64
};

/* Apart from the keys of living processes. */
static const uint64_t ENDED_KEY = UINT64_C(1) << 63;

struct ring {
    unsigned count;
    unsigned pids[RING_ROOM];
};

static bool ask_record(struct nv_caller *caller, unsigned pid, struct nv_accounting *stats)
{
    *stats = (struct nv_accounting){0};
    return NV_ASK_FOR(caller, nvmlDeviceGetAccountingStats, pid, stats);
}

static void describe(const struct nv_accounting *stats, double run_time_s, const char *pool,
                     struct erg_values *values)
{
    if (stats->gpu_percent <= 100)
        values_set(values, METRIC_LIFETIME_BUSY, NULL, stats->gpu_percent / 100.0);
    values_set_if_plausible(values, METRIC_MEMORY_PEAK, pool,
                            nv_number_64(stats->peak_memory_bytes));
    values_set_if_plausible(values, METRIC_RUN_TIME, NULL, run_time_s);
}

/* Gives false if the process still runs, and so is not done with. */
static bool report_if_ended(struct nv_caller *caller, unsigned pid, struct reading *reading)
{
    struct nv_accounting stats;
    if (!ask_record(caller, pid, &stats))
        return true;
    struct raw_client *client =
        stats.is_running ? NULL : reading_add_client(reading, ENDED_KEY | pid);
    if (!client)
        return false;
    struct erg_values *values = &client->values;
    values_set(values, caller->nvml->os->foreign_pids ? METRIC_HOST_PID : METRIC_PID, NULL, pid);
    values_set(values, METRIC_ENDED, NULL, true);
    describe(&stats, nv_number_64(stats.run_time_ms) / 1e3, nv_memory_pool(reading), values);
    values_set(values, METRIC_BUSY_TIME, NULL,
               values_number(values, METRIC_LIFETIME_BUSY) *
                   values_number(values, METRIC_RUN_TIME));
    return true;
}

/* Walks the sorted ring beside the PIDs that have been seen, and keeps those that are done with. */
static void report_newcomers(struct nv_accounts *accounts, struct nv_caller *caller,
                             const struct nv_process_list *list, struct ring *ring,
                             struct reading *reading)
{
    size_t old = 0, kept = 0, asked = 0;
    unsigned last_asked_pid = 0;
    for (size_t i = 0; i < ring->count; i++) {
        unsigned pid = ring->pids[i];
        while (old < accounts->seen.count && accounts->seen.items[old] < pid)
            old++;
        bool is_old = old < accounts->seen.count && accounts->seen.items[old] == pid;
        bool is_done =
            is_old || !accounts->has_baseline || nv_is_listed(list, pid) || pid == last_asked_pid;
        old += is_old;
        if (!is_done && asked++ < ENDED_PER_SAMPLE) {
            is_done = report_if_ended(caller, pid, reading);
            last_asked_pid = pid;
        }
        if (is_done)
            ring->pids[kept++] = pid;
    }
    ring->count = (unsigned)kept;
}

static void read_ring(struct nv_accounts *accounts, struct nv_caller *caller,
                      const struct nv_process_list *list, struct reading *reading)
{
    struct ring ring = {.count = RING_ROOM};
    if (!NV_CALL(caller, nvmlDeviceGetAccountingPids, 0, &ring, caller->handle, &ring.count,
                 ring.pids) ||
        ring.count > RING_ROOM)
        return;
    qsort(ring.pids, ring.count, sizeof *ring.pids, order_unsigneds);
    report_newcomers(accounts, caller, list, &ring, reading);
    accounts->has_baseline = true;
    accounts->seen.count = 0;
    for (size_t i = 0; i < ring.count; i++)
        accounts->has_baseline &= ARRAY_APPEND(&accounts->seen, &ring.pids[i]) != NULL;
}

static int compare_ages(const void *a, const void *b)
{
    return ORDER_OF(((const struct nv_account *)a)->asked_ns,
                    ((const struct nv_account *)b)->asked_ns);
}

static void refresh_running(struct nv_accounts *accounts, struct nv_caller *caller,
                            const struct nv_process_list *list, int64_t now_ns)
{
    ARRAY_KEEP(struct nv_account, account, &accounts->running, nv_is_listed(list, account->pid));
    ARRAY_EACH(const struct nv_listed_process, process, &list->items) {
        if (!NV_FIND_PID(&accounts->running, process->pid))
            ARRAY_APPEND(&accounts->running, &(struct nv_account){.pid = process->pid});
    }
    ARRAY_SORT(&accounts->running, compare_ages);
    for (size_t i = 0; i < accounts->running.count && i < RUNNING_PER_SAMPLE; i++) {
        struct nv_account *account = &accounts->running.items[i];
        account->asked_ns = now_ns;
        if (!ask_record(caller, account->pid, &account->stats))
            account->stats.is_running = false;
    }
}

static void explain_mode_off(const struct nv_caller *caller, struct reading *reading)
{
    struct missing_reading missing = {.title =
                                          "lifetime load, peak memory and short-lived processes"};
    if (caller->result != NV_SUCCESS) {
        nv_put_missing(caller, reading, missing);
        return;
    }
    const char *index = text_after(caller->name.text, "nvidia");
    missing.cause = "accounting mode is off";
    missing.remedy = arena_format(&reading->arena, "sudo nvidia-smi -i %s --accounting-mode=1",
                                  index ? index : caller->name.text);
    reading_put_missing(reading, &missing);
}

void nv_accounts_read(struct nv_accounts *accounts, struct nv_caller *caller,
                      const struct nv_process_list *list, struct reading *reading)
{
    int mode = 0;
    if (NV_ASK(caller, nvmlDeviceGetAccountingMode, &mode))
        reading_put(reading, METRIC_ACCOUNTING, NULL, mode == 1);
    if (caller->result != NV_SUCCESS || mode != 1) {
        explain_mode_off(caller, reading);
        nv_accounts_release(accounts);
        return;
    }
    if (list->is_whole)
        read_ring(accounts, caller, list, reading);
    refresh_running(accounts, caller, list, reading->time_ns);
}

void nv_accounts_describe(const struct nv_accounts *accounts, unsigned pid, int64_t now_us,
                          const char *pool, struct erg_values *values)
{
    /* A record that has ended is that of an earlier owner of the PID. */
    const struct nv_account *account = NV_FIND_PID(&accounts->running, pid);
    if (account && account->stats.is_running) {
        double start_us = account->stats.start_us ? nv_number_64(account->stats.start_us) : NAN;
        describe(&account->stats, ((double)now_us - start_us) / 1e6, pool, values);
    }
}

void nv_accounts_release(struct nv_accounts *accounts)
{
    free(accounts->seen.items);
    free(accounts->running.items);
    *accounts = (struct nv_accounts){0};
}
