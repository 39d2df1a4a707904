/*
 * Finds which GPU of a recording of power is the one that a timeline knows by a number. Its UUID or
 * address decides first, then the one GPU that is best tied to its process, and last the number.
 */
#include <math.h>
#include <strings.h>

#include "formats/read/survey.h"
#include "sources/brands.h"

/* These keep the searches short. A process beyond them counts as not seen. */
enum {
    MOST_GPUS = 128,
    MOST_PROCESSES = 1024
};

static struct surveyed_gpu *list_gpu(struct arena *arena, struct recording *recording,
                                     const struct erg_device *device)
{
    struct surveyed_gpu *known = ARRAY_FIND(&recording->gpus, &device->id, order_texts);
    if (known || recording->gpus.count == MOST_GPUS)
        return known;
    const struct erg_values *values = &device->values;
    struct surveyed_gpu gpu = {arena_copy(arena, device->id),
                               arena_copy(arena, values_text(values, METRIC_UUID)),
                               arena_copy(arena, values_text(values, METRIC_DRIVER)),
                               .visible_index = values_number(values, METRIC_VISIBLE_INDEX)};
    return ARENA_APPEND(arena, &recording->gpus, &gpu);
}

void survey_add_gpus(struct arena *arena, struct recording *recording,
                     const struct erg_snapshot *sample)
{
    ARRAY_EACH(const struct erg_device, device, &sample->devices) {
        if (device->kind != DEVICE_KIND_GPU || !device_is_accelerator(device) ||
            device_is_node_sensor(device))
            continue;
        struct surveyed_gpu *gpu = list_gpu(arena, recording, device);
        if (!gpu)
            continue;
        gpu->is_used |= device->role == ROLE_USED;
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            double pid = values_number(&client->values, METRIC_PID);
            if (!(pid >= 1 && pid <= INT32_MAX))
                continue;
            struct surveyed_process *process =
                ARRAY_FIND(&gpu->processes, &(int){(int)pid}, order_ints);
            if (!process && gpu->processes.count < MOST_PROCESSES)
                process = ARENA_PUSH(arena, &gpu->processes);
            if (process)
                *process = (struct surveyed_process){
                    (int)pid,
                    process->has_worked || values_number(&client->values, METRIC_BUSY) > 0};
        }
    }
}

bool survey_sees_process(const struct recording *power, const struct recording *timeline)
{
    ARRAY_EACH(const struct timeline_gpu, wanted, &timeline->timeline_gpus) {
        ARRAY_EACH(const struct surveyed_gpu, gpu, &power->gpus) {
            if (ARRAY_FIND(&gpu->processes, &wanted->label.pid, order_ints))
                return true;
        }
    }
    return false;
}

/* How well the recording ties a GPU to a process. */
enum tie {
    TIE_NONE,
    TIE_VISIBLE,
    TIE_USED_BY_COMMAND,
    TIE_HELD,
    TIE_WORKED_ON
};

static enum tie tie_of(const struct surveyed_gpu *gpu, int pid)
{
    const struct surveyed_process *process = ARRAY_FIND(&gpu->processes, &pid, order_ints);
    if (process)
        return process->has_worked ? TIE_WORKED_ON : TIE_HELD;
    if (gpu->is_used)
        return TIE_USED_BY_COMMAND;
    return isnan(gpu->visible_index) ? TIE_NONE : TIE_VISIBLE;
}

/* The GPUs with the best tie to a process. */
struct candidates {
    enum tie tie;
    size_t count;
    const struct surveyed_gpu *first;
};

static struct candidates find_candidates(const struct recording *power, int pid)
{
    struct candidates best = {0};
    ARRAY_EACH(const struct surveyed_gpu, gpu, &power->gpus) {
        enum tie tie = tie_of(gpu, pid);
        if (!best.count || tie > best.tie)
            best = (struct candidates){tie, 0, gpu};
        best.count += tie == best.tie;
    }
    return best;
}

/* As a runtime numbers them: by a variable such as CUDA_VISIBLE_DEVICES, or else by address. */
static double ordinal_of(const struct recording *power, const struct surveyed_gpu *gpu)
{
    double before = 0;
    ARRAY_EACH(const struct surveyed_gpu, other, &power->gpus) {
        if (!text_equal(other->driver, gpu->driver))
            continue;
        if (!isnan(other->visible_index))
            return gpu->visible_index;
        before += other < gpu;
    }
    return before;
}

static const struct surveyed_gpu *find_by_ordinal(const struct recording *power,
                                                  struct gpu_label label, enum tie least_tie)
{
    const struct surveyed_gpu *found = NULL;
    ARRAY_EACH(const struct surveyed_gpu, gpu, &power->gpus) {
        if (tie_of(gpu, label.pid) < least_tie || ordinal_of(power, gpu) != label.ordinal)
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

static const struct surveyed_gpu *find_by_identity(const struct recording *power,
                                                   const char *identity)
{
    ARRAY_EACH(const struct surveyed_gpu, gpu, &power->gpus) {
        if (!strcasecmp(gpu->id, identity) ||
            (gpu->uuid &&
             !strcasecmp(uuid_without_prefix(gpu->uuid), uuid_without_prefix(identity))))
            return gpu;
    }
    return NULL;
}

static size_t count_gpus_of(const struct recording *timeline, int pid)
{
    size_t count = 0;
    ARRAY_EACH(const struct timeline_gpu, gpu, &timeline->timeline_gpus)
        count += gpu->label.pid == pid;
    return count;
}

/* A launcher may show each rank one GPU, which all of them then call 0. */
static bool may_be_renumbered(const struct recording *timeline, struct gpu_label label,
                              struct candidates candidates)
{
    int rank = timeline->header.rank;
    return candidates.tie < TIE_HELD && rank > 0 && !label.ordinal &&
           (size_t)rank % candidates.count;
}

void survey_find_gpu(struct arena *arena, const struct recording *power,
                     const struct recording *timeline, struct timeline_gpu *wanted)
{
    struct gpu_label label = wanted->label;
    const struct surveyed_gpu *gpu =
        label.identity ? find_by_identity(power, label.identity) : NULL;
    struct candidates candidates = find_candidates(power, label.pid);
    size_t used_count = count_gpus_of(timeline, label.pid);
    if (!gpu && used_count == 1 && candidates.count == 1)
        gpu = candidates.first;
    if (!gpu && candidates.count && !may_be_renumbered(timeline, label, candidates)) {
        /* A little work on a second GPU may never have shown as load. */
        enum tie least_tie =
            used_count > 1 && candidates.tie == TIE_WORKED_ON ? TIE_HELD : candidates.tie;
        gpu = find_by_ordinal(power, label, least_tie);
        wanted->is_by_number = true;
        ARRAY_EACH(const struct surveyed_gpu, tied, &power->gpus) {
            if (tie_of(tied, label.pid) >= least_tie)
                ARENA_APPEND(arena, &wanted->candidates, &(struct candidate_gpu){.gpu = tied});
        }
        bool shows_all = wanted->candidates.count >= used_count;
        wanted->has_odd_number = !gpu && shows_all;
        if (!shows_all)
            wanted->candidates.count = 0;
    }
    wanted->target = gpu ? gpu->id : MARK_ON_SOME_GPU;
}
