/* Splits the rows of the regions by rank, so that the ranks' parts add up to each row. */
#include "analysis/internal.h"

enum {
    MOST_CELLS = 250000
};

bool ranks_take_run(const struct analysis *analysis)
{
    return analysis->lists_usage && analysis->run.header.rank >= 0 &&
           analysis->run.header.ranks != 1 && !analysis->ranks.has_too_many_cells;
}

void ranks_add_energy(struct analysis *analysis, const struct region_totals *region,
                      const struct device_totals *device, double joules)
{
    if (ranks_take_run(analysis) && region->number != OUTSIDE_REGION)
        ARENA_APPEND(&analysis->arena, &analysis->ranks.weights,
                     &(struct rank_weight){region->number, device->result.id, device,
                                           analysis->run.header.rank, joules});
}

/* NULL without memory. */
static struct rank_cell *find_cell(struct analysis *analysis, size_t number)
{
    struct region_of_ranks *region = &analysis->ranks.regions.items[number];
    int rank = analysis->run.header.rank;
    size_t place = ARRAY_LOWER_BOUND(&region->cells, &rank, order_ints);
    if (place < region->cells.count && region->cells.items[place].rank == rank)
        return &region->cells.items[place];
    struct rank_cell *cell = ARENA_INSERT(&analysis->arena, &region->cells, place);
    if (cell)
        cell->rank = rank;
    analysis->ranks.has_too_many_cells |= ++analysis->ranks.cell_count > MOST_CELLS;
    return cell;
}

void ranks_close_run(struct analysis *analysis)
{
    struct run_marks *marks = &analysis->run.marks;
    if (!ranks_take_run(analysis))
        return;
    while (analysis->ranks.regions.count < analysis->regions.regions.count)
        if (!ARENA_PUSH(&analysis->arena, &analysis->ranks.regions))
            return;
    double *below_s = arena_alloc(&marks->arena, marks->paths.count * sizeof *below_s);
    analysis->arena.failed |= !below_s;
    for (size_t i = marks->order.count; below_s && i--;) {
        const struct run_path *path = &marks->paths.items[marks->order.items[i]];
        double time_s = below_s[path->mark.id] + seconds_of(path->self_ns);
        below_s[path->mark.parent] += time_s;
        bool has_own_row = path->region != marks->paths.items[path->mark.parent].region &&
                           path->mark.kind != MARK_UNTRACED;
        struct rank_cell *cell = has_own_row ? find_cell(analysis, path->region) : NULL;
        if (cell) {
            cell->calls += path->calls;
            cell->time_s += time_s;
        }
    }
    waiting_close_run(analysis);
}

static int by_region_and_device(const void *first, const void *second)
{
    const struct rank_weight *a = first, *b = second;
    int order = ORDER_OF(a->region, b->region);
    return order ? order : ORDER_OF((uintptr_t)a->device_id, (uintptr_t)b->device_id);
}

static void add_fraction(struct region_sum *sum, struct fit_energy energy, double fraction)
{
    sum->joules[energy.method] += fraction * energy.joules;
    sum->uncertainty_j += fraction * energy.uncertainty_j;
}

static void split_part(struct rank_totals *ranks, size_t number, const struct region_part *part)
{
    struct rank_weight key = {.region = number, .device_id = part->device->id};
    size_t first = ARRAY_LOWER_BOUND(&ranks->weights, &key, by_region_and_device), end = first;
    const struct rank_weight *weights = ranks->weights.items;
    double all_j = 0;
    bool is_own = !part->device->shared_with;
    for (; end < ranks->weights.count && !by_region_and_device(&weights[end], &key); end++) {
        all_j += weights[end].joules;
        is_own &=
            weights[end].rank == weights[first].rank && !weights[end].device->regions.is_shared;
    }
    for (size_t i = first; i < end; i++) {
        struct rank_cell *cell =
            ARRAY_SEARCH(&ranks->regions.items[number].cells, &weights[i].rank, order_ints);
        double fraction = all_j > 0 ? weights[i].joules / all_j : 1 / (double)(end - first);
        if (cell)
            add_fraction(&cell->all, part->energy, fraction);
        if (cell && is_own)
            add_fraction(&cell->own, part->energy, fraction);
        if (cell && is_own && i == first)
            cell->own_most_w +=
                fmax(weights[i].device->limit_w, part->device->figures.peak_power_w);
    }
}

struct fit_energy rank_energy_of(const struct region_sum *sum)
{
    struct region_totals row = {.sum = {.is_charged = true, .inclusive = *sum}};
    region_fill_energy(&row);
    return row.result.energy;
}

static void split_row(struct analysis *analysis, size_t number)
{
    struct region_result *row = &analysis->regions.regions.items[number]->result;
    double repetitions = analysis->result.repetitions;
    ARRAY_EACH(const struct region_part, part, &row->parts)
        split_part(&analysis->ranks, number, part);
    ARRAY_EACH(const struct rank_cell, cell, &analysis->ranks.regions.items[number].cells) {
        struct rank_row own = {cell->rank, isnan(row->calls) ? NAN : cell->calls / repetitions,
                               cell->time_s / repetitions, rank_energy_of(&cell->all)};
        if (!own.energy.joules && !own.energy.uncertainty_j)
            own.energy = (struct fit_energy){NAN, NAN, FIT_NO_METHOD};
        ARENA_APPEND(&analysis->arena, &row->ranks, &own);
    }
}

void ranks_finish(struct analysis *analysis)
{
    struct rank_totals *ranks = &analysis->ranks;
    if (!ranks->cell_count || result_is_of_one_rank(&analysis->result))
        return;
    if (ranks->has_too_many_cells) {
        analysis_note_loss(analysis,
                           "the regions by rank, as there are more than %d pairs of a region and "
                           "a rank",
                           MOST_CELLS);
        return;
    }
    ARRAY_SORT(&ranks->weights, by_region_and_device);
    for (size_t number = 0; number < ranks->regions.count; number++)
        split_row(analysis, number);
    waiting_finish(analysis);
}
