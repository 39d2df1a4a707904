#include "sources/apple/levels.h"

#include "base/parse.h"
#include "sources/apple/registry.h"

enum {
    RECORD_BYTES = 8,
    LOWEST_TOP_MHZ = 100,
    HIGHEST_TOP_MHZ = 10000
};

static bool add_state(struct residency *residency, const struct apple_library *library,
                      cf_ref channel, int32_t index)
{
    int64_t ticks = library->IOReportStateGetResidency(channel, index);
    if (ticks < 0 || residency->active_count == LEVEL_LIMIT)
        return false;
    /* The idle states come first. */
    if (!residency->active_count) {
        struct os_name name =
            cf_text(library, library->IOReportStateGetNameForIndex(channel, index));
        if (!*name.text)
            return false;
        if (text_lists("DOWN IDLE OFF", ' ', name.text))
            return !__builtin_add_overflow(residency->idle_ticks, ticks, &residency->idle_ticks);
    }
    residency->active_ticks[residency->active_count++] = ticks;
    /* Under a name that is not known here, idleness would pass for full load. */
    return index > 0;
}

struct residency residency_read(const struct apple_library *library, cf_ref channel)
{
    int32_t count = library->IOReportStateGetCount(channel);
    struct residency residency = {.is_read = count > 0};
    for (int32_t i = 0; i < count && residency.is_read; i++)
        residency.is_read = add_state(&residency, library, channel, i);
    return residency;
}

static double active_ticks_of(const struct residency *residency)
{
    double ticks = 0;
    for (unsigned i = 0; i < residency->active_count; i++)
        ticks += (double)residency->active_ticks[i];
    return ticks;
}

bool residency_has_ticks(const struct residency *residency)
{
    return residency->idle_ticks || active_ticks_of(residency) > 0;
}

struct usage residency_usage(const struct residency *residency, const unsigned *mhz, unsigned count)
{
    if (!residency->is_read)
        return (struct usage){NAN, NAN, NAN};
    double active_ticks = active_ticks_of(residency), cycles = count ? 0 : NAN;
    for (unsigned i = 0; i < residency->active_count; i++) {
        if (residency->active_ticks[i])
            cycles += i < count ? (double)residency->active_ticks[i] * mhz[i] : NAN;
    }
    double active_ratio = active_ticks / fmax(active_ticks + (double)residency->idle_ticks, 1);
    double mean_mhz = cycles / fmax(active_ticks, 1);
    if (isnan(mean_mhz))
        return (struct usage){active_ratio, NAN, NAN};
    return (struct usage){active_ratio, fmin(active_ratio * mean_mhz / mhz[count - 1], 1),
                          floor(mean_mhz)};
}

void levels_describe(const struct levels *levels, const char *label, struct erg_values *facts)
{
    struct buffer list = {0};
    for (unsigned i = 0; i < levels->count; i++)
        buffer_format(&list, i ? " %u" : "%u", levels->mhz[i]);
    if (levels->count && !list.failed) {
        values_add_word(facts, METRIC_FREQUENCY_LEVELS, label, buffer_text(&list));
        values_set(facts, METRIC_FREQUENCY_MAX, label, levels->mhz[levels->count - 1] * 1e6);
    }
    buffer_release(&list);
}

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
