/*
 * NVIDIA's GPUs, through NVML. docs/nvidia.md has the methods and their limits.
 * The NVIDIA source's scan: what the bus shows, joined with what NVML says.
 */
#include <stdlib.h>

#include "base/os/clock.h"
#include "sources/nvidia/bus.h"
#include "sources/nvidia/device.h"

enum {
    GPU_LIMIT = 256
};

static const int64_t LEAST_PROBE_PATIENCE_NS = 3 * NS_PER_S;
static const int64_t MOST_PROBE_PATIENCE_NS = 60 * NS_PER_S;
static const int64_t PROBE_LOOK_NS = 100 * NS_PER_MS;
/* Nothing announces a change of MIG slices. */
static const int64_t SLICE_CHECK_NS = 10 * NS_PER_S;

struct nvidia_source {
    struct nvml *nvml;
    struct nv_bus bus;
    bool is_stub;
    bool holds_library; /* until the next scan, so that the devices need not start it again */
    bool has_failed;
    bool has_asked;
    int64_t asked_ns;
    ARRAY(struct nv_probe) probes; /* by NVML's index */
};

static bool open_source(void *opaque, struct os *os)
{
    struct nvidia_source *source = opaque;
    source->bus.os = os;
    source->nvml = nvml_new(os);
    return source->nvml;
}

static void let_go(struct nvidia_source *source)
{
    if (source->holds_library)
        nvml_let_go(source->nvml);
    source->holds_library = false;
}

static void forget_answers(struct nvidia_source *source)
{
    ARRAY_EACH(struct nv_probe, probe, &source->probes)
        nv_job_dismiss(&probe->job);
    source->probes.count = 0;
    source->has_asked = source->has_failed = false;
}

static void close_source(void *opaque)
{
    struct nvidia_source *source = opaque;
    forget_answers(source);
    let_go(source);
    nvml_release(source->nvml);
    arena_release(&source->bus.arena);
    free(source->probes.items);
}

static bool has_questions(const struct nvidia_source *source, int64_t now_ns)
{
    bool is_unsure = source->has_failed;
    bool can_be_sliced = false;
    ARRAY_EACH(const struct nv_probe, probe, &source->probes) {
        is_unsure |= !probe->is_identified;
        can_be_sliced |= probe->identity.can_be_sliced;
    }
    int64_t since_ns = now_ns - source->asked_ns;
    return !source->has_asked || (is_unsure && since_ns >= NV_RETRY_NS) ||
           (can_be_sliced && since_ns >= SLICE_CHECK_NS);
}

static void ask_library(struct nvidia_source *source)
{
    struct nv_caller caller = {.nvml = source->nvml, .name = {"system"}};
    unsigned count = 0;
    source->holds_library = nvml_hold(source->nvml);
    source->has_failed =
        !source->holds_library || !NV_CALL(&caller, nvmlDeviceGetCount_v2, 0, &count, &count);
    /* After the driver is loaded again, NVML works only once it has been shut down. */
    if (source->has_failed)
        let_go(source);
    for (unsigned index = 0; !source->has_failed && index < count && index < GPU_LIMIT; index++) {
        source->has_failed = index == source->probes.count && !ARRAY_PUSH(&source->probes);
        if (!source->has_failed)
            nv_probe_start(&source->probes.items[index], source->nvml, index);
    }
}

static bool collect(const struct nvidia_source *source, struct nv_probe *probe, int64_t deadline_ns)
{
    if (!nv_probe_collect(probe, deadline_ns))
        return false;
    /* Where NVML does not give the address, its order is still the bus's. */
    if (!*probe->identity.address.text && source->probes.count == source->bus.gpus.count)
        probe->identity.address = source->bus.gpus.items[probe - source->probes.items].address;
    return true;
}

/* A GPU may start only now, each in its turn. One that takes far longer than the rest has hung. */
static void await_identities(struct nvidia_source *source)
{
    int64_t start_ns = clock_monotonic_ns(), patience_ns = MOST_PROBE_PATIENCE_NS;
    for (bool is_waiting = true; is_waiting && clock_monotonic_ns() - start_ns < patience_ns;) {
        int64_t look_ns = clock_monotonic_ns() + PROBE_LOOK_NS;
        is_waiting = false;
        ARRAY_EACH(struct nv_probe, probe, &source->probes) {
            if (collect(source, probe, look_ns) && probe->is_identified)
                patience_ns =
                    max_ns(3 * (clock_monotonic_ns() - start_ns), LEAST_PROBE_PATIENCE_NS);
            is_waiting |= probe->job.worker != NULL;
        }
        patience_ns = min_ns(patience_ns, MOST_PROBE_PATIENCE_NS);
    }
}

/* Only the first answers are waited for; later ones are taken by the next scan. */
static void refresh_identities(struct nvidia_source *source)
{
    int64_t now_ns = source->bus.os->now_ns(source->bus.os);
    bool is_first = false;
    if (has_questions(source, now_ns) && !nv_bus_is_all_asleep(&source->bus)) {
        is_first = !source->probes.count;
        ask_library(source);
        source->has_asked = true;
        source->asked_ns = now_ns;
    }
    if (is_first)
        await_identities(source);
    ARRAY_EACH(struct nv_probe, probe, &source->probes)
        collect(source, probe, clock_monotonic_ns());
}

static struct erg_values *add_device(struct scan *scan, const struct nv_detail *detail,
                                     const struct nv_function_on_bus *function,
                                     const struct nv_names *names)
{
    struct found_device found = {
        .id = detail->id.text,
        .kind = "gpu",
        .name = names && *names->name ? names->name : NULL,
        .facts = function ? &function->facts : NULL,
        /* A GPU that belongs to another container or job is shown only on request. */
        .rank = detail->is_withheld ? RANK_DISPLAY : RANK_NUMBERED_GPU,
        .index = detail->is_slice ? -1 : detail->index,
        .traits =
            TRAIT_KNOWN_TO_DCGM |
            (detail->is_slice || detail->is_withheld || detail->is_refused ? TRAIT_UNNUMBERED : 0),
        .visibility_variables = "CUDA_VISIBLE_DEVICES",
        .generation = detail->slice.slot,
        .detail = detail,
        .detail_size = sizeof *detail,
    };
    struct erg_values *facts = scan_add_device(scan, &found);
    if (facts) {
        values_set_text(facts, METRIC_DRIVER, "nvidia");
        values_set_text(facts, METRIC_UUID, names && *names->uuid ? names->uuid : NULL);
    }
    return facts;
}

static void add_slices(struct scan *scan, const struct nv_identity *identity,
                       struct nv_detail detail)
{
    struct os_name parent = detail.id;
    detail.is_slice = true;
    for (unsigned i = 0; i < identity->slice_count; i++) {
        detail.slice = identity->slices[i];
        text_format(detail.id.text, sizeof detail.id.text, "%s/mig%u.%u", parent.text,
                    detail.slice.gpu_instance, detail.slice.compute_instance);
        struct erg_values *facts = add_device(scan, &detail, NULL, &detail.slice.names);
        if (facts)
            values_set_text(facts, METRIC_PART_OF, parent.text);
    }
}

static void add_probed_gpu(const struct nvidia_source *source, const struct nv_identity *identity,
                           int index, struct scan *scan)
{
    const struct nv_function_on_bus *function = nv_bus_find(&source->bus, identity->address.text);
    struct nv_detail detail = {.nvml = source->nvml,
                               .id = function ? function->address : identity->address,
                               .address = identity->address,
                               .index = index};
    if (!*detail.id.text)
        text_format(detail.id.text, sizeof detail.id.text, "nvidia%d", index);
    if (function)
        detail.sysfs_path = function->path;
    add_device(scan, &detail, function, &identity->names);
    add_slices(scan, identity, detail);
}

static bool is_among_identified(const struct nvidia_source *source,
                                const struct nv_function_on_bus *gpu)
{
    ARRAY_EACH(const struct nv_probe, probe, &source->probes) {
        if (probe->is_identified && nv_bus_find(&source->bus, probe->identity.address.text) == gpu)
            return true;
    }
    return false;
}

/* Those that sleep, hang or are lost, or that NVML hides. It numbers GPUs in the bus's order. */
static void add_other_gpus(const struct nvidia_source *source, bool all_are_identified,
                           struct scan *scan)
{
    const struct nv_bus *bus = &source->bus;
    bool library_has_all = !source->probes.count || source->probes.count == bus->gpus.count;
    ARRAY_EACH(const struct nv_function_on_bus, gpu, &bus->gpus) {
        if (is_among_identified(source, gpu))
            continue;
        struct nv_detail detail = {.nvml = source->nvml,
                                   .id = gpu->address,
                                   .address = gpu->address,
                                   .sysfs_path = gpu->path,
                                   .index = library_has_all ? (int)(gpu - bus->gpus.items) : -1,
                                   .is_withheld = all_are_identified};
        detail.is_refused = source->probes.count == bus->gpus.count &&
                            source->probes.items[detail.index].is_refused;
        add_device(scan, &detail, gpu, NULL);
    }
}

static void add_gpus(const struct nvidia_source *source, struct scan *scan)
{
    bool all_are_identified = source->has_asked && !source->has_failed;
    ARRAY_EACH(const struct nv_probe, probe, &source->probes) {
        int index = (int)(probe - source->probes.items);
        all_are_identified &= probe->is_identified;
        if (probe->is_identified || !source->bus.gpus.count)
            add_probed_gpu(source, &probe->identity, index, scan);
    }
    add_other_gpus(source, all_are_identified, scan);
}

static void explain_library(struct nvidia_source *source, struct scan *scan)
{
    struct missing_reading missing = nvml_explain_failure(source->nvml, &scan->arena);
    missing_add(&scan->missing, &scan->arena, &missing);
}

static void scan_source(void *opaque, struct scan *scan)
{
    struct nvidia_source *source = opaque;
    let_go(source);
    if (nv_bus_refresh(&source->bus)) {
        forget_answers(source);
        source->is_stub = !source->bus.has_driver && nvml_is_stub(source->nvml);
    }
    if (!source->bus.has_driver) {
        missing_add(&scan->missing, &scan->arena, &source->bus.absence);
        if (source->is_stub)
            explain_library(source, scan);
        return;
    }
    refresh_identities(source);
    add_gpus(source, scan);
    /* Where there are GPUs, each says it. */
    if (source->has_failed && !scan->devices.count)
        explain_library(source, scan);
}

const struct source NVIDIA_SOURCE = {
    .name = "nvidia",
    .size = sizeof(struct nvidia_source),
    .device_size = sizeof(struct nv_device),
    .files.nodes = {{"nvidia", NVIDIA_MAJOR, 0}}, /* A capture has nvidiactl as nvidia255. */
    .files.granted_nodes = {"/dev/nvidia[0-9]*", "/dev/nvidia-caps/*"},
    /* A module that was built on the machine says by whom. */
    .files.private_lines = {{"/proc/driver/nvidia/version", .ends_at_address = true},
                            {"/proc/driver/nvidia/gpus/*/information", .lines = {"GPU UUID"}}},
    .is_default = os_is_linux,
    .open = open_source,
    .scan = scan_source,
    .close = close_source,
    .read_device = nv_device_read,
    .close_device = nv_device_close,
};
