#include "cli/tui/state/host_tally.h"

#include <math.h>

#include "monitor/shares/holding.h"
#include "sources/brands.h"

static const double LEAST_WORKING_LOAD = 0.02;
/* A driver keeps less than this for itself, so more is some process's that cannot be seen. */
static const double MOST_UNHELD_BYTES = 512 << 20;

/* Of one that has no figures, as in Prometheus, nothing says that it does not. */
static bool holds(const struct erg_values *client)
{
    if (values_flag(client, METRIC_ENDED))
        return false;
    double load = values_number(client, METRIC_BUSY);
    return client_holds(client) || load > 0 ||
           (isnan(load) && !values_has(client, METRIC_MEMORY_RESIDENT));
}

static double load_of(const struct erg_device *device)
{
    return device->state == STATE_ASLEEP ? 0 : values_number(&device->values, METRIC_BUSY);
}

static enum gpu_use use_of(const struct erg_device *device, bool has_holder)
{
    if (device->state == STATE_STALE || device->state == STATE_LOST)
        return GPU_UNKNOWN;
    double load = load_of(device);
    if (load >= LEAST_WORKING_LOAD)
        return GPU_IN_USE;
    bool knows_load = !isnan(load) && device->busy_method != BUSY_FROM_VISIBLE_CLIENTS;
    double used_bytes = device->traits & TRAIT_OWN_MEMORY
                            ? values_get(&device->values, METRIC_MEMORY_USED, device->main_pool)
                            : NAN;
    if (has_holder || used_bytes > MOST_UNHELD_BYTES)
        return knows_load ? GPU_IDLE : GPU_IN_USE;
    return knows_load || !isnan(used_bytes) ? GPU_FREE : GPU_UNKNOWN;
}

static const char *job_of(const struct erg_values *client, struct arena *arena)
{
    const char *job = values_text(client, METRIC_JOB);
    const char *space = values_text(client, METRIC_POD_NAMESPACE);
    const char *pod = values_text(client, METRIC_POD_NAME);
    if (job)
        return job;
    return space && pod ? arena_format(arena, "%s/%s", space, pod)
                        : values_text(client, METRIC_POD);
}

static void add_part(struct whole_gpu *gpu, const struct erg_device *part, struct arena *arena)
{
    size_t count_before = gpu->holders.count;
    ARRAY_EACH(const struct erg_client, client, &part->clients) {
        const struct erg_values *values = &client->values;
        if (holds(values))
            ARENA_APPEND(arena, &gpu->holders,
                         &(struct gpu_holder){values_text(values, METRIC_USER),
                                              job_of(values, arena),
                                              values_text(values, METRIC_NAME)});
    }
    enum gpu_use use = use_of(part, gpu->holders.count > count_before);
    gpu->use = use > gpu->use ? use : gpu->use;
}

static bool is_whole_gpu(const struct erg_snapshot *sample, const struct erg_device *device)
{
    const struct erg_device *parent = snapshot_find_device(sample, device->part_of);
    return device->kind == DEVICE_KIND_GPU && device_is_accelerator(device) &&
           !device_is_node_sensor(device) && !(parent && parent->kind == DEVICE_KIND_GPU);
}

whole_gpus whole_gpus_of(struct erg_snapshot *sample)
{
    struct arena *arena = &sample->arena;
    whole_gpus gpus = {0};
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (!is_whole_gpu(sample, device))
            continue;
        const struct erg_values *values = &device->values;
        struct whole_gpu gpu = {
            .name = values_text(values, METRIC_NAME),
            .has_hidden_load = device->busy_method == BUSY_FROM_VISIBLE_CLIENTS,
            .load = load_of(device),
            .used_bytes = values_get(values, METRIC_MEMORY_USED, device->main_pool),
            .total_bytes = values_get(values, METRIC_MEMORY_TOTAL, device->main_pool),
            .power_w = values_number(values, METRIC_POWER)};
        gpu.model = gpu.name ? name_without_brand(gpu.name) : NULL;
        ARRAY_EACH(const struct erg_device, part, &sample->devices) {
            if (part == device || (part->part_of && text_equal(part->part_of, device->id)))
                add_part(&gpu, part, arena);
        }
        if (gpu.use >= GPU_IDLE && !gpu.holders.count)
            ARENA_PUSH(arena, &gpu.holders);
        ARENA_APPEND(arena, &gpus, &gpu);
    }
    return gpus;
}

void partial_sum_add(struct partial_sum *sum, double part, bool is_lower_bound)
{
    sum->lacks_part |= isnan(part) || is_lower_bound;
    if (isnan(part))
        return;
    sum->value += part;
    sum->has_part = true;
}

static void add_name(text_list *names, struct arena *arena, const char *name)
{
    if (name && !(names->count && text_equal(names->items[names->count - 1], name)))
        ARENA_APPEND(arena, names, &name);
}

void tally_add_gpu(struct host_tally *tally, const struct whole_gpu *gpu, struct arena *arena)
{
    tally->gpu_count++;
    tally->use_counts[gpu->use]++;
    add_name(&tally->models, arena, gpu->model);
    partial_sum_add(&tally->load, gpu->load, gpu->has_hidden_load);
    partial_sum_add(&tally->used_bytes, gpu->used_bytes, false);
    partial_sum_add(&tally->total_bytes, gpu->total_bytes, false);
}

void tally_add_holder(struct host_tally *tally, const struct gpu_holder *holder,
                      struct arena *arena)
{
    add_name(&tally->users, arena, holder->user);
    add_name(&tally->jobs, arena, holder->job);
}
