#include "sources/apple/levels.h"

#include "base/parse.h"
#include "sources/apple/registry.h"

enum {
    RECORD_BYTES = 8,
    LOWEST_TOP_MHZ = 100,
    HIGHEST_TOP_MHZ = 10000
};

struct power_manager power_manager_open(const struct apple_library *library)
{
    return (struct power_manager){library,
                                  {registry_find(library, "AppleARMIODevice", "pmgr"),
                                   registry_find(library, "AppleARMIODevice", "pmgr-child")}};
}

void power_manager_close(struct power_manager *manager)
{
    for (size_t i = 0; i < COUNT_OF(manager->entries); i++)
        registry_release(manager->library, manager->entries[i]);
}

/* The first word of each record. Gives how many there are; none if they do not fit. */
static unsigned read_records(const struct power_manager *manager, const char *key,
                             uint32_t words[LEVEL_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(manager->entries) && !count; i++) {
        size_t length;
        cf_ref data = registry_new_property(manager->library, manager->entries[i], key);
        const uint8_t *bytes = cf_bytes(manager->library, data, &length);
        count = length / RECORD_BYTES <= LEVEL_LIMIT ? length / RECORD_BYTES : 0;
        for (unsigned record = 0; record < count; record++)
            words[record] = (uint32_t)load_little_endian(bytes, record * RECORD_BYTES, 4);
        cf_release(manager->library, data);
    }
    return (unsigned)count;
}

/* A record has the table's number, and then its rank. */
struct clusters power_manager_clusters(const struct power_manager *manager)
{
    uint32_t words[LEVEL_LIMIT];
    struct clusters clusters = {0};
    unsigned count = read_records(manager, "acc-clusters", words);
    for (unsigned rank = 0; rank < CLUSTER_LIMIT; rank++) {
        for (unsigned i = 0; i < count && clusters.count < CLUSTER_LIMIT; i++) {
            if ((words[i] >> 8 & 0xff) == rank)
                clusters.tables[clusters.count++] = words[i] & 0xff;
        }
    }
    return clusters;
}

static uint32_t highest_of(const uint32_t *words, unsigned count)
{
    uint32_t highest = 0;
    for (unsigned i = 0; i < count; i++)
        highest = words[i] > highest ? words[i] : highest;
    return highest;
}

static struct levels if_plausible(struct levels levels)
{
    uint32_t top_mhz = highest_of(levels.mhz, levels.count);
    return top_mhz >= LOWEST_TOP_MHZ && top_mhz <= HIGHEST_TOP_MHZ ? levels : (struct levels){0};
}

/* Each table has its own unit, Hz or kHz, and only its size tells which. */
static struct levels read_frequencies(const struct power_manager *manager, const char *key)
{
    uint32_t words[LEVEL_LIMIT];
    struct levels levels = {.count = read_records(manager, key, words)};
    uint32_t per_mhz = highest_of(words, levels.count) >= 100000000 ? 1000000 : 1000;
    for (unsigned i = 0; i < levels.count; i++)
        levels.mhz[i] = words[i] / per_mhz;
    return if_plausible(levels);
}

/* Periods, in 65,536ths of a nanosecond. */
static struct levels read_periods(const struct power_manager *manager, const char *key)
{
    uint32_t words[LEVEL_LIMIT];
    struct levels levels = {.count = read_records(manager, key, words)};
    for (unsigned i = 0; i < levels.count; i++)
        levels.mhz[i] = words[i] ? 65536000 / words[i] : UINT32_MAX;
    return if_plausible(levels);
}

struct levels power_manager_cpu_levels(const struct power_manager *manager, unsigned table)
{
    struct levels levels = read_frequencies(manager, PATH("voltage-states%u-sram", table));
    return levels.count ? levels : read_periods(manager, PATH("voltage-states%u", table));
}

struct levels power_manager_gpu_levels(const struct power_manager *manager)
{
    struct levels levels = read_frequencies(manager, PATH("voltage-states%d", GPU_TABLE));
    return levels.count > 1 && levels.mhz[0] == 0 ? levels : (struct levels){0};
}
