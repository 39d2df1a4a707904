#include "sources/linux/rapl.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "sources/linux/pci.h"
#include "sources/linux/remedies.h"

enum {
    PART_DRAM = 1,
    PARTS_PER_DIE = 2
};

/* In the order of preference within a part: the package holds the cores. */
static const struct rapl_kind {
    const char *zone;
    const char *event;
    enum rapl_role role;
    int part;
    double highest_w;
} KINDS[] = {
    {"package", "energy-pkg", RAPL_CPU, PART_MAIN, 2000},
    {"core", "energy-cores", RAPL_CPU, PART_MAIN, 2000},
    {"dram", "energy-ram", RAPL_CPU, PART_DRAM, 1000},
    {"uncore", "energy-gpu", RAPL_GPU, PART_MAIN, 500},
    {"psys", "energy-psys", RAPL_PLATFORM, PART_MAIN, 20000},
};

struct probe {
    struct rapl *rapl;
    struct os *os;
    unsigned package_id;
    bool is_amd;
};

/* A top zone is named "package-1", "package-1-die-0" or "psys". */
static bool parse_package_name(const char *name, uint64_t *package, uint64_t *die)
{
    const char *rest = text_after(name, "package-");
    if (!rest || !scan_u64(&rest, package) || *package > INT_MAX)
        return false;
    *die = 0;
    const char *die_number = text_after(rest, "-die-");
    return die_number ? parse_u64(die_number, die) : !*rest;
}

static bool read_zone_name(struct os *os, const char *zone, struct os_name *name)
{
    /* intel-rapl-mmio shows the same package again. */
    return text_after(zone, "intel-rapl:") &&
           os_read_line(os, PATH(POWERCAP_DIRECTORY "/%s/name", zone), name->text,
                        sizeof name->text) == 0;
}

int rapl_package_of_zone(struct os *os, const char *zone)
{
    struct os_name name;
    uint64_t package, die;
    return read_zone_name(os, zone, &name) && parse_package_name(name.text, &package, &die)
               ? (int)package
               : -1;
}

/* Whether the zone is of this kind and in the wanted package. Zone numbers say neither. */
static bool zone_matches(const struct probe *probe, const struct rapl_kind *kind, const char *zone,
                         uint64_t *die)
{
    struct os_name name;
    if (!read_zone_name(probe->os, zone, &name))
        return false;
    *die = 0;
    if (kind->role == RAPL_PLATFORM)
        return text_equal(name.text, "psys") || text_equal(name.text, "psys-0");

    const char *subzone = strchr(text_after(zone, "intel-rapl:"), ':');
    if (!text_equal(subzone ? name.text : "package", kind->zone))
        return false;
    if (subzone && !read_zone_name(probe->os, PATH("%.*s", (int)(subzone - zone), zone), &name))
        return false;
    uint64_t package;
    return parse_package_name(name.text, &package, die) && package == probe->package_id;
}

static struct rapl_counter *add_counter(const struct probe *probe, const struct rapl_kind *kind,
                                        uint64_t die, double joules_per_count)
{
    /* AMD has one counter for all dies, and its "core" counter is that of a single core. */
    if (die >= PART_LIMIT / PARTS_PER_DIE || (probe->is_amd && (die || kind != KINDS)))
        return NULL;
    struct arena *arena = &probe->rapl->arena;
    const char *domain = die ? arena_format(arena, "%s-die%d", kind->zone, (int)die) : kind->zone;
    struct rapl_counter *counter = domain ? ARENA_PUSH(arena, &probe->rapl->counters) : NULL;
    if (!counter)
        return NULL;
    counter->energy = (struct raw_energy){
        .domain = domain,
        .part = kind->part + (int)die * PARTS_PER_DIE,
        .has_count = true,
        .joules_per_count = joules_per_count,
        .traits.most_per_s = kind->highest_w / joules_per_count,
    };
    return counter;
}

/* Gives whether a counter can be read. One that cannot is kept, to tell doctor why. */
static bool add_zones(const struct probe *probe, const struct rapl_kind *kind,
                      const os_names *zones)
{
    bool readable = false;
    ARRAY_EACH(const struct os_name, zone, zones) {
        uint64_t die, energy_uj;
        struct rapl_counter *counter = zone_matches(probe, kind, zone->text, &die)
                                           ? add_counter(probe, kind, die, 1e-6)
                                           : NULL;
        if (!counter)
            continue;
        struct short_text path = short_text(POWERCAP_DIRECTORY "/%s", zone->text);
        counter->path = arena_format(&probe->rapl->arena, "%s/energy_uj", path.text);
        os_read_u64(probe->os, PATH("%s/max_energy_range_uj", path.text),
                    &counter->energy.traits.wrap);
        readable |= counter->path && os_read_u64(probe->os, counter->path, &energy_uj) == 0;
    }
    return readable;
}

static bool add_event(const struct probe *probe, const struct rapl_kind *kind,
                      const struct pmu *power, int cpu, uint64_t die)
{
    uint64_t config;
    double joules_per_count;
    if (pmu_describe_event(power, kind->event, &config, &joules_per_count) != 0)
        return false;
    struct pmu *pmu = arena_alloc(&probe->rapl->arena, sizeof *pmu);
    if (!pmu)
        return false;
    *pmu = *power;
    pmu->cpus[0] = cpu;
    struct rapl_counter *counter =
        pmu_add_event(pmu, config) >= 0 ? add_counter(probe, kind, die, joules_per_count) : NULL;
    if (counter)
        counter->pmu = pmu;
    else
        pmu_close(pmu);
    return counter != NULL;
}

static bool add_events(const struct probe *probe, const struct rapl_kind *kind)
{
    struct pmu power;
    if (pmu_find(&power, probe->os, "power") != 0)
        return false;
    if (kind->role == RAPL_PLATFORM)
        return add_event(probe, kind, &power, power.cpus[0], 0);
    bool added = false;
    uint64_t die = 0;
    for (size_t i = 0; i < power.cpu_count; i++) {
        if (package_of_cpu(probe->os, (unsigned)power.cpus[i], NULL) == probe->package_id)
            added |= add_event(probe, kind, &power, power.cpus[i], die++);
    }
    return added;
}

static void probe_kind(const struct probe *probe, const struct rapl_kind *kind,
                       const os_names *zones)
{
    struct rapl *rapl = probe->rapl;
    size_t first_zone = rapl->counters.count;
    if (add_zones(probe, kind, zones))
        return;
    size_t unreadable = rapl->counters.count - first_zone;
    if (!add_events(probe, kind))
        return;
    while (unreadable--)
        ARRAY_REMOVE(&rapl->counters, first_zone);
}

void rapl_probe(struct rapl *rapl, struct os *os, enum rapl_role role, unsigned package_id)
{
    char cpuinfo[512];
    os_read_text(os, "/proc/cpuinfo", cpuinfo, sizeof cpuinfo);
    struct probe probe = {rapl, os, package_id,
                          strstr(cpuinfo, "AuthenticAMD") || strstr(cpuinfo, "HygonGenuine")};
    os_names zones = os_list_names(os, POWERCAP_DIRECTORY);
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (KINDS[i].role == role)
            probe_kind(&probe, &KINDS[i], &zones);
    }
    free(zones.items);
}

static int read_count(const struct rapl_counter *counter, struct os *os, uint64_t *count)
{
    if (!counter->pmu)
        return counter->path ? os_read_u64(os, counter->path, count) : -ENOMEM;
    struct pmu_counts counts;
    int error = pmu_read(counter->pmu, &counts);
    *count = error ? 0 : counts.values[0];
    return error;
}

void rapl_read(struct rapl *rapl, struct os *os, struct reading *reading)
{
    ARRAY_EACH(struct rapl_counter, counter, &rapl->counters) {
        struct raw_energy *energy = &counter->energy;
        int error = read_count(counter, os, &energy->count);
        if (error) {
            reading_put_failure(reading, METRIC_DOMAIN_POWER, energy->domain,
                                counter->path ? counter->path : "the perf PMU 'power'", error,
                                REMEDY_RAPL);
            continue;
        }
        /* A GPU in RC6 truly draws nothing. A counter that is still at 0 proves nothing. */
        energy->traits.may_stand_still = text_equal(energy->domain, "uncore") && energy->count;
        energy->time_ns = os->reading_ns(os);
        reading_put_energy(reading, energy);
    }
}

void rapl_release(struct rapl *rapl)
{
    ARRAY_EACH(struct rapl_counter, counter, &rapl->counters) {
        if (counter->pmu)
            pmu_close(counter->pmu);
    }
    arena_release(&rapl->arena);
}
