/* Adds the samples of one run to the totals of its devices. */
#include <string.h>

#include "analysis/internal.h"
#include "monitor/energy/totals.h"
#include "monitor/shares/shares.h"

/* Steps wait this long to be counted: NVIDIA's come a second late, and the floor needs its own. */
static const int64_t COUNTING_DELAY_NS = 3 * NS_PER_S;
/* Half of what is interpolated is in doubt. */
static const double BRIDGE_DOUBT = 0.5;

static struct device_totals *add_totals(struct analysis *analysis, const char *key, const char *id)
{
    struct arena *arena = &analysis->arena;
    struct node_totals *node = analysis->run.node;
    struct device_totals *totals = index_add(&analysis->devices, arena, key, sizeof *totals);
    if (!totals || !ARENA_APPEND(arena, &node->devices, &totals))
        return NULL;
    *totals = (struct device_totals){.node = node,
                                     .role = ROLE_HIDDEN,
                                     .command_energy_j = NAN,
                                     .extremes = {NAN, NAN},
                                     .holding = {NAN, NAN, NAN}};
    totals->result = (struct device_result){.id = arena_copy(arena, id),
                                            .host = node->host,
                                            .baseline_w = NAN,
                                            .sensor_period_s = NAN,
                                            .figures = NO_FIGURES};
    return totals;
}

/* A sleeping NVIDIA GPU has no UUID yet, so totals that lack one are found by the id as well. */
static struct device_totals *find_totals(struct analysis *analysis,
                                         const struct erg_device *sampled)
{
    const char *uuid = values_text(&sampled->values, METRIC_UUID);
    size_t number = analysis->run.node->number;
    const char *id = sampled->id;
    struct device_totals *totals =
        index_find(&analysis->devices, analysis_key(analysis, "%zu %s", number, id));
    if (!uuid)
        return totals ? totals : add_totals(analysis, analysis->key, id);
    if (totals && text_equal(uuid, totals->result.uuid))
        return totals;
    struct device_totals **place =
        index_get(&analysis->devices, &analysis->arena,
                  analysis_key(analysis, "%zu\n%s", number, uuid), sizeof(struct device_totals *));
    if (!place)
        return NULL;
    if (totals && !totals->result.uuid)
        *place = totals;
    if (!*place)
        *place =
            add_totals(analysis, analysis_key(analysis, "%zu %s", number, totals ? uuid : id), id);
    return *place;
}

static struct run_device *add_run_device(struct run_state *run, struct device_totals *totals)
{
    struct run_device *device = ARRAY_PUSH(&run->devices);
    if (!device)
        return NULL;
    *device =
        (struct run_device){.totals = totals,
                            .energy_j = run->began_with_monitoring || run->has_sample ? 0 : NAN,
                            .command_energy_j = NAN,
                            .at_total = {NAN, NAN}};
    totals->run_index = run->devices.count - 1;
    totals->clients_j = totals->holders_j = 0;
    return device;
}

static bool wake(struct run_state *run, struct run_device *device)
{
    if (!device->is_live && ARRAY_APPEND(&run->live, &device->totals->run_index)) {
        run->resting_counts[device->role] -= device->counts_in_samples;
        device->is_live = true;
    }
    return device->is_live;
}

static void rest_unlisted(struct run_state *run)
{
    size_t kept = 0;
    EACH_LIVE_DEVICE(device, run) {
        device->is_live = device->listed_ns > run->blocks_until_ns - COUNTING_DELAY_NS;
        if (device->is_live)
            run->live.items[kept++] = device->totals->run_index;
        else
            run->resting_counts[device->role] += device->counts_in_samples;
    }
    run->live.count = kept;
}

static struct run_device *find_run_device(struct analysis *analysis,
                                          const struct erg_device *sampled)
{
    struct run_state *run = &analysis->run;
    struct device_totals *totals = find_totals(analysis, sampled);
    if (!totals)
        return NULL;
    bool is_there = totals->run_index < run->devices.count &&
                    run->devices.items[totals->run_index].totals == totals;
    struct run_device *device =
        is_there ? &run->devices.items[totals->run_index] : add_run_device(run, totals);
    if (!device || !wake(run, device)) {
        analysis->arena.failed = true;
        return NULL;
    }
    device->listed_ns = run->span.to_ns;
    return device;
}

static void keep_text(struct analysis *analysis, const char **kept, const char *text)
{
    if (text && !text_equal(*kept, text))
        *kept = arena_copy(&analysis->arena, text);
}

static void keep_words(struct analysis *analysis, const char **kept, const char *words)
{
    enum {
        MOST_BYTES = 200
    };
    for (char word[OS_NAME_MAX]; words && *words; words = text_skip_blanks(words)) {
        size_t length = strcspn(words, " ");
        text_format(word, sizeof word, "%.*s", (int)length, words);
        words += length;
        if (!*kept)
            *kept = arena_copy(&analysis->arena, word);
        else if (!text_lists(*kept, ' ', word) && strlen(*kept) < MOST_BYTES)
            *kept = arena_format(&analysis->arena, "%s %s", *kept, word);
    }
}

static double used_memory_bytes(const struct erg_device *sampled)
{
    double own_bytes = NAN;
    if (sampled->traits & TRAIT_OWN_MEMORY)
        own_bytes = values_get(&sampled->values, METRIC_MEMORY_USED, sampled->main_pool);
    return isnan(own_bytes) ? values_highest(&sampled->values, METRIC_MEMORY_USED) : own_bytes;
}

static void describe(struct analysis *analysis, struct device_result *result,
                     const struct erg_device *sampled)
{
    const struct erg_values *values = &sampled->values;
    if (sampled->kind != DEVICE_KIND_UNKNOWN)
        result->kind = sampled->kind;
    if (sampled->energy_method != ENERGY_UNMEASURED)
        result->energy_method = sampled->energy_method;
    keep_text(analysis, &result->name, values_text(values, METRIC_NAME));
    keep_text(analysis, &result->uuid, values_text(values, METRIC_UUID));
    keep_text(analysis, &result->driver, values_text(values, METRIC_DRIVER));
    keep_text(analysis, &result->driver_version, values_text(values, METRIC_DRIVER_VERSION));
    keep_text(analysis, &result->share_method, values_text(values, METRIC_SHARE_METHOD));
    keep_text(analysis, &result->cause, values_text(values, METRIC_UNMEASURED_CAUSE));
    keep_words(analysis, &result->domains, values_text(values, METRIC_ENERGY_DOMAINS));
    keep_words(analysis, &result->warnings, values_text(values, METRIC_WARNINGS));
    result->figures.peak_memory_bytes =
        fmax(result->figures.peak_memory_bytes, used_memory_bytes(sampled));
    if (values_has(values, METRIC_BASELINE_POWER))
        result->baseline_w = values_number(values, METRIC_BASELINE_POWER);
    if (values_has(values, METRIC_SENSOR_PERIOD))
        result->sensor_period_s = values_number(values, METRIC_SENSOR_PERIOD);
}

/* A sample of `pipe` has only sums. Where the sum before it is not known, its power serves. */
static bool add_plain_step(struct run_device *device, const struct erg_values *values,
                           struct span interval, int64_t began_ns)
{
    double energy_j = values_number(values, METRIC_ENERGY);
    double unmeasured_s = fmax(values_number(values, METRIC_UNMEASURED_TIME), 0);
    struct energy_step step = {interval.from_ns, interval.to_ns, energy_j - device->energy_j};
    /* Without a power, the sum may lack what one of the counters will bring later. */
    if (isnan(device->energy_j) && !values_has(values, METRIC_POWER))
        return true;
    if (isnan(device->energy_j))
        step.joules =
            values_number(values, METRIC_POWER) * seconds_of(interval.to_ns - interval.from_ns);
    else
        step.from_ns += ns_of(fmin(unmeasured_s - device->unmeasured_s, LATEST_MONOTONIC_S));
    device->energy_j = isnan(energy_j) ? device->energy_j : energy_j;
    device->unmeasured_s = unmeasured_s;
    /* What a counter gathered across a missed read takes that time out of `unmeasured_s` again. */
    step.from_ns =
        min_ns(max_ns(step.from_ns, max_ns(device->series.last.time_ns, began_ns)), step.to_ns - 1);
    if (step.joules == 0 && !values_has(values, METRIC_POWER))
        return true;
    return series_add_step(&device->series, step);
}

static bool add_points(struct run_device *device, const struct erg_device *sampled, int64_t poll_ns)
{
    const struct erg_values *values = &sampled->values;
    bool has_memory = true;
    if (values_has(values, METRIC_SENSOR_PERIOD) || !device->series.sensor.period_ns)
        device->series.sensor = sensor_of(sampled, poll_ns);
    ARRAY_EACH(const struct energy_point, point, &sampled->points)
        has_memory &= series_add_point(&device->series, *point);
    device->command_energy_j = values_number(values, METRIC_COMMAND_ENERGY);
    device->command_uncertainty_j = values_number(values, METRIC_COMMAND_UNCERTAINTY);
    device->doubt_j = fmax(values_number(values, METRIC_ENERGY_ADJUSTMENT), 0) +
                      fmax(values_number(values, METRIC_ENERGY_DOUBT), 0);
    return has_memory;
}

/* The part of a span that no earlier run has covered. */
static double fresh_ratio_of(const struct device_totals *totals, struct span span)
{
    return (double)coverage_fresh_ns(&totals->spans, span.from_ns, span.to_ns) /
           (double)(span.to_ns - span.from_ns);
}

static void add_load(struct device_totals *totals, const struct erg_device *sampled, double fresh_s)
{
    double load = values_number(&sampled->values, METRIC_BUSY);
    if (sampled->state == STATE_ASLEEP || sampled->state == STATE_RESTING)
        totals->dozing_s += fresh_s;
    if (!isnan(load)) {
        totals->busy_s += load * fresh_s;
        totals->busy_known_s += fresh_s;
        totals->cpu_count =
            fmax(totals->cpu_count, values_number(&sampled->values, METRIC_CPU_COUNT));
    }
}

static void add_growth(double *sum, double *counted, double total, double ratio)
{
    *sum = add_known(*sum, (total - *counted) * ratio);
    *counted = isnan(total) ? *counted : total;
}

static void add_holding(struct run_device *device, const struct erg_values *values, double ratio)
{
    struct holding_sums *sums = &device->totals->holding, *counted = &device->holding;
    add_growth(&sums->held_s, &counted->held_s, values_number(values, METRIC_HELD_TIME), ratio);
    add_growth(&sums->unheld_j, &counted->unheld_j, values_number(values, METRIC_UNHELD_ENERGY),
               ratio);
    add_growth(&sums->wasted_j, &counted->wasted_j, values_number(values, METRIC_WASTED_ENERGY),
               ratio);
}

static void add_device(struct analysis *analysis, const struct erg_snapshot *snapshot,
                       const struct erg_device *sampled, struct span interval)
{
    const struct erg_values *values = &sampled->values;
    struct run_device *device = find_run_device(analysis, sampled);
    if (!device)
        return;
    struct device_totals *totals = device->totals;
    const struct run_state *run = &analysis->run;
    if (run->header.kind == RECORDING_RUN)
        analysis->arena.failed |= !add_points(device, sampled, run->header.energy_period_ns);
    else
        analysis->arena.failed |= !add_plain_step(device, values, interval, run->span.from_ns);
    describe(analysis, &totals->result, sampled);
    neighbours_add(analysis, device, values);
    region_users_add_clients(&analysis->run, device, sampled);
    region_traced_add_clients(run, device, sampled, interval);
    device->bridged_j = fmax(values_number(values, METRIC_BRIDGED_ENERGY), device->bridged_j);
    keep_text(analysis, &totals->covers, values_text(values, METRIC_COVERS));
    totals->result.shares_rail |= totals_shares_rail(sampled);
    totals->result.covers_cpu |= sampled->covered_cpu_count > 0;
    totals->is_node_sensor |= device_is_node_sensor(sampled);
    if (values_has(values, METRIC_IDLE_POWER))
        totals->idle_w = values_number(values, METRIC_IDLE_POWER);
    totals->limit_w = fmax(totals->limit_w, values_number(values, METRIC_POWER_LIMIT));

    const struct erg_device *holder = snapshot_find_device(snapshot, sampled->part_of);
    totals->is_within_cpu |= holder && values_flag(&holder->values, METRIC_IN_TOTAL) &&
                             device_is_measured_within(sampled, holder);
    device->role = sampled->role;
    if (values_has(values, METRIC_ENERGY) || !device->series.last.time_ns) {
        device->counts_in_samples = values_flag(values, METRIC_IN_TOTAL);
        device->is_missing_in_samples =
            values_lists(&snapshot->values, METRIC_UNMEASURED, sampled->id);
    }

    double ratio = fresh_ratio_of(totals, interval);
    add_load(totals, sampled, ratio * seconds_of(interval.to_ns - interval.from_ns));
    if (run->header.kind == RECORDING_RUN && !run->header.is_excerpt)
        add_holding(device, values, ratio);
    if (analysis->lists_usage)
        usage_add_clients(analysis, sampled, totals, ratio,
                          seconds_if_known(snapshot->interval_ns));
    if (analysis->lists_usage && sampled->corrections.count)
        usage_add_corrections(analysis, sampled, totals,
                              fresh_ratio_of(totals, analysis->run.span));
}

static void count_until(struct analysis *analysis, int64_t until_ns)
{
    struct run_state *run = &analysis->run;
    EACH_LIVE_DEVICE(device, run)
        analysis->arena.failed |=
            !series_count_steps(&device->series, run->span, until_ns, &device->totals->spans);
    extremes_follow(run, min_ns(until_ns, run->span.to_ns));
}

void run_state_add_sample(struct analysis *analysis, const struct erg_snapshot *sample)
{
    struct run_state *run = &analysis->run;
    struct span span = {.from_ns = run->span.to_ns, .to_ns = sample->monotonic_ns};
    if (span.to_ns <= span.from_ns)
        return;
    /* Counting lags by one sample, so that no step is cut at an end that is not the run's. */
    count_until(analysis, span.from_ns - COUNTING_DELAY_NS);
    EACH_LIVE_DEVICE(device, run)
        series_forget_before(&device->series, run->blocks_until_ns);
    rest_unlisted(run);
    run->span.to_ns = span.to_ns;
    analysis->usage.sample_count++;
    ARRAY_EACH(const struct erg_device, device, &sample->devices)
        add_device(analysis, sample, device, span);
    run->has_sample = true;
    regions_add_input(analysis, span.from_ns, span.to_ns);
}

/* A run shorter than two readings of its sensor is mostly edges, whatever they seem to say. */
static double shortness(const struct run_device *device, struct span run)
{
    int64_t needed_ns = 2 * device->series.sensor.period_ns;
    return fmax(1 - (double)(run.to_ns - run.from_ns) / (double)needed_ns, 0);
}

static void note_use(struct device_totals *totals, const struct run_device *device, int rank)
{
    totals->role = device->role > totals->role ? device->role : totals->role;
    totals->counts_in_samples |= device->counts_in_samples;
    totals->is_missing_in_samples |= device->is_missing_in_samples;
    if (device->role != ROLE_USED)
        return;
    totals->has_several_users |= totals->result.is_used && totals->first_user != rank;
    if (!totals->result.is_used)
        totals->first_user = rank;
    totals->result.is_used = true;
}

/* Gives what the device drew in this run. */
static double close_device(struct analysis *analysis, struct run_device *device)
{
    const struct run_state *run = &analysis->run;
    const struct energy_series *series = &device->series;
    struct device_totals *totals = device->totals;
    struct span span = run->span;
    /* The command's share is revised as a run goes on, so that of a part of it is not known. */
    if (run->header.is_excerpt)
        device->command_energy_j = NAN;
    if (run->header.kind == RECORDING_RUN && series->own.measured_ns)
        series_find_edges(series, run->header.pid, run->header.is_excerpt, &span);
    double energy_j = fmax(series->own.joules + span.start.joules + span.end.joules, 0);
    double fresh_ratio =
        fmin((double)series->fresh.measured_ns / (double)series->own.measured_ns, 1);
    double shortness_ratio = series->own.measured_ns ? shortness(device, span) : 0;

    device->start_edge = span.start;
    device->end_edge = span.end;
    totals->sum.joules += series->fresh.joules;
    totals->sum.measured_ns += series->fresh.measured_ns;
    totals->sum.variance_j2 += series->fresh.variance_j2;
    totals->bias_j +=
        (device->doubt_j + device->bridged_j * BRIDGE_DOUBT + energy_j * shortness_ratio) *
        fresh_ratio;
    totals->result.bridged_j += device->bridged_j * fresh_ratio;
    totals->result.is_unresolved |= shortness_ratio > 0;
    totals->lacks_steps |= run->header.kind != RECORDING_RUN && series->fresh.measured_ns;
    totals->command_energy_j = add_known(totals->command_energy_j, device->command_energy_j);
    if (!isnan(device->command_energy_j))
        totals->command_uncertainty_j += device->command_uncertainty_j;
    totals->neighbours.has_unknown |= device->has_unknown_neighbour;
    note_use(totals, device, run->header.rank);
    coverage_add(&totals->spans, &analysis->arena, span);
    return series->own.measured_ns ? energy_j : NAN;
}

void run_state_close(struct analysis *analysis, struct run_result *result)
{
    struct run_state *run = &analysis->run;
    ARRAY_EACH(struct run_device, device, &run->devices) {
        analysis->arena.failed |= !wake(run, device);
        if (run->header.kind == RECORDING_RUN && !run->header.is_excerpt && !result->is_cut_short)
            series_end_at(&device->series, run->span.to_ns);
    }
    regions_add_last_input(analysis);
    count_until(analysis, INT64_MAX);
    enum command_role gpu_role = run_state_gpu_role(run);
    ARRAY_EACH(struct run_device, device, &run->devices) {
        device->drawn_j = close_device(analysis, device);
        device->counts = device->counts_in_samples && role_counts(device->role, gpu_role);
        if (device->counts)
            result->energy_j = add_known(result->energy_j, device->drawn_j);
        if ((device->counts || device->totals->is_within_cpu) && device->command_energy_j >= 0)
            result->command_energy_j = add_known(result->command_energy_j,
                                                 fmin(device->command_energy_j, device->drawn_j));
    }
    if (run->header.kind == RECORDING_RUN)
        usage_cap_clients(analysis);
    regions_close_run(analysis);
    region_work_close_run(analysis, result);
    result->duration_s = seconds_of(run->span.to_ns - run->span.from_ns);
    run->node->gpu_role = gpu_role > run->node->gpu_role ? gpu_role : run->node->gpu_role;
    coverage_add(&run->node->spans, &analysis->arena, run->span);
    struct extremes total = extremes_of_total(run);
    analysis->extremes.min_w = fmin(analysis->extremes.min_w, total.min_w);
    analysis->extremes.peak_w = fmax(analysis->extremes.peak_w, total.peak_w);
}
