/* Regions for programs: JSON and CSV. */
#include <math.h>
#include <stdlib.h>

#include "formats/write/by_rank.h"
#include "formats/write/csv.h"
#include "formats/write/json.h"
#include "formats/write/regions.h"
#include "formats/write/regions_work.h"

/* A kernel that ran once may have drawn a few microjoules. */
enum {
    JOULE_DECIMALS = 9,
    SECOND_DECIMALS = 9,
    WATT_DECIMALS = 3,
    RATIO_DECIMALS = 6,
    CALL_DECIMALS = 2 /* of a mean over repetitions */
};

const char *const ACTIVITY_NAMES[ACTIVITY_COUNT] = {[ACTIVITY_COMPUTING] = "computing",
                                                    [ACTIVITY_COMMUNICATING] = "communication",
                                                    [ACTIVITY_COPYING] = "copies"};

void region_add_path(struct buffer *out, const struct region_result *region)
{
    for (int depth = 1; depth <= region->depth; depth++)
        buffer_format(out, "%s%s", depth > 1 ? " / " : "", region_at_depth(region, depth)->name);
}

static void add_parts(struct buffer *out, const struct result *result,
                      const struct region_result *region)
{
    json_begin_object_member(out, "energy_by_device_j");
    ARRAY_EACH(const struct region_part, part, &region->parts)
        json_number_member(out, result_name_device(result, part->device).text, part->energy.joules,
                           JOULE_DECIMALS);
    buffer_add(out, "}");
    json_begin_object_member(out, "uncertainty_by_device_j");
    ARRAY_EACH(const struct region_part, part, &region->parts)
        json_number_member(out, result_name_device(result, part->device).text,
                           part->energy.uncertainty_j, JOULE_DECIMALS);
    buffer_add(out, "}");
    json_begin_object_member(out, "method_by_device");
    ARRAY_EACH(const struct region_part, part, &region->parts)
        json_text_member(out, result_name_device(result, part->device).text,
                         fit_method_name(part->energy.method));
    buffer_add(out, "}");
}

static void add_region(struct buffer *out, const struct result *result,
                       const struct region_result *region)
{
    json_begin_object(out);
    json_text_member(out, "name", region->name);
    json_begin_array(out, "path");
    for (int depth = 1; depth <= region->depth; depth++)
        json_text_element(out, region_at_depth(region, depth)->name);
    buffer_add(out, "]");
    json_text_member(out, "kind", region->kind);
    if (region->communicates)
        json_flag_member(out, "communication", true);
    json_number_member(out, "calls", region->calls, CALL_DECIMALS);
    json_number_member(out, "time_s", region->time_s, SECOND_DECIMALS);
    json_number_member(out, "self_time_s", region->self_time_s, SECOND_DECIMALS);
    json_number_member(out, "energy_j", region->energy.joules, JOULE_DECIMALS);
    json_number_member(out, "uncertainty_j", region->energy.uncertainty_j, JOULE_DECIMALS);
    json_text_member(out, "method", fit_method_name(region->energy.method));
    json_number_member(out, "self_energy_j", region->self.joules, JOULE_DECIMALS);
    json_number_member(out, "self_uncertainty_j", region->self.uncertainty_j, JOULE_DECIMALS);
    json_text_member(out, "self_method", fit_method_name(region->self.method));
    json_number_member(out, "mean_power_w", region->mean_power_w, WATT_DECIMALS);
    json_number_member(out, "energy_ratio", region->energy.joules / result->total.energy_j,
                       RATIO_DECIMALS);
    json_whole_member(out, "group", region->group, 1);
    work_add_json(out, &region->work, region->energy.joules, region->energy.uncertainty_j);
    if (region->parts.count)
        add_parts(out, result, region);
    by_rank_add_region_json(out, region);
    buffer_add(out, "}");
}

static void add_groups(struct buffer *out, const struct regions_result *regions)
{
    json_begin_array(out, "region_groups");
    for (size_t i = 0; i < regions->groups.count; i++) {
        json_begin_object(out);
        json_number_member(out, "group", (double)i + 1, 0);
        json_number_member(out, "energy_j", regions->groups.items[i].energy_j, JOULE_DECIMALS);
        json_number_member(out, "uncertainty_j", regions->groups.items[i].uncertainty_j,
                           JOULE_DECIMALS);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_activities(struct buffer *out, const struct regions_result *regions)
{
    json_begin_object_member(out, "gpu_activities");
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        const struct activity_result *activity = &regions->activities[i];
        if (!(activity->time_s > 0))
            continue;
        json_begin_object_member(out, ACTIVITY_NAMES[i]);
        json_number_member(out, "time_s", activity->time_s, SECOND_DECIMALS);
        json_number_member(out, "energy_j", activity->energy.joules, JOULE_DECIMALS);
        json_number_member(out, "uncertainty_j", activity->energy.uncertainty_j, JOULE_DECIMALS);
        buffer_add(out, "}");
    }
    buffer_add(out, "}");
}

void regions_add_json(struct buffer *out, const struct result *result)
{
    const struct regions_result *regions = &result->regions;
    work_add_json(out, &regions->whole_work, result->total.energy_j, result->total.uncertainty_j);
    json_text_member(out, "regions_by", regions->by);
    json_begin_array(out, "regions");
    ARRAY_EACH(struct region_result *const, row, &regions->rows)
        add_region(out, result, *row);
    buffer_add(out, "]");
    if (regions->groups.count)
        add_groups(out, regions);
    if (regions->is_timeline)
        add_activities(out, regions);
    json_names_member(out, "region_timing", MARK_TIMING_NAMES, MARK_TIMING_COUNT, regions->timing);
    json_counts_member(out, "region_faults", MARK_FAULT_NAMES, MARK_FAULT_COUNT, regions->faults);
}

static void add_row(struct buffer *out, const struct result *result,
                    const struct region_result *region)
{
    struct buffer path = {0};
    region_add_path(&path, region);
    out->failed |= path.failed;
    csv_text(out, region->name);
    csv_text(out, buffer_text(&path));
    buffer_release(&path);
    csv_text(out, region->kind);
    csv_number(out, region->calls, CALL_DECIMALS);
    csv_number(out, region->time_s, SECOND_DECIMALS);
    csv_number(out, region->self_time_s, SECOND_DECIMALS);
    csv_number(out, region->energy.joules, JOULE_DECIMALS);
    csv_number(out, region->energy.uncertainty_j, JOULE_DECIMALS);
    csv_text(out, fit_method_name(region->energy.method));
    csv_number(out, region->self.joules, JOULE_DECIMALS);
    csv_number(out, region->self.uncertainty_j, JOULE_DECIMALS);
    csv_text(out, fit_method_name(region->self.method));
    csv_number(out, region->mean_power_w, WATT_DECIMALS);
    csv_number(out, region->energy.joules / result->total.energy_j, RATIO_DECIMALS);
    csv_number(out, region->group ? (double)region->group : NAN, 0);
    buffer_add(out, result->is_simulated ? ",true" : ",false");
}

void regions_add_csv(struct buffer *out, const struct result *result)
{
    buffer_add(out, "name,path,kind,calls,time_s,self_time_s,energy_j,uncertainty_j,method,"
                    "self_energy_j,self_uncertainty_j,self_method,mean_power_w,energy_ratio,group,"
                    "simulated");
    text_list units = work_list_units(&result->regions, &out->failed);
    work_add_csv_titles(out, &units);
    csv_end_row(out);
    ARRAY_EACH(struct region_result *const, row, &result->regions.rows) {
        add_row(out, result, *row);
        work_add_csv_cells(out, &units, *row);
        csv_end_row(out);
    }
    free(units.items);
}
