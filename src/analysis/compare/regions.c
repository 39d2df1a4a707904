/* The regions whose own energy changed most. With their children's, all ancestors would show. */
#include <math.h>

#include "analysis/compare/internal.h"
#include "analysis/student.h"
#include "base/buffer.h"

static struct region_sums *find_sums(struct contender *contender, struct arena *arena,
                                     const struct region_result *region)
{
    struct buffer key = {0};
    buffer_format(&key, "%s\n", region->kind ? region->kind : "");
    size_t path_start = key.length;
    buffer_add(&key, region->depth ? "" : region->name);
    for (int depth = 1; depth <= region->depth; depth++)
        buffer_format(&key, "%s%s", depth > 1 ? " / " : "", region_at_depth(region, depth)->name);
    arena->failed |= key.failed;
    struct region_sums *sums =
        key.failed ? NULL : index_get(&contender->regions_by_key, arena, key.bytes, sizeof *sums);
    if (sums && !sums->key && (sums->key = arena_copy(arena, key.bytes))) {
        sums->path = sums->key + path_start;
        ARENA_APPEND(arena, &contender->regions, &sums);
    }
    buffer_release(&key);
    return sums;
}

void contender_add_regions(struct contender *contender, struct arena *arena,
                           const struct regions_result *regions)
{
    size_t entry = ++contender->region_entry_count;
    if (!contender->regions_by)
        contender->regions_by = arena_copy(arena, regions->by);
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        struct fit_energy energy = (*row)->self;
        struct region_sums *sums = isnan(energy.joules) ? NULL : find_sums(contender, arena, *row);
        if (!sums)
            continue;
        /* Two rows of one result may read alike. */
        double earlier_j = sums->latest_entry == entry ? sums->latest_j : 0;
        sums->latest_entry = entry;
        sums->latest_j = earlier_j + energy.joules;
        sums->sum_j += energy.joules;
        sums->square_sum_j2 += sums->latest_j * sums->latest_j - earlier_j * earlier_j;
        sums->uncertainty_sum_j += fmax(energy.uncertainty_j, 0);
        sums->is_apportioned |= energy.method == FIT_APPORTIONED;
    }
}

struct side {
    const struct contender *contender;
    double student_t;
    double least_doubt; /* as a ratio: no part is surer than the whole */
};

static double mean_j(struct side side, const struct region_sums *sums)
{
    return sums ? sums->sum_j / (double)side.contender->region_entry_count : NAN;
}

/* Apportioning errs the same way in each run. */
static double doubt_j(struct side side, const struct region_sums *sums)
{
    if (!sums)
        return 0;
    double count = (double)side.contender->region_entry_count;
    double fit_j = sums->uncertainty_sum_j / count / (sums->is_apportioned ? 1 : sqrt(count));
    double squares_j2 = fmax(sums->square_sum_j2 - sums->sum_j * sums->sum_j / count, 0);
    double scatter_j = count > 1 ? side.student_t * sqrt(squares_j2 / (count - 1) / count) : 0;
    return fmax(fmax(fit_j, scatter_j), side.least_doubt * mean_j(side, sums));
}

static struct region_change change_between(const struct side sides[2],
                                           const struct region_sums *before,
                                           const struct region_sums *after, const char *path)
{
    struct region_change change = {
        .path = path,
        .before_j = mean_j(sides[0], before),
        .after_j = mean_j(sides[1], after),
        .uncertainty_j = hypot(doubt_j(sides[0], before), doubt_j(sides[1], after)),
        .is_apportioned = (before && before->is_apportioned) || (after && after->is_apportioned)};
    change.change_j = (after ? change.after_j : 0) - (before ? change.before_j : 0);
    return change;
}

static void keep_if_large(struct contender *contender, struct arena *arena,
                          struct region_change change)
{
    size_t place = contender->region_changes.count;
    while (place &&
           fabs(contender->region_changes.items[place - 1].change_j) < fabs(change.change_j))
        place--;
    struct region_change *kept = place < LISTED_REGION_CHANGES && change.change_j != 0
                                     ? ARENA_INSERT(arena, &contender->region_changes, place)
                                     : NULL;
    if (kept)
        *kept = change;
    if (contender->region_changes.count > LISTED_REGION_CHANGES)
        contender->region_changes.count = LISTED_REGION_CHANGES;
}

void contender_find_region_changes(struct contender *contender, const struct contender *first,
                                   struct arena *arena)
{
    struct change whole = contender->changes[MEASURE_ENERGY];
    /* The regions of a narrowed total still have the energy of the GPUs that were left out. */
    if (isnan(whole.ratio) || !first->regions.count || !contender->regions.count ||
        first->was_narrowed || contender->was_narrowed ||
        !text_equal(first->regions_by, contender->regions_by))
        return;
    double least_doubt = log(whole.high / whole.low) / 2 / M_SQRT2;
    const struct side sides[] = {
        {first, student_t(0.95, (double)first->region_entry_count - 1), least_doubt},
        {contender, student_t(0.95, (double)contender->region_entry_count - 1), least_doubt}};
    ARRAY_EACH(struct region_sums *const, before, &first->regions) {
        const struct region_sums *after = index_find(&contender->regions_by_key, (*before)->key);
        keep_if_large(contender, arena, change_between(sides, *before, after, (*before)->path));
    }
    ARRAY_EACH(struct region_sums *const, after, &contender->regions) {
        if (!index_find(&first->regions_by_key, (*after)->key))
            keep_if_large(contender, arena, change_between(sides, NULL, *after, (*after)->path));
    }
}
