/* Turns the totals of the regions into rows of the result. */
#include "analysis/internal.h"

/* A figure takes the name of the weakest method that more than this part of it comes from. */
static const double NEGLIGIBLE_RATIO = 0.05;
/* The edges of runs that follow each other add up to a little more than those of their union. */
static const double OVERLAP_RATIO = 1.02;

static double joules_of(const struct region_sum *sum)
{
    return sum->joules[FIT_MEASURED] + sum->joules[FIT_FITTED] + sum->joules[FIT_APPORTIONED];
}

static struct fit_energy energy_of(const struct region_sum *sum)
{
    double joules = joules_of(sum), negligible_j = NEGLIGIBLE_RATIO * joules;
    enum fit_method method = FIT_MEASURED;
    if (sum->joules[FIT_APPORTIONED] >= negligible_j)
        method = FIT_APPORTIONED;
    else if (joules - sum->joules[FIT_MEASURED] > negligible_j)
        method = FIT_FITTED;
    return (struct fit_energy){joules, sum->uncertainty_j, method};
}

/* How what the runs' fits gave becomes a part of what the device drew. */
struct scaling {
    double ratio;
    double repetitions;
    bool is_shared;
    bool is_cpu;
    double device_j;
};

/*
 * Each rank's fit gave all of a shared device to that rank's regions. In truth one rank may have
 * caused all that a GPU drew in its time, or none; on a CPU each has cores of its own.
 */
static struct region_sum scale(struct region_sum sum, const struct scaling *scaling)
{
    double fitted_j = fmin(joules_of(&sum) / scaling->repetitions, scaling->device_j);
    for (size_t i = 0; i < FIT_METHOD_COUNT; i++)
        sum.joules[i] *= scaling->ratio / scaling->repetitions;
    sum.uncertainty_j *= scaling->ratio / scaling->repetitions;
    sum.unmeasured_j *= scaling->ratio / scaling->repetitions;
    if (!scaling->is_shared)
        return sum;
    double joules = joules_of(&sum);
    double doubt_j = fmax(joules, scaling->is_cpu ? 0 : fitted_j - joules);
    return (struct region_sum){.joules[FIT_APPORTIONED] = joules,
                               .uncertainty_j = fmax(doubt_j, sum.uncertainty_j)};
}

/* Devices that run the same loop mislead the fit alike, so only errors of reading cancel. */
static void add_device_sum(struct region_sum *total, const struct region_sum *part)
{
    double independent_j = hypot(total->uncertainty_j, part->uncertainty_j);
    region_sum_add(total, part);
    if (energy_of(total).method == FIT_MEASURED)
        total->uncertainty_j = independent_j;
}

static void add_part(struct analysis *analysis, struct region_totals *region,
                     const struct device_result *device, const struct region_share *share)
{
    ARENA_APPEND(&analysis->arena, &region->result.parts,
                 &(struct region_part){device, energy_of(&share->inclusive)});
    region->sum.is_charged = true;
    add_device_sum(&region->sum.inclusive, &share->inclusive);
    add_device_sum(&region->sum.self, &share->self);
    region->sum.group_uncertainty_j += share->group_uncertainty_j;
}

static struct scaling find_scaling(const struct result *result,
                                   const struct device_regions *regions,
                                   const struct device_result *device)
{
    double drawn_j = device->figures.energy_j * result->repetitions;
    return (struct scaling){.ratio = fmin(drawn_j / regions->fitted_j, 1),
                            .repetitions = result->repetitions,
                            .is_shared =
                                regions->fitted_j > OVERLAP_RATIO * drawn_j || regions->is_shared,
                            .is_cpu = device->kind == DEVICE_KIND_CPU,
                            .device_j = device->figures.energy_j};
}

/* What no fit covered, such as the time of ranks without marks, is outside too. */
static void add_device(struct analysis *analysis, const struct device_regions *regions,
                       const struct device_result *device)
{
    struct scaling scaling = find_scaling(&analysis->result, regions, device);
    analysis->result.regions.has_shared_device |= scaling.is_shared;
    double rest_j = scaling.device_j - regions->fitted_j * scaling.ratio / scaling.repetitions;
    /* How long that took is not known, so the row has no mean power. */
    if (rest_j > NEGLIGIBLE_RATIO * scaling.device_j)
        analysis->regions.longest_outside_s = INFINITY;
    for (size_t i = 0; i < regions->shares.count || i == OUTSIDE_REGION; i++) {
        struct region_share share =
            i < regions->shares.count ? regions->shares.items[i] : (struct region_share){0};
        share.self = scale(share.self, &scaling);
        share.inclusive = scale(share.inclusive, &scaling);
        share.group_uncertainty_j = scaling.is_shared
                                        ? share.self.uncertainty_j
                                        : share.group_uncertainty_j / scaling.repetitions;
        if (i == OUTSIDE_REGION) {
            share.self.joules[FIT_MEASURED] += fmax(rest_j, 0);
            share.self.uncertainty_j =
                regions->shares.count ? share.self.uncertainty_j : device->figures.uncertainty_j;
            share.inclusive = share.self;
        }
        if (analysis->regions.regions.items[i]->kind == MARK_UNTRACED) {
            share.self.uncertainty_j += fmax(device->figures.uncertainty_j, 0);
            share.inclusive = share.self;
        }
        if (share.is_charged || i == OUTSIDE_REGION)
            add_part(analysis, analysis->regions.regions.items[i], device, &share);
    }
}

/* The result has the devices in the order of the nodes' totals. */
static void add_devices(struct analysis *analysis)
{
    const struct device_result *device = analysis->result.devices.items;
    ARRAY_EACH(struct node_totals *const, node, &analysis->nodes) {
        ARRAY_EACH(struct device_totals *const, totals, &(*node)->devices) {
            if (device->in_total)
                add_device(analysis, &(*totals)->regions, device);
            device++;
        }
    }
}

void region_fill_energy(struct region_totals *region)
{
    static const struct fit_energy unknown = {NAN, NAN, FIT_NO_METHOD};
    struct region_result *row = &region->result;
    row->energy = region->sum.is_charged ? energy_of(&region->sum.inclusive) : unknown;
    row->self = region->sum.is_charged ? energy_of(&region->sum.self) : unknown;
    row->mean_power_w =
        (row->energy.joules + region->sum.inclusive.unmeasured_j) / (row->time_s - region->ceded_s);
}

/* A module that is counted in its forward pass has no count in its backward one. */
static bool has_calls(const struct region_totals *region)
{
    return region->number != OUTSIDE_REGION && region->kind != MARK_UNTRACED &&
           (region->result.calls > 0 || !mark_kind_launches(region->kind));
}

/* Children come after their parents, so going backwards each is complete when it is added. */
static void fill_rows(struct analysis *analysis)
{
    struct result *result = &analysis->result;
    for (size_t i = analysis->regions.regions.count; i--;) {
        struct region_totals *totals = analysis->regions.regions.items[i];
        struct region_result *region = &totals->result;
        region->calls = has_calls(totals) ? region->calls / result->repetitions : NAN;
        region->self_time_s =
            totals->kind == MARK_UNTRACED ? NAN : region->self_time_s / result->repetitions;
        region->time_s += region->self_time_s;
        totals->self_ceded_s /= result->repetitions;
        totals->ceded_s += totals->self_ceded_s;
        if (region->parent) {
            region->parent->time_s += region->time_s;
            region_totals_of(region->parent)->ceded_s += totals->ceded_s;
        }
        region_fill_energy(totals);
        bool is_of_one_time = i != OUTSIDE_REGION ||
                              analysis->regions.longest_outside_s <
                                  (1 + NEGLIGIBLE_RATIO) * region->time_s * result->repetitions;
        region->mean_power_w = is_of_one_time ? region->mean_power_w : NAN;
        bool is_listed =
            (i != OUTSIDE_REGION && totals->kind != MARK_UNTRACED) || region->parts.count;
        if (is_listed)
            ARENA_APPEND(&analysis->arena, &result->regions.rows,
                         &(struct region_result *){region});
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct region_totals *a = *(struct region_totals *const *)first;
    const struct region_totals *b = *(struct region_totals *const *)second;
    int order = ORDER_OF(fmax(b->result.energy.joules, -1), fmax(a->result.energy.joules, -1));
    if (!order)
        order = ORDER_OF(b->result.time_s, a->result.time_s);
    return order ? order : ORDER_OF(a->number, b->number);
}

void regions_sort_rows(struct regions_result *regions)
{
    ARRAY_SORT(&regions->rows, compare_rows);
}

static void link_tree(struct regions_result *regions)
{
    for (size_t i = regions->rows.count; i--;) {
        struct region_result *region = regions->rows.items[i];
        struct region_result **first =
            region->parent ? &region->parent->first_child : &regions->first_outermost;
        region->next_sibling = *first;
        *first = region;
    }
}

static void number_groups(struct analysis *analysis)
{
    struct regions_result *regions = &analysis->result.regions;
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        struct region_totals *region = region_totals_of(*row);
        struct region_result *first = &region_group_of(region)->result;
        if (region->grouped_with && !first->group && ARENA_PUSH(&analysis->arena, &regions->groups))
            first->group = (int)regions->groups.count;
        region->result.group = first->group;
    }
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        if (!(*row)->group)
            continue;
        struct region_group *group = &regions->groups.items[(*row)->group - 1];
        group->energy_j += fmax((*row)->self.joules, 0);
        group->uncertainty_j += region_totals_of(*row)->sum.group_uncertainty_j;
        group->member_count++;
    }
}

static enum gpu_activity activity_of(const struct region_totals *region)
{
    if (!mark_kind_is_gpu_work(region->kind))
        return ACTIVITY_COUNT;
    if (region->kind == MARK_COPY)
        return ACTIVITY_COPYING;
    return region->result.communicates ? ACTIVITY_COMMUNICATING : ACTIVITY_COMPUTING;
}

/* The rows add up to the devices' energy, so no sum is less certain than all the other rows are. */
static void add_up_activities(struct analysis *analysis)
{
    struct region_totals sums[ACTIVITY_COUNT + 1] = {0};
    double all_uncertainty_j = 0;
    ARRAY_EACH(struct region_totals *const, region, &analysis->regions.regions) {
        struct region_totals *sum = &sums[activity_of(*region)];
        sum->sum.is_charged |= (*region)->sum.is_charged;
        sum->result.time_s += (*region)->result.self_time_s;
        region_sum_add(&sum->sum.inclusive, &(*region)->sum.self);
        all_uncertainty_j += (*region)->sum.self.uncertainty_j;
        analysis->result.regions.is_timeline |=
            mark_kind_launches((*region)->kind) || sum != &sums[ACTIVITY_COUNT];
    }
    const struct regions_result *regions = &analysis->result.regions;
    bool adds_up =
        !regions->has_unknown_gpu && !regions->has_shared_device && !regions->has_others_work;
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        double *uncertainty_j = &sums[i].sum.inclusive.uncertainty_j;
        double others_j = all_uncertainty_j - *uncertainty_j + analysis->result.total.uncertainty_j;
        *uncertainty_j = adds_up ? fmin(*uncertainty_j, others_j) : *uncertainty_j;
        region_fill_energy(&sums[i]);
        analysis->result.regions.activities[i] =
            (struct activity_result){sums[i].result.time_s, sums[i].result.energy};
    }
}

/* A sum is also the total less all other rows, which may be the better known. */
static void bound_groups(struct result *result)
{
    for (size_t i = 0; i < result->regions.groups.count; i++) {
        double rest_j = result->total.uncertainty_j;
        ARRAY_EACH(struct region_result *const, row, &result->regions.rows)
            if ((*row)->group != (int)i + 1 && (*row)->parts.count)
                rest_j += (*row)->self.uncertainty_j;
        struct region_group *group = &result->regions.groups.items[i];
        group->uncertainty_j = fmin(group->uncertainty_j, rest_j);
    }
}

/* The same holds for a region with its children. */
static void bound_trees(struct analysis *analysis)
{
    struct region_totals **regions = analysis->regions.regions.items;
    for (size_t i = analysis->regions.regions.count; i--;) {
        struct region_totals *parent = (struct region_totals *)regions[i]->result.parent;
        regions[i]->selves_uncertainty_j += regions[i]->sum.self.uncertainty_j;
        if (parent)
            parent->selves_uncertainty_j += regions[i]->selves_uncertainty_j;
    }
    double all_j = analysis->result.total.uncertainty_j;
    for (size_t i = 0; i < analysis->regions.regions.count; i++)
        all_j += regions[i]->sum.self.uncertainty_j;
    for (size_t i = 0; i < analysis->regions.regions.count; i++) {
        struct region_result *region = &regions[i]->result;
        if (region->first_child && region->parts.count)
            regions[i]->sum.inclusive.uncertainty_j = region->energy.uncertainty_j =
                fmin(region->energy.uncertainty_j, all_j - regions[i]->selves_uncertainty_j);
    }
}

/* And for what a timeline leaves out, which is mostly far more than it holds. */
static void bound_untraced(struct analysis *analysis)
{
    struct region_totals *untraced = NULL;
    double rest_j = analysis->result.total.uncertainty_j;
    ARRAY_EACH(struct region_totals *const, region, &analysis->regions.regions) {
        if ((*region)->kind == MARK_UNTRACED)
            untraced = *region;
        else if (!(*region)->result.parent)
            rest_j += (*region)->sum.inclusive.uncertainty_j;
    }
    /* Kernels on an unknown GPU were charged to the unused ones too, which belong here. */
    bool is_unsure = analysis->result.regions.has_unknown_gpu;
    if (!untraced || !(is_unsure || rest_j < untraced->sum.self.uncertainty_j))
        return;
    untraced->sum.self.uncertainty_j = untraced->sum.inclusive.uncertainty_j = rest_j;
    untraced->result.self.uncertainty_j = untraced->result.energy.uncertainty_j = rest_j;
}

void regions_finish(struct analysis *analysis)
{
    region_work_finish(analysis);
    if (!analysis->regions.regions.count) {
        analysis->result.regions.lacks_listed_rows = analysis->regions.listed_kind != MARK_REGION;
        return;
    }
    add_devices(analysis);
    fill_rows(analysis);
    regions_sort_rows(&analysis->result.regions);
    link_tree(&analysis->result.regions);
    number_groups(analysis);
    /* The total says nothing of how much of a row is another process's. */
    if (!analysis->result.regions.has_others_work) {
        bound_groups(&analysis->result);
        bound_trees(analysis);
    }
    bound_untraced(analysis);
    add_up_activities(analysis);
    if (analysis->regions.listed_kind != MARK_REGION)
        regions_flatten(analysis, analysis->regions.listed_kind);
}
