/* Adds one run's regions to the totals. */
#include "analysis/internal.h"
#include "model/kernel_names.h"

enum {
    MOST_REGIONS = MARK_ID_LIMIT
};
/* A power limit holds for a mean, so a short kernel may pass it. */
static const double MOST_OF_LIMIT = 1.5;

static struct region_totals *add_region(struct analysis *analysis, const char *key,
                                        enum mark_kind kind, struct region_result result)
{
    struct all_region_totals *all = &analysis->regions;
    struct region_totals *region = index_add(&all->by_path, &analysis->arena, key, sizeof *region);
    struct region_totals **listed = region ? ARENA_PUSH(&analysis->arena, &all->regions) : NULL;
    if (!listed)
        return NULL;
    result.name = arena_copy(&analysis->arena, result.name);
    *region =
        (struct region_totals){.result = result, .kind = kind, .number = all->regions.count - 1};
    return *listed = region;
}

/* Past either limit, a path's figures go to the region around it. */
static struct region_totals *find_region(struct analysis *analysis, struct region_totals *parent,
                                         const struct mark_path *path)
{
    const char *key = analysis_key(analysis, "%zu %d %s", parent->number, path->kind, path->name);
    struct region_totals *region = index_find(&analysis->regions.by_path, key);
    if (region)
        return region;
    if (analysis->regions.regions.count >= MOST_REGIONS ||
        parent->result.depth >= MARK_DEPTH_LIMIT) {
        analysis->result.regions.faults[MARK_TOO_MANY_NAMES]++;
        return parent;
    }
    bool is_kernel = path->kind == MARK_KERNEL;
    return add_region(
        analysis, key, path->kind,
        (struct region_result){.name = path->name,
                               .kind = MARK_KIND_NAMES[path->kind],
                               .parent = parent->number ? &parent->result : NULL,
                               .depth = parent->result.depth + 1,
                               .is_kernel = is_kernel,
                               .communicates = is_kernel && kernel_communicates(path->name)});
}

static struct region_totals *region_of(const struct analysis *analysis, uint32_t id)
{
    return analysis->regions.regions.items[analysis->run.marks.paths.items[id].region];
}

static bool add_paths(struct analysis *analysis)
{
    struct run_marks *marks = &analysis->run.marks;
    struct region_result outside = {.name = "(outside regions)", .kind = "outside"};
    if (!analysis->regions.regions.count && !add_region(analysis, "", MARK_KIND_COUNT, outside))
        return false;
    ARRAY_EACH(const uint32_t, id, &marks->order) {
        struct run_path *path = &marks->paths.items[*id];
        struct region_totals *parent = region_of(analysis, path->mark.parent);
        struct region_totals *region = find_region(analysis, parent, &path->mark);
        if (!region)
            return false;
        path->region = region->number;
        region->result.calls += region == parent ? 0 : path->calls;
        region->result.self_time_s += seconds_of(path->self_ns);
        if (region != parent)
            region_work_close_path(analysis, path, region);
    }
    return true;
}

/* One device's fit, while its rows are added. */
struct fitted_device {
    struct analysis *analysis;
    struct run_device *device;
    struct fit_result result;
    bool is_unsure_of_gpu;
    double others_j; /* the most that other processes drew during a timeline */
    struct region_totals **group_firsts;
};

/* Up to `others_j` of it may have been drawn by other work. */
static double widen(struct fit_energy energy, double others_j)
{
    return fmax(energy.uncertainty_j, fmin(energy.uncertainty_j + others_j, energy.joules));
}

static void add_energy(struct region_sum *sum, struct fit_energy energy, double others_j)
{
    sum->joules[others_j > 0 ? FIT_APPORTIONED : energy.method] += energy.joules;
    sum->uncertainty_j += widen(energy, others_j);
}

static void join_group(struct fitted_device *fitted, uint32_t group, struct region_totals *region)
{
    struct region_totals **first = &fitted->group_firsts[group];
    *first = region_group_of(*first ? *first : region);
    region = region_group_of(region);
    if (region != *first)
        region->grouped_with = *first;
}

static void add_row(struct fitted_device *fitted, uint32_t id, const struct fit_row *row)
{
    const struct mark_path *path = &fitted->analysis->run.marks.paths.items[id].mark;
    struct region_totals *region = region_of(fitted->analysis, id);
    struct region_share *share = &fitted->device->totals->regions.shares.items[region->number];
    bool is_between_kernels = id == MARK_ROOT && fitted->analysis->run.header.traced_count;
    bool is_unsure = fitted->is_unsure_of_gpu &&
                     (path->device || mark_kind_launches(path->kind) || is_between_kernels);
    double others_j = path->kind == MARK_UNTRACED ? 0 : fitted->others_j;
    /* A kernel that may have run on another GPU may have drawn nothing here. */
    if (is_unsure)
        others_j = INFINITY;
    share->is_charged = true;
    add_energy(&share->self, row->self, others_j);
    if (id == MARK_ROOT || region != region_of(fitted->analysis, path->parent)) {
        add_energy(&share->inclusive, row->inclusive, others_j);
        share->inclusive.unmeasured_j += row->unmeasured_j;
        ranks_add_energy(fitted->analysis, region, fitted->device->totals, row->inclusive.joules);
    }
    const struct fit_group *group =
        row->group == FIT_NONE ? NULL : &fitted->result.groups[row->group];
    share->group_uncertainty_j += group
                                      ? widen(group->energy, others_j) / (double)group->member_count
                                      : widen(row->self, others_j);
    if (group)
        join_group(fitted, row->group, region);
}

/* The fit takes the readings as they are, and sees no error where they are steady. */
static void add_rounding(const struct run_device *device, struct fit_energy *energy, double time_s)
{
    energy->uncertainty_j += sensor_rounding_j(device->series.sensor, device->doubt_j, time_s,
                                               seconds_of(device->series.own.measured_ns));
}

/* A timeline's times are the device's own, so no row can have drawn much more than its limit. */
static void revise_energy(const struct fitted_device *fitted, struct fit_energy *energy,
                          double time_s)
{
    const struct device_totals *totals = fitted->device->totals;
    double most_j = MOST_OF_LIMIT * totals->limit_w * time_s;
    add_rounding(fitted->device, energy, time_s);
    if (fitted->analysis->run.header.traced_count && totals->result.kind == DEVICE_KIND_GPU &&
        totals->limit_w > 0)
        energy->uncertainty_j =
            fmin(energy->uncertainty_j, fmax(energy->joules, most_j - energy->joules));
}

static void revise_row(struct fitted_device *fitted, struct fit_row *row, double inclusive_s)
{
    revise_energy(fitted, &row->self, row->self_s);
    revise_energy(fitted, &row->inclusive, inclusive_s);
    if (row->group != FIT_NONE)
        add_rounding(fitted->device, &fitted->result.groups[row->group].energy, row->self_s);
}

static void revise_uncertainties(struct fitted_device *fitted)
{
    struct run_marks *marks = &fitted->analysis->run.marks;
    double *below_s = arena_alloc(&marks->arena, marks->paths.count * sizeof *below_s);
    for (size_t i = marks->order.count; below_s && i--;) {
        uint32_t id = marks->order.items[i];
        if (id >= fitted->result.path_count)
            continue;
        struct fit_row *row = &fitted->result.paths[id];
        below_s[id] += row->self_s;
        below_s[marks->paths.items[id].mark.parent] += below_s[id];
        revise_row(fitted, row, below_s[id]);
    }
    revise_row(fitted, &fitted->result.outside, fitted->result.outside.self_s);
}

static void note_overlap(struct fitted_device *fitted, uint32_t id)
{
    const struct fit_row *row = &fitted->result.paths[id];
    struct run_path *path = &fitted->analysis->run.marks.paths.items[id];
    double marked_s = fitted->device->fit.marked_s.items[id];
    if (marked_s > 0)
        path->unshared_ratio =
            fmax(path->unshared_ratio, (row->self_s + row->unmeasured_s) / marked_s);
}

/* Calls that overlap split the energy, so their mean power is over the time that they split too. */
static void add_ceded_time(struct analysis *analysis)
{
    /* The fit adds time up in floats. */
    const double rounding_ratio = 1e-4;
    const struct run_marks *marks = &analysis->run.marks;
    ARRAY_EACH(const uint32_t, id, &marks->order) {
        const struct run_path *path = &marks->paths.items[*id];
        bool is_of_program = path->mark.kind <= MARK_OVERFLOW;
        if (is_of_program && path->unshared_ratio > 0 && path->unshared_ratio < 1 - rounding_ratio)
            region_of(analysis, *id)->self_ceded_s +=
                seconds_of(path->self_ns) * (1 - path->unshared_ratio);
    }
}

static bool add_rows(struct fitted_device *fitted)
{
    struct analysis *analysis = fitted->analysis;
    const struct device_fit *fit = &fitted->device->fit;
    fitted->group_firsts =
        arena_alloc(&analysis->run.marks.arena,
                    (fitted->result.group_count + 1) * sizeof(struct region_totals *));
    if (!fitted->group_firsts)
        return false;
    revise_uncertainties(fitted);
    add_row(fitted, MARK_ROOT, &fitted->result.outside);
    for (uint32_t id = 1; id < fitted->result.path_count && id < fit->charged.count; id++) {
        if (fit->charged.items[id] != id)
            continue;
        add_row(fitted, id, &fitted->result.paths[id]);
        note_overlap(fitted, id);
    }
    return true;
}

static size_t count_gpus(const struct run_state *run)
{
    size_t count = 0;
    ARRAY_EACH(const struct run_device, device, &run->devices)
        count += device->counts && device->totals->result.kind != DEVICE_KIND_CPU;
    return count;
}

/* Less is the lateness of a sensor at a run's ends. */
static const int64_t LEAST_GAP_NS = NS_PER_S;

/* What a fit is of. The rest of the device's energy is known to be in no region. */
struct fitted_part {
    struct time_range time;
    double joules;
};

static struct fitted_part find_fitted_part(const struct run_state *run,
                                           const struct run_device *device)
{
    const struct device_fit *fit = &device->fit;
    if (run->header.traced_count)
        return (struct fitted_part){fit->traced.fitted,
                                    fmin(fmax(fit->traced.joules, 0), device->drawn_j)};
    bool began_late = fit->from_ns > run->span.from_ns;
    double before_j = began_late ? fmin(fmax(fit->energy_before_j + device->start_edge.joules, 0),
                                        device->drawn_j)
                                 : 0;
    return (struct fitted_part){{min_ns(fit->from_ns, run->span.to_ns - 1), run->span.to_ns},
                                device->drawn_j - before_j};
}

static void add_rest(struct analysis *analysis, struct device_regions *regions, double joules)
{
    uint32_t id = analysis->run.header.traced_count ? MARK_BEFORE_TIMELINE : MARK_ROOT;
    struct region_share *share = &regions->shares.items[region_of(analysis, id)->number];
    share->is_charged = true;
    share->self.joules[FIT_MEASURED] += joules;
    share->inclusive.joules[FIT_MEASURED] += joules;
}

/* Gives the time outside regions, or NaN for a device that has no part in them. */
static double add_device(struct analysis *analysis, struct run_device *device)
{
    const struct run_state *run = &analysis->run;
    const struct device_fit *fit = &device->fit;
    if (!fit->fit || !device->counts || isnan(device->drawn_j))
        return NAN;
    struct device_regions *regions = &device->totals->regions;
    while (regions->shares.count < analysis->regions.regions.count)
        if (!ARENA_PUSH(&analysis->arena, &regions->shares))
            return NAN;
    struct fitted_part part = find_fitted_part(run, device);
    struct fitted_device fitted = {.analysis = analysis,
                                   .device = device,
                                   .is_unsure_of_gpu =
                                       fit->has_unknown_gpu &&
                                       (count_gpus(run) > 1 || region_traced_has_rival_gpus(run)),
                                   .others_j = region_traced_others_j(device)};
    int64_t unmeasured_ns = run->span.to_ns - run->span.from_ns - device->series.own.measured_ns;
    if (unmeasured_ns > LEAST_GAP_NS)
        fit_set_unmeasured(fit->fit, seconds_of(unmeasured_ns));
    fit_add_floor(fit->fit, device->start_edge.floor_w);
    fit_add_floor(fit->fit, device->end_edge.floor_w);
    if (part.time.to_ns && (fit_finish(fit->fit, part.time.from_ns, part.time.to_ns, part.joules,
                                       &fitted.result) != 0 ||
                            !add_rows(&fitted))) {
        analysis->arena.failed = true;
        fit_result_release(&fitted.result);
        return NAN;
    }
    add_rest(analysis, regions, device->drawn_j - part.joules);
    regions->fitted_j += device->drawn_j;
    regions->is_shared |=
        run->header.ranks > 1 && (device->has_named_neighbour || device->has_unknown_neighbour);
    analysis->result.regions.has_unknown_gpu |= fitted.is_unsure_of_gpu;
    analysis->result.regions.has_others_work |= fitted.others_j > 0;
    analysis->result.regions.longer_ratio =
        fmax(analysis->result.regions.longer_ratio, fitted.result.longer_ratio);
    analysis->result.regions.traced_s =
        fmax(analysis->result.regions.traced_s, region_traced_s(&fit->traced));
    double outside_s = fitted.result.outside.self_s + seconds_of(fit->from_ns - run->span.from_ns);
    fit_result_release(&fitted.result);
    return part.time.to_ns ? outside_s : NAN;
}

/* Not if timelines tell of it only briefly, as of the CPU in a cycle without kernels. */
static bool tells_time_outside(const struct run_state *run, const struct run_device *device)
{
    double traced_s = region_traced_s(&device->fit.traced);
    ARRAY_EACH(const struct run_device, other, &run->devices) {
        if (other->counts && !isnan(other->drawn_j) &&
            traced_s < region_traced_s(&other->fit.traced) / 2)
            return false;
    }
    return true;
}

void regions_close_run(struct analysis *analysis)
{
    struct run_state *run = &analysis->run;
    struct regions_result *result = &analysis->result.regions;
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        result->faults[i] += run->marks.faults[i];
    result->timing |= run->marks.timing;
    analysis->arena.failed |= run->marks.arena.failed;
    if (!run->marks.order.count || analysis->arena.failed || !add_paths(analysis))
        return;
    ranks_close_run(analysis);
    double shortest_s = NAN, longest_s = 0, briefly_s = 0;
    ARRAY_EACH(struct run_device, device, &run->devices) {
        double outside_s = add_device(analysis, device);
        if (tells_time_outside(run, device))
            shortest_s = fmin(shortest_s, outside_s);
        else
            briefly_s = fmax(briefly_s, outside_s);
        longest_s = fmax(longest_s, outside_s);
    }
    add_ceded_time(analysis);
    region_of(analysis, MARK_ROOT)->result.self_time_s += fmax(shortest_s, 0);
    /* Energy of much more time than the row's would make its mean power wrong. */
    analysis->regions.longest_outside_s += longest_s + briefly_s;
}
