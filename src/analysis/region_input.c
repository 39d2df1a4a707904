/* Gives a run's marks and its devices' steps to the fits, in step with each other. */
#include <stdlib.h>
#include <string.h>

#include "analysis/internal.h"

enum {
    /* No sample comes once the sampler process has ended for good. */
    MOST_WAITING_SUMS = 1 << 22,
    MOST_SLICES = 32
};
/* Well within the skew that a fit allows. */
static const int64_t SLICE_NS = 2 * NS_PER_S;
/* In real timelines a kernel starts up to 421 ms after its launch. */
static const int64_t LONGEST_QUEUE_NS = 500 * NS_PER_MS;
/* A process that has been neither listed nor heard of for this long is forgotten. */
static const int64_t PROCESS_MEMORY_NS = 30 * NS_PER_S;
/* Steps are rounded to microseconds, so two of one reading differ a little. */
static const double SAME_READING_RATIO = 1e-4;

static bool is_known(const struct run_marks *marks, uint32_t id)
{
    return id < marks->paths.count && marks->paths.items[id].mark.name;
}

/* A kernel has one power wherever it is called from, and so has an operator on the host. */
static uint32_t find_namesake(struct analysis *analysis, const struct mark_path *path)
{
    struct run_marks *marks = &analysis->run.marks;
    if (!mark_kind_is_gpu_work(path->kind) && !(path->kind == MARK_OPERATOR && path->device))
        return MARK_ROOT;
    const char *key = analysis_key(analysis, "%d %.40s %s", path->kind,
                                   path->device ? path->device : "", path->name);
    uint32_t *first = index_get(&marks->namesakes, &marks->arena, key, sizeof *first);
    if (!first || *first)
        return first ? *first : MARK_ROOT;
    *first = path->id;
    return MARK_ROOT;
}

static void add_path(struct analysis *analysis, struct mark_path path)
{
    struct run_marks *marks = &analysis->run.marks;
    if (path.id == MARK_ROOT || path.id >= MARK_ID_LIMIT || is_known(marks, path.id))
        return;
    while (marks->paths.count <= path.id && ARENA_PUSH(&marks->arena, &marks->paths))
        continue;
    path.parent = is_known(marks, path.parent) ? path.parent : MARK_ROOT;
    path.name = arena_format(&marks->arena, "%.*s", MARK_LONG_NAME_MAX, path.name);
    path.device = arena_copy(&marks->arena, path.device);
    if (!path.device && path.parent && marks->paths.items[path.parent].mark.kind == MARK_REGION)
        path.device = marks->paths.items[path.parent].mark.device;
    if (marks->arena.failed || !ARENA_APPEND(&marks->arena, &marks->order, &path.id))
        return;
    marks->paths.items[path.id].mark = path;
    marks->paths.items[path.id].namesake = find_namesake(analysis, &path);
}

/* A damaged line may have held the path. */
static void add_sums(struct run_marks *marks, mark_sums *waiting, const mark_sums *sums)
{
    ARRAY_EACH(const struct mark_sum, sum, sums) {
        if (!is_known(marks, sum->path)) {
            marks->faults[MARK_LOST_SUMS]++;
            continue;
        }
        struct mark_sum *added = ARRAY_PUSH(waiting);
        marks->arena.failed |= !added;
        if (added)
            *added = *sum;
    }
}

static void add_work(struct run_marks *marks, const struct mark_work *done)
{
    if (done->path != MARK_ROOT && !is_known(marks, done->path)) {
        marks->faults[MARK_LOST_SUMS]++;
        return;
    }
    work_list *list = done->path ? &marks->paths.items[done->path].work : &marks->whole_work;
    if (!work_add(list, &marks->arena, done->work))
        marks->faults[MARK_TOO_MANY_UNITS]++;
}

void analysis_set_pause(struct analysis *analysis, struct fit_pause pause)
{
    analysis->regions.pause = pause;
}

void analysis_list_regions_by(struct analysis *analysis, const char *kind)
{
    analysis->regions.listed_kind = kind ? mark_kind_of_name(kind) : MARK_REGION;
}

void regions_note_timelines(struct analysis *analysis, const struct run_header *header)
{
    struct run_state *run = &analysis->run;
    if (!header->traced_count || run->header.traced_count)
        return;
    run->header.traced = header->traced;
    run->header.traced_count = header->traced_count;
    for (uint32_t id = MARK_BEFORE_TIMELINE; id <= MARK_AFTER_TIMELINE; id++)
        add_path(analysis,
                 (struct mark_path){id, .kind = MARK_UNTRACED, .name = "(outside the timeline)"});
}

void regions_add_marks(struct analysis *analysis, const struct mark_batch *batch)
{
    struct run_marks *marks = &analysis->run.marks;
    if (analysis->run.is_duplicate)
        return;
    ARRAY_EACH(const struct mark_path, path, &batch->paths)
        add_path(analysis, *path);
    add_sums(marks, &marks->bins, &batch->bins);
    add_sums(marks, &marks->spans, &batch->spans);
    ARRAY_EACH(const struct mark_work, done, &batch->work)
        add_work(marks, done);
    region_users_add_sums(&analysis->run, &batch->bins);
    region_users_add_sums(&analysis->run, &batch->spans);
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        marks->faults[i] += batch->faults[i];
    marks->timing |= batch->timing;
    analysis->arena.failed |= marks->arena.failed || batch->arena.failed;
    waiting_add_marks(analysis, batch);
    if (analysis->run.header.gives_times_only ||
        marks->bins.count + marks->spans.count > MOST_WAITING_SUMS)
        regions_add_input(analysis, INT64_MAX, INT64_MAX);
}

static bool measures(const struct device_totals *totals, const char *address)
{
    return text_equal(totals->result.id, address) ||
           (totals->covers && text_lists(totals->covers, ' ', address));
}

static bool is_device_here(const struct run_state *run, const char *address)
{
    ARRAY_EACH(const struct run_device, device, &run->devices) {
        if (measures(device->totals, address))
            return true;
    }
    return false;
}

/* The CPU works for every kernel, if only by waiting for it. An APU's sensor holds the CPU's. */
bool region_device_holds_cpu(const struct device_totals *totals)
{
    return totals->result.kind == DEVICE_KIND_CPU || totals->result.covers_cpu;
}

/* A GPU whose id is no PCI address may be the one that the target's address means. */
bool region_work_is_on(const struct run_state *run, struct run_device *device, const char *target)
{
    const struct device_totals *totals = device->totals;
    if (target && measures(totals, target))
        return true;
    bool is_unknown = !target || text_equal(target, MARK_ON_SOME_GPU) || totals->is_node_sensor ||
                      (!strchr(totals->result.id, ':') && !is_device_here(run, target));
    is_unknown &= totals->result.kind == DEVICE_KIND_GPU;
    device->fit.has_unknown_gpu |= is_unknown;
    return is_unknown;
}

bool region_is_charged(const struct run_state *run, struct run_device *device,
                       const struct mark_path *path)
{
    const struct device_totals *totals = device->totals;
    const char *target = path->device;
    if (mark_kind_is_gpu_work(path->kind))
        return region_work_is_on(run, device, target);
    if (!target || region_device_holds_cpu(totals))
        return true;
    if (text_equal(target, MARK_ON_HOST))
        return false;
    bool is_unknown = !is_device_here(run, target) || totals->is_node_sensor;
    device->fit.has_unknown_gpu |= is_unknown;
    return is_unknown || measures(totals, target);
}

static bool only_launches(const struct mark_path *path)
{
    return mark_kind_launches(path->kind) && !path->device;
}

/* A path that only launches work is on a device once some of that work is. */
static void charge(const struct run_marks *marks, struct device_fit *fit, uint32_t id)
{
    uint32_t chain[MARK_DEPTH_LIMIT];
    size_t count = 0;
    do {
        chain[count++] = id;
        id = marks->paths.items[id].mark.parent;
    } while (count < COUNT_OF(chain) && only_launches(&marks->paths.items[id].mark) &&
             fit->charged.items[id] != id);
    for (uint32_t around = fit->charged.items[id]; count--; around = chain[count]) {
        fit->charged.items[chain[count]] = chain[count];
        fit_add_path(fit->fit, chain[count], around == MARK_ROOT ? FIT_NONE : around);
    }
    uint32_t namesake = marks->paths.items[chain[0]].namesake;
    if (namesake && fit->charged.items[namesake] == namesake)
        fit_share_power(fit->fit, chain[0], namesake);
}

/* While a Kokkos kernel runs elsewhere, what the device draws belongs to the region around that. */
static void follow_paths(struct analysis *analysis, struct run_device *device)
{
    struct run_marks *marks = &analysis->run.marks;
    struct device_fit *fit = &device->fit;
    while (fit->charged.count < marks->paths.count && ARENA_PUSH(&marks->arena, &fit->shares) &&
           ARENA_PUSH(&marks->arena, &fit->marked_s) && ARENA_PUSH(&marks->arena, &fit->charged))
        continue;
    for (; !marks->arena.failed && fit->known_path_count < marks->order.count;
         fit->known_path_count++) {
        const struct mark_path *path =
            &marks->paths.items[marks->order.items[fit->known_path_count]].mark;
        bool is_own = !only_launches(path) && region_is_charged(&analysis->run, device, path);
        if (!mark_kind_launches(path->kind) && !mark_kind_is_gpu_work(path->kind))
            fit->charged.items[path->id] = fit->charged.items[path->parent];
        fit->has_host_times |= is_own && mark_path_has_host_times(path) &&
                               device->totals->result.kind != DEVICE_KIND_CPU;
        fit->has_gpu_times |= is_own && mark_kind_is_gpu_work(path->kind);
        if (is_own)
            charge(marks, fit, path->id);
    }
}

/* A fit that begins late leaves out the time that is counted already, when nothing was marked. */
static void prepare_fit(struct analysis *analysis, struct run_device *device)
{
    struct device_fit *fit = &device->fit;
    const struct energy_series *series = &device->series;
    if (!fit->fit && device->totals->result.kind != DEVICE_KIND_SYSTEM) {
        fit->fit = fit_create(&(struct fit_hints){0});
        fit->from_ns = fit->passed_until_ns =
            max_ns(series->last_counted.to_ns, analysis->run.span.from_ns);
        fit->energy_before_j = series->own.joules;
        analysis->arena.failed |= !fit->fit;
        region_traced_begin(&analysis->run, device);
    }
    if (!fit->fit)
        return;
    follow_paths(analysis, device);
    fit_set_pause(fit->fit, analysis->regions.pause);
    fit_set_hints(
        fit->fit,
        &(struct fit_hints){.period_ns = series->sensor.period_ns,
                            .window_ns = series->sensor.window_ns,
                            .poll_ns = fit->poll_ns ? fit->poll_ns : series->sensor.poll_ns,
                            .limit_w = device->totals->limit_w,
                            .idle_w = device->totals->idle_w,
                            .has_gpu_times = fit->has_gpu_times,
                            .mark_doubt_ns = fit->has_host_times ? LONGEST_QUEUE_NS
                                                                 : region_traced_doubt_ns(device)});
}

/*
 * Without NVIDIA's history, each poll of the power is a step, dated back to the middle of what it
 * tells of. A fit wants each update once, at the time that it was seen.
 */
static void pass_poll(struct device_fit *fit, struct sensor sensor, const struct energy_step *poll)
{
    int64_t step_ns = poll->to_ns - poll->from_ns;
    int64_t seen_ns = poll->to_ns + (sensor.period_ns + max_ns(sensor.window_ns - step_ns, 0)) / 2;
    int64_t since_ns = seen_ns - fit->held.to_ns;
    double watts = step_power_w(poll);
    fit->poll_ns = step_ns;
    if (fit->held.to_ns && since_ns < sensor.period_ns * 3 / 2 &&
        fabs(watts - step_power_w(&fit->held)) <= SAME_READING_RATIO * watts)
        return;
    since_ns = since_ns > 0 && since_ns < 3 * sensor.period_ns ? since_ns : sensor.period_ns;
    fit->held = (struct energy_step){seen_ns - since_ns, seen_ns, watts * seconds_of(since_ns)};
    fit_add_step(fit->fit, &(struct fit_step){fit->held.from_ns, seen_ns, fit->held.joules, true});
}

/* Neither a history of 20 ms, nor the counter alone once a second. */
static bool is_polled_power(struct sensor sensor)
{
    return sensor.period_ns > 50 * NS_PER_MS && sensor.period_ns < 500 * NS_PER_MS;
}

static void pass_steps(const struct run_state *run, struct run_device *device, int64_t until_ns)
{
    struct device_fit *fit = &device->fit;
    struct sensor sensor = device->series.sensor;
    bool is_power = sensor.follows_power && sensor.window_ns;
    if (!fit->fit)
        return;
    ARRAY_EACH(const struct energy_step, step, &device->series.tail) {
        if (step->to_ns <= fit->passed_until_ns || step->to_ns > until_ns)
            continue;
        fit->passed_until_ns = step->to_ns;
        if (run->header.traced_count && !region_traced_takes(run, device, step))
            continue;
        if (region_step_lacks_marks(run, device, step))
            continue;
        if (is_power && is_polled_power(sensor))
            pass_poll(fit, sensor, step);
        else
            fit_add_step(fit->fit,
                         &(struct fit_step){step->from_ns, step->to_ns, step->joules, is_power});
    }
}

/* A bin of another host begins anywhere within one of ours, so its mean instant chooses ours. */
static void pass_bin(struct fit *fit, uint32_t id, const struct mark_sum *bin)
{
    int64_t mean_ns = bin->from_ns + bin->mean_offset_us * NS_PER_US;
    fit_add_bin(fit, id, mean_ns / MARK_BIN_NS, bin->length_ns - bin->overlap_ns,
                bin->mean_offset_us ? mean_ns % MARK_BIN_NS : -1, bin->calls);
}

/* A path that names its GPU knows best, and one that is on some GPU is not a CPU-only worker's. */
static bool is_refused(const struct run_state *run, struct run_device *device, const char *target,
                       const struct mark_sum *sum)
{
    if (region_device_holds_cpu(device->totals) || (target && measures(device->totals, target)))
        return false;
    enum gpu_claim claim = region_users_judge(run, device, sum);
    return claim == CLAIM_WORKS_ELSEWHERE || (claim == CLAIM_OUTDONE && !target);
}

static void note_share(const struct run_marks *marks, struct device_fit *fit, uint32_t id,
                       enum path_share share)
{
    for (; id != MARK_ROOT && fit->shares.items[id] < share;
         id = marks->paths.items[id].mark.parent)
        fit->shares.items[id] = share;
}

static void pass_sum(struct run_state *run, const struct mark_sum *sum, bool is_bin)
{
    struct run_path *path = &run->marks.paths.items[sum->path];
    path->calls += sum->calls;
    path->self_ns += min_ns(sum->length_ns, INT64_MAX - path->self_ns);
    EACH_LIVE_DEVICE(device, run) {
        struct device_fit *fit = &device->fit;
        uint32_t id = sum->path < fit->charged.count ? fit->charged.items[sum->path] : MARK_ROOT;
        if (id == MARK_ROOT)
            continue;
        bool is_charged = !is_refused(run, device, run->marks.paths.items[id].mark.device, sum);
        note_share(&run->marks, fit, id, is_charged ? PATH_CHARGED : PATH_REFUSED);
        fit->marked_s.items[id] += is_charged ? seconds_of(sum->length_ns) : 0;
        if (is_charged && is_bin)
            pass_bin(fit->fit, id, sum);
        else if (is_charged)
            fit_add_span(fit->fit, id, sum->from_ns, sum->from_ns + sum->length_ns, sum->calls);
    }
}

static void pass_sums(struct run_state *run, mark_sums *waiting, int64_t until_ns,
                      int64_t known_until_ns)
{
    size_t kept = 0;
    ARRAY_EACH(const struct mark_sum, sum, waiting) {
        if (sum->from_ns > until_ns || (sum->pid && sum->from_ns > known_until_ns))
            waiting->items[kept++] = *sum;
        else
            pass_sum(run, sum, waiting == &run->marks.bins);
    }
    waiting->count = kept;
}

/* Who used which GPU is known up to `known_until_ns`. */
static void pass_input(struct analysis *analysis, int64_t from_ns, int64_t until_ns,
                       int64_t known_until_ns)
{
    struct run_state *run = &analysis->run;
    if (!run->marks.order.count)
        return;
    EACH_LIVE_DEVICE(device, run)
        prepare_fit(analysis, device);
    int64_t slice_ns = max_ns(SLICE_NS, (until_ns - from_ns) / MOST_SLICES);
    do {
        from_ns += min_ns(slice_ns, until_ns - from_ns);
        pass_sums(run, &run->marks.bins, from_ns, known_until_ns);
        pass_sums(run, &run->marks.spans, from_ns, known_until_ns);
        EACH_LIVE_DEVICE(device, run)
            pass_steps(run, device, from_ns);
    } while (from_ns < until_ns);
}

void regions_add_input(struct analysis *analysis, int64_t from_ns, int64_t until_ns)
{
    pass_input(analysis, from_ns, until_ns, until_ns - REGION_USERS_DELAY_NS);
    region_users_forget_before(&analysis->run, analysis->run.span.to_ns - PROCESS_MEMORY_NS);
}

/* A path of processes that are all elsewhere has no figure for the device, as a host kernel has. */
static void drop_refused_paths(struct device_fit *fit)
{
    for (size_t id = 0; id < fit->charged.count; id++) {
        if (fit->shares.items[id] == PATH_REFUSED)
            fit->charged.items[id] = MARK_ROOT;
    }
}

void regions_add_last_input(struct analysis *analysis)
{
    struct run_state *run = &analysis->run;
    pass_input(analysis, run->span.to_ns, run->span.to_ns, INT64_MAX);
    ARRAY_EACH(struct run_device, device, &run->devices) {
        struct sensor sensor = device->series.sensor;
        pass_steps(run, device,
                   run->span.to_ns + max_ns(sensor.period_ns, sensor.poll_ns) +
                       sensor.window_ns / 2);
        drop_refused_paths(&device->fit);
    }
}

void regions_clear_run(struct run_state *run)
{
    ARRAY_EACH(struct run_device, device, &run->devices)
        fit_destroy(device->fit.fit);
    free(run->marks.bins.items);
    free(run->marks.spans.items);
    index_release(&run->marks.namesakes);
    arena_release(&run->marks.arena);
}
