#include "sources/apple/system.h"

#include <string.h>

#include "sources/apple/registry.h"

/* The SMC's figure moves about once a second. */
static const int64_t POWER_PERIOD_NS = 100 * NS_PER_MS;

/* A desktop may list a battery all the same. */
static bool surely_lacks_battery(const struct apple_library *library)
{
    struct registry_walk walk = registry_services(library, BATTERY_CLASS);
    bool may_have_one = !walk.is_listed;
    while (registry_next(&walk)) {
        cf_ref property = registry_new_property(library, walk.entry, "BatteryInstalled");
        may_have_one |= cf_boolean(library, property) != 0;
        cf_release(library, property);
    }
    return !may_have_one;
}

void apple_system_open(struct apple_system *system, const struct smc *smc)
{
    const struct apple_library *library = smc->library;
    *system = (struct apple_system){.smc = smc,
                                    .power_keys = {smc_find(smc, "PSTR")},
                                    .host = library->mach_host_self(),
                                    .memory_bytes = sysctl_number(library, "hw.memsize"),
                                    .page_bytes = sysctl_number(library, "hw.pagesize")};
    /* What comes in from the supply is the system's draw only where no battery takes or gives. */
    if (surely_lacks_battery(library)) {
        system->power_keys[1] = smc_find(smc, "PDTR");
        system->power_keys[2] = smc_find(smc, "PD0R");
    }
    double fan_count = smc_read(smc, smc_find(smc, "FNum"));
    for (unsigned i = 0; i < fan_count && i < FAN_LIMIT; i++)
        system->fans[system->fan_count++] = (struct apple_fan){
            smc_find(smc, PATH("F%uAc", i)), smc_read(smc, smc_find(smc, PATH("F%uMx", i)))};
}

/* Some Macs have a key that always reads 0. */
void apple_system_read_power(const struct apple_system *system, struct reading *reading)
{
    struct os *os = system->smc->library->os;
    struct raw_energy raw = {.domain = "system", .has_power = true};
    for (size_t i = 0; i < POWER_KEY_LIMIT && raw.power_w == 0; i++)
        raw.power_w = system->power_keys[i].size ? smc_read(system->smc, system->power_keys[i]) : 0;
    raw.time_ns = os->reading_ns(os);
    reading->energy_due_ns = os->now_ns(os) + POWER_PERIOD_NS;
    if (raw.power_w > 0 && metric_is_plausible(METRIC_POWER, raw.power_w))
        reading_put_energy(reading, &raw);
    else
        reading_put_cause(reading, METRIC_POWER, NULL, "the SMC gives no power of the system");
}

/* macOS 27 may refuse the short form and name the length that it wants. A longer one it logs. */
bool apple_read_pages(const struct apple_library *library, io_handle host, struct vm_pages *pages)
{
    int words[256];
    const unsigned least_count = sizeof *pages / sizeof *words;
    unsigned count = least_count;
    int result = library->host_statistics64(host, VM_INFO_FLAVOUR, words, &count);
    if (result == VM_INFO_TOO_LARGE && count <= COUNT_OF(words))
        result = library->host_statistics64(host, VM_INFO_FLAVOUR, words, &count);
    if (result != 0 || count < least_count)
        return false;
    memcpy(pages, words, sizeof *pages);
    return true;
}

static void put_or_explain(struct reading *reading, enum metric metric, const char *label,
                           double number, const char *cause)
{
    if (isnan(number))
        reading_put_cause(reading, metric, label, cause);
    else
        reading_put(reading, metric, label, number);
}

static void read_memory(const struct apple_system *system, struct reading *reading)
{
    struct vm_pages pages;
    double used_pages = NAN;
    if (apple_read_pages(system->smc->library, system->host, &pages))
        used_pages = (double)pages.active + pages.inactive + pages.wired + pages.speculative +
                     pages.compressor - pages.purgeable - pages.external;
    put_or_explain(reading, METRIC_MEMORY_USED, "system", used_pages * system->page_bytes,
                   "host_statistics64 fails");
    put_or_explain(reading, METRIC_MEMORY_TOTAL, "system", system->memory_bytes,
                   "sysctl does not give hw.memsize");
}

static void read_swap(const struct apple_library *library, struct reading *reading)
{
    struct swap_usage swap;
    size_t size = sizeof swap;
    bool is_read =
        library->sysctlbyname("vm.swapusage", &swap, &size, NULL, 0) == 0 && size == sizeof swap;
    put_or_explain(reading, METRIC_SWAP_USED, NULL, is_read ? (double)swap.used_bytes : NAN,
                   "sysctl does not give vm.swapusage");
    if (is_read)
        reading_put(reading, METRIC_SWAP_TOTAL, NULL, (double)swap.total_bytes);
}

void apple_system_read(const struct apple_system *system, struct reading *reading)
{
    read_memory(system, reading);
    read_swap(system->smc->library, reading);
    for (unsigned i = 0; i < system->fan_count; i++) {
        struct short_text label = short_text("fan%u", i);
        put_or_explain(reading, METRIC_FAN, label.text,
                       smc_read(system->smc, system->fans[i].speed), "the SMC does not give it");
        if (system->fans[i].max_rpm > 0)
            reading_put(reading, METRIC_FAN_MAX, label.text, system->fans[i].max_rpm);
    }
}
