/* Splits each reading among the paths near it. For a long region, that is a measurement. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

static const double PURE_SHARE = 0.999;

/* How many times as long as its launch a path's work may take. */
static const double MOST_WORK_PER_MARK = 100;

struct gathering {
    struct fit *fit;
    const struct fit_block *block;
    uint32_t *slots; /* those with a share of the reading, and their ancestors */
    size_t slot_count;
    double step_s;
    double noise_w2;
    double residual_w;
};

void fit_evidence_add(struct fit_evidence *sum, const struct fit_evidence *part, double scale)
{
    sum->read_s += scale * part->read_s;
    sum->read_j += scale * part->read_j;
    sum->pure_s += scale * part->pure_s;
    sum->mixed_s += fabs(scale) * part->mixed_s;
    sum->reach_s += fabs(scale) * part->reach_s;
    sum->noise_j2 += scale * scale * part->noise_j2;
}

/* Takes in all that the reading stands for, and all that may have entered it. */
static void find_shares(struct gathering *gathering, size_t index, double earlier_ms)
{
    const struct fit_block *block = gathering->block;
    const struct fit_timeline *timeline = &block->timeline;
    struct fit_window window = fit_timing_window(&block->timing, &block->readings, index);
    double margin_ms = 2 * block->timing.doubt_ms + block->timing.blur_ms / 2;
    double from_ms = fmin(window.from_ms, window.to_ms - block->readings.items[index].step_ms);
    double end_ms = (double)timeline->bin_count;
    size_t from = (size_t)fmin(fmax(from_ms - margin_ms - earlier_ms, 0), end_ms - 1);
    size_t to = (size_t)fmax(fmin(ceil(window.to_ms + margin_ms), end_ms), (double)from + 1);

    double scale = 1 / (double)(to - from);
    for (size_t i = timeline->starts[from]; i < timeline->starts[to]; i++) {
        const struct fit_share *share = &timeline->shares[i];
        struct fit_path *path = &gathering->fit->paths.items[share->slot];
        if (share->share > 0 && path->self_share == 0)
            gathering->slots[gathering->slot_count++] = share->slot;
        path->self_share += scale * share->share;
    }
}

static void credit(struct fit_evidence *evidence, const struct gathering *gathering, double share,
                   double part_w)
{
    double time_s = share * gathering->step_s;
    double others = fmax(1 - share, 0);
    evidence->read_s += time_s;
    evidence->read_j += part_w * gathering->step_s;
    evidence->mixed_s += time_s * others;
    /* What the fit leaves of a reading may belong to any of its paths. */
    evidence->noise_j2 +=
        time_s * time_s * (gathering->noise_w2 + pow(others * gathering->residual_w, 2));
    if (!gathering->fit->hints.mark_doubt_ns && share >= PURE_SHARE)
        evidence->pure_s += time_s;
}

/* After host times, a reading may hold the work of any path that was marked a while before it. */
static void credit_reach(struct fit_evidence *evidence, const struct gathering *gathering,
                         double share, double part_w)
{
    (void)part_w;
    if (share >= PURE_SHARE)
        evidence->pure_s += gathering->step_s;
    else if (share > 0)
        evidence->reach_s += gathering->step_s * fmin(1, fmax(1 - share, 0) * MOST_WORK_PER_MARK);
}

typedef void credit_fn(struct fit_evidence *evidence, const struct gathering *gathering,
                       double share, double part_w);

static double part_w_of(const struct gathering *gathering, uint32_t slot)
{
    const struct fit_path *path = &gathering->fit->paths.items[slot];
    return path->self_share * (gathering->fit->watts[path->column] + gathering->residual_w);
}

static void credit_self(struct gathering *gathering, uint32_t slot, credit_fn *add)
{
    struct fit_path *paths = gathering->fit->paths.items;
    double share = paths[slot].self_share;
    double part_w = part_w_of(gathering, slot);
    add(&paths[slot].self.evidence, gathering, share, part_w);
    for (uint32_t above = slot; above != FIT_NONE; above = paths[above].parent) {
        if (paths[above].self_share == 0 && paths[above].tree_share == 0)
            gathering->slots[gathering->slot_count++] = above;
        paths[above].tree_share += share;
        paths[above].tree_w += part_w;
    }
}

/* Credits the paths that find_shares() found, and those around them, and forgets their shares. */
static void credit_all(struct gathering *gathering, credit_fn *add)
{
    for (size_t i = 0, count = gathering->slot_count; i < count; i++)
        credit_self(gathering, gathering->slots[i], add);
    for (size_t i = 0; i < gathering->slot_count; i++) {
        struct fit_path *path = &gathering->fit->paths.items[gathering->slots[i]];
        add(&path->tree.evidence, gathering, path->tree_share, path->tree_w);
        path->self_share = path->tree_share = path->tree_w = 0;
    }
    gathering->slot_count = 0;
}

static void split_reading(struct gathering *gathering, size_t index)
{
    struct fit *fit = gathering->fit;
    const struct fit_block *block = gathering->block;
    const struct fit_reading *reading = &block->readings.items[index];
    double middle_ms = reading->seen_ms - block->timing.lag_ms - reading->step_ms / 2;
    struct fit_spare_cell *cell =
        fit_spare_cell(&fit->spare, (block->timeline.first_bin + (int64_t)middle_ms) * FIT_BIN_NS);

    gathering->step_s = reading->step_ms / 1e3;
    find_shares(gathering, index, 0);
    cell->read_s += fit->paths.items[OUTSIDE_SLOT].self_share * gathering->step_s;
    cell->read_j += part_w_of(gathering, OUTSIDE_SLOT) * gathering->step_s;
    credit_all(gathering, credit);
}

/* One look back serves for several readings, as it is long against them. */
static void gather_reach(struct gathering *gathering)
{
    const struct fit_readings *readings = &gathering->block->readings;
    double doubt_ms = 1e3 * seconds_of(gathering->fit->hints.mark_doubt_ns);
    for (size_t i = 0; i < readings->count;) {
        double covered_ms = readings->items[i++].step_ms;
        while (i < readings->count && covered_ms < doubt_ms / 8)
            covered_ms += readings->items[i++].step_ms;
        gathering->step_s = covered_ms / 1e3;
        find_shares(gathering, i - 1, doubt_ms + covered_ms - readings->items[i - 1].step_ms);
        credit_all(gathering, credit_reach);
    }
}

static bool is_nearly_pure(const struct fit *fit, const double *shares)
{
    for (size_t column = 0; column < fit->column_count; column++)
        if (shares[column] > 0.99 && !fit->columns[column].extra)
            return true;
    return false;
}

bool fit_evidence_gather(struct fit *fit, const struct fit_block *block)
{
    struct gathering gathering = {
        .fit = fit, .block = block, .slots = calloc(fit->paths.count, sizeof(uint32_t))};
    if (!gathering.slots)
        return false;
    for (size_t i = 0; i < block->readings.count; i++) {
        double shares[COLUMN_LIMIT] = {0};
        fit_block_shares(block, i, shares);
        double residual_w =
            block->readings.items[i].watts - fit_dot(shares, fit->watts, fit->column_count);
        fit->misfit_w2 += residual_w * residual_w;
        if (is_nearly_pure(fit, shares))
            fit->quiet_w = fmin(fit->quiet_w, block->readings.items[i].watts);
        /* A slow change is the region's own power, and no error. */
        gathering.noise_w2 = i ? pow(residual_w - gathering.residual_w, 2) / 2 : 0;
        gathering.residual_w = residual_w;
        split_reading(&gathering, i);
    }
    if (fit->hints.mark_doubt_ns > 0)
        gather_reach(&gathering);
    free(gathering.slots);
    return true;
}
