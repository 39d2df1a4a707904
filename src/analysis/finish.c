/* Turns the totals of devices and nodes into the result. */
#include <string.h>

#include "analysis/internal.h"
#include "analysis/student.h"

static const double UNSEEN_COMMAND_S = 1;
static const double Z_95 = 1.96;
/* Reading several sensors in turn leaves gaps that are not worth a word. */
static const double LEAST_UNMEASURED_S = 0.005;
static const double SHORTEST_REMNANT_S = 0.03;
/* Of a device's energy: how far the ranks that share it may be off together, by its idle draw. */
static const double RANKS_DOUBT = 0.03;
/* And how much of it must be no rank's, to show a neighbour that no PID names. */
static const double NEIGHBOUR_RATIO = 0.1;
static const double LEAST_OTHERS_CPUS = 0.5;
static const double PEAK_MARGIN = 1.1;

/* The mean comes from the whole run and the extremes from whole blocks, which may be too few. */
static void set_extremes(struct energy_figures *figures, struct extremes extremes)
{
    figures->min_power_w =
        isnan(extremes.min_w) ? NAN : fmin(extremes.min_w, figures->mean_power_w);
    figures->peak_power_w =
        isnan(extremes.peak_w) ? NAN : fmax(extremes.peak_w, figures->mean_power_w);
}

/* Not measured, though the device was neither asleep nor resting. */
static double missed_s(const struct device_totals *totals)
{
    double missed_s =
        coverage_length_s(&totals->spans) - seconds_of(totals->sum.measured_ns) - totals->dozing_s;
    return missed_s < LEAST_UNMEASURED_S ? 0 : missed_s;
}

/* The most that the device is likely to have drawn in that time. */
static double missed_doubt_j(const struct device_totals *totals, double mean_w)
{
    double peak_w = fmax(fmax(totals->extremes.peak_w, mean_w), totals->limit_w);
    return missed_s(totals) * peak_w * PEAK_MARGIN;
}

/* What the device drew above idle, beyond the shares of the ranks. */
static double unshared_j(const struct device_totals *totals, double energy_j)
{
    return energy_j - totals->idle_w * seconds_of(totals->sum.measured_ns) -
           totals->command_energy_j;
}

/* A package's load is split as its energy above idle was, beyond the doubt of the share. */
static double others_cpus(const struct device_totals *totals, double energy_j)
{
    double others_j = fmax(unshared_j(totals, energy_j), 0);
    double ratio = others_j / (others_j + totals->command_energy_j);
    double cpus = ratio * totals->cpu_count * totals->busy_s / totals->busy_known_s;
    bool is_beyond_doubt = others_j > fmin(totals->command_uncertainty_j, totals->command_energy_j);
    return totals->idle_w > 0 && is_beyond_doubt && ratio > NEIGHBOUR_RATIO &&
                   cpus > LEAST_OTHERS_CPUS
               ? cpus
               : 0;
}

static double share_uncertainty_j(const struct device_totals *totals, double energy_j,
                                  double sensor_j)
{
    double share_j = fmin(totals->command_energy_j, energy_j),
           own_j = totals->command_uncertainty_j;
    if (isnan(own_j))
        return NAN;
    /* What one rank is given too much, another of the same device lacks. */
    if (totals->has_several_users && totals->idle_w > 0 && !neighbours_has_named(totals))
        own_j = fmin(own_j, fabs(unshared_j(totals, energy_j)) + RANKS_DOUBT * energy_j);
    /* A command that did next to nothing has next to no part in the sensor's error. */
    if (totals->result.kind == DEVICE_KIND_CPU)
        sensor_j = fmin(sensor_j, 3 * share_j);
    return hypot(fmin(own_j, fmax(share_j, energy_j - share_j)), sensor_j);
}

static void find_energy(const struct device_totals *totals, double repetitions,
                        struct energy_figures *figures)
{
    struct edge edges = coverage_edges(&totals->spans);
    double measured_s = seconds_of(totals->sum.measured_ns);
    double energy_j = fmax(totals->sum.joules + edges.joules, 0);
    double measured_doubt_j =
        Z_95 * sqrt(totals->sum.variance_j2 + edges.variance_j2) + totals->bias_j;
    double missed_j = missed_doubt_j(totals, energy_j / measured_s);
    double uncertainty_j = measured_doubt_j + missed_j;
    figures->energy_j = energy_j / repetitions;
    figures->uncertainty_j = totals->lacks_steps ? NAN : uncertainty_j / repetitions;
    if (!isnan(totals->command_energy_j)) {
        figures->command_energy_j = fmin(totals->command_energy_j, energy_j) / repetitions;
        figures->command_uncertainty_j =
            share_uncertainty_j(totals, energy_j, uncertainty_j) / repetitions;
    }
    figures->above_baseline_j = (energy_j - totals->result.baseline_w * measured_s) / repetitions;
    figures->mean_power_w = energy_j / measured_s;
    set_extremes(figures, totals->extremes);
}

/* The correction of the run's ends is the holders'. None are known of a run between two samples. */
static void find_holding(struct holding_sums sums, double repetitions,
                         struct energy_figures *figures)
{
    if (!(sums.held_s > 0))
        return;
    figures->gpu_held_s = sums.held_s / repetitions;
    double held_j = figures->energy_j - sums.unheld_j / repetitions;
    if (isnan(held_j))
        return;
    figures->held_energy_j = fmax(held_j, 0);
    if (!isnan(sums.wasted_j))
        figures->wasted_energy_j = fmin(sums.wasted_j / repetitions, figures->held_energy_j);
}

static struct device_result finish_device(struct analysis *analysis,
                                          const struct device_totals *totals)
{
    double repetitions = analysis->result.repetitions;
    struct device_result result = totals->result;
    /* A last moment before a sensor stopped is too little to go by. */
    bool is_measured =
        totals->sum.measured_ns > 0 &&
        seconds_of(totals->sum.measured_ns) >= fmin(missed_s(totals), SHORTEST_REMNANT_S);
    result.figures.busy_ratio = totals->busy_s / totals->busy_known_s;
    if (is_measured)
        find_energy(totals, repetitions, &result.figures);
    find_holding(totals->holding, repetitions, &result.figures);
    result.unmeasured_s =
        (coverage_length_s(&totals->spans) - seconds_of(totals->sum.measured_ns)) / repetitions;
    if (!is_measured || result.unmeasured_s < LEAST_UNMEASURED_S)
        result.unmeasured_s = NAN;

    result.is_wanted = role_counts(totals->role, totals->node->gpu_role);
    result.may_repeat = !totals->counts_in_samples;
    result.in_total = result.is_wanted && totals->counts_in_samples && is_measured;
    if (result.in_total)
        result.is_missing = result.unmeasured_s > 0;
    else if (result.is_wanted)
        result.is_missing = totals->is_missing_in_samples || totals->counts_in_samples;
    double energy_j = result.figures.energy_j * repetitions;
    result.others_cpus = result.in_total ? others_cpus(totals, energy_j) : 0;
    if (result.is_used || result.in_total)
        result.shared_with = neighbours_name(analysis, totals,
                                             totals->idle_w > 0 && unshared_j(totals, energy_j) >
                                                                       NEIGHBOUR_RATIO * energy_j);
    return result;
}

struct figure_sum {
    struct energy_figures figures;
    double square_j2;
    double command_square_j2;
    double missed_j; /* at each device's mean power, so that no mean takes that time for 0 W */
    double busy_count;
    bool lacks_baseline;
};

static void add_device(struct figure_sum *sum, const struct device_result *device,
                       const struct device_totals *totals, double repetitions)
{
    struct energy_figures *total = &sum->figures;
    const struct energy_figures *part = &device->figures;
    if ((device->in_total || totals->is_within_cpu) && !isnan(part->command_energy_j)) {
        total->command_energy_j = add_known(total->command_energy_j, part->command_energy_j);
        sum->command_square_j2 += part->command_uncertainty_j * part->command_uncertainty_j;
        total->command_uncertainty_j = sqrt(sum->command_square_j2);
    }
    /* A command can come and go on a GPU between two samples, and still have a share of the CPU. */
    if (device->in_total && isnan(part->command_energy_j) && part->busy_ratio != 0 &&
        seconds_of(totals->sum.measured_ns) < UNSEEN_COMMAND_S * repetitions) {
        sum->command_square_j2 += part->energy_j * part->energy_j;
        if (!isnan(total->command_energy_j))
            total->command_uncertainty_j = sqrt(sum->command_square_j2);
    }
    if (!device->in_total)
        return;
    sum->missed_j += part->mean_power_w * missed_s(totals) / repetitions;
    total->energy_j = add_known(total->energy_j, part->energy_j);
    sum->square_j2 += part->uncertainty_j * part->uncertainty_j;
    total->uncertainty_j = sqrt(sum->square_j2);
    sum->lacks_baseline |= isnan(part->above_baseline_j);
    total->above_baseline_j =
        sum->lacks_baseline ? NAN : add_known(total->above_baseline_j, part->above_baseline_j);
    if (device->kind == DEVICE_KIND_CPU)
        return;
    total->peak_memory_bytes = add_known(total->peak_memory_bytes, part->peak_memory_bytes);
    total->gpu_held_s = add_known(total->gpu_held_s, part->gpu_held_s);
    total->held_energy_j = add_known(total->held_energy_j, part->held_energy_j);
    total->wasted_energy_j = add_known(total->wasted_energy_j, part->wasted_energy_j);
    if (!isnan(part->busy_ratio)) {
        sum->busy_count++;
        total->busy_ratio = add_known(total->busy_ratio * (sum->busy_count - 1), part->busy_ratio) /
                            sum->busy_count;
    }
}

static void finish_node(struct analysis *analysis, const struct node_totals *node,
                        struct figure_sum *total)
{
    struct result *result = &analysis->result;
    struct figure_sum sum = {.figures = NO_FIGURES};
    ARRAY_EACH(struct device_totals *const, totals, &node->devices) {
        struct device_result *device = ARENA_PUSH(&analysis->arena, &result->devices);
        if (!device)
            return;
        *device = finish_device(analysis, *totals);
        add_device(&sum, device, *totals, result->repetitions);
        add_device(total, device, *totals, result->repetitions);
    }
    double duration_s = coverage_length_s(&node->spans) / result->repetitions;
    sum.figures.mean_power_w = (sum.figures.energy_j + sum.missed_j) / duration_s;
    result->duration_s = fmax(result->duration_s, duration_s);
    ARENA_APPEND(&analysis->arena, &result->nodes,
                 &(struct node_result){node->host, duration_s, sum.figures});
}

static int compare_nodes(const void *first, const void *second)
{
    const struct node_totals *a = *(struct node_totals *const *)first;
    const struct node_totals *b = *(struct node_totals *const *)second;
    int order = text_compare_naturally(a->host ? a->host : "", b->host ? b->host : "");
    return order ? order : ORDER_OF(a->number, b->number);
}

static int compare_runs(const void *first, const void *second)
{
    const struct run_result *a = first, *b = second;
    int order = strcmp(a->job, b->job);
    if (!order)
        order = ORDER_OF(a->rank, b->rank);
    return order ? order : ORDER_OF(a->repetition, b->repetition);
}

static void note_missing(struct analysis *analysis, const char *job, int first, int last)
{
    if (first <= last)
        ARENA_APPEND(&analysis->arena, &analysis->result.missing_ranks,
                     &(struct missing_ranks){job, first, last});
}

/* The runs are in order of job and rank. */
static void find_missing_ranks(struct analysis *analysis)
{
    struct result *result = &analysis->result;
    int next_rank = 0, count = 0;
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        if (run->rank < 0)
            continue;
        count = run->rank_count > count ? run->rank_count : count;
        note_missing(analysis, run->job, next_rank, run->rank - 1);
        next_rank = run->rank + 1;
        if (run + 1 < result->runs.items + result->runs.count && text_equal(run[1].job, run->job))
            continue;
        note_missing(analysis, run->job, next_rank, count - 1);
        result->rank_count = count > result->rank_count ? count : result->rank_count;
        next_rank = count = 0;
    }
}

static double deviation_of(const struct result *result, size_t member)
{
    double count = (double)result->runs.count, sum = 0, square_sum = 0;
    ARRAY_EACH(const struct run_result, run, &result->runs)
        sum += *(const double *)((const char *)run + member);
    ARRAY_EACH(const struct run_result, run, &result->runs)
        square_sum += pow(*(const double *)((const char *)run + member) - sum / count, 2);
    return sqrt(square_sum / (count - 1));
}

/* The mean of repetitions is no surer than they agree. */
static void finish_repetitions(struct result *result)
{
    result->spread = (struct spread){
        deviation_of(result, offsetof(struct run_result, duration_s)),
        deviation_of(result, offsetof(struct run_result, energy_j)),
        deviation_of(result, offsetof(struct run_result, command_energy_j)),
    };
    struct energy_figures *total = &result->total;
    double factor = student_t(0.95, result->repetitions - 1) / sqrt(result->repetitions);
    if (factor * result->spread.energy_j > total->uncertainty_j)
        total->uncertainty_j = factor * result->spread.energy_j;
    if (factor * result->spread.command_energy_j > total->command_uncertainty_j)
        total->command_uncertainty_j = factor * result->spread.command_energy_j;
}

/* Only where every rank's runs are numbered from 1 without a hole are they repetitions. */
static int count_repetitions(const struct result *result)
{
    int most = 1;
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        bool is_first = run == result->runs.items || run[-1].rank != run->rank ||
                        !text_equal(run[-1].job, run->job);
        if (run->repetition != (is_first ? 1 : run[-1].repetition + 1))
            return 1;
        most = run->repetition > most ? run->repetition : most;
    }
    return most;
}

void analysis_set_tariff(struct analysis *analysis, const struct tariff *tariff)
{
    analysis->result.tariff = *tariff;
}

const struct result *analysis_finish(struct analysis *analysis)
{
    /* A run may then lack its job's name, by which the runs are sorted. */
    if (analysis->arena.failed)
        return NULL;
    struct result *result = &analysis->result;
    ARRAY_SORT(&result->runs, compare_runs);
    ARRAY_SORT(&analysis->nodes, compare_nodes);
    result->repetitions = count_repetitions(result);
    result->duration_s = NAN;
    result->spread = (struct spread){NAN, NAN, NAN};
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        if (result->exit_status <= 0 && run->exit_status >= 0)
            result->exit_status = run->exit_status;
    }
    struct figure_sum total = {.figures = NO_FIGURES};
    ARRAY_EACH(struct node_totals *const, node, &analysis->nodes)
        finish_node(analysis, *node, &total);
    result->total = total.figures;
    result->total.mean_power_w = (result->total.energy_j + total.missed_j) / result->duration_s;

    bool is_of_one_rank = result_is_of_one_rank(result);
    if (is_of_one_rank)
        set_extremes(&result->total, analysis->extremes);
    if (is_of_one_rank && result->repetitions > 1)
        finish_repetitions(result);
    find_missing_ranks(analysis);
    usage_finish(analysis);
    if (!analysis->arena.failed)
        regions_finish(analysis);
    if (!analysis->arena.failed)
        ranks_finish(analysis);
    return analysis->arena.failed ? NULL : result;
}
