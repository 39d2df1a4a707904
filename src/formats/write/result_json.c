#include "formats/write/result_json.h"

#include <math.h>

#include "formats/write/by_rank.h"
#include "formats/write/footprint.h"
#include "formats/write/jsonl.h"
#include "formats/write/regions.h"

enum {
    JOULE_DECIMALS = 4,
    WATT_DECIMALS = 3,
    SECOND_DECIMALS = 6
};

static void add_figures(struct buffer *out, const struct energy_figures *figures)
{
    json_number_member(out, "energy_j", figures->energy_j, JOULE_DECIMALS);
    json_number_member(out, "uncertainty_j", figures->uncertainty_j, JOULE_DECIMALS);
    json_number_member(out, "command_energy_j", figures->command_energy_j, JOULE_DECIMALS);
    json_number_member(out, "command_uncertainty_j", figures->command_uncertainty_j,
                       JOULE_DECIMALS);
    json_number_member(out, "energy_above_baseline_j", figures->above_baseline_j, JOULE_DECIMALS);
    json_number_member(out, "min_power_w", figures->min_power_w, WATT_DECIMALS);
    json_number_member(out, "mean_power_w", figures->mean_power_w, WATT_DECIMALS);
    json_number_member(out, "peak_power_w", figures->peak_power_w, WATT_DECIMALS);
    json_number_member(out, "busy_ratio", figures->busy_ratio, 4);
    json_number_member(out, "peak_memory_bytes", figures->peak_memory_bytes, 0);
    json_number_member(out, "gpu_held_s", figures->gpu_held_s, SECOND_DECIMALS);
    json_number_member(out, "held_energy_j", figures->held_energy_j, JOULE_DECIMALS);
    json_number_member(out, "wasted_energy_j", figures->wasted_energy_j, JOULE_DECIMALS);
}

static void add_words(struct buffer *out, const char *key, const char *words)
{
    if (!words)
        return;
    json_key(out, key);
    json_words(out, words);
}

static bool is_used(const struct device_result *device)
{
    return device->is_used;
}

static void add_ids(struct buffer *out, const char *key, const struct result *result,
                    bool (*is_listed)(const struct device_result *device))
{
    json_begin_array(out, key);
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        if (is_listed(device))
            json_text_element(out, result_name_device(result, device).text);
    }
    buffer_add(out, "]");
}

static void add_device(struct buffer *out, const struct device_result *device)
{
    json_begin_object(out);
    json_text_member(out, "id", device->id);
    json_text_member(out, "host", device->host);
    json_text_member(out, "uuid", device->uuid);
    json_text_member(out, "kind", device_kind_name(device->kind));
    json_text_member(out, "name", device->name);
    json_flag_member(out, "in_total", device->in_total);
    add_figures(out, &device->figures);
    json_text_member(out, "energy_method", energy_method_name(device->energy_method));
    add_words(out, "energy_domains", device->domains);
    if (!isnan(device->figures.command_energy_j))
        json_text_member(out, "share_method", device->share_method);
    json_number_member(out, "baseline_power_w", device->baseline_w, WATT_DECIMALS);
    json_number_member(out, "sensor_period_s", device->sensor_period_s, SECOND_DECIMALS);
    json_number_member(out, "unmeasured_s", device->unmeasured_s, SECOND_DECIMALS);
    json_text_member(out, "unmeasured_cause", device->is_missing ? device->cause : NULL);
    json_number_member(out, "bridged_energy_j", device->bridged_j > 0 ? device->bridged_j : NAN,
                       JOULE_DECIMALS);
    add_words(out, "shared_with", device->shared_with);
    json_number_member(out, "others_cpu_ratio", device->others_cpus > 0 ? device->others_cpus : NAN,
                       1);
    add_words(out, "warnings", device->warnings);
    buffer_add(out, "}");
}

static void add_run(struct buffer *out, const struct run_result *run)
{
    json_begin_object(out);
    json_whole_member(out, "rank", run->rank, 0);
    json_text_member(out, "job", *run->job ? run->job : NULL);
    json_text_member(out, "host", run->host);
    json_whole_member(out, "repetition", run->repetition, 1);
    json_whole_member(out, "exit_status", run->exit_status, 0);
    if (run->is_cut_short)
        json_flag_member(out, "cut_short", true);
    json_number_member(out, "duration_s", run->duration_s, SECOND_DECIMALS);
    json_number_member(out, "energy_j", run->energy_j, JOULE_DECIMALS);
    json_number_member(out, "command_energy_j", run->command_energy_j, JOULE_DECIMALS);
    buffer_add(out, "}");
}

static void add_repetitions(struct buffer *out, const struct result *result)
{
    json_begin_object_member(out, "repeat");
    json_whole_member(out, "count", result->repetitions, 0);
    json_number_member(out, "duration_sd_s", result->spread.duration_s, SECOND_DECIMALS);
    json_number_member(out, "energy_sd_j", result->spread.energy_j, JOULE_DECIMALS);
    json_number_member(out, "command_energy_sd_j", result->spread.command_energy_j, JOULE_DECIMALS);
    json_begin_array(out, "runs");
    ARRAY_EACH(const struct run_result, run, &result->runs)
        add_run(out, run);
    buffer_add(out, "]}");
}

static void add_ranks(struct buffer *out, const struct result *result)
{
    json_begin_array(out, "ranks");
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        if (run->rank >= 0)
            add_run(out, run);
    }
    buffer_add(out, "]");
    json_begin_array(out, "crashed_ranks");
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        if (run->rank >= 0 && run_has_crashed(run))
            json_whole(out, run->rank);
    }
    buffer_add(out, "]");
    json_begin_array(out, "missing_ranks");
    ARRAY_EACH(const struct missing_ranks, missing, &result->missing_ranks) {
        for (int rank = missing->first; rank <= missing->last; rank++)
            json_whole(out, rank);
    }
    buffer_add(out, "]");
}

static void add_usages(struct buffer *out, const char *key, const usages *list)
{
    json_begin_array(out, key);
    ARRAY_EACH(const struct usage, usage, list) {
        json_begin_object(out);
        json_text_member(out, "host", usage->host);
        json_number_member(out, "pid", usage->pid, 0);
        json_text_member(out, "name", usage->name);
        json_text_member(out, "user", usage->user);
        json_text_member(out, "job", usage->job);
        json_text_member(out, "pod", usage->pod);
        json_text_member(out, "pod_namespace", usage->pod_namespace);
        json_text_member(out, "pod_name", usage->pod_name);
        json_number_member(out, "energy_j", usage->energy_j, JOULE_DECIMALS);
        json_number_member(out, "cpu_energy_j", usage->cpu_energy_j, JOULE_DECIMALS);
        json_number_member(out, "gpu_time_s", usage->gpu_time_s, SECOND_DECIMALS);
        json_number_member(out, "gpu_held_s", usage->gpu_held_s, SECOND_DECIMALS);
        json_number_member(out, "held_energy_j", usage->held_energy_j, JOULE_DECIMALS);
        json_number_member(out, "wasted_energy_j", usage->wasted_energy_j, JOULE_DECIMALS);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

static void add_report(struct buffer *out, const struct result *result)
{
    json_begin_array(out, "nodes");
    ARRAY_EACH(const struct node_result, node, &result->nodes) {
        json_begin_object(out);
        json_text_member(out, "host", node->host);
        json_number_member(out, "duration_s", node->duration_s, SECOND_DECIMALS);
        add_figures(out, &node->figures);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
    add_ranks(out, result);
    by_rank_add_waiting_json(out, &result->waiting);
    add_usages(out, "processes", &result->processes);
    add_usages(out, "users", &result->users);
    add_usages(out, "jobs", &result->jobs);
    add_usages(out, "pods", &result->pods);
}

void result_add_json(struct buffer *out, const struct result *result, bool is_report)
{
    buffer_add(out, "{");
    json_number_member(out, "format", JSONL_FORMAT, 0);
    if (result->is_simulated)
        json_flag_member(out, "simulated", true);
    if (result->is_of_run)
        json_texts_member(out, "command", result->command.items, result->command.count);
    json_whole_member(out, "pid", result->pid, 1);
    json_whole_member(out, "exit_status", result->exit_status, 0);
    if (result_is_of_one_rank(result))
        json_whole_member(out, "rank", result->runs.items[0].rank, 0);
    json_whole_member(out, "rank_count", result->rank_count, 1);
    json_number_member(out, "duration_s", result->duration_s, SECOND_DECIMALS);
    add_figures(out, &result->total);
    footprint_add_json(out, result);
    add_ids(out, "unmeasured", result, device_result_is_missing);
    if (result->is_of_run) {
        add_ids(out, "unattributed", result, device_result_lacks_share);
        add_ids(out, "used", result, is_used);
    }
    if (result->losses.count)
        json_texts_member(out, "losses", result->losses.items, result->losses.count);
    if (result->repetitions > 1)
        add_repetitions(out, result);
    json_begin_array(out, "devices");
    ARRAY_EACH(const struct device_result, device, &result->devices)
        add_device(out, device);
    buffer_add(out, "]");
    regions_add_json(out, result);
    if (is_report)
        add_report(out, result);
    buffer_add(out, "}\n");
}
