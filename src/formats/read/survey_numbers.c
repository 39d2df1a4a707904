/*
 * A script may set CUDA_VISIBLE_DEVICES itself, and then its GPUs' numbers are not the machine's.
 * So a GPU that only its number has told is checked against the recording.
 */
#include <math.h>

#include "formats/read/survey.h"

/* A GPU's power follows kernels from this correlation on, and is told from another by the gap. */
static const double LEAST_CORRELATION = 0.4;
static const double LEAST_CORRELATION_GAP = 0.25;
/* In standard errors. It is high, as the best of many lags is taken. */
static const double LEAST_SIGNIFICANCE = 4;
/* Others may add to a GPU's load, but it cannot be far below that of the timeline's kernels. */
static const double TOLERATED_MISSING_LOAD = 0.1;
static const double TELLING_MISSING_LOAD = 0.3;
static const double ALIKE_POWER_RATIO = 0.1;

static bool is_better_somehow(const struct gpu_evidence *a, const struct gpu_evidence *b)
{
    if (a->missing_load < TOLERATED_MISSING_LOAD && b->missing_load > TELLING_MISSING_LOAD)
        return true;
    double significance = (atanh(fmin(a->correlation, 0.99)) - atanh(fmin(b->correlation, 0.99))) *
                          sqrt(fmin(a->reading_count, b->reading_count) / 2);
    return a->correlation >= LEAST_CORRELATION &&
           a->correlation - b->correlation >= LEAST_CORRELATION_GAP &&
           significance >= LEAST_SIGNIFICANCE;
}

static const struct gpu_evidence *evidence_of(const struct timeline_gpu *gpu, const char *id)
{
    ARRAY_EACH(const struct candidate_gpu, candidate, &gpu->candidates) {
        if (candidate->gpu->id == id)
            return &candidate->evidence;
    }
    return NULL;
}

static bool is_better(const struct gpu_evidence *a, const struct gpu_evidence *b)
{
    return a && b && is_better_somehow(a, b) && !is_better_somehow(b, a);
}

/*
 * Two GPUs of a process are never one. And ranks work in step, so one whose GPU is disturbed may
 * look more like the GPU of another, which that has a better right to.
 */
static bool is_taken(const struct survey *survey, const struct recording *timeline,
                     const struct timeline_gpu *gpu, const char *id)
{
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        if ((*each)->power != timeline->power)
            continue;
        ARRAY_EACH(const struct timeline_gpu, other, &(*each)->timeline_gpus) {
            if (other == gpu || other->target != id)
                continue;
            bool is_of_process = other->label.pid == gpu->label.pid;
            if (is_of_process ? *each == timeline && !other->is_by_number
                              : is_better(evidence_of(other, id), evidence_of(other, gpu->target)))
                return true;
        }
    }
    return false;
}

static bool is_best(const struct timeline_gpu *gpu, const struct candidate_gpu *candidate)
{
    ARRAY_EACH(const struct candidate_gpu, rival, &gpu->candidates) {
        if (rival != candidate && !rival->is_taken &&
            !is_better(&candidate->evidence, &rival->evidence))
            return false;
    }
    return true;
}

static void choose(const struct survey *survey, const struct recording *timeline,
                   struct timeline_gpu *gpu)
{
    ARRAY_EACH(struct candidate_gpu, candidate, &gpu->candidates)
        candidate->is_taken = is_taken(survey, timeline, gpu, candidate->gpu->id);
    const char *numbered = gpu->target;
    ARRAY_EACH(const struct candidate_gpu, candidate, &gpu->candidates) {
        if (candidate->is_taken)
            continue;
        gpu->has_odd_number |= is_better(&candidate->evidence, evidence_of(gpu, numbered));
        if (!is_best(gpu, candidate))
            continue;
        gpu->target = candidate->gpu->id;
        gpu->is_by_number = false;
        gpu->has_odd_number |= gpu->target != numbered;
    }
}

/* The second round is for a GPU that the choice for another has left with one candidate. */
void survey_choose_gpus(struct survey *survey, struct recording *timeline)
{
    for (int round = 0; round < 2; round++) {
        ARRAY_EACH(struct timeline_gpu, gpu, &timeline->timeline_gpus) {
            if (gpu->is_by_number)
                choose(survey, timeline, gpu);
        }
    }
}

/* It does no harm to mistake one for another that works in step with it, at the same power. */
static bool may_be_mistaken(const struct gpu_evidence *own, const struct gpu_evidence *other)
{
    return own && other && !is_better(own, other) &&
           !(own->correlation >= LEAST_CORRELATION &&
             fabs(own->mean_w - other->mean_w) <= ALIKE_POWER_RATIO * own->mean_w);
}

/* Whoever sets the variable for `run` has told the order. Without that, it needs evidence. */
static bool may_be_swapped(const struct recording *timeline, const struct timeline_gpu *gpu)
{
    if (!gpu->is_by_number || !gpu->candidates.count ||
        !isnan(gpu->candidates.items->gpu->visible_index))
        return false;
    ARRAY_EACH(const struct timeline_gpu, other, &timeline->timeline_gpus) {
        if (other != gpu && other->is_by_number && other->label.pid == gpu->label.pid &&
            may_be_mistaken(evidence_of(gpu, gpu->target), evidence_of(gpu, other->target)))
            return true;
    }
    return false;
}

/* Where one number is odd, another that fits does so by chance. */
static bool has_odd_number(const struct survey *survey, const struct recording *power)
{
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        ARRAY_EACH(const struct timeline_gpu, gpu, &(*each)->timeline_gpus) {
            if ((*each)->power == power && gpu->has_odd_number)
                return true;
        }
    }
    return false;
}

void survey_check_numbers(struct survey *survey, struct recording *timeline)
{
    bool is_in_doubt = has_odd_number(survey, timeline->power);
    ARRAY_EACH(const struct timeline_gpu, gpu, &timeline->timeline_gpus)
        is_in_doubt |= may_be_swapped(timeline, gpu);
    ARRAY_EACH(struct timeline_gpu, gpu, &timeline->timeline_gpus) {
        if (is_in_doubt && gpu->is_by_number)
            gpu->target = MARK_ON_SOME_GPU;
    }
}
