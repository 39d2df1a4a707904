/* Keeps what a comparison needs of each result. */
#include <math.h>

#include "analysis/compare/internal.h"

enum {
    MOST_LOSSES = 20
};

struct contender *comparison_add_contender(struct comparison *comparison, const char *label)
{
    struct contender *contender = &comparison->contenders[comparison->count++];
    contender->label = label;
    return contender;
}

/* Each container has its own host name, so that counts only where no UUID tells the machine. */
static struct short_text identify(const struct device_result *device, bool has_uuids)
{
    if (device->uuid)
        return short_text("%.200s", device->uuid);
    return short_text("%.150s %.150s %.150s", device->id, device->name ? device->name : "",
                      device->host && !has_uuids ? device->host : "");
}

static struct compared_device *know_device(struct contender *contender, struct arena *arena,
                                           const struct device_result *device, const char *identity)
{
    struct compared_device *known =
        index_get(&contender->devices_by_identity, arena, identity, sizeof *known);
    if (!known)
        return NULL;
    if (!known->identity && ARENA_APPEND(arena, &contender->devices, &known))
        *known = (struct compared_device){.identity = arena_copy(arena, identity),
                                          .id = arena_copy(arena, device->id),
                                          .name = arena_copy(arena, device->name),
                                          .kind = device->kind};
    if (!known->domains)
        known->domains = arena_copy(arena, device->domains);
    if (!known->shared_with)
        known->shared_with = arena_copy(arena, device->shared_with);
    known->crowded_count += device->others_cpus > 0;
    if (!known->cause && device->is_missing)
        known->cause =
            arena_copy(arena, device->cause ? device->cause : "it gave no energy or power");
    return known;
}

static double gap_doubt_j(const struct device_result *device, double duration_s)
{
    if (!device->in_total || !device->is_missing)
        return 0;
    if (!isnan(device->figures.uncertainty_j))
        return device->figures.uncertainty_j;
    return fmax(device->figures.energy_j * device->unmeasured_s / duration_s, 0);
}

static void add_devices(struct contender *contender, struct arena *arena, struct entry *entry,
                        const struct result *result)
{
    bool has_uuids = false;
    ARRAY_EACH(const struct device_result, device, &result->devices)
        has_uuids |= device->uuid != NULL;
    entry->took_every_gpu = result->is_of_run;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        struct device_use use = {
            know_device(contender, arena, device, identify(device, has_uuids).text),
            device->figures.energy_j,
            device->figures.command_energy_j,
            device->figures.command_uncertainty_j,
            device->in_total,
            device->is_used && device->kind != DEVICE_KIND_CPU,
            device->is_missing && !device->in_total};
        if (use.device)
            ARENA_APPEND(arena, &entry->uses, &use);
        entry->took_every_gpu &= !use.is_used;
        entry->gap_doubt_j += gap_doubt_j(device, result->duration_s);
        entry->is_unresolved |=
            device->in_total && result->duration_s < 2 * device->sensor_period_s;
    }
}

/* The runs of a job's ranks overlap, and so tell nothing of its scatter. */
static bool has_repetitions(const struct result *result)
{
    bool are_known = result->repetitions > 1 && result_is_of_one_rank(result);
    ARRAY_EACH(const struct run_result, run, &result->runs)
        are_known &= run->duration_s > 0 && (run->energy_j >= 0 || isnan(result->total.energy_j));
    return are_known;
}

static void add_trial(struct arena *arena, struct entry *entry, double energy_j, double duration_s)
{
    ARENA_APPEND(arena, &entry->trials,
                 &(struct trial){{[MEASURE_ENERGY] = energy_j, [MEASURE_TIME] = duration_s}});
}

static void add_faults(struct contender *contender, struct arena *arena,
                       const struct result *result)
{
    if (!contender->exit_status && result->exit_status > 0)
        contender->exit_status = result->exit_status;
    contender->has_lost_run |= result->missing_ranks.count > 0;
    ARRAY_EACH(const struct run_result, run, &result->runs)
        contender->has_lost_run |= run->is_cut_short;
    ARRAY_EACH(const char *const, loss, &result->losses) {
        if (contender->losses.count < MOST_LOSSES &&
            !ARRAY_FIND(&contender->losses, loss, order_texts))
            text_list_add(&contender->losses, arena, *loss);
    }
}

void comparison_add_result(struct comparison *comparison, struct contender *contender,
                           const struct result *result)
{
    struct arena *arena = &comparison->arena;
    struct entry *entry = ARENA_PUSH(arena, &contender->entries);
    if (!entry)
        return;
    *entry = (struct entry){.turn = comparison->entry_count++,
                            .repetitions = result->repetitions,
                            .energy_j = result->total.energy_j,
                            .uncertainty_j = fmax(result->total.uncertainty_j, 0)};
    add_devices(contender, arena, entry, result);
    if (has_repetitions(result)) {
        ARRAY_EACH(const struct run_result, run, &result->runs)
            add_trial(arena, entry, run->energy_j, run->duration_s);
    } else {
        add_trial(arena, entry, result->total.energy_j, result->duration_s);
    }
    add_faults(contender, arena, result);
    contender_add_regions(contender, arena, &result->regions);
    contender->is_simulated |= result->is_simulated;
}

void comparison_release(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        index_release(&comparison->contenders[i].devices_by_identity);
        index_release(&comparison->contenders[i].regions_by_key);
    }
    arena_release(&comparison->arena);
}
