#include "cli/bill/run_ends.h"

struct charge {
    struct bill_row *row; /* first, to be found by it */
    double held_j, wasted_j;
};

struct run_gpu {
    double drawn_j, billed_j;
    double held_j; /* of what is billed */
    ARRAY(struct charge) charges;
};

void run_ends_add_record(struct run_ends *ends, const struct record *record)
{
    if (record->type == RECORD_START && record->header.kind == RECORDING_RUN) {
        ends->analysis = analysis_new(false);
        ends->arena.failed |= !ends->analysis;
    }
    if (ends->analysis && record->type != RECORD_REGIONS)
        analysis_add(ends->analysis, record);
}

static struct run_gpu *find_gpu(struct run_ends *ends, const char *id)
{
    return ends->analysis ? index_get(&ends->gpus, &ends->arena, id, sizeof(struct run_gpu)) : NULL;
}

void run_ends_add_drawn(struct run_ends *ends, const char *id, double drawn_j, double ratio)
{
    struct run_gpu *gpu = find_gpu(ends, id);
    if (!gpu || isnan(drawn_j))
        return;
    gpu->drawn_j += drawn_j;
    gpu->billed_j += drawn_j * ratio;
}

static int compare_rows(const void *first, const void *second)
{
    return ORDER_OF(*(struct bill_row *const *)first, *(struct bill_row *const *)second);
}

void run_ends_add_held(struct run_ends *ends, const char *id, struct bill_row *row,
                       struct consumption used)
{
    struct run_gpu *gpu = find_gpu(ends, id);
    if (!gpu || isnan(used.held_energy_j))
        return;
    struct charge *charge = ARRAY_FIND(&gpu->charges, &row, compare_rows);
    if (!charge)
        charge = ARENA_APPEND(&ends->arena, &gpu->charges, &(struct charge){row, 0, NAN});
    if (!charge)
        return;
    charge->held_j += used.held_energy_j;
    charge->wasted_j = add_known(charge->wasted_j, used.wasted_energy_j);
    gpu->held_j += row ? 0 : used.held_energy_j;
}

/* As in `report`, the holders are given no more than the GPU drew. */
static void correct(const struct run_gpu *gpu, double true_j, struct bill_row *node,
                    bool tells_holders)
{
    double billed_j = gpu->billed_j * true_j / gpu->drawn_j;
    if (!isfinite(billed_j))
        return;
    bill_row_add(node, FIGURE_DRAWN_J, billed_j - gpu->billed_j);
    if (!tells_holders)
        bill_row_add(node, FIGURE_HELD_J, billed_j - gpu->billed_j);
    if (gpu->held_j <= billed_j)
        return;
    double change = billed_j / gpu->held_j - 1;
    ARRAY_EACH(const struct charge, charge, &gpu->charges) {
        struct bill_row *row = charge->row ? charge->row : node;
        bill_row_add(row, FIGURE_HELD_J, charge->held_j * change);
        bill_row_add(row, FIGURE_WASTED_J, charge->wasted_j * change);
    }
}

bool run_ends_close(struct run_ends *ends, struct bill_row *node, bool tells_holders)
{
    if (ends->analysis && node) {
        analysis_end_file(ends->analysis);
        const struct result *result = analysis_finish(ends->analysis);
        ends->arena.failed |= !result;
        for (size_t i = 0; result && i < result->devices.count; i++) {
            const struct device_result *device = &result->devices.items[i];
            const struct run_gpu *gpu = index_find(&ends->gpus, device->id);
            if (gpu)
                correct(gpu, device->figures.energy_j, node, tells_holders);
        }
    }
    bool has_memory = !ends->arena.failed;
    analysis_free(ends->analysis);
    index_release(&ends->gpus);
    arena_release(&ends->arena);
    *ends = (struct run_ends){0};
    return has_memory;
}
