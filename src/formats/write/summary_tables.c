#include <math.h>
#include <string.h>

#include "formats/write/by_rank.h"
#include "formats/write/human.h"
#include "formats/write/summary.h"

enum {
    LISTED_USAGES = 20,
    CONTAINER_ID_LENGTH = 64
};

static void draw(struct table *table, struct canvas *canvas)
{
    if (table->cells.count) {
        summary_say(canvas, "");
        table_draw(table, canvas);
    }
    arena_release(&table->arena);
}

static void add_figures(struct table *table, const struct energy_figures *figures)
{
    table_add(table, human_joules(figures->command_energy_j).text);
    table_add(table, human_joules(figures->energy_j).text);
    table_add(table, human_uncertainty_of(figures->uncertainty_j, figures->energy_j).text);
    table_add(table, human_number(UNIT_WATTS, figures->min_power_w).text);
    table_add(table, human_number(UNIT_WATTS, figures->mean_power_w).text);
    table_add(table, human_number(UNIT_WATTS, figures->peak_power_w).text);
    table_add(table, human_number(UNIT_RATIO, figures->busy_ratio).text);
    table_add(table, human_number(UNIT_BYTES, figures->peak_memory_bytes).text);
}

static bool has_own_row(const struct device_result *device)
{
    bool is_gpu = device->kind != DEVICE_KIND_CPU && device->kind != DEVICE_KIND_SYSTEM;
    bool has_figures = !isnan(device->figures.energy_j) || !isnan(device->figures.busy_ratio);
    return device->in_total || device->is_used ||
           (device->is_wanted && is_gpu && (device->is_missing || has_figures));
}

static void add_device(struct table *table, const struct result *result,
                       const struct device_result *device, const char *remark)
{
    table_add(table, result_name_device(result, device).text);
    add_figures(table, &device->figures);
    table_add(table, TEXT("%s%.60s", remark, device->name ? device->name : ""));
}

static bool is_other_gpu(const struct device_result *device)
{
    return !device->is_wanted && !device->may_repeat && !isnan(device->figures.energy_j);
}

static void add_other_gpus(struct table *table, const struct result *result)
{
    struct energy_figures others = NO_FIGURES;
    size_t count = 0;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        if (!is_other_gpu(device))
            continue;
        others.energy_j = fmax(others.energy_j, 0) + device->figures.energy_j;
        count++;
    }
    if (!count)
        return;
    others.mean_power_w = others.energy_j / result->duration_s;
    table_add(table, TEXT("%zu other GPU%s", count, count == 1 ? "" : "s"));
    add_figures(table, &others);
    table_add(table, "(not in the total)");
}

void summary_draw_devices(struct canvas *canvas, const struct result *result)
{
    static const struct table_column columns[] = {
        {.title = "DEVICE"},
        {.title = "OWN SHARE",
         .right = true,
         .note = "OWN SHARE is the estimated part of ENERGY that the command caused."},
        {.title = "ENERGY", .right = true},
        {.title = "+/-", .right = true},
        {.title = "MIN", .right = true, .importance = 2},
        {.title = "MEAN", .right = true},
        {.title = "PEAK", .right = true, .importance = 5},
        {.title = "LOAD", .right = true, .importance = 4},
        {.title = "MEMORY", .right = true, .importance = 3},
        {.title = "", .importance = 1}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};

    size_t counted = 0;
    bool has_part = false;
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        bool is_a_part = !device->in_total && !device->is_missing;
        if (has_own_row(device))
            add_device(&table, result, device, is_a_part ? "(a part) " : "");
        has_part |= is_a_part && has_own_row(device);
        counted += device->in_total;
    }
    if (counted > 1) {
        table_add(&table, "total");
        add_figures(&table, &result->total);
        table_add(&table, "");
    }
    add_other_gpus(&table, result);
    ARRAY_EACH(const struct device_result, device, &result->devices) {
        if (device->kind == DEVICE_KIND_SYSTEM && !isnan(device->figures.energy_j))
            add_device(&table, result, device, "(not in the total) ");
    }
    draw(&table, canvas);
    if (has_part)
        summary_say(canvas,
                    "A part's energy is within that of another device, and is not added again.");
}

static void draw_nodes(struct canvas *canvas, const struct result *result)
{
    static const struct table_column columns[] = {{.title = "NODE"},
                                                  {.title = "OWN SHARE", .right = true},
                                                  {.title = "ENERGY", .right = true},
                                                  {.title = "+/-", .right = true},
                                                  {.title = "MEAN", .right = true, .importance = 1},
                                                  {.title = "TIME", .right = true}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    ARRAY_EACH(const struct node_result, node, &result->nodes) {
        table_add(&table, node->host);
        table_add(&table, human_joules(node->figures.command_energy_j).text);
        table_add(&table, human_joules(node->figures.energy_j).text);
        table_add(&table,
                  human_uncertainty_of(node->figures.uncertainty_j, node->figures.energy_j).text);
        table_add(&table, human_number(UNIT_WATTS, node->figures.mean_power_w).text);
        table_add(&table, human_seconds(node->duration_s).text);
    }
    draw(&table, canvas);
}

static void draw_ranks(struct canvas *canvas, const struct result *result)
{
    static const struct table_column columns[] = {
        {.title = "RANK", .right = true},
        {.title = "NODE"},
        {.title = "OWN SHARE", .right = true},
        {.title = "WATCHED",
         .right = true,
         .importance = 1,
         .note = "WATCHED is all that a rank's devices drew. Ranks can share one, so do not add it "
                 "up."},
        {.title = "TIME", .right = true},
        {.title = "END"}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    ARRAY_EACH(const struct run_result, run, &result->runs) {
        bool has_only_marks = isnan(run->duration_s) && !run->is_cut_short && run->exit_status < 0;
        if (run->rank < 0 || has_only_marks)
            continue;
        table_add(&table, TEXT("%d", run->rank));
        table_add(&table, run->host);
        table_add(&table, human_joules(run->command_energy_j).text);
        table_add(&table, human_joules(run->energy_j).text);
        table_add(&table, human_seconds(run->duration_s).text);
        if (run->is_cut_short)
            table_add(&table, "cut short");
        else
            table_add(&table, run->exit_status >= 0 ? TEXT("exit %d", run->exit_status) : NULL);
    }
    draw(&table, canvas);
}

void summary_draw_job(struct canvas *canvas, const struct result *result)
{
    if (result->nodes.count > 1 || result->rank_count)
        draw_nodes(canvas, result);
    draw_ranks(canvas, result);
    by_rank_draw(canvas, result);
}

static struct short_text name_process(const struct result *result, const struct usage *usage)
{
    struct short_text user = {""}, host = {""};
    if (usage->user)
        user = short_text(", user %.60s", usage->user);
    if (usage->host && result->nodes.count > 1)
        host = short_text(", on %.60s", usage->host);
    return short_text("%.60s (PID %s%s%s)", usage->name ? usage->name : "unnamed",
                      human_number(UNIT_COUNT, usage->pid).text, user.text, host.text);
}

/* Outside Slurm, a container stands for the job. Docker shows as much of its id. */
static struct short_text name_job(const char *job)
{
    if (job && strspn(job, "0123456789abcdef") == CONTAINER_ID_LENGTH)
        return short_text("container %.12s", job);
    return short_text("%s", job ? job : "-");
}

static void draw_usages(struct canvas *canvas, const struct result *result, const char *title,
                        const usages *list)
{
    bool shares_rail = false;
    ARRAY_EACH(const struct device_result, device, &result->devices)
        shares_rail |= device->shares_rail;
    const struct table_column columns[] = {
        {.title = shares_rail ? "RAIL ENERGY" : "GPU ENERGY",
         .right = true,
         .note = "A process's energy is an estimate of what its work added to the idle draw."},
        {.title = "CPU ENERGY", .right = true},
        {.title = "GPU TIME", .right = true},
        {.title = "HELD",
         .right = true,
         .importance = 2,
         .note = "HELD is how long it occupied a GPU, at work or not."},
        {.title = "WHILE HELD",
         .right = true,
         .importance = 3,
         .note = "WHILE HELD is its own energy and its part of the GPU's other draw in that time."},
        {.title = "WASTED",
         .right = true,
         .importance = 1,
         .note = "WASTED is the part of that which was drawn at under 2% load."},
        {.title = title}};
    struct table table = {.columns = columns,
                          .column_count = COUNT_OF(columns),
                          .omits_notes = list != &result->processes};
    for (size_t i = 0; i < list->count && i < LISTED_USAGES; i++) {
        const struct usage *usage = &list->items[i];
        table_add(&table, human_joules(usage->energy_j).text);
        table_add(&table, human_joules(usage->cpu_energy_j).text);
        table_add(&table, human_seconds(usage->gpu_time_s).text);
        table_add(&table, human_seconds(usage->gpu_held_s).text);
        table_add(&table, human_joules(usage->held_energy_j).text);
        table_add(&table, human_joules(usage->wasted_energy_j).text);
        if (list == &result->pods)
            table_add(&table, usage->pod_name && usage->pod_namespace
                                  ? TEXT("%s/%s", usage->pod_namespace, usage->pod_name)
                                  : usage->pod);
        else if (list != &result->processes)
            table_add(&table, usage->user ? usage->user : name_job(usage->job).text);
        else
            table_add(&table, name_process(result, usage).text);
    }
    draw(&table, canvas);
    if (list->count > LISTED_USAGES)
        summary_say(canvas, TEXT("There are %zu more rows, which --json lists.",
                                 list->count - LISTED_USAGES));
}

void summary_draw_usage(struct canvas *canvas, const struct result *result)
{
    draw_usages(canvas, result, "PROCESS", &result->processes);
    bool has_other_gpus = false;
    ARRAY_EACH(const struct device_result, device, &result->devices)
        has_other_gpus |= is_other_gpu(device);
    if (has_other_gpus && result->processes.count)
        summary_say(canvas, "These tables also cover the GPUs that are not in the total.");
    draw_usages(canvas, result, "USER", &result->users);
    draw_usages(canvas, result, "JOB", &result->jobs);
    draw_usages(canvas, result, "POD", &result->pods);
}
