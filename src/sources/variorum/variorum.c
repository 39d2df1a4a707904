/* Power through LLNL's Variorum, in a helper process. It is a node sensor: see
 * sources/node_sensor.h. */
#include <errno.h>
#include <pthread.h>

#include "base/os/files.h"
#include "base/parse.h"
#include "sources/node_sensor.h"
#include "sources/variorum/link.h"
#include "sources/variorum/protocol.h"

/* Only the first answer tells which devices there are. */
static const int64_t FIRST_PATIENCE_NS = 3 * NS_PER_S;

struct variorum {
    bool is_surveyed; /* these two are the scan's alone */
    struct node_survey node;
    pthread_mutex_t mutex;
    struct variorum_link link;
};

static void keep_helper_running(struct variorum *variorum, int64_t patience_ns)
{
    struct variorum_link *link = &variorum->link;
    struct os *os = link->os;
    pthread_mutex_lock(&variorum->mutex);
    bool is_wanted = link_wants_helper(link);
    pthread_mutex_unlock(&variorum->mutex);
    if (!is_wanted)
        return;
    int handle = os->start_helper ? os->start_helper(os, VARIORUM_HELPER) : -ENOTSUP;
    pthread_mutex_lock(&variorum->mutex);
    link->has_amd_apu = variorum->node.has_amd_apu;
    link_take_helper(link, handle, patience_ns);
    pthread_mutex_unlock(&variorum->mutex);
}

/* Variorum numbers GPUs as their vendor's library does, which need not be as any source does. */
static void add_gpu(const struct variorum_link *link, struct scan *scan, const char *part,
                    const char *name)
{
    struct erg_values *facts = node_sensor_add_unmatched(scan, "variorum", part, "gpu", name);
    if (!facts)
        return;
    values_set_text(facts, METRIC_PCI_VENDOR_ID, *link->vendor ? link->vendor : NULL);
    if (link_gpus_hold_cpus(link))
        values_add_word(facts, METRIC_OVERLAPS, NULL, "cpu");
}

static void add_devices(const struct variorum *variorum, struct scan *scan)
{
    const struct variorum_link *link = &variorum->link;
    const struct figures *figures = &link->figures;
    if (figures->node.is_known)
        node_sensor_add_device(scan, "system", "system", "System");
    for (int i = 0; i < SOCKET_LIMIT; i++) {
        if (figures->cpus[i].is_known)
            node_sensor_add_device(scan, PATH("cpu%d", i), "cpu", "CPU");
        if (figures->socket_gpus[i].was_believed)
            add_gpu(link, scan, PATH("socket%d-gpus", i), "All GPUs of a socket");
    }
    for (int i = 0; i < GPU_LIMIT; i++) {
        bool is_second_die = variorum->node.has_mi250 && i % 2;
        if (is_second_die ? figures->gpus[i].was_believed : figures->gpus[i].is_known)
            add_gpu(link, scan, PATH("gpu%d", i), "GPU");
    }
}

/* Once there are devices, it is they that tell of a failure. */
static void add_missing(const struct variorum_link *link, struct scan *scan)
{
    struct missing_reading missing = {.title = "power from Variorum",
                                      .cause = link->cause,
                                      .remedy = link->remedy,
                                      .loses_devices = true};
    struct missing_reading no_gpus = {
        .title = "GPU power from Variorum",
        .cause = "it lists no GPU where there are fewer GPUs than sockets"};
    if (!*link->cause) {
        missing.cause =
            "Variorum's reply has no figure: this build has none for this machine, as for "
            "Intel's GPUs, or is not a release from 0.6 to 0.8";
        missing.remedy = NULL;
    }
    if (link->figures.leaves_out_gpus)
        missing_add(&scan->missing, &scan->arena, &no_gpus);
    else if (!scan->devices.count)
        missing_add(&scan->missing, &scan->arena, &missing);
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct variorum *variorum = opaque;
    bool is_first = !variorum->is_surveyed;
    if (is_first)
        variorum->node = node_sensor_survey(variorum->link.os);
    variorum->is_surveyed = true;
    keep_helper_running(variorum, is_first ? FIRST_PATIENCE_NS : 0);

    pthread_mutex_lock(&variorum->mutex);
    add_devices(variorum, scan);
    /* With no device, no read would keep the conversation going. */
    if (!scan->devices.count) {
        link_refresh(&variorum->link, false);
        add_devices(variorum, scan);
    }
    add_missing(&variorum->link, scan);
    pthread_mutex_unlock(&variorum->mutex);
}

static void put_figure(const struct variorum_link *link, const struct figure *figure,
                       const char *domain, int part, struct reading *reading)
{
    if (!figure->is_known)
        return;
    if (*link->cause || figure->doubt) {
        struct missing_reading missing = {.metric = METRIC_DOMAIN_POWER,
                                          .label = domain,
                                          .cause = *link->cause ? link->cause : figure->doubt,
                                          .remedy = *link->cause ? link->remedy : NULL};
        reading_put_missing(reading, &missing);
        return;
    }
    bool is_of_cpu = text_lists("variorum_cpu variorum_memory", ' ', domain);
    struct raw_energy energy = {.domain = domain,
                                .part = part,
                                .time_ns = link->figures_ns,
                                .traits.period_ns = link_period_ns(link),
                                .has_power = true,
                                .power_is_mean = is_of_cpu && link->cpus_give_means,
                                .power_w = figure->watts};
    reading_put_energy(reading, &energy);
}

static void put_device(const struct variorum_link *link, const char *id, struct reading *reading)
{
    const struct figures *figures = &link->figures;
    int cpu = parse_numbered(id, "cpu", "");
    int socket = parse_numbered(id, "variorum/socket", "-gpus");
    int gpu = parse_numbered(id, "variorum/gpu", "");
    if (text_equal(id, "system")) {
        const char *domain = figures->node_is_sum ? "variorum_sum" : "variorum_node";
        put_figure(link, &figures->node, domain, PART_MAIN, reading);
    } else if (cpu >= 0 && cpu < SOCKET_LIMIT) {
        put_figure(link, &figures->cpus[cpu], "variorum_cpu", node_sensor_cpu_part(reading, false),
                   reading);
        put_figure(link, &figures->memories[cpu], "variorum_memory",
                   node_sensor_cpu_part(reading, true), reading);
    } else if (socket >= 0 && socket < SOCKET_LIMIT) {
        put_figure(link, &figures->socket_gpus[socket], "variorum_gpu", PART_MAIN, reading);
    } else if (gpu >= 0 && gpu < GPU_LIMIT) {
        put_figure(link, &figures->gpus[gpu], "variorum_gpu", PART_MAIN, reading);
    }
}

static void read_device(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct variorum *variorum = opaque;
    pthread_mutex_lock(&variorum->mutex);
    link_refresh(&variorum->link, !request->energy_only);
    put_device(&variorum->link, request->detail, reading);
    pthread_mutex_unlock(&variorum->mutex);
}

static bool open_source(void *opaque, struct os *os)
{
    struct variorum *variorum = opaque;
    variorum->link.os = os;
    return pthread_mutex_init(&variorum->mutex, NULL) == 0;
}

static void close_source(void *opaque)
{
    struct variorum *variorum = opaque;
    link_close(&variorum->link);
    pthread_mutex_destroy(&variorum->mutex);
}

const struct source VARIORUM_SOURCE = {
    .name = "variorum",
    .size = sizeof(struct variorum),
    .is_node_sensor = true,
    .only_on_request = true, /* It starts a process, and repeats what the other sources read. */
    .open = open_source,
    .scan = scan_source,
    .close = close_source,
    .read_device = read_device,
};
