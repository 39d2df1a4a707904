#include "cli/compat/intel_figures.h"

#include <math.h>

#include "base/parse.h"

/* The numbers are those of the group's members, in our units. */
static void add(struct intel_figures *figures, struct intel_figure figure,
                const double numbers[INTEL_MOST_MEMBERS])
{
    for (size_t i = 0; i < INTEL_MOST_MEMBERS; i++)
        figure.numbers[i] = numbers[i] / figure.group->scale;
    if (figures->count < COUNT_OF(figures->items))
        figures->items[figures->count++] = figure;
}

/* The whole is the mean of Intel's GTs, and another vendor's first clock. */
static double of_gt(const struct erg_values *gpu, enum metric metric, int gt)
{
    struct value_range range = values_of(gpu, metric);
    if (gt != INTEL_WHOLE || !range.count)
        return values_get(gpu, metric, TEXT("gt%d", gt));
    bool has_gts = range.items->label && text_after(range.items->label, "gt");
    return has_gts ? values_sum(gpu, metric) / (double)range.count : range.items->number;
}

static void add_gt(struct intel_figures *figures, const struct erg_values *gpu,
                   const struct intel_group *group, int gt)
{
    double numbers[INTEL_MOST_MEMBERS] = {0};
    for (size_t i = 0; group->members[i].key; i++)
        numbers[i] = of_gt(gpu, group->members[i].metric, gt);
    add(figures, intel_figure(group, NULL, gt), numbers);
}

/* In JSON, the whole stays beside the single GTs, as scripts index it. */
static void add_gts(struct intel_figures *figures, const struct erg_values *gpu,
                    const struct intel_group *group, bool by_instance)
{
    struct value_range clocks = values_of(gpu, METRIC_FREQUENCY);
    add_gt(figures, gpu, group, INTEL_WHOLE);
    struct intel_figure *whole = &figures->items[figures->count - 1];
    ARRAY_EACH(const struct erg_value, clock, &clocks) {
        int gt = parse_numbered(clock->label, "gt", "");
        if (by_instance && clocks.count > 1 && gt >= 0) {
            *whole->heading = '\0';
            add_gt(figures, gpu, group, gt);
        }
    }
}

static void add_host_figures(struct intel_figures *figures, const struct erg_values *gpu)
{
    double watts[INTEL_MOST_MEMBERS] = {values_number(gpu, METRIC_POWER), NAN};
    double traffic[INTEL_MOST_MEMBERS] = {NAN, NAN};
    ARRAY_EACH(const struct erg_device, device, &figures->snapshot->devices) {
        double package_w = values_get(&device->values, METRIC_DOMAIN_POWER, "package");
        if (device->kind == DEVICE_KIND_CPU && !isnan(package_w))
            watts[1] = fmax(watts[1], 0) + package_w;
        if (device->kind == DEVICE_KIND_SYSTEM) {
            traffic[0] = values_get(&device->values, METRIC_MEMORY_TRAFFIC, "read");
            traffic[1] = values_get(&device->values, METRIC_MEMORY_TRAFFIC, "write");
        }
    }
    add(figures, intel_figure(&INTEL_POWER, NULL, INTEL_WHOLE), watts);
    if (!isnan(traffic[0]))
        add(figures, intel_figure(&INTEL_TRAFFIC, NULL, INTEL_WHOLE), traffic);
}

/* Where another driver has several engines for one class, the busiest stands for them. */
double intel_class_ratio(const struct erg_values *values, enum metric metric,
                         const struct intel_engine *engine)
{
    struct value_range range = values_of(values, metric);
    double ratio = NAN;
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (text_equal(value->label, engine->name) ||
            text_equal(value->label, engine->short_name) ||
            text_lists(engine->others, ' ', value->label))
            ratio = fmax(ratio, value->number);
    }
    return ratio;
}

double intel_instance_count(const struct erg_values *gpu, const struct intel_engine *engine)
{
    struct value_range instances = values_of(gpu, METRIC_ENGINE_INSTANCE_BUSY);
    double count = 0;
    ARRAY_EACH(const struct erg_value, instance, &instances)
        count += parse_numbered(instance->label, engine->short_name, "") >= 0;
    return count;
}

/* A driver names an engine only once a client has used it. On an idle GPU, every one is idle. */
static double busy_ratio(const struct erg_device *gpu, const struct intel_engine *engine)
{
    double ratio = intel_class_ratio(&gpu->values, METRIC_ENGINE_BUSY, engine);
    double whole = values_number(&gpu->values, METRIC_BUSY);
    if (engine == INTEL_ENGINES && !values_has(&gpu->values, METRIC_ENGINE_BUSY))
        return whole;
    return isnan(ratio) && whole == 0 && gpu->busy_method != BUSY_FROM_VISIBLE_CLIENTS ? 0 : ratio;
}

static void add_class(struct intel_figures *figures, const struct erg_device *device,
                      const struct intel_engine *engine, bool by_instance)
{
    const struct erg_values *gpu = &device->values;
    struct value_range instances = values_of(gpu, METRIC_ENGINE_INSTANCE_BUSY);
    double count = by_instance ? intel_instance_count(gpu, engine) : 0;
    double ratios[] = {busy_ratio(device, engine),
                       count > 1 ? NAN : intel_class_ratio(gpu, METRIC_ENGINE_SEMA, engine),
                       count > 1 ? NAN : intel_class_ratio(gpu, METRIC_ENGINE_WAIT, engine)};
    bool is_absent = text_equal(engine->name, "compute") && instances.count &&
                     isnan(intel_class_ratio(gpu, METRIC_ENGINE_BUSY, engine));
    if (count == 0 && !is_absent)
        add(figures, intel_figure(&INTEL_ENGINE, engine, by_instance ? 0 : INTEL_WHOLE), ratios);
    ARRAY_EACH(const struct erg_value, instance, &instances) {
        int number = parse_numbered(instance->label, engine->short_name, "");
        ratios[0] = instance->number;
        if (by_instance && number >= 0)
            add(figures, intel_figure(&INTEL_ENGINE, engine, number), ratios);
    }
}

void intel_figures_make(struct intel_figures *figures, const struct erg_snapshot *snapshot,
                        const char *id, enum intel_style style)
{
    figures->style = style;
    figures->snapshot = snapshot;
    figures->gpu = snapshot_find_device(snapshot, id);
    figures->count = 0;
    const struct erg_device *gpu = figures->gpu ? figures->gpu : &(struct erg_device){0};
    add_gts(figures, &gpu->values, &INTEL_FREQUENCY, style == INTEL_INSTANCES);
    add_gt(figures, &gpu->values, &INTEL_INTERRUPTS, INTEL_WHOLE);
    add_gts(figures, &gpu->values, &INTEL_RC6, style == INTEL_INSTANCES);
    add_host_figures(figures, &gpu->values);
    for (size_t i = 0; i < INTEL_ENGINE_COUNT; i++)
        add_class(figures, gpu, &INTEL_ENGINES[i], style != INTEL_CLASSES);
}

bool intel_is_beside_package(const struct intel_figures *figures)
{
    return figures->gpu && !figures->gpu->part_of;
}
