#include "formats/read/import/intel_sample.h"

#include <math.h>
#include <string.h>

#include "base/parse.h"

struct erg_device *intel_sample_gpu(const struct intel_sample *sample)
{
    return import_device(sample->snapshot, "gpu0", DEVICE_KIND_GPU);
}

const struct intel_engine *intel_find_engine(const char *name, int *instance)
{
    for (const struct intel_engine *engine = INTEL_ENGINES;
         engine < INTEL_ENGINES + INTEL_ENGINE_COUNT; engine++) {
        const char *rest = text_after(name, engine->title);
        rest = rest ? rest : text_after(name, engine->short_title);
        if (!rest && text_equal(engine->name, "compute"))
            rest = text_after(name, "[unknown]");
        *instance = rest ? parse_numbered(rest, "/", "") : INTEL_WHOLE;
        if (rest && (!*rest || *instance >= 0))
            return engine;
    }
    return NULL;
}

/* A class is the mean of its engines. */
static void add_engine(struct intel_sample *sample, struct erg_values *gpu, const char *name,
                       const double *percents)
{
    int instance, count = 1;
    const struct intel_engine *engine = intel_find_engine(name, &instance);
    const char *label = engine ? engine->name : name;
    if (engine && instance != INTEL_WHOLE) {
        count = ++sample->instance_counts[engine - INTEL_ENGINES];
        import_set(gpu, METRIC_ENGINE_INSTANCE_BUSY, TEXT("%s%d", engine->short_name, instance),
                   percents[0] / 100);
    }
    for (size_t i = 0; i < INTEL_MOST_MEMBERS; i++) {
        enum metric metric = INTEL_ENGINE.members[i].metric;
        double others = count > 1 ? values_get(gpu, metric, label) * (count - 1) : 0;
        import_set(gpu, metric, label, (others + percents[i] / 100) / count);
    }
}

static void add_traffic(struct erg_snapshot *snapshot, const char *direction, double mib_per_s)
{
    struct erg_device *system =
        isnan(mib_per_s) ? NULL : import_device(snapshot, "system", DEVICE_KIND_SYSTEM);
    if (system)
        import_set(&system->values, METRIC_MEMORY_TRAFFIC, direction,
                   round(mib_per_s * INTEL_TRAFFIC.scale));
}

void intel_sample_add(struct intel_sample *sample, const struct intel_group *group, const char *key,
                      const double *numbers)
{
    struct erg_device *gpu = intel_sample_gpu(sample);
    if (!gpu)
        return;
    if (group == &INTEL_ENGINE) {
        add_engine(sample, &gpu->values, key, numbers);
    } else if (group == &INTEL_TRAFFIC) {
        add_traffic(sample->snapshot, "read", numbers[0]);
        add_traffic(sample->snapshot, "write", numbers[1]);
    } else if (group == &INTEL_POWER) {
        import_set(&gpu->values, METRIC_POWER, NULL, numbers[0]);
        if (!isnan(numbers[1]) && !sample->is_discrete)
            import_put_in_package(gpu);
        import_package_power(sample->snapshot, numbers[1]);
    } else {
        const char *gt = strchr(key, '-') ? strchr(key, '-') + 1 : "gt0";
        for (size_t i = 0; group->members[i].key; i++)
            import_set(&gpu->values, group->members[i].metric, group->gt_width ? gt : NULL,
                       numbers[i] * group->scale);
    }
}

void intel_sample_finish(struct import *import, struct intel_sample *sample, double interval_s)
{
    struct erg_device *gpu = intel_sample_gpu(sample);
    if (!gpu)
        return;
    values_set_text(&gpu->values, METRIC_NAME, "GPU");
    import_set(&gpu->values, METRIC_BUSY, NULL, values_highest(&gpu->values, METRIC_ENGINE_BUSY));
    import_finish_sample(import, sample->snapshot, interval_s, 0);
}
