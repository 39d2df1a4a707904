/* Adds up the work of regions and of whole runs, and leaves out what its energy does not match. */
#include "analysis/internal.h"

/* The ends of an excerpt part some calls from their work. With this many, that hardly matters. */
static const double LEAST_CALLS_IN_EXCERPT = 100;

void region_work_add(struct analysis *analysis, work_list *to, const work_list *from)
{
    ARRAY_EACH(const struct work_amount, work, from) {
        if (!work_add(to, &analysis->arena, *work))
            analysis->result.regions.faults[MARK_TOO_MANY_UNITS]++;
    }
}

void region_work_close_path(struct analysis *analysis, const struct run_path *path,
                            struct region_totals *region)
{
    if (analysis->run.header.is_excerpt && path->calls < LEAST_CALLS_IN_EXCERPT)
        region->lacks_work |= path->work.count || path->self_ns;
    region_work_add(analysis, &region->result.work, &path->work);
}

void region_work_close_run(struct analysis *analysis, const struct run_result *result)
{
    const struct run_state *run = &analysis->run;
    work_list *whole = &analysis->result.regions.whole_work;
    if (run->header.is_excerpt || result->is_cut_short || result->exit_status > 0)
        return;
    ARRAY_EACH(const struct work_amount, work, &run->marks.whole_work) {
        const struct work_amount *sum = work_add(whole, &analysis->arena, *work);
        if (sum)
            analysis->regions.runs_with_unit[sum - whole->items]++;
    }
}

static void divide(work_list *list, double repetitions)
{
    ARRAY_EACH(struct work_amount, work, list)
        work->amount /= repetitions;
}

/* The total holds every run's energy, so a unit counts only if every run has told of it. */
void region_work_finish(struct analysis *analysis)
{
    struct result *result = &analysis->result;
    work_list *whole = &result->regions.whole_work;
    for (size_t i = whole->count; i--;) {
        if (analysis->regions.runs_with_unit[i] < result->runs.count)
            ARRAY_REMOVE(whole, i);
    }
    divide(whole, result->repetitions);
    ARRAY_EACH(struct region_totals *const, region, &analysis->regions.regions) {
        if ((*region)->lacks_work)
            (*region)->result.work.count = 0;
        divide(&(*region)->result.work, result->repetitions);
    }
}
