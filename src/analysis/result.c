#include "analysis/result.h"

#include <math.h>

const struct energy_figures NO_FIGURES = {NAN, NAN, NAN, NAN, NAN, NAN, NAN,
                                          NAN, NAN, NAN, NAN, NAN, NAN};

bool result_is_of_one_rank(const struct result *result)
{
    return result->runs.count == (size_t)result->repetitions;
}

bool result_is_partial(const struct result *result)
{
    bool is_partial = result->losses.count || result->missing_ranks.count;
    ARRAY_EACH(const struct device_result, device, &result->devices)
        is_partial |= device->is_missing;
    ARRAY_EACH(const struct run_result, run, &result->runs)
        is_partial |= run->is_cut_short;
    return is_partial;
}

struct short_text result_name_device(const struct result *result,
                                     const struct device_result *device)
{
    return result->nodes.count > 1 && device->host
               ? short_text("%.200s/%.200s", device->host, device->id)
               : short_text("%.200s", device->id);
}

bool device_result_is_missing(const struct device_result *device)
{
    return device->is_missing;
}

bool device_result_lacks_share(const struct device_result *device)
{
    return device->in_total && isnan(device->figures.command_energy_j);
}

bool run_has_crashed(const struct run_result *run)
{
    return run->is_cut_short || run->exit_status > 128;
}

const struct region_result *region_at_depth(const struct region_result *region, int depth)
{
    while (region->depth > depth)
        region = region->parent;
    return region;
}
