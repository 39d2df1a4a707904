#include "sim/apple/chip.h"

#include <stdlib.h>
#include <string.h>

#include "sim/apple/agx.h"
#include "sim/apple/stand_in.h"
#include "sources/apple/energy.h"
#include "sources/apple/gpu.h"
#include "sources/apple/system.h"

enum {
    PAGE_BYTES = 16384,
    MOST_LEVELS = 32,
    GPU_STATES = 15
};
static const double DRAWN_BEFORE_J = 5000;

/* A cursor for text_next(), on a copy that lasts. */
static char *items_of(struct sim_apple *apple, const char *list)
{
    return arena_copy(&apple->sim->arena, list ? list : "");
}

static const char *next_item(char **cursor)
{
    return *cursor ? text_next(cursor, ',') : NULL;
}

static void set_sysctl(struct sim_apple *apple, const char *name, struct sim_value value)
{
    sim_apple_set(apple, &apple->sysctls, arena_copy(&apple->sim->arena, name), NULL, value);
}

static void add_identity(struct sim_apple *apple, const struct sim_chip *chip)
{
    set_sysctl(apple, "machdep.cpu.brand_string", sim_text(chip->name));
    set_sysctl(apple, "hw.model", sim_text(chip->model));
    set_sysctl(apple, "kern.osproductversion", sim_text(chip->macos));
    set_sysctl(apple, "hw.tbfrequency", sim_constant(SIM_APPLE_TICKS_PER_S));
    char *cursor = items_of(apple, chip->tiers);
    int level = 0;
    for (const char *name; (name = next_item(&cursor)); level++) {
        set_sysctl(apple, PATH("hw.perflevel%d.name", level), sim_text(name));
        set_sysctl(apple, PATH("hw.perflevel%d.physicalcpu", level),
                   sim_constant((double)strtol(next_item(&cursor), NULL, 10)));
    }
    set_sysctl(apple, "hw.nperflevels", sim_constant(level));
    sim_write(apple->sim, "/proc/sys/kernel/hostname", "simulated\n");
    sim_write(apple->sim, "/proc/sys/kernel/random/boot_id",
              "00000000-0000-4000-8000-000000000000\n");
}

static void add_memory(struct sim_apple *apple)
{
    const uint32_t gib = (uint32_t)(SIM_GIB / PAGE_BYTES);
    struct vm_pages pages = {.free = 2 * gib,
                             .active = 5 * gib,
                             .inactive = 4 * gib,
                             .wired = 2 * gib,
                             .speculative = gib,
                             .compressor = 2 * gib,
                             .purgeable = gib,
                             .external = 4 * gib};
    struct swap_usage swap = {.total_bytes = 2U << 30, .used_bytes = 1U << 29};
    apple->pages = sim_bytes(apple, &pages, sizeof pages);
    set_sysctl(apple, "hw.memsize", sim_constant(SIM_MAC_MEMORY_BYTES));
    set_sysctl(apple, "hw.pagesize", sim_constant(PAGE_BYTES));
    set_sysctl(apple, "vm.swapusage", sim_bytes(apple, &swap, sizeof swap));
}

/* Gives the number of levels. */
static unsigned add_table(struct sim_apple *apple, struct sim_entry *manager, const char *key,
                          const char *levels_mhz, uint32_t per_mhz)
{
    uint32_t records[MOST_LEVELS][2];
    unsigned count = 0;
    char *cursor = items_of(apple, levels_mhz);
    for (const char *mhz; count < MOST_LEVELS && (mhz = next_item(&cursor)); count++) {
        records[count][0] = (uint32_t)strtoul(mhz, NULL, 10) * per_mhz;
        records[count][1] = 790;
    }
    sim_apple_set(apple, manager, key, NULL, sim_bytes(apple, records, count * sizeof *records));
    return count;
}

static void add_cluster(struct sim_apple *apple, const struct sim_chip *chip,
                        const struct sim_cluster *cluster, struct sim_entry *manager)
{
    struct arena *arena = &apple->sim->arena;
    unsigned level_count = add_table(apple, manager, cluster->table, cluster->levels_mhz,
                                     chip->has_tables_in_khz ? 1000 : 1000000);
    for (unsigned core = 0; core < cluster->core_count; core++) {
        struct sim_channel *channel = sim_apple_add_channel(
            apple, "CPU Stats", CORE_STATES,
            arena_format(arena, "%s%u", cluster->prefix, cluster->first_number + core), "24Mticks");
        if (chip->has_down_state)
            sim_apple_add_state(apple, channel, "DOWN", 0);
        sim_apple_add_state(apple, channel, "IDLE", 0);
        for (unsigned level = 0; level < level_count; level++)
            sim_apple_add_state(apple, channel,
                                arena_format(arena, "V%uP%u", level, level_count - 1 - level), 0);
    }
    apple->sim->cpu.core_count += cluster->core_count;
}

static void add_gpu_states(struct sim_apple *apple, unsigned level_count)
{
    struct sim_channel *channel =
        sim_apple_add_channel(apple, "GPU Stats", "GPU Performance States", "GPUPH", "24Mticks");
    sim_apple_add_state(apple, channel, "OFF", 0);
    for (unsigned state = 1; state <= GPU_STATES; state++)
        sim_apple_add_state(apple, channel, arena_format(&apple->sim->arena, "P%u", state), 0);
    apple->gpu_level_count = level_count;
}

static void add_clocks(struct sim_apple *apple, const struct sim_chip *chip)
{
    sim_apple_add_service(apple, "AppleARMIODevice", "uart0");
    struct sim_entry *manager = sim_apple_add_service(apple, "AppleARMIODevice", "pmgr");
    if (chip->power_manager)
        manager = sim_apple_add_service(apple, "AppleARMIODevice", chip->power_manager);
    for (size_t i = 0; i < SIM_CLUSTER_LIMIT && chip->clusters[i].prefix; i++)
        add_cluster(apple, chip, &chip->clusters[i], manager);
    add_gpu_states(apple,
                   add_table(apple, manager, "voltage-states9", chip->gpu_levels_mhz, 1000000));
    sim_apple_add_state(apple,
                        sim_apple_add_channel(apple, "CPU Stats", "CPU Complex Performance States",
                                              "PCPU", "24Mticks"),
                        "V0P0", 24e6);
}

/* A chip of two dies has each of these twice, and each has half of the joules. */
static struct sim_number joules_of(const struct sim *sim, const char *name, const char *siblings)
{
    const struct sim_gpu *gpu = sim->gpus.items[0];
    double share = strstr(siblings, "DIE_1") ? 0.5 : 1;
    if (strstr(name, "CPU Energy"))
        return (struct sim_number){.live = &sim->cpu.energy_j, .scale = share};
    if (text_after(name, "DRAM"))
        return (struct sim_number){.live = &sim->cpu.dram_energy_j, .scale = share};
    if (text_after(name, "GPU") && !strstr(name, "CS"))
        return (struct sim_number){.live = &gpu->energy_j,
                                   .scale = strstr(name, "SRAM") ? SIM_SRAM_SHARE : 1};
    double watts = text_after(name, "ANE") ? SIM_ANE_W : text_after(name, "DCS") ? SIM_DCS_W : 7;
    return (struct sim_number){.per_s = watts * share};
}

static void add_counters(struct sim_apple *apple, const char *group, const char *subgroup,
                         const char *names, const char *unit)
{
    double per_joule = text_equal(unit, "mJ") ? 1e3 : 1e9;
    char *cursor = items_of(apple, names);
    for (const char *name; (name = next_item(&cursor));) {
        struct sim_channel *channel = sim_apple_add_channel(apple, group, subgroup, name, unit);
        struct sim_number joules = joules_of(apple->sim, name, names);
        if (channel)
            channel->count =
                (struct sim_number){DRAWN_BEFORE_J * per_joule, joules.per_s * per_joule,
                                    joules.live, joules.scale * per_joule};
    }
}

static void add_clpc(struct sim_apple *apple, const struct sim_chip *chip)
{
    size_t first = apple->channels.count;
    sim_apple_set(apple, sim_apple_add_service(apple, CLPC_CLASS, "AppleCLPC"),
                  "CFBundleIdentifier", NULL, sim_text(chip->clpc_bundle));
    add_counters(apple, CLPC_GROUP, "Energy Counters", "CPU Energy,ANE,DRAM,DCS", "nJ");
    for (size_t i = 0; i < SIM_CLPC_COUNTERS && first + i < apple->channels.count; i++)
        apple->channels.items[first + i]->id = chip->clpc_ids[i];
}

static void add_sensors(struct sim_apple *apple, const struct sim_chip *chip)
{
    const struct sim_gpu *gpu = apple->sim->gpus.items[0];
    struct sim_value cpu_c = sim_live(&apple->sim->cpu.temperature_mc, 0.001);
    struct sim_value gpu_c = sim_live(&gpu->temperature_mc, 0.001);
    sim_apple_add_service(apple, "AppleSMC", "AppleSMC");
    sim_apple_add_service(apple, "AppleSMC", "AppleSMCKeysEndpoint");
    sim_apple_set_smc(apple, "PSTR", "flt", sim_live(&apple->system_w, 1));
    sim_apple_set_smc(apple, "TB0T", "flt", sim_constant(31));
    sim_apple_set_smc(apple, "FNum", "ui8", sim_bytes(apple, &(uint8_t){chip->fan_count}, 1));
    for (unsigned fan = 0; fan < chip->fan_count; fan++) {
        sim_apple_set_smc(apple, PATH("F%uAc", fan), "flt", sim_live(&apple->fan_rpm, 1));
        sim_apple_set_smc(apple, PATH("F%uMx", fan), "flt", sim_constant(4900));
    }
    char *cursor = items_of(apple, chip->temperature_keys);
    for (const char *key; (key = next_item(&cursor));)
        sim_apple_set_smc(apple, key, "flt", text_after(key, "Tg") ? gpu_c : cpu_c);
    cursor = items_of(apple, chip->hid_sensors);
    for (const char *name; (name = next_item(&cursor));)
        sim_apple_set(apple, &apple->hid_sensors, name, NULL,
                      text_after(name, "GPU") ? gpu_c : cpu_c);
}

struct sim_apple *sim_add_chip(struct sim *sim, const struct sim_chip *chip)
{
    struct sim_apple *apple = sim_add_apple(sim);
    if (!apple || !sim_add_agx(apple, chip->gpu_core_count))
        return NULL;
    sim->cpu = (struct sim_cpu){
        .idle_w = 0.12, .busy_core_w = 2.4, .dram_w = 0.45, .is_apart_from_gpu = true};
    add_identity(apple, chip);
    add_memory(apple);
    add_clocks(apple, chip);
    add_counters(apple, "Energy Model", "", chip->energy_channels, "mJ");
    add_counters(apple, "Energy Model", "", "GPU Energy", "nJ");
    add_counters(apple, "PMP", "Energy Counters", chip->pmp_channels, "mJ");
    if (chip->clpc_bundle)
        add_clpc(apple, chip);
    add_sensors(apple, chip);
    sim->failed |= sim->arena.failed;
    return sim->failed ? NULL : apple;
}

void sim_apple_freeze(struct sim_apple *apple, int64_t period_ns)
{
    ARRAY_EACH(struct sim_channel *const, channel, &apple->channels)
        (*channel)->published = (*channel)->sampled = sim_number_now(apple, &(*channel)->count);
    apple->publication_ns = apple->sim->now_ns + period_ns;
    apple->publication_period_ns = period_ns;
    apple->published_ns = apple->sampled_ns = apple->sim->now_ns;
}
