#include "sources/pools.h"

/* In the order in which they are worth showing. */
static const char *const HOST_POOLS[] = {"gtt", "system"};

/* A device's own memory comes first. */
static int place_of(const char *name)
{
    return text_place(name, HOST_POOLS, COUNT_OF(HOST_POOLS), -1);
}

bool pool_is_host_memory(const char *name)
{
    return place_of(name) >= 0;
}

void pools_choose_main(struct erg_device *device)
{
    static const enum metric metrics[] = {METRIC_MEMORY_USED, METRIC_MEMORY_TOTAL};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        struct value_range pools = values_of(&device->values, metrics[i]);
        ARRAY_EACH(const struct erg_value, pool, &pools) {
            if (!device->main_pool || place_of(pool->label) < place_of(device->main_pool))
                device->main_pool = pool->label;
        }
    }
    if (device->main_pool && !pool_is_host_memory(device->main_pool))
        device->traits |= TRAIT_OWN_MEMORY;
}
