/* Takes marks and steps, and cuts time into blocks. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/fit/state.h"

enum {
    /* Enough readings to find the timing by, and short enough for the lag to drift evenly. */
    BLOCK_BINS = 32000,
    /* With a crowd of marks, blocks are shorter so as to hold less memory. */
    CROWDED_BLOCK_BINS = 8000,
    CROWD_OF_MARKS = 1 << 20,
    SKEW_BINS = FIT_MOST_SKEW_NS / FIT_BIN_NS + BINS_AFTER_BLOCK,
    PATH_LIMIT = 1 << 24
};

/* Over a century; sums of such times still fit. */
static const int64_t LATEST_NS = INT64_MAX / 2;

/* NULL for an id that cannot be, or without memory. */
static struct fit_path *path_at(struct fit *fit, size_t slot)
{
    if (slot > PATH_LIMIT)
        return NULL;
    while (!fit->out_of_memory && fit->paths.count <= slot) {
        struct fit_path path = {FIT_NONE, .lead = (uint32_t)fit->paths.count,
                                .column = POOL_COLUMN};
        fit->out_of_memory = !ARRAY_APPEND(&fit->paths, &path);
    }
    return fit->out_of_memory ? NULL : &fit->paths.items[slot];
}

struct fit *fit_create(const struct fit_hints *hints)
{
    struct fit *fit = calloc(1, sizeof *fit);
    struct fit_path *outside = fit ? path_at(fit, OUTSIDE_SLOT) : NULL;
    if (!outside) {
        free(fit);
        return NULL;
    }
    outside->column = OUTSIDE_COLUMN;
    fit->is_needed[NOT_EXTRA] = fit->is_needed[EXTRA_STALL] = true;
    fit->hints = *hints;
    fit->open_bin = INT64_MAX;
    fit->column_count = FIRST_PATH_COLUMN;
    fit->lowest_w = fit->quiet_w = INFINITY;
    return fit;
}

void fit_set_pause(struct fit *fit, struct fit_pause pause)
{
    fit->pause = pause;
}

void fit_set_hints(struct fit *fit, const struct fit_hints *hints)
{
    fit->hints = *hints;
}

void fit_destroy(struct fit *fit)
{
    if (!fit)
        return;
    free(fit->paths.items);
    free(fit->backlog.marks.items);
    free(fit->backlog.spans.items);
    free(fit->steps.items);
    free(fit);
}

static bool descends_from(const struct fit *fit, uint32_t slot, uint32_t ancestor)
{
    while (slot != FIT_NONE && slot != ancestor)
        slot = fit->paths.items[slot].parent;
    return slot == ancestor;
}

void fit_add_path(struct fit *fit, uint32_t path, uint32_t parent)
{
    bool has_parent = path_at(fit, (size_t)parent + 1);
    struct fit_path *added = path_at(fit, (size_t)path + 1);
    if (!added || !has_parent || added->parent != FIT_NONE ||
        descends_from(fit, parent + 1, path + 1))
        return;
    added->parent = parent + 1;
    added->next_sibling = fit->paths.items[parent + 1].first_child;
    fit->paths.items[parent + 1].first_child = path + 1;
}

void fit_share_power(struct fit *fit, uint32_t path, uint32_t like)
{
    if (path_at(fit, (size_t)path + 1) && path_at(fit, (size_t)like + 1))
        fit->paths.items[path + 1].lead = fit->paths.items[like + 1].lead;
}

static void close_block(struct fit *fit, int64_t to_bin)
{
    size_t used = 0;
    while (used < fit->steps.count && fit->steps.items[used].to_ns / FIT_BIN_NS < to_bin)
        used++;
    if (!fit_block_run(fit, to_bin, used))
        fit->out_of_memory = true;

    ARRAY_REMOVE_FIRST(&fit->steps, used);
    fit_backlog_forget(&fit->backlog, to_bin - BINS_BEFORE_BLOCK);
    fit->closed_bin = to_bin;
    fit->open_bin = fit_backlog_next_bin(&fit->backlog, to_bin);
    if (fit->steps.count)
        fit->open_bin = min_ns(fit->open_bin, fit->steps.items[0].to_ns / FIT_BIN_NS);
}

/* Something has come for `bin`, so all that is more than the skew before it is complete. */
static void reach(struct fit *fit, int64_t bin)
{
    fit->open_bin = min_ns(fit->open_bin, bin);
    for (;;) {
        int64_t length =
            fit->backlog.marks.count > CROWD_OF_MARKS ? CROWDED_BLOCK_BINS : BLOCK_BINS;
        if (fit->out_of_memory || bin - SKEW_BINS - length < fit->open_bin)
            return;
        close_block(fit, fit->open_bin + length);
    }
}

static void add_late(struct fit *fit, uint32_t slot, int64_t from_ns, int64_t to_ns)
{
    struct fit_path *paths = fit->paths.items;
    struct fit_evidence taken = {0};
    paths[slot].self.time_s += fit_spare_take(&fit->spare, from_ns, to_ns, &taken);
    fit->late_s += taken.read_s;
    fit->late_j += taken.read_j;
    fit_evidence_add(&paths[OUTSIDE_SLOT].self.evidence, &taken, -1);
    fit_evidence_add(&paths[slot].self.evidence, &taken, 1);
    for (uint32_t above = slot; above != FIT_NONE; above = paths[above].parent)
        fit_evidence_add(&paths[above].tree.evidence, &taken, 1);
}

void fit_add_bin(struct fit *fit, uint32_t path, int64_t bin, int64_t self_ns,
                 int64_t mean_offset_ns, uint32_t calls)
{
    if (self_ns <= 0 || bin < 0 || bin > LATEST_NS / FIT_BIN_NS || !path_at(fit, (size_t)path + 1))
        return;
    if (bin < fit->closed_bin) {
        add_late(fit, path + 1, bin * FIT_BIN_NS, bin * FIT_BIN_NS + min_ns(self_ns, FIT_BIN_NS));
        return;
    }
    struct fit_mark mark = {bin,
                            path + 1,
                            (float)self_ns / (float)FIT_BIN_NS,
                            (float)mean_offset_ns / (float)FIT_BIN_NS,
                            (float)calls,
                            1};
    fit->out_of_memory |= !ARRAY_APPEND(&fit->backlog.marks, &mark);
    reach(fit, bin);
}

void fit_add_span(struct fit *fit, uint32_t path, int64_t from_ns, int64_t to_ns, uint32_t calls)
{
    if (from_ns < 0 || to_ns <= from_ns || to_ns > LATEST_NS || !path_at(fit, (size_t)path + 1))
        return;
    int64_t closed_ns = fit->closed_bin * FIT_BIN_NS;
    if (from_ns < closed_ns) {
        add_late(fit, path + 1, from_ns, min_ns(to_ns, closed_ns));
        from_ns = closed_ns;
    }
    if (to_ns <= from_ns)
        return;
    struct fit_span span = {from_ns, to_ns, path + 1, (float)calls, 1};
    fit->out_of_memory |= !ARRAY_APPEND(&fit->backlog.spans, &span);
    reach(fit, from_ns / FIT_BIN_NS);
}

static bool is_usable(const struct fit *fit, const struct fit_step *step)
{
    return step->from_ns >= 0 && step->to_ns > step->from_ns && step->to_ns <= LATEST_NS &&
           step->to_ns > fit->stepped_until_ns && step->to_ns / FIT_BIN_NS >= fit->closed_bin &&
           isfinite(step->joules) && step->joules >= 0;
}

/* A sample of a driver's history comes in two steps where a counter was read within it. */
static bool completes(const struct fit_step *last, const struct fit_step *step, int64_t period_ns)
{
    int64_t last_ns = last->to_ns - last->from_ns;
    int64_t step_ns = step->to_ns - step->from_ns;
    int64_t off_ns = llabs(last_ns + step_ns - period_ns);
    double last_w = last->joules / seconds_of(last_ns);
    return last->to_ns == step->from_ns && off_ns < period_ns / 20 &&
           off_ns < period_ns - last_ns &&
           fabs(step->joules / seconds_of(step_ns) - last_w) <= 0.05 * last_w;
}

void fit_add_step(struct fit *fit, const struct fit_step *step)
{
    if (fit->out_of_memory || !is_usable(fit, step))
        return;
    struct fit_step whole = *step;
    const struct fit_step *last = fit->steps.count ? &fit->steps.items[fit->steps.count - 1] : NULL;
    if (last && completes(last, step, fit->hints.period_ns)) {
        whole.from_ns = last->from_ns;
        whole.joules += last->joules;
        fit->steps.count--;
    }
    fit->out_of_memory |= !ARRAY_APPEND(&fit->steps, &whole);
    fit->stepped_until_ns = step->to_ns;
    reach(fit, step->to_ns / FIT_BIN_NS);
}

void fit_add_floor(struct fit *fit, double watts)
{
    if (watts > 0)
        fit->quiet_w = fmin(fit->quiet_w, watts);
}

void fit_set_unmeasured(struct fit *fit, double unmeasured_s)
{
    fit->unmeasured_s = unmeasured_s;
}

int fit_finish(struct fit *fit, int64_t from_ns, int64_t to_ns, double total_j,
               struct fit_result *result)
{
    *result = (struct fit_result){0};
    if (from_ns < 0 || to_ns <= from_ns || to_ns > LATEST_NS || !isfinite(total_j) || total_j < 0)
        return -EINVAL;
    ARRAY_EACH(struct fit_span, span, &fit->backlog.spans)
        span->to_ns = min_ns(span->to_ns, to_ns);

    int64_t end_bin = max_ns(to_ns, fit->stepped_until_ns) / FIT_BIN_NS + 1;
    while (!fit->out_of_memory && fit->open_bin < end_bin) {
        bool is_last = end_bin - fit->open_bin <= BLOCK_BINS + SKEW_BINS;
        close_block(fit, is_last ? end_bin : fit->open_bin + BLOCK_BINS);
    }
    if (!fit->out_of_memory && fit_result_make(fit, seconds_of(to_ns - from_ns), total_j, result))
        return 0;
    fit_result_release(result);
    return -ENOMEM;
}

void fit_result_release(struct fit_result *result)
{
    free(result->paths);
    free(result->groups);
    *result = (struct fit_result){0};
}

const char *fit_method_name(enum fit_method method)
{
    static const char *const NAMES[FIT_NO_METHOD + 1] = {
        [FIT_MEASURED] = "measured", [FIT_FITTED] = "fitted", [FIT_APPORTIONED] = "apportioned"};
    return NAMES[method];
}
