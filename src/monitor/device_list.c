#include "monitor/device_list.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/clock.h"

/* A lost device stays in view for this long; for good if it has energy, which totals must keep. */
static const int64_t LOST_DEVICE_KEPT_NS = 60 * NS_PER_S;

/* Searches one source for devices, on a thread of its own. */
struct scanner {
    struct open_source *opened; /* the worker's job, which it releases at its end */
    struct worker *worker;
    bool pending;  /* a scan has been started, and its result not yet taken */
    bool overdue;  /* that scan belongs to an earlier round */
    bool answered; /* in this round */
    bool has_started;
};

static void run_scan(void *job)
{
    struct open_source *opened = job;
    opened->source->scan(opened->state, &opened->scan);
}

static void finish_scans(void *job)
{
    open_source_release(job);
}

/* A node sensor adds its figures to the CPUs and the system that the sources before it find. */
static void link_node_sensor(struct device_list *list, struct open_source *sensor)
{
    ARRAY_EACH(struct scanner, earlier, &list->scanners) {
        if (earlier->opened != sensor && !earlier->opened->next_node_sensor)
            earlier->opened->next_node_sensor = open_source_retain(sensor);
    }
}

int device_list_add_source(struct device_list *list, const struct source *source, struct os *os)
{
    struct scanner *scanner = ARRAY_PUSH(&list->scanners);
    if (!scanner)
        return -ENOMEM;
    scanner->opened = open_source_new(source, os);
    int error = -ENOMEM;
    if (scanner->opened)
        error = worker_create(run_scan, finish_scans, scanner->opened, &scanner->worker);
    if (error) {
        open_source_release(scanner->opened);
        list->scanners.count--;
        return error;
    }
    scanner->opened->place = list->scanners.count;
    if (source->is_node_sensor)
        link_node_sensor(list, scanner->opened);
    return 0;
}

void device_list_close(struct device_list *list)
{
    ARRAY_EACH(struct device_sampler, device, &list->devices)
        device_sampler_release(device);
    ARRAY_EACH(struct scanner, scanner, &list->scanners)
        worker_dismiss(scanner->worker, clock_monotonic_ns() + CLOSE_PATIENCE_NS);
    free(list->devices.items);
    free(list->scanners.items);
    *list = (struct device_list){0};
}

static int add_or_update(struct device_list *list, struct open_source *opened,
                         const struct found_device *found)
{
    const char *id = values_text(found->facts, METRIC_ID);
    ARRAY_EACH(struct device_sampler, known, &list->devices) {
        if (!text_equal(known->id, id))
            continue;
        if (known->found && known->opened->place < opened->place)
            return 0;
        return device_sampler_update(known, opened, found);
    }
    struct device_sampler fresh = {.index = -1, .last_busy_ratio = NAN, .last_awake_ratio = NAN};
    struct device_sampler *added = ARRAY_APPEND(&list->devices, &fresh);
    if (!added)
        return -ENOMEM;
    int error = device_sampler_update(added, opened, found);
    if (error)
        list->devices.count--;
    return error;
}

static bool is_replaced(const struct device_list *list, const struct found_device *found)
{
    ARRAY_EACH(const struct scanner, scanner, &list->scanners) {
        const struct source *source = scanner->opened->source;
        if (source->replaces && source->replaces(found->facts))
            return true;
    }
    return false;
}

static int take_scan(struct device_list *list, struct scanner *scanner)
{
    scanner->answered = scanner->pending && worker_is_idle(scanner->worker);
    if (!scanner->answered)
        return 0;
    scanner->pending = false;
    scanner->has_started = true;
    if (scanner->opened->scan.arena.failed)
        return -ENOMEM;

    ARRAY_EACH(struct device_sampler, device, &list->devices) {
        if (device->opened == scanner->opened)
            device->found = false;
    }
    ARRAY_EACH(const struct found_device, found, &scanner->opened->scan.devices) {
        int error = is_replaced(list, found) ? 0 : add_or_update(list, scanner->opened, found);
        if (error)
            return error;
    }
    return 0;
}

static void start_scan(struct scanner *scanner, int64_t interval_ns, bool is_hurried)
{
    scanner->overdue = scanner->pending;
    if (scanner->pending)
        return;
    struct scan *scan = &scanner->opened->scan;
    arena_reset(&scan->arena);
    *scan = (struct scan){.arena = scan->arena,
                          .os = scanner->opened->os,
                          .interval_ns = interval_ns,
                          .is_hurried = is_hurried};
    scanner->pending = true;
    worker_start(scanner->worker);
}

static void retire_lost_devices(struct device_list *list, int64_t now_ns)
{
    for (size_t i = list->devices.count; i--;) {
        struct device_sampler *device = &list->devices.items[i];
        if (device->found) {
            device->found_ns = now_ns;
        } else if (now_ns - device->found_ns < LOST_DEVICE_KEPT_NS ||
                   device->account.energy_j > 0) {
            device_sampler_close(device);
        } else {
            device_sampler_release(device);
            ARRAY_REMOVE(&list->devices, i);
        }
    }
}

static int compare_devices(const void *a, const void *b)
{
    const struct device_sampler *first = a, *second = b;
    if (first->rank != second->rank)
        return ORDER_OF(first->rank, second->rank);
    bool are_of_one_gpu = strncmp(first->id, second->id, strcspn(first->id, "/") + 1) == 0;
    if (first->rank == RANK_CPU || are_of_one_gpu)
        return text_compare_naturally(first->id, second->id);
    /* PCI addresses are hexadecimal, of one width, and so in order as plain text. */
    return strcmp(first->id, second->id);
}

static bool index_is_taken(const struct device_list *list, int index)
{
    ARRAY_EACH(const struct device_sampler, device, &list->devices) {
        if (device->index == index)
            return true;
    }
    return false;
}

/* A device keeps its index for the whole run. */
static void put_in_order(struct device_list *list)
{
    ARRAY_SORT(&list->devices, compare_devices);
    ARRAY_EACH(struct device_sampler, device, &list->devices) {
        if (device->index >= 0 || device->wanted_index < 0 ||
            index_is_taken(list, device->wanted_index))
            continue;
        device->index = device->wanted_index;
        if (list->next_index <= device->index)
            list->next_index = device->index + 1;
    }
    ARRAY_EACH(struct device_sampler, device, &list->devices) {
        if (device->index < 0 && device->rank < RANK_CPU)
            device->index = list->next_index++;
    }
}

static bool await_scans(struct device_list *list, int64_t deadline_ns, const atomic_bool *cancel)
{
    bool have_ended = true;
    ARRAY_EACH(struct scanner, scanner, &list->scanners)
        have_ended &= scanner->overdue || worker_wait(scanner->worker, deadline_ns, cancel);
    return have_ended;
}

int device_list_refresh(struct device_list *list, const struct sampler_settings *settings,
                        int64_t now_ns, const atomic_bool *cancel)
{
    int64_t start_ns = clock_monotonic_ns();
    bool is_first = !list->has_scanned;
    list->has_scanned = true;
    ARRAY_EACH(struct scanner, scanner, &list->scanners)
        start_scan(scanner, settings->interval_ns, is_first && settings->energy_period_ns);
    if (is_first && settings->on_slow_start && !await_scans(list, start_ns + SLOW_START_NS, cancel))
        settings->on_slow_start();
    int64_t patience_ns = is_first ? settings->start_patience_ns : settings->patience_ns;
    await_scans(list, start_ns + patience_ns, cancel);
    int error = 0;
    for (size_t i = 0; i < list->scanners.count && !error; i++)
        error = take_scan(list, &list->scanners.items[i]);
    retire_lost_devices(list, now_ns);
    put_in_order(list);
    return error;
}

const char *device_list_unstarted_source(const struct device_list *list)
{
    ARRAY_EACH(const struct scanner, scanner, &list->scanners) {
        if (!scanner->has_started)
            return scanner->opened->source->name;
    }
    return NULL;
}

static void report_lateness(const struct scanner *scanner, struct erg_snapshot *snapshot)
{
    const char *name = scanner->opened->source->name;
    struct missing_reading late = {
        .title = "devices", .label = name, .cause = "the search for devices did not end in time"};
    struct short_text cause =
        short_text("the driver behind the source '%s' has not answered", name);
    struct missing_reading unstarted = {.title = "a source's devices",
                                        .label = name,
                                        .cause = cause.text,
                                        .remedy =
                                            "see the kernel's log (dmesg); reset the GPU or reboot",
                                        .loses_devices = true};
    missing_add(&snapshot->missing, &snapshot->arena, scanner->has_started ? &late : &unstarted);
}

void device_list_report_missing(const struct device_list *list, struct erg_snapshot *snapshot)
{
    ARRAY_EACH(const struct scanner, scanner, &list->scanners) {
        if (!scanner->answered) {
            report_lateness(scanner, snapshot);
            continue;
        }
        ARRAY_EACH(const struct missing_reading, missing, &scanner->opened->scan.missing)
            missing_add(&snapshot->missing, &snapshot->arena, missing);
    }
}
