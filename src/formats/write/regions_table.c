/* Regions for a person. */
#include <inttypes.h>
#include <math.h>

#include "formats/write/human.h"
#include "formats/write/regions.h"
#include "formats/write/regions_work.h"
#include "formats/write/summary.h"
#include "model/kernel_names.h"

enum {
    LISTED_ROWS = 40,
    LISTED_GROUPS = 5,
    LONGEST_PATH = 100
};

/* Of the total, what must be apportioned for the summary to say what would help. */
static const double ADVISED_RATIO = 0.1;
/* The length of the trials in docs/performance.md. */
static const double ADVISED_TRACE_S = 30;

static const struct table_column COLUMNS[] = {
    {.title = "CALLS", .right = true, .importance = 4},
    {.title = "TIME", .right = true, .importance = 5},
    {.title = "ENERGY", .right = true},
    {.title = "+/-", .right = true},
    {.title = "SELF",
     .right = true,
     .importance = 1,
     .note = "SELF is a region's energy without that of the regions within it."},
    {.title = "MEAN", .right = true, .importance = 3},
    {.title = "SHARE", .right = true, .importance = 2},
    {.title = "METHOD"},
    {.title = "REGION"}};

/* Of a long path, the end says most. */
void region_add_name(struct table *table, const struct region_result *region, bool as_tree)
{
    struct buffer text = {0};
    if (!as_tree && !region->is_kernel)
        region_add_path(&text, region);
    if (!text.length || text.length > LONGEST_PATH) {
        buffer_clear(&text);
        if (region->parent)
            buffer_format(&text, "%*s", as_tree ? 2 * (region->depth - 1) : 0,
                          as_tree ? "" : "... / ");
        buffer_format(&text, "%.*s", LONGEST_PATH,
                      region->is_kernel ? kernel_short_name(region->name).text : region->name);
    }
    if (region->communicates)
        buffer_add(&text, "  [communication]");
    if (region->group)
        buffer_format(&text, "  [group %d]", region->group);
    table_add(table, buffer_text(&text));
    buffer_release(&text);
}

bool region_is_untraced(const struct region_result *region)
{
    return region->kind == MARK_KIND_NAMES[MARK_UNTRACED];
}

/* A timeline of a few steps is next to nothing of its run's total. */
static double traced_joules(const struct result *result)
{
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        if (region_is_untraced(*row))
            return result->total.energy_j - (*row)->energy.joules;
    }
    return result->total.energy_j;
}

static void add_row(struct table *table, const struct result *result,
                    const struct region_result *region, bool as_tree)
{
    double share = region_is_untraced(region) ? NAN : region->energy.joules / traced_joules(result);
    table_add(table, human_number(UNIT_COUNT, region->calls).text);
    table_add(table, human_seconds(region->time_s).text);
    table_add(table, human_joules(region->energy.joules).text);
    table_add(table, human_uncertainty(region->energy.uncertainty_j).text);
    table_add(table, human_joules(region->self.joules).text);
    table_add(table, human_number(UNIT_WATTS, region->mean_power_w).text);
    table_add(table, isfinite(share) ? TEXT("%.1f%%", 100 * share) : NULL);
    table_add(table, fit_method_name(region->energy.method));
    region_add_name(table, region, as_tree);
}

const struct region_result *region_next_in_tree(const struct region_result *region)
{
    if (region->first_child)
        return region->first_child;
    while (region && !region->next_sibling)
        region = region->parent;
    return region ? region->next_sibling : NULL;
}

static bool holds(const struct region_result *outer, const struct region_result *region)
{
    return region_at_depth(region, outer->depth) == outer;
}

/* The tree shows the same rows as the flat table, with what is around them. */
static bool is_listed(const struct regions_result *regions, const struct region_result *region)
{
    for (size_t i = 0; i < regions->rows.count && i < LISTED_ROWS; i++) {
        const struct region_result *row = regions->rows.items[i];
        if (row == region || (region->depth && holds(region, row)))
            return true;
    }
    return false;
}

static void explain_methods(struct canvas *canvas, const struct regions_result *regions)
{
    static const char *const meanings[FIT_METHOD_COUNT] = {
        [FIT_MEASURED] = "\"measured\" was read from the sensor, as the region is long enough.",
        [FIT_FITTED] =
            "\"fitted\" was separated from the other regions by a regression on the readings.",
        [FIT_APPORTIONED] = "\"apportioned\" is largely a share by time, and no measurement."};
    for (enum fit_method method = 0; method < FIT_METHOD_COUNT; method++) {
        bool is_listed = false;
        for (size_t i = 0; i < regions->rows.count && i < LISTED_ROWS; i++)
            is_listed |= regions->rows.items[i]->energy.method == method;
        if (is_listed)
            summary_say(canvas, meanings[method]);
    }
}

static void draw_table(struct canvas *canvas, const struct result *result, bool as_tree)
{
    const struct regions_result *regions = &result->regions;
    struct table table = {.columns = COLUMNS, .column_count = COUNT_OF(COLUMNS)};
    for (size_t i = 0; !as_tree && i < regions->rows.count && i < LISTED_ROWS; i++)
        add_row(&table, result, regions->rows.items[i], false);
    for (const struct region_result *region = regions->first_outermost; as_tree && region;
         region = region_next_in_tree(region)) {
        if (is_listed(regions, region))
            add_row(&table, result, region, true);
    }
    size_t hidden = regions->rows.count - table.cells.count / COUNT_OF(COLUMNS);
    table_draw(&table, canvas);
    explain_methods(canvas, regions);
    if (hidden)
        summary_say(canvas, TEXT("There are %zu more rows, which JSON and CSV list.", hidden));
}

static void draw_activities(struct canvas *canvas, const struct regions_result *regions)
{
    static const struct table_column columns[] = {{.title = "TIME", .right = true},
                                                  {.title = "ENERGY", .right = true},
                                                  {.title = "+/-", .right = true},
                                                  {.title = "GPU ACTIVITY"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        const struct activity_result *activity = &regions->activities[i];
        if (!(activity->time_s > 0))
            continue;
        table_add(&table, human_seconds(activity->time_s).text);
        table_add(&table, human_joules(activity->energy.joules).text);
        table_add(&table, human_uncertainty(activity->energy.uncertainty_j).text);
        table_add(&table, ACTIVITY_NAMES[i]);
    }
    if (!table.cells.count)
        return;
    summary_say(canvas, "");
    table_draw(&table, canvas);
}

static void note_groups(struct canvas *canvas, const struct regions_result *regions)
{
    for (size_t i = 0; i < regions->groups.count && i < LISTED_GROUPS; i++) {
        const struct region_group *group = &regions->groups.items[i];
        summary_say(
            canvas,
            TEXT("Group %zu: %zu rows could not be told apart. Together their SELF is %s +/- %s.",
                 i + 1, group->member_count, human_joules(group->energy_j).text,
                 human_uncertainty(group->uncertainty_j).text));
    }
    if (regions->has_shared_device)
        summary_say(canvas,
                    "Ranks shared a device, so its energy is apportioned among their regions.");
    if (regions->has_others_work)
        summary_say(canvas, "Another process worked on the GPU during the timeline. Its energy is "
                            "in these rows, so they are apportioned and too high. Give its "
                            "timeline too, or profile on a GPU of your own.");
    if (regions->has_unknown_gpu)
        summary_say(
            canvas,
            "Which GPU ran the kernels is not known, so they are apportioned. Choose it with -d, "
            "or set CUDA_VISIBLE_DEVICES for 'ergtop run' itself and not in the program.");
}

/* Of one rank, as each has a GPU. 0 if the timeline does not tell. */
static double count_steps(const struct regions_result *regions)
{
    for (const struct region_result *row = regions->first_outermost; row; row = row->next_sibling) {
        if (text_equal(row->name, "ProfilerStep") && row->parts.count &&
            row->parts.items->device->kind == DEVICE_KIND_GPU)
            return row->calls / (double)row->parts.count;
    }
    return 0;
}

/* Too few readings do not tell the fit what more of them would do. */
static bool advise_more_steps(struct canvas *canvas, const struct regions_result *regions)
{
    double ratio =
        regions->longer_ratio > 0 ? regions->longer_ratio : ADVISED_TRACE_S / regions->traced_s;
    if (!(regions->traced_s > 0 && ratio >= 2))
        return false;
    double steps = ratio * count_steps(regions);
    summary_say(
        canvas,
        TEXT("The timeline lasts %s. To separate the apportioned rows, profile about %.0f s%s.",
             human_seconds(regions->traced_s).text, fmax(ratio * regions->traced_s, 1),
             steps > 0 ? TEXT(", which is %.0f steps", steps) : ""));
    return true;
}

/* The other causes have their own notes. */
static void advise(struct canvas *canvas, const struct result *result)
{
    const struct regions_result *regions = &result->regions;
    double unsure_j = 0;
    ARRAY_EACH(struct region_result *const, row, &regions->rows) {
        if (!region_is_untraced(*row) && (*row)->self.method == FIT_APPORTIONED)
            unsure_j += (*row)->self.joules;
    }
    if (!(unsure_j > ADVISED_RATIO * traced_joules(result)) || regions->has_shared_device ||
        regions->has_unknown_gpu || regions->has_others_work || advise_more_steps(canvas, regions))
        return;
    if (regions->timing & 1U << MARK_HOST_TIMES)
        summary_say(canvas, "To separate the apportioned rows, wait for the GPU and mark them with "
                            "erg_region_begin or ergtop.region.");
    else if (regions->longer_ratio > 0)
        summary_say(canvas, TEXT("A run about %.0f times as long would separate most of the "
                                 "apportioned rows.",
                                 regions->longer_ratio));
    else
        summary_say(canvas, "To separate the apportioned rows, change their mix a few times a "
                            "second, so that each has more of the time in turn.");
}

static void note_timing(struct canvas *canvas, unsigned timing)
{
    static const char *const notes[MARK_TIMING_COUNT] = {
        [MARK_FENCED_KERNELS] = "Kokkos was fenced around each kernel, so kernels did not overlap.",
        [MARK_FENCED_REGIONS] =
            ("Kokkos was fenced only at the edges of regions: a kernel's time is "
             "that of its launch, and its GPU energy is its region's."),
        [MARK_HOST_TIMES] =
            "NVTX ranges are host times: nothing waited for the GPU at their ends."};
    for (size_t i = 0; i < MARK_TIMING_COUNT; i++) {
        if (timing & 1U << i)
            summary_say(canvas, notes[i]);
    }
}

static void warn_of_faults(struct canvas *canvas, const uint64_t *faults)
{
    static const char *const warnings[MARK_FAULT_COUNT] = {
        [MARK_SURPLUS_ENDS] = "pops or ends with no region open, which were ignored",
        [MARK_NEVER_ENDED] = "regions that were still open when their thread or process ended",
        [MARK_TOO_DEEP] = "calls nested more than 64 deep, which count for the region around them",
        [MARK_TOO_MANY_NAMES] = "calls past the limit on distinct names, which are pooled",
        [MARK_TOO_MANY_THREADS] =
            "threads or open ranges past the limit on those at once, whose time is missing",
        [MARK_LOST_SUMS] = "marks that were lost, so calls and times are too low",
        [MARK_LOST_EVENTS] =
            "calls that came too fast for the trace or on_region, and are missing only there",
        [MARK_TOO_MANY_UNITS] = "amounts of work past the limit on units, which are missing"};
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++) {
        if (faults[i])
            summary_say(canvas, TEXT("Warning: %s: %" PRIu64, warnings[i], faults[i]));
    }
}

void regions_draw(struct canvas *canvas, const struct result *result, bool as_tree)
{
    if (result->regions.rows.count) {
        const struct regions_result *regions = &result->regions;
        draw_activities(canvas, regions);
        summary_say(canvas, "");
        draw_table(canvas, result, !regions->by && (as_tree || regions->is_timeline));
        if (regions->is_timeline && !regions->by)
            summary_say(canvas,
                        "--by kernel, operator, module or annotation adds these up by name.");
        note_groups(canvas, &result->regions);
        note_timing(canvas, result->regions.timing);
        advise(canvas, result);
    }
    work_draw(canvas, result);
    if (result->regions.lacks_listed_rows) {
        summary_say(canvas, "");
        summary_say(canvas, "Warning: " REGIONS_NONE_TO_LIST);
    }
    warn_of_faults(canvas, result->regions.faults);
}
