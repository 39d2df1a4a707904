#include "sources/apple/cores.h"

#include <string.h>

#include "base/parse.h"
#include "sources/apple/registry.h"

static const char TAGS[TIER_COUNT][5] = {"ECPU", "MCPU", "PCPU"};

struct core {
    enum tier tier;
    bool names_die;
    uint64_t die;
    uint64_t cluster;
    uint64_t number;
    const struct levels *levels;
    struct usage usage;
};

struct census {
    ARRAY(struct core) cores;
    unsigned counts[TIER_COUNT];
    bool has_ticks;
    bool is_partial; /* some channel had no name, so any tier may lack a core */
};

static enum tier tier_of(const char *name)
{
    enum tier tier = 0;
    while (tier < TIER_COUNT && !strstr(name, TAGS[tier]))
        tier++;
    return tier;
}

static bool is_core(const char *name)
{
    return tier_of(name) < TIER_COUNT;
}

static void find_tables(struct cores *cores, const struct power_manager *manager)
{
    struct clusters clusters = power_manager_clusters(manager);
    unsigned count = clusters.count;
    const unsigned numbers[TIER_COUNT][TABLES_PER_TIER] = {
        [TIER_ECPU] = {1},
        [TIER_MCPU] = {count > 1 ? clusters.tables[count - 2] : 0, 22, 5},
        [TIER_PCPU] = {count ? clusters.tables[count - 1] : 0, 5},
    };
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        for (size_t i = 0; i < TABLES_PER_TIER; i++) {
            if (numbers[tier][i])
                cores->tables[tier][i] = power_manager_cpu_levels(manager, numbers[tier][i]);
        }
    }
}

void cores_open(struct cores *cores, const struct power_manager *manager)
{
    const struct apple_library *library = manager->library;
    double level_count = sysctl_number(library, "hw.nperflevels");
    *cores = (struct cores){.level_count = level_count <= TIER_COUNT ? (unsigned)level_count : 0};
    for (unsigned i = 0; i < cores->level_count; i++)
        cores->levels[i] = (struct performance_level){
            *sysctl_text(library, PATH("hw.perflevel%u.name", i)).text,
            sysctl_number(library, PATH("hw.perflevel%u.physicalcpu", i))};
    find_tables(cores, manager);
    cores->report = report_open(library, "CPU Stats", "CPU Core Performance States", is_core);
}

/* "PCPU3", "PACC0_MCPU2" or, on two dies, "DIE_1_PCPU1_CPU3". */
static struct core parse_name(const char *name)
{
    struct core core = {.tier = tier_of(name)};
    const char *die = text_after(name, "DIE_");
    const char *rest = strstr(name, TAGS[core.tier]) + strlen(TAGS[core.tier]);
    core.names_die = die && scan_u64(&die, &core.die);
    scan_u64(&rest, &core.number);
    if ((rest = text_after(rest, "_CPU"))) {
        core.cluster = core.number;
        scan_u64(&rest, &core.number);
    }
    return core;
}

/* Another cluster's table would give a wrong frequency, so it must have as many levels. */
static const struct levels *fitting_levels(const struct cores *cores, enum tier tier,
                                           const struct residency *residency)
{
    static const struct levels none;
    for (size_t i = 0; i < TABLES_PER_TIER; i++) {
        if (cores->tables[tier][i].count == residency->active_count)
            return &cores->tables[tier][i];
    }
    return &none;
}

static int compare_cores(const void *first, const void *second)
{
    const struct core *a = first, *b = second;
    if (a->tier != b->tier)
        return ORDER_OF(a->tier, b->tier);
    if (a->die != b->die)
        return ORDER_OF(a->die, b->die);
    if (a->cluster != b->cluster)
        return ORDER_OF(a->cluster, b->cluster);
    return ORDER_OF(a->number, b->number);
}

static struct census take_census(const struct cores *cores, cf_ref gains, struct arena *arena)
{
    struct report_channels channels = report_list(cores->report.library, gains);
    struct census census = {0};
    for (long i = 0; i < channels.count; i++) {
        struct report_channel channel = report_channel_at(&channels, i);
        census.is_partial |= !*channel.name.text;
        struct core *core = is_core(channel.name.text) ? ARENA_PUSH(arena, &census.cores) : NULL;
        if (!core)
            continue;
        struct residency residency = residency_read(channels.library, channel.ref);
        *core = parse_name(channel.name.text);
        core->levels = fitting_levels(cores, core->tier, &residency);
        core->usage = residency_usage(&residency, core->levels->mhz, core->levels->count);
        census.counts[core->tier]++;
        census.has_ticks |= residency_has_ticks(&residency);
    }
    ARRAY_SORT(&census.cores, compare_cores);
    return census;
}

/* Apple's names differ by chip: the same tag is "Performance" on one and "Super" on the next. */
static struct performance_level level_of(const struct cores *cores, const struct census *census,
                                         enum tier tier)
{
    unsigned tier_count = 0, faster_count = 0;
    for (enum tier other = 0; other < TIER_COUNT; other++) {
        tier_count += census->counts[other] > 0;
        faster_count += census->counts[other] > 0 && other > tier;
    }
    bool are_named = tier_count == cores->level_count;
    for (unsigned i = 0; i < cores->level_count; i++)
        are_named &= cores->levels[i].letter && strchr("EPS", cores->levels[i].letter);
    if (are_named)
        return cores->levels[faster_count];
    return (struct performance_level){(census->counts[TIER_MCPU] ? "EPS" : "EPP")[tier], NAN};
}

static void put_core(const struct core *core, const char *tier, unsigned place_in_die,
                     struct erg_values *values)
{
    uint64_t number = core->names_die ? place_in_die : core->number;
    struct short_text label =
        core->die ? short_text("die%ju.%s%ju", (uintmax_t)core->die, tier, (uintmax_t)number)
                  : short_text("%s%ju", tier, (uintmax_t)number);
    values_set(values, METRIC_ENGINE_INSTANCE_BUSY, label.text, core->usage.active_ratio);
    values_set(values, METRIC_CORE_SCALED_BUSY, label.text, core->usage.scaled_ratio);
    values_set(values, METRIC_CORE_FREQUENCY, label.text, core->usage.mhz * 1e6);
}

struct usage_sum {
    struct usage usage;
    double core_count;
};

static void add_usage(struct usage_sum *sum, struct usage usage, double core_count)
{
    sum->usage.active_ratio += usage.active_ratio;
    sum->usage.scaled_ratio += usage.scaled_ratio;
    sum->usage.mhz += usage.mhz;
    sum->core_count += core_count;
}

/* As in macmon, an idle core counts as 0 MHz, and the mean is at least the lowest level. */
static struct usage_sum put_tier(const struct core *first, unsigned count,
                                 struct performance_level level, struct reading *reading)
{
    struct erg_values *values = &reading->values;
    const char label[] = {level.letter, '\0'};
    struct usage_sum sum = {0};
    for (unsigned i = 0, place = 0; i < count; i++, place++) {
        place = i && first[i].die != first[i - 1].die ? 0 : place;
        put_core(&first[i], label, place, values);
        add_usage(&sum, first[i].usage, 1);
    }
    sum.core_count = fmax(sum.core_count, level.core_count);
    values_set(values, METRIC_CORE_COUNT, label, sum.core_count);
    values_set(values, METRIC_ENGINE_BUSY, label, sum.usage.active_ratio / sum.core_count);
    values_set(values, METRIC_ENGINE_SCALED_BUSY, label, sum.usage.scaled_ratio / sum.core_count);
    levels_describe(first->levels, label, values);
    if (!isnan(sum.usage.mhz))
        values_set(values, METRIC_FREQUENCY, label,
                   fmax(floor(sum.usage.mhz / count), first->levels->mhz[0]) * 1e6);
    reading_put_cause(reading, METRIC_FREQUENCY, label, "no table of frequencies fits these cores");
    return sum;
}

static void put_tiers(const struct cores *cores, const struct census *census,
                      struct reading *reading)
{
    struct usage_sum all = {0};
    const struct core *first = census->cores.items;
    for (enum tier tier = 0; tier < TIER_COUNT; first += census->counts[tier++]) {
        if (!census->counts[tier])
            continue;
        struct usage_sum sum =
            put_tier(first, census->counts[tier], level_of(cores, census, tier), reading);
        add_usage(&all, sum.usage, sum.core_count);
    }
    values_set(&reading->values, METRIC_CPU_COUNT, NULL, all.core_count);
    values_set(&reading->values, METRIC_BUSY, NULL, all.usage.active_ratio / all.core_count);
    values_set(&reading->values, METRIC_SCALED_BUSY, NULL, all.usage.scaled_ratio / all.core_count);
    /* The busiest tier would be taken for the whole CPU's load. */
    if (isnan(all.usage.active_ratio))
        values_remove(&reading->values, METRIC_ENGINE_BUSY);
}

void cores_read(struct cores *cores, struct reading *reading)
{
    cf_ref gains = report_new_gains(&cores->report);
    struct census census = take_census(cores, gains, &reading->arena);
    cf_release(cores->report.library, gains);
    if (census.has_ticks && !census.is_partial)
        put_tiers(cores, &census, reading);
    reading_put_cause(reading, METRIC_BUSY, NULL, "IOReport gives no states of the CPU's cores");
}
