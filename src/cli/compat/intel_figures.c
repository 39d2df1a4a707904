#include "cli/compat/intel_figures.h"

#include <math.h>

#include "base/parse.h"
#include "base/text.h"
#include "formats/write/intel_engines.h"

static const double MIB = 1024 * 1024;

static void add_group(struct intel_figures *figures, const char *key, const char *heading,
                      struct intel_group group)
{
    text_copy(group.key, sizeof group.key, key);
    text_copy(group.heading, sizeof group.heading, heading);
    if (figures->count < INTEL_MOST_GROUPS)
        figures->groups[figures->count++] = group;
}

/* Of that GT; or with a NULL label the mean of Intel's GTs, and another vendor's first clock. */
static double of_gts(const struct erg_values *gpu, enum metric metric, const char *label)
{
    struct value_range range = values_of(gpu, metric);
    if (label || !range.count)
        return values_get(gpu, metric, label);
    return text_after(range.items->label, "gt") ? values_sum(gpu, metric) / (double)range.count
                                                : range.items->number;
}

static void add_frequency(struct intel_figures *figures, const struct erg_values *gpu,
                          const char *gt)
{
    int width = gt ? 6 : 4;
    add_group(figures, gt ? TEXT("frequency-%s", gt) : "frequency",
              gt ? TEXT("Freq GT%s MHz", gt + 2) : "Freq MHz",
              (struct intel_group){.unit = "MHz",
                                   .members = {{"requested", "req", width, 0,
                                                of_gts(gpu, METRIC_FREQUENCY_REQUESTED, gt) / 1e6},
                                               {"actual", "act", width, 0,
                                                of_gts(gpu, METRIC_FREQUENCY, gt) / 1e6}}});
}

static void add_rc6(struct intel_figures *figures, const struct erg_values *gpu, const char *gt)
{
    add_group(figures, gt ? TEXT("rc6-%s", gt) : "rc6", gt ? TEXT("RC6 GT%s", gt + 2) : "RC6",
              (struct intel_group){
                  .unit = "%",
                  .members = {{"value", "%", gt ? 8 : 3, 0, 100 * of_gts(gpu, METRIC_IDLE, gt)}}});
}

/* The plain group stays beside those of each GT, as scripts index it. */
static void
add_for_gts(struct intel_figures *figures, const struct erg_values *gpu, bool by_instance,
            void (*add)(struct intel_figures *, const struct erg_values *, const char *))
{
    struct value_range clocks = values_of(gpu, METRIC_FREQUENCY);
    add(figures, gpu, NULL);
    size_t plain = figures->count - 1;
    ARRAY_EACH(const struct erg_value, clock, &clocks) {
        if (by_instance && clocks.count > 1 && text_after(clock->label, "gt")) {
            *figures->groups[plain].heading = '\0';
            add(figures, gpu, clock->label);
        }
    }
}

static void add_host_figures(struct intel_figures *figures, const struct erg_values *gpu)
{
    double package_w = NAN;
    const struct erg_values *system = &(struct erg_values){0};
    ARRAY_EACH(const struct erg_device, device, &figures->snapshot->devices) {
        double watts = values_get(&device->values, METRIC_DOMAIN_POWER, "package");
        if (device->kind == DEVICE_KIND_CPU && !isnan(watts))
            package_w = fmax(package_w, 0) + watts;
        system = device->kind == DEVICE_KIND_SYSTEM ? &device->values : system;
    }
    add_group(
        figures, "power", "Power W",
        (struct intel_group){.unit = "W",
                             .members = {{"GPU", "gpu", 5, 2, values_number(gpu, METRIC_POWER)},
                                         {"Package", "pkg", 5, 2, package_w}}});
    add_group(
        figures, "imc-bandwidth", "IMC MiB/s",
        (struct intel_group){
            .unit = "MiB/s",
            .is_optional = true,
            .members = {
                {"reads", "rd", 6, 0, values_get(system, METRIC_MEMORY_TRAFFIC, "read") / MIB},
                {"writes", "wr", 6, 0, values_get(system, METRIC_MEMORY_TRAFFIC, "write") / MIB}}});
}

/* Where another driver has several engines for one class, the busiest stands for them. */
double intel_class_ratio(const struct erg_values *values, enum metric metric, size_t engine)
{
    const struct intel_engine *class = &INTEL_ENGINES[engine];
    struct value_range range = values_of(values, metric);
    double ratio = NAN;
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (text_equal(value->label, class->name) || text_equal(value->label, class->short_name) ||
            text_lists(class->others, ' ', value->label))
            ratio = fmax(ratio, value->number);
    }
    return ratio;
}

double intel_instance_count(const struct erg_device *gpu, size_t engine)
{
    struct value_range instances = values_of(&gpu->values, METRIC_ENGINE_INSTANCE_BUSY);
    double count = 0;
    ARRAY_EACH(const struct erg_value, instance, &instances)
        count += parse_numbered(instance->label, INTEL_ENGINES[engine].short_name, "") >= 0;
    return count;
}

static void add_engine(struct intel_figures *figures, size_t engine, int instance,
                       const double ratios[3])
{
    struct short_text suffix = instance < 0 ? short_text("%s", "") : short_text("/%d", instance);
    add_group(figures, TEXT("%s%s", INTEL_ENGINES[engine].title, suffix.text),
              TEXT("%s%s", INTEL_ENGINES[engine].short_title, suffix.text),
              (struct intel_group){.unit = "%",
                                   .is_engine = true,
                                   .members = {{"busy", "%", 7, 2, 100 * ratios[0]},
                                               {"sema", "se", 3, 0, 100 * ratios[1]},
                                               {"wait", "wa", 3, 0, 100 * ratios[2]}}});
}

/* A driver names an engine only once a client has used it. On an idle GPU, every one is idle. */
static double busy_ratio(const struct erg_values *gpu, size_t engine)
{
    double ratio = intel_class_ratio(gpu, METRIC_ENGINE_BUSY, engine);
    bool is_idle = values_number(gpu, METRIC_BUSY) == 0 &&
                   !text_equal(values_text(gpu, METRIC_BUSY_METHOD), "visible_clients");
    if (isnan(ratio) && engine == 0 && !values_has(gpu, METRIC_ENGINE_BUSY))
        return values_number(gpu, METRIC_BUSY);
    return isnan(ratio) && is_idle ? 0 : ratio;
}

static void add_class(struct intel_figures *figures, const struct erg_values *gpu, size_t engine,
                      bool by_instance)
{
    double count = figures->gpu && by_instance ? intel_instance_count(figures->gpu, engine) : 0;
    double ratios[] = {busy_ratio(gpu, engine),
                       count > 1 ? NAN : intel_class_ratio(gpu, METRIC_ENGINE_SEMA, engine),
                       count > 1 ? NAN : intel_class_ratio(gpu, METRIC_ENGINE_WAIT, engine)};
    bool is_absent = engine + 1 == INTEL_ENGINE_COUNT &&
                     values_has(gpu, METRIC_ENGINE_INSTANCE_BUSY) &&
                     isnan(intel_class_ratio(gpu, METRIC_ENGINE_BUSY, engine));
    if (count == 0 && !is_absent)
        add_engine(figures, engine, by_instance ? 0 : -1, ratios);
    struct value_range instances = values_of(gpu, METRIC_ENGINE_INSTANCE_BUSY);
    ARRAY_EACH(const struct erg_value, instance, &instances) {
        int number = parse_numbered(instance->label, INTEL_ENGINES[engine].short_name, "");
        ratios[0] = instance->number;
        if (count > 0 && number >= 0)
            add_engine(figures, engine, number, ratios);
    }
}

void intel_figures_make(struct intel_figures *figures, const struct erg_snapshot *snapshot,
                        const char *id, bool by_instance)
{
    figures->snapshot = snapshot;
    figures->gpu = snapshot_find_device(snapshot, id);
    figures->count = 0;
    const struct erg_values *gpu = figures->gpu ? &figures->gpu->values : &(struct erg_values){0};
    add_for_gts(figures, gpu, by_instance, add_frequency);
    add_group(figures, "interrupts", "IRQ",
              (struct intel_group){
                  .unit = "irq/s",
                  .members = {{"count", "/s", 8, 0, values_number(gpu, METRIC_INTERRUPTS)}}});
    add_for_gts(figures, gpu, by_instance, add_rc6);
    add_host_figures(figures, gpu);
    for (size_t engine = 0; engine < INTEL_ENGINE_COUNT; engine++)
        add_class(figures, gpu, engine, by_instance);
}

bool intel_is_beside_package(const struct intel_figures *figures)
{
    return figures->gpu && !values_has(&figures->gpu->values, METRIC_PART_OF);
}
