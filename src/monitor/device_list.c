#include "monitor/device_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "monitor/sampler.h"

static const int64_t CLOSE_PATIENCE_NS = 250 * NS_PER_MS;
/* A lost device stays in view for this long; for good if it has energy, which totals must keep. */
static const int64_t LOST_DEVICE_KEPT_NS = 60 * NS_PER_S;

/* All that the worker touches. */
struct scan_job {
    struct open_source *open_source;
    struct scan scan;
};

struct scanner {
    struct open_source *open_source;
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
    job->open_source->source->scan(job->open_source->state, &job->scan);
}

static void finish_scans(void *argument)
{
    struct scan_job *job = argument;
    arena_release(&job->scan.arena);
    open_source_release(job->open_source);
    free(job);
}

int device_list_add_source(struct device_list *device_list, struct open_source *open_source)
{
    struct scanner *scanner = ARRAY_PUSH(&device_list->scanners);
    struct scan_job *job = scanner ? calloc(1, sizeof *job) : NULL;
    if (!job)
        return -ENOMEM;
    job->open_source = open_source_retain(open_source);
    *scanner = (struct scanner){.open_source = job->open_source, .job = job};
    int error = worker_create(run_scan, finish_scans, job, &scanner->worker);
    if (error)
        finish_scans(job);
    return error;
}

void device_list_close(struct device_list *device_list)
{
    ARRAY_EACH(struct listed_source, entry, &device_list->entries)
        device_sampler_free(entry->device_sampler);
    ARRAY_EACH(struct scanner, scanner, &device_list->scanners)
        worker_dismiss(scanner->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    free(device_list->entries.items);
    free(device_list->scanners.items);
    *device_list = (struct device_list){0};
}

static struct device_sampler *find_device_sampler(const struct device_list *device_list,
                                                  const char *id)
{
    ARRAY_EACH(const struct listed_source, entry, &device_list->entries) {
        if (text_equal(device_sampler_id(entry->device_sampler), id))
            return entry->device_sampler;
    }
    return NULL;
}

static bool comes_before(const struct device_list *device_list, const struct open_source *a,
                         const struct open_source *b)
{
    ARRAY_EACH(const struct scanner, scanner, &device_list->scanners) {
        if (scanner->open_source == a || scanner->open_source == b)
            return scanner->open_source != b;
    }
    return false;
}

static int add_device_sampler(struct device_list *device_list, struct open_source *open_source,
                              const struct found_device *found)
{
    struct device_sampler *device_sampler = device_sampler_new();
    if (!device_sampler)
        return -ENOMEM;
    struct listed_source *entry = device_sampler_update(device_sampler, open_source, found) == 0
                                      ? ARRAY_PUSH(&device_list->entries)
                                      : NULL;
    if (!entry) {
        device_sampler_free(device_sampler);
        return -ENOMEM;
    }
    device_sampler->found = true;
    entry->device_sampler = device_sampler;
    return 0;
}

static int adopt(struct device_list *device_list, struct open_source *open_source,
                 const struct found_device *found)
{
    struct device_sampler *device_sampler =
        find_device_sampler(device_list, values_text(found->facts, METRIC_ID));
    if (!device_sampler)
        return add_device_sampler(device_list, open_source, found);
    if (device_sampler->found &&
        comes_before(device_list, device_sampler->open_source, open_source))
        return 0;
    device_sampler->found = true;
    return device_sampler_update(device_sampler, open_source, found);
}

static int take_scan(struct device_list *device_list, struct scanner *scanner)
{
    scanner->answered = scanner->pending && worker_is_idle(scanner->worker);
    if (!scanner->answered)
        return 0;
    scanner->pending = false;
    scanner->has_started = true;
    if (scanner->job->scan.arena.failed)
        return -ENOMEM;

    ARRAY_EACH(struct listed_source, entry, &device_list->entries) {
        if (entry->device_sampler->open_source == scanner->open_source)
            entry->device_sampler->found = false;
    }
    int error = 0;
    ARRAY_EACH(const struct found_device, found, &scanner->job->scan.devices)
        error = error ? error : adopt(device_list, scanner->open_source, found);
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

static void retire_lost_devices(struct device_list *device_list, int64_t now_ns)
{
    for (size_t i = device_list->entries.count; i--;) {
        struct device_sampler *device_sampler = device_list->entries.items[i].device_sampler;
        if (device_sampler->found) {
            device_sampler->found_ns = now_ns;
        } else if (now_ns - device_sampler->found_ns < LOST_DEVICE_KEPT_NS ||
                   device_sampler->account.energy_j > 0) {
            device_sampler_close(device_sampler);
        } else {
            device_sampler_free(device_sampler);
            ARRAY_REMOVE(&device_list->entries, i);
        }
    }
}

static int compare_entries(const void *a, const void *b)
{
    const struct device_sampler *first = ((const struct listed_source *)a)->device_sampler;
    const struct device_sampler *second = ((const struct listed_source *)b)->device_sampler;
    if (first->rank != second->rank)
        return ORDER_OF(first->rank, second->rank);
    /* PCI addresses are hexadecimal, of one width, and so in order as plain text. */
    const char *first_id = device_sampler_id(first), *second_id = device_sampler_id(second);
    bool are_of_one_gpu = strncmp(first_id, second_id, strcspn(first_id, "/") + 1) == 0;
    return first->rank == RANK_CPU || are_of_one_gpu ? text_compare_naturally(first_id, second_id)
                                                     : strcmp(first_id, second_id);
}

static bool index_is_taken(const struct device_list *device_list, int index)
{
    ARRAY_EACH(const struct listed_source, entry, &device_list->entries) {
        if (entry->device_sampler->index == index)
            return true;
    }
    return false;
}

/* A device keeps its index for the whole run. */
static void put_in_order(struct device_list *device_list)
{
    ARRAY_SORT(&device_list->entries, compare_entries);
    ARRAY_EACH(struct listed_source, entry, &device_list->entries) {
        struct device_sampler *device_sampler = entry->device_sampler;
        if (device_sampler->index >= 0 || device_sampler->wanted_index < 0 ||
            index_is_taken(device_list, device_sampler->wanted_index))
            continue;
        device_sampler->index = device_sampler->wanted_index;
        if (device_list->next_index <= device_sampler->index)
            device_list->next_index = device_sampler->index + 1;
    }
    ARRAY_EACH(struct listed_source, entry, &device_list->entries) {
        if (entry->device_sampler->index < 0 && entry->device_sampler->rank < RANK_CPU)
            entry->device_sampler->index = device_list->next_index++;
    }
}

static bool await_scans(struct device_list *device_list, int64_t deadline_ns,
                        const atomic_bool *cancel)
{
    bool have_ended = true;
    ARRAY_EACH(struct scanner, scanner, &device_list->scanners)
        have_ended &= scanner->overdue || worker_wait(scanner->worker, deadline_ns, cancel);
    return have_ended;
}

int device_list_refresh(struct device_list *device_list, int64_t now_ns, int64_t interval_ns,
                        int64_t patience_ns, const atomic_bool *cancel)
{
    int64_t start_ns = clock_monotonic_ns();
    ARRAY_EACH(struct scanner, scanner, &device_list->scanners)
        start_scan(scanner, interval_ns, device_list->is_hurried);
    device_list->is_hurried = false;
    if (device_list->on_delay && !await_scans(device_list, start_ns + SLOW_START_NS, cancel))
        device_list->on_delay();
    device_list->on_delay = NULL;
    await_scans(device_list, start_ns + patience_ns, cancel);
    int error = 0;
    ARRAY_EACH(struct scanner, scanner, &device_list->scanners)
        error = error ? error : take_scan(device_list, scanner);
    retire_lost_devices(device_list, now_ns);
    put_in_order(device_list);
    return error;
}

const char *device_list_unstarted_source(const struct device_list *device_list)
{
    ARRAY_EACH(const struct scanner, scanner, &device_list->scanners) {
        if (!scanner->has_started)
            return scanner->open_source->source->name;
    }
    return NULL;
}

static void report_lateness(const struct scanner *scanner, struct erg_snapshot *snapshot)
{
    const char *name = scanner->open_source->source->name;
    struct missing_reading late = {
        .title = "devices", .label = name, .cause = "the search for devices did not end in time"};
    struct short_text cause =
        short_text("the driver behind the source '%s' has not answered", name);
    struct missing_reading unstarted = {
        .title = UNSTARTED_TITLE,
        .label = name,
        .cause = cause.text,
        .remedy = "see the kernel's log (dmesg); reset the GPU or reboot"};
    missing_add(&snapshot->missing, &snapshot->arena, scanner->has_started ? &late : &unstarted);
}

void device_list_report_missing(const struct device_list *device_list,
                                struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct scanner, scanner, &device_list->scanners) {
        if (!scanner->answered) {
            report_lateness(scanner, snapshot);
            continue;
        }
        ARRAY_EACH(const struct missing_reading, missing, &scanner->job->scan.missing)
            missing_add(&snapshot->missing, &snapshot->arena, missing);
    }
}
