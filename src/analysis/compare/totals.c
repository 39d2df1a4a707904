/* Makes the contenders' totals alike in what they cover, or finds that they cannot be. */
#include <math.h>

#include "analysis/compare/internal.h"

/* Past this ratio of the energy, the doubt from gaps leaves nothing worth comparing. */
static const double MOST_GAP_DOUBT = 0.05;

static bool is_gpu(const struct device_use *use)
{
    return use->device->kind != DEVICE_KIND_CPU;
}

static bool is_taken(const struct device_use *use)
{
    return use->in_total || use->is_missing;
}

/* Indexes the GPUs of the results in which the command was seen using one. */
static void find_chosen_gpus(struct comparison *comparison, struct index *chosen)
{
    for (size_t i = 0; i < comparison->count; i++) {
        ARRAY_EACH(const struct entry, entry, &comparison->contenders[i].entries) {
            ARRAY_EACH(const struct device_use, use, &entry->uses) {
                if (!entry->took_every_gpu && is_gpu(use) && (is_taken(use) || use->is_used))
                    index_get(chosen, &comparison->arena, use->device->identity, 1);
            }
        }
    }
}

/* A run that was not seen on a GPU has all of the machine's in its total, and the others do not. */
static bool narrow(struct entry *entry, const struct index *chosen)
{
    bool is_same_machine = false, has_dropped = false;
    ARRAY_EACH(const struct device_use, use, &entry->uses)
        is_same_machine |= index_find(chosen, use->device->identity) != NULL;
    if (!entry->took_every_gpu || !is_same_machine)
        return false;
    ARRAY_EACH(struct device_use, use, &entry->uses) {
        if (!is_gpu(use) || !is_taken(use) || index_find(chosen, use->device->identity))
            continue;
        entry->energy_j -= use->in_total ? use->energy_j : 0;
        use->in_total = use->is_missing = false;
        has_dropped = true;
    }
    return has_dropped;
}

/* The repetitions of a result keep their scatter, around the energy that now counts. */
static void add_trials(struct contender *contender, struct arena *arena, const struct entry *entry)
{
    double mean_j = 0;
    ARRAY_EACH(const struct trial, trial, &entry->trials)
        mean_j += trial->figures[MEASURE_ENERGY] / (double)entry->trials.count;
    ARRAY_EACH(const struct trial, trial, &entry->trials) {
        struct trial scaled = *trial;
        scaled.figures[MEASURE_ENERGY] *= mean_j > 0 ? entry->energy_j / mean_j : 1;
        scaled.figures[MEASURE_POWER] =
            scaled.figures[MEASURE_ENERGY] / scaled.figures[MEASURE_TIME];
        ARENA_APPEND(arena, &contender->trials, &scaled);
    }
    contender->run_count += entry->repetitions;
}

static void find_means(struct contender *contender)
{
    double *means = contender->means;
    ARRAY_EACH(const struct trial, trial, &contender->trials) {
        for (enum measure measure = 0; measure < MEASURE_POWER; measure++)
            means[measure] += trial->figures[measure] / (double)contender->trials.count;
    }
    means[MEASURE_POWER] = means[MEASURE_ENERGY] / means[MEASURE_TIME];
}

static bool lacks_used_gpu(const struct contender *contender)
{
    ARRAY_EACH(const struct entry, entry, &contender->entries) {
        ARRAY_EACH(const struct device_use, use, &entry->uses) {
            if (use->is_used && use->is_missing)
                return true;
        }
    }
    return false;
}

/* A gap, and a run that is too short for its sensor, err the same way each time. */
static void find_doubts(struct contender *contender)
{
    double random_j2 = 0, systematic_j = 0, gaps_j = 0, mean_j = contender->means[MEASURE_ENERGY];
    ARRAY_EACH(const struct entry, entry, &contender->entries) {
        double weight = (double)entry->trials.count / (double)contender->trials.count;
        random_j2 += pow(weight * entry->uncertainty_j, 2);
        systematic_j += weight * (entry->is_unresolved ? entry->uncertainty_j : entry->gap_doubt_j);
        gaps_j += weight * entry->gap_doubt_j;
        contender->is_unresolved |= entry->is_unresolved;
        ARRAY_EACH(const struct device_use, use, &entry->uses)
            use->device->counted_j += use->in_total ? weight * use->energy_j : 0;
    }
    contender->random_doubt = sqrt(random_j2) / mean_j;
    contender->systematic_doubt = systematic_j / mean_j;
    if (!(mean_j > 0))
        contender->obstacle = OBSTACLE_UNMEASURED;
    else if (lacks_used_gpu(contender))
        contender->obstacle = OBSTACLE_UNMEASURED_GPU;
    else if (contender->has_lost_run)
        contender->obstacle = OBSTACLE_LOST_RUN;
    else if (gaps_j > MOST_GAP_DOUBT * mean_j && !contender->is_unresolved)
        contender->obstacle = OBSTACLE_GAPS;
}

/* What must be the same in two totals, even where they are of different machines. */
struct reach {
    bool has_cpu;
    size_t missing_count;
};

static struct reach reach_of(const struct entry *entry)
{
    struct reach reach = {0};
    ARRAY_EACH(const struct device_use, use, &entry->uses) {
        reach.has_cpu |= use->in_total && !is_gpu(use);
        reach.missing_count += use->is_missing;
    }
    ARRAY_EACH(const struct device_use, use, &entry->uses)
        reach.missing_count -= use->is_missing && !is_gpu(use) && !reach.has_cpu;
    return reach;
}

static bool has_other_domains(const struct compared_device *device, const struct contender *other)
{
    const struct compared_device *same = index_find(&other->devices_by_identity, device->identity);
    return same && same->counted_j > 0 && device->counted_j > 0 && same->domains &&
           device->domains && !text_equal(same->domains, device->domains);
}

static bool has_other_sensors(const struct contender *contender, const struct contender *first)
{
    struct reach wanted = reach_of(first->entries.items);
    ARRAY_EACH(const struct entry, entry, &contender->entries) {
        struct reach reach = reach_of(entry);
        if (reach.has_cpu != wanted.has_cpu || reach.missing_count != wanted.missing_count)
            return true;
    }
    ARRAY_EACH(struct compared_device *const, device, &contender->devices) {
        if (has_other_domains(*device, first))
            return true;
    }
    return false;
}

double contender_foreign_ratio(const struct contender *contender, const struct contender *other)
{
    double foreign_j = 0;
    ARRAY_EACH(struct compared_device *const, device, &contender->devices) {
        const struct compared_device *same =
            index_find(&other->devices_by_identity, (*device)->identity);
        foreign_j += same && same->counted_j > 0 ? 0 : (*device)->counted_j;
    }
    return foreign_j / contender->means[MEASURE_ENERGY];
}

void comparison_add_up(struct comparison *comparison)
{
    struct index chosen = {0};
    find_chosen_gpus(comparison, &chosen);
    const struct contender *first = comparison->contenders;
    for (size_t i = 0; i < comparison->count; i++) {
        struct contender *contender = &comparison->contenders[i];
        ARRAY_EACH(struct entry, entry, &contender->entries) {
            contender->was_narrowed |= narrow(entry, &chosen);
            add_trials(contender, &comparison->arena, entry);
        }
        find_means(contender);
        find_doubts(contender);
        if (!contender->obstacle && !first->obstacle && has_other_sensors(contender, first))
            contender->obstacle = OBSTACLE_OTHER_SENSORS;
    }
    index_release(&chosen);
}
