#include "formats/read/import/intel_sample.h"

#include <math.h>

#include "base/parse.h"
#include "base/text.h"

static const double MIB = 1024 * 1024;

struct erg_values *intel_sample_gpu(const struct intel_sample *sample)
{
    return import_device(sample->snapshot, INTEL_GPU_ID, "gpu");
}

const struct intel_engine *intel_find_engine(const char *name, int *instance)
{
    for (const struct intel_engine *engine = INTEL_ENGINES;
         engine < INTEL_ENGINES + INTEL_ENGINE_COUNT; engine++) {
        const char *rest = text_after(name, engine->title);
        rest = rest ? rest : text_after(name, engine->short_title);
        if (!rest && text_equal(engine->name, "compute"))
            rest = text_after(name, "[unknown]");
        *instance = rest ? parse_numbered(rest, "/", "") : -1;
        if (rest && (!*rest || *instance >= 0))
            return engine;
    }
    return NULL;
}

/* A class is the mean of its engines. */
void intel_sample_add_engine(struct intel_sample *sample, const char *name,
                             const double percents[3])
{
    static const enum metric metrics[] = {METRIC_ENGINE_BUSY, METRIC_ENGINE_SEMA,
                                          METRIC_ENGINE_WAIT};
    int instance;
    const struct intel_engine *engine = intel_find_engine(name, &instance);
    struct erg_values *gpu = intel_sample_gpu(sample);
    const char *label = engine ? engine->name : name;
    int count = engine && instance >= 0 ? ++sample->instance_counts[engine - INTEL_ENGINES] : 1;
    if (engine && instance >= 0)
        import_set(gpu, METRIC_ENGINE_INSTANCE_BUSY, TEXT("%s%d", engine->short_name, instance),
                   percents[0] / 100);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        double others = count > 1 ? values_get(gpu, metrics[i], label) * (count - 1) : 0;
        import_set(gpu, metrics[i], label, (others + percents[i] / 100) / count);
    }
}

void intel_sample_add_power(struct intel_sample *sample, double gpu_w, double package_w)
{
    import_set(intel_sample_gpu(sample), METRIC_POWER, NULL, gpu_w);
    if (isnan(package_w))
        return;
    values_set_text(intel_sample_gpu(sample), METRIC_PART_OF, "cpu0");
    import_set(import_device(sample->snapshot, "cpu0", "cpu"), METRIC_POWER, NULL, package_w);
}

void intel_sample_add_traffic(struct intel_sample *sample, const char *direction, double mib_per_s)
{
    if (!isnan(mib_per_s))
        import_set(import_device(sample->snapshot, "system", "system"), METRIC_MEMORY_TRAFFIC,
                   direction, round(mib_per_s * MIB));
}

struct erg_snapshot *intel_sample_finish(struct import *import, struct intel_sample *sample,
                                         double interval_s)
{
    struct erg_values *gpu = intel_sample_gpu(sample);
    values_set_text(gpu, METRIC_NAME, "GPU");
    import_set(gpu, METRIC_BUSY, NULL, values_highest(gpu, METRIC_ENGINE_BUSY));
    import_finish_sample(import, sample->snapshot, interval_s, 0);
    return sample->snapshot;
}
