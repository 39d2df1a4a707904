/* Adds up the rows of one kind by their names, wherever they were called from. */
#include "analysis/internal.h"

struct flattening {
    struct analysis *analysis;
    enum mark_kind kind;
    struct index by_name;
    struct regions_result *regions;
};

/* Kokkos's kernels are kernels too, and any range that a program names is an annotation. */
static bool is_of_kind(const struct region_totals *region, enum mark_kind kind)
{
    switch (region->kind) {
    case MARK_PARALLEL_FOR:
    case MARK_PARALLEL_REDUCE:
    case MARK_PARALLEL_SCAN:
    case MARK_DEEP_COPY:
    case MARK_COPY:
        return kind == MARK_KERNEL;
    case MARK_REGION:
    case MARK_SECTION:
    case MARK_NVTX_RANGE:
        return kind == MARK_ANNOTATION;
    default:
        return region->kind == kind;
    }
}

static const struct region_totals *first_child(const struct region_totals *region)
{
    return region_totals_of(region->result.first_child);
}

static const struct region_totals *next_sibling(const struct region_totals *region)
{
    return region_totals_of(region->result.next_sibling);
}

/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MARK_DEPTH_LIMIT */
static bool holds_kind(const struct region_totals *region, enum mark_kind kind)
{
    for (const struct region_totals *child = first_child(region); child;
         child = next_sibling(child)) {
        if (is_of_kind(child, kind) || holds_kind(child, kind))
            return true;
    }
    return false;
}

static bool is_within_namesake(const struct region_result *region)
{
    for (const struct region_result *outer = region->parent; outer; outer = outer->parent) {
        if (outer->kind == region->kind && text_equal(outer->name, region->name))
            return true;
    }
    return false;
}

/* NULL without memory. */
static struct region_totals *find_row(struct flattening *flat, const struct region_result *like)
{
    struct analysis *analysis = flat->analysis;
    const char *key = analysis_key(analysis, "%s %s", like->kind, like->name);
    struct region_totals *row = index_find(&flat->by_name, key);
    if (row)
        return row;
    row = index_add(&flat->by_name, &analysis->arena, key, sizeof *row);
    struct region_result **listed = row ? ARENA_PUSH(&analysis->arena, &flat->regions->rows) : NULL;
    if (!listed)
        return NULL;
    row->result =
        (struct region_result){like->name, like->kind, .depth = 1, .is_kernel = like->is_kernel,
                               .communicates = like->communicates};
    row->number = flat->regions->rows.count;
    *listed = &row->result;
    return row;
}

static void add_whole(struct analysis *analysis, struct region_totals *row,
                      const struct region_totals *region)
{
    row->result.calls += fmax(region->result.calls, 0);
    if (is_within_namesake(&region->result))
        return;
    row->result.time_s += region->result.time_s;
    row->ceded_s += region->ceded_s;
    /* The row has the energy of every path of its name, so each must have told its work. */
    row->lacks_work |= !region->result.work.count;
    region_work_add(analysis, &row->result.work, &region->result.work);
    row->result.work.count = row->lacks_work ? 0 : row->result.work.count;
    region_sum_add(&row->sum.inclusive, &region->sum.inclusive);
}

/* A whole branch is better known than its leaves are, so it is added as one where it can be. */
/* NOLINTNEXTLINE(misc-no-recursion): no path is deeper than MARK_DEPTH_LIMIT */
static void add_branch(struct flattening *flat, const struct region_totals *region,
                       struct region_totals *owner)
{
    if (is_of_kind(region, flat->kind) && (owner = find_row(flat, &region->result)))
        add_whole(flat->analysis, owner, region);
    if (!owner)
        return;
    bool is_leaf = !holds_kind(region, flat->kind);
    owner->sum.is_charged |= region->sum.is_charged;
    owner->result.self_time_s += is_leaf ? region->result.time_s : region->result.self_time_s;
    owner->self_ceded_s += is_leaf ? region->ceded_s : region->self_ceded_s;
    region_sum_add(&owner->sum.self, is_leaf ? &region->sum.inclusive : &region->sum.self);
    if (is_leaf)
        return;
    for (const struct region_totals *child = first_child(region); child;
         child = next_sibling(child))
        add_branch(flat, child, owner);
}

/* Most operators only call others, so each has just what it did itself. */
static void finish_rows(struct flattening *flat, const struct region_totals *rest)
{
    size_t kept = 0;
    ARRAY_EACH(struct region_result *const, each, &flat->regions->rows) {
        struct region_totals *row = region_totals_of(*each);
        bool is_own_only = row == rest || flat->kind == MARK_OPERATOR;
        if (row->result.depth && row->kind != MARK_UNTRACED) {
            row->sum.inclusive = is_own_only ? row->sum.self : row->sum.inclusive;
            row->result.time_s = is_own_only ? row->result.self_time_s : row->result.time_s;
            row->ceded_s = is_own_only ? row->self_ceded_s : row->ceded_s;
            row->result.calls = row == rest ? NAN : row->result.calls;
            region_fill_energy(row);
        }
        if (!is_own_only || row->result.time_s != 0 || !row->result.depth)
            flat->regions->rows.items[kept++] = *each;
    }
    flat->regions->rows.count = kept;
}

void regions_flatten(struct analysis *analysis, enum mark_kind kind)
{
    struct regions_result *regions = &analysis->result.regions;
    struct flattening flat = {analysis, kind, .regions = regions};
    regions->by = MARK_KIND_NAMES[kind];
    regions->rows.count = regions->groups.count = 0;
    const char *name = arena_format(&analysis->arena, "(no %s)", regions->by);
    struct region_totals *rest =
        name ? find_row(&flat, &(struct region_result){name, .kind = "other"}) : NULL;
    for (struct region_result *outer = regions->first_outermost; rest && outer;
         outer = outer->next_sibling) {
        struct region_result **listed = NULL;
        if (outer->depth && region_totals_of(outer)->kind != MARK_UNTRACED)
            add_branch(&flat, region_totals_of(outer), rest);
        else
            listed = ARENA_PUSH(&analysis->arena, &regions->rows);
        if (listed) {
            *listed = outer;
            outer->group = 0;
        }
    }
    if (rest)
        finish_rows(&flat, rest);
    regions_sort_rows(regions);
    index_release(&flat.by_name);
}
