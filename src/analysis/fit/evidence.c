/* Splits each reading among the paths near it. For a long region, that is a measurement. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

static const double PURE_SHARE = 0.999;

struct gathering {
    struct fit *fit;
    const struct fit_block *block;
    uint32_t *slots; /* those with a share of the reading, and their ancestors */
    size_t slot_count;
    double step_s;
    double noise_w2;
};

void fit_evidence_add(struct fit_evidence *sum, const struct fit_evidence *part, double scale)
{
    sum->read_s += scale * part->read_s;
    sum->read_j += scale * part->read_j;
    sum->pure_s += scale * part->pure_s;
    sum->mixed_s += fabs(scale) * part->mixed_s;
    sum->noise_j2 += scale * scale * part->noise_j2;
}

/* Takes in all that the reading stands for, and all that may have entered it. */
static void find_shares(struct gathering *gathering, size_t index)
{
    const struct fit_block *block = gathering->block;
    const struct fit_timeline *timeline = &block->timeline;
    struct fit_window window = fit_timing_window(&block->timing, &block->readings, index);
    double margin_ms = 2 * block->timing.doubt_ms;
    double from_ms = fmin(window.from_ms, window.to_ms - block->readings.items[index].step_ms);
    size_t from = (size_t)fmax(from_ms - margin_ms, 0);
    size_t to = (size_t)fmin(ceil(window.to_ms + margin_ms), (double)timeline->bin_count);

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
    evidence->read_s += time_s;
    evidence->read_j += part_w * gathering->step_s;
    evidence->pure_s += share >= PURE_SHARE ? time_s : 0;
    evidence->mixed_s += time_s * fmax(1 - share, 0);
    evidence->noise_j2 += time_s * time_s * gathering->noise_w2;
}

static void credit_self(struct gathering *gathering, uint32_t slot, double residual_w,
                        struct fit_spare_cell *cell)
{
    struct fit_path *paths = gathering->fit->paths.items;
    double share = paths[slot].self_share;
    double part_w = share * (gathering->fit->regression.watts[paths[slot].column] + residual_w);
    credit(&paths[slot].self.evidence, gathering, share, part_w);
    if (slot == OUTSIDE_SLOT) {
        cell->read_s += share * gathering->step_s;
        cell->read_j += part_w * gathering->step_s;
    }
    for (uint32_t above = slot; above != FIT_NONE; above = paths[above].parent) {
        if (paths[above].self_share == 0 && paths[above].tree_share == 0)
            gathering->slots[gathering->slot_count++] = above;
        paths[above].tree_share += share;
        paths[above].tree_w += part_w;
    }
}

static void split_reading(struct gathering *gathering, size_t index, double residual_w)
{
    const struct fit_block *block = gathering->block;
    const struct fit_reading *reading = &block->readings.items[index];
    double middle_ms = reading->seen_ms - block->timing.lag_ms - reading->step_ms / 2;
    struct fit_spare_cell *cell = fit_spare_cell(
        &gathering->fit->spare, (block->timeline.first_bin + (int64_t)middle_ms) * FIT_BIN_NS);

    gathering->step_s = reading->step_ms / 1e3;
    gathering->slot_count = 0;
    find_shares(gathering, index);
    for (size_t i = 0, count = gathering->slot_count; i < count; i++)
        credit_self(gathering, gathering->slots[i], residual_w, cell);
    for (size_t i = 0; i < gathering->slot_count; i++) {
        struct fit_path *path = &gathering->fit->paths.items[gathering->slots[i]];
        credit(&path->tree.evidence, gathering, path->tree_share, path->tree_w);
        path->self_share = path->tree_share = path->tree_w = 0;
    }
}

bool fit_evidence_gather(struct fit *fit, const struct fit_block *block)
{
    struct gathering gathering = {
        .fit = fit, .block = block, .slots = calloc(fit->paths.count, sizeof(uint32_t))};
    if (!gathering.slots)
        return false;
    double last_residual_w = 0;
    for (size_t i = 0; i < block->readings.count; i++) {
        struct fit_window window = fit_timing_window(&block->timing, &block->readings, i);
        double watts = block->readings.items[i].watts;
        double residual_w = watts - fit_timeline_mean_w(&block->timeline, window);
        /* A slow change is the region's own power, and no error. */
        gathering.noise_w2 = pow(residual_w - last_residual_w, 2) / 2;
        last_residual_w = residual_w;
        split_reading(&gathering, i, residual_w);
        fit->lowest_w = fmin(fit->lowest_w, watts);
        fit->highest_w = fmax(fit->highest_w, watts);
    }
    free(gathering.slots);
    return true;
}
