#include "monitor/device_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/files.h"
#include "monitor/sampler.h"

static const int64_t CLOSE_PATIENCE_NS = 250 * NS_PER_MS;
/* A lost device stays in view for this long; for good if it has energy, which totals must keep. */
static const int64_t LOST_DEVICE_KEPT_NS = 60 * NS_PER_S;

/* All that the worker touches. */
struct scan_job {
    struct instance *instance;
    struct scan scan;
};

struct scanner {
    struct instance *instance;
    struct worker *worker;
    struct scan_job *job;
    bool pending;
    bool overdue;
    bool answered; /* in this round */
    bool has_started;
};

static void run_scan(void *argument)
{
    struct scan_job *job = argument;
    job->instance->source->scan(job->instance->state, &job->scan);
}

static void finish_scans(void *argument)
{
    struct scan_job *job = argument;
    arena_release(&job->scan.arena);
    instance_release(job->instance);
    free(job);
}

int roster_add_source(struct roster *roster, struct instance *instance)
{
    struct scanner *scanner = ARRAY_PUSH(&roster->scanners);
    struct scan_job *job = scanner ? calloc(1, sizeof *job) : NULL;
    if (!job)
        return -ENOMEM;
    job->instance = instance_retain(instance);
    *scanner = (struct scanner){.instance = job->instance, .job = job};
    int error = worker_create(run_scan, finish_scans, job, &scanner->worker);
    if (error)
        finish_scans(job);
    return error;
}

void roster_close(struct roster *roster)
{
    ARRAY_EACH(struct roster_entry, entry, &roster->entries)
        watch_free(entry->watch);
    ARRAY_EACH(struct scanner, scanner, &roster->scanners)
        worker_dismiss(scanner->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    free(roster->entries.items);
    free(roster->scanners.items);
    *roster = (struct roster){0};
}

static struct watch *find_watch(const struct roster *roster, const char *id)
{
    ARRAY_EACH(const struct roster_entry, entry, &roster->entries) {
        if (text_equal(watch_id(entry->watch), id))
            return entry->watch;
    }
    return NULL;
}

static bool comes_before(const struct roster *roster, const struct instance *a,
                         const struct instance *b)
{
    ARRAY_EACH(const struct scanner, scanner, &roster->scanners) {
        if (scanner->instance == a || scanner->instance == b)
            return scanner->instance != b;
    }
    return false;
}

static int add_watch(struct roster *roster, struct instance *instance,
                     const struct found_device *found)
{
    struct watch *watch = watch_new();
    if (!watch)
        return -ENOMEM;
    struct roster_entry *entry =
        watch_update(watch, instance, found) == 0 ? ARRAY_PUSH(&roster->entries) : NULL;
    if (!entry) {
        watch_free(watch);
        return -ENOMEM;
    }
    watch->found = true;
    entry->watch = watch;
    return 0;
}

static int adopt(struct roster *roster, struct instance *instance, const struct found_device *found)
{
    struct watch *watch = find_watch(roster, values_text(found->facts, METRIC_ID));
    if (!watch)
        return add_watch(roster, instance, found);
    if (watch->found && comes_before(roster, watch->instance, instance))
        return 0;
    watch->found = true;
    return watch_update(watch, instance, found);
}

static int take_scan(struct roster *roster, struct scanner *scanner)
{
    scanner->answered = scanner->pending && worker_is_idle(scanner->worker);
    if (!scanner->answered)
        return 0;
    scanner->pending = false;
    scanner->has_started = true;
    if (scanner->job->scan.arena.failed)
        return -ENOMEM;

    ARRAY_EACH(struct roster_entry, entry, &roster->entries) {
        if (entry->watch->instance == scanner->instance)
            entry->watch->found = false;
    }
    int error = 0;
    ARRAY_EACH(const struct found_device, found, &scanner->job->scan.devices)
        error = error ? error : adopt(roster, scanner->instance, found);
    return error;
}

static void start_scan(struct scanner *scanner, int64_t interval_ns, bool is_hurried)
{
    scanner->overdue = scanner->pending;
    if (scanner->pending)
        return;
    struct scan *scan = &scanner->job->scan;
    arena_reset(&scan->arena);
    *scan =
        (struct scan){.arena = scan->arena, .interval_ns = interval_ns, .is_hurried = is_hurried};
    scanner->pending = true;
    worker_start(scanner->worker);
}

static void retire_lost_devices(struct roster *roster, int64_t now_ns)
{
    for (size_t i = roster->entries.count; i--;) {
        struct watch *watch = roster->entries.items[i].watch;
        if (watch->found) {
            watch->found_ns = now_ns;
        } else if (now_ns - watch->found_ns < LOST_DEVICE_KEPT_NS || watch->account.energy_j > 0) {
            watch_close(watch);
        } else {
            watch_free(watch);
            ARRAY_REMOVE(&roster->entries, i);
        }
    }
}

static int compare_entries(const void *a, const void *b)
{
    const struct watch *first = ((const struct roster_entry *)a)->watch;
    const struct watch *second = ((const struct roster_entry *)b)->watch;
    if (first->rank != second->rank)
        return ORDER_OF(first->rank, second->rank);
    /* PCI addresses are hexadecimal, of one width, and so in order as plain text. */
    const char *first_id = watch_id(first), *second_id = watch_id(second);
    bool are_of_one_gpu = strncmp(first_id, second_id, strcspn(first_id, "/") + 1) == 0;
    return first->rank == RANK_CPU || are_of_one_gpu ? text_compare_naturally(first_id, second_id)
                                                     : strcmp(first_id, second_id);
}

static bool index_is_taken(const struct roster *roster, int index)
{
    ARRAY_EACH(const struct roster_entry, entry, &roster->entries) {
        if (entry->watch->index == index)
            return true;
    }
    return false;
}

/* A device keeps its index for the whole run. */
static void put_in_order(struct roster *roster)
{
    ARRAY_SORT(&roster->entries, compare_entries);
    ARRAY_EACH(struct roster_entry, entry, &roster->entries) {
        struct watch *watch = entry->watch;
        if (watch->index >= 0 || watch->wanted_index < 0 ||
            index_is_taken(roster, watch->wanted_index))
            continue;
        watch->index = watch->wanted_index;
        if (roster->next_index <= watch->index)
            roster->next_index = watch->index + 1;
    }
    ARRAY_EACH(struct roster_entry, entry, &roster->entries) {
        if (entry->watch->index < 0 && entry->watch->rank < RANK_CPU)
            entry->watch->index = roster->next_index++;
    }
}

static bool await_scans(struct roster *roster, int64_t deadline_ns, const atomic_bool *cancel)
{
    bool have_ended = true;
    ARRAY_EACH(struct scanner, scanner, &roster->scanners)
        have_ended &= scanner->overdue || worker_wait(scanner->worker, deadline_ns, cancel);
    return have_ended;
}

int roster_refresh(struct roster *roster, int64_t now_ns, int64_t interval_ns, int64_t patience_ns,
                   const atomic_bool *cancel)
{
    int64_t start_ns = clock_monotonic_ns();
    ARRAY_EACH(struct scanner, scanner, &roster->scanners)
        start_scan(scanner, interval_ns, roster->is_hurried);
    roster->is_hurried = false;
    if (roster->on_delay && !await_scans(roster, start_ns + SLOW_START_NS, cancel))
        roster->on_delay();
    roster->on_delay = NULL;
    await_scans(roster, start_ns + patience_ns, cancel);
    int error = 0;
    ARRAY_EACH(struct scanner, scanner, &roster->scanners)
        error = error ? error : take_scan(roster, scanner);
    retire_lost_devices(roster, now_ns);
    put_in_order(roster);
    return error;
}

const char *roster_unstarted_source(const struct roster *roster)
{
    ARRAY_EACH(const struct scanner, scanner, &roster->scanners) {
        if (!scanner->has_started)
            return scanner->instance->source->name;
    }
    return NULL;
}

static void report_lateness(const struct scanner *scanner, struct erg_snapshot *snapshot)
{
    const char *name = scanner->instance->source->name;
    struct gap late = {
        .title = "devices", .label = name, .cause = "the search for devices did not end in time"};
    struct os_path cause = os_path("the driver behind the source '%s' has not answered", name);
    struct gap unstarted = {.title = UNSTARTED_GAP,
                            .label = name,
                            .cause = cause.text,
                            .remedy = "see the kernel's log (dmesg); reset the GPU or reboot"};
    gaps_add(&snapshot->gaps, &snapshot->arena, scanner->has_started ? &late : &unstarted);
}

void roster_report_gaps(const struct roster *roster, struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct scanner, scanner, &roster->scanners) {
        if (!scanner->answered) {
            report_lateness(scanner, snapshot);
            continue;
        }
        ARRAY_EACH(const struct gap, gap, &scanner->job->scan.gaps)
            gaps_add(&snapshot->gaps, &snapshot->arena, gap);
    }
}
