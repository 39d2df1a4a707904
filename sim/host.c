/* A simulated Intel CPU with RAPL, and the machine's memory. */
#include <errno.h>

#include "sim/sim.h"

enum {
    POWER_PMU = 20,
    MEMORY_PMU = 21
};
enum {
    EVENT_PACKAGE = 2,
    EVENT_DRAM = 3,
    EVENT_DATA_READ = 0x20FF,
    EVENT_DATA_WRITE = 0x30FF
};

static void print_stat(struct sim *sim, void *subject, struct buffer *out)
{
    (void)subject;
    const struct sim_cpu *cpu = &sim->cpu;
    buffer_format(out, "cpu  %lld 0 0 %lld 0 0 0 0 0 0\n",
                  (long long)(cpu->busy_ticks * cpu->core_count),
                  (long long)(cpu->idle_ticks * cpu->core_count));
    /* The cores are out of step, so that their ticks do not all round the same way. */
    for (unsigned core = 0; core < cpu->core_count; core++) {
        double phase = (double)core / cpu->core_count;
        buffer_format(out, "cpu%u %lld 0 0 %lld 0 0 0 0 0 0\n", core,
                      (long long)(cpu->busy_ticks + phase), (long long)(cpu->idle_ticks + phase));
    }
    buffer_add(out, "intr 1 0 0\nctxt 1\n");
}

static void add_zone(struct sim *sim, const char *zone, const char *name, const double *energy_uj)
{
    struct short_text path = short_text("/sys/class/powercap/intel-rapl:%s", zone);
    sim_write(sim, PATH("%s/name", path.text), "%s\n", name);
    sim_write(sim, PATH("%s/max_energy_range_uj", path.text), "%.0f\n", SIM_RAPL_WRAP_UJ);
    sim_show_number(sim, PATH("%s/energy_uj", path.text), energy_uj)->root_only = true;
}

static void add_pmu(struct sim *sim, const char *name, int type, const char *scale,
                    const char *const events[4])
{
    struct short_text path = short_text("/sys/bus/event_source/devices/%s", name);
    sim_write(sim, PATH("%s/type", path.text), "%d\n", type);
    sim_write(sim, PATH("%s/cpumask", path.text), "0\n");
    sim_write(sim, PATH("%s/format/event", path.text), "config:0-7\n");
    sim_write(sim, PATH("%s/format/umask", path.text), "config:8-15\n");
    for (int i = 0; i < 4; i += 2) {
        sim_write(sim, PATH("%s/events/%s", path.text, events[i]), "%s\n", events[i + 1]);
        sim_write(sim, PATH("%s/events/%s.scale", path.text, events[i]), "%s\n", scale);
    }
}

int sim_count_host_event(const struct sim *sim, const struct os_perf_event *event, double *count)
{
    const double counts_per_joule = 4294967296.0;
    if (event->pmu_type == POWER_PMU && event->config == EVENT_PACKAGE)
        *count = sim->cpu.energy_j * counts_per_joule;
    else if (event->pmu_type == POWER_PMU && event->config == EVENT_DRAM)
        *count = sim->cpu.dram_energy_j * counts_per_joule;
    else if (event->pmu_type == MEMORY_PMU && event->config == EVENT_DATA_READ)
        *count = sim->cpu.memory_lines;
    else if (event->pmu_type == MEMORY_PMU && event->config == EVENT_DATA_WRITE)
        *count = sim->cpu.memory_lines / 2;
    else
        return -ENOENT;
    return 0;
}

static void add_sensors(struct sim *sim)
{
    struct sim_cpu *cpu = &sim->cpu;
    cpu->package_uj = cpu->core_uj = cpu->uncore_uj = cpu->dram_uj = 1e9;
    add_zone(sim, "0", "package-0", &cpu->package_uj);
    add_zone(sim, "0:0", "core", &cpu->core_uj);
    add_zone(sim, "0:1", "uncore", &cpu->uncore_uj);
    add_zone(sim, "0:2", "dram", &cpu->dram_uj);
    add_pmu(sim, "power", POWER_PMU, "2.3283064365386962890625e-10",
            (const char *const[]){"energy-pkg", "event=0x02", "energy-ram", "event=0x03"});
    add_pmu(sim, "uncore_imc_free_running_0", MEMORY_PMU, "6.103515625e-5",
            (const char *const[]){"data_read", "event=0xff,umask=0x20", "data_write",
                                  "event=0xff,umask=0x30"});
    sim_write(sim, "/sys/class/hwmon/hwmon0/name", "coretemp\n");
    sim_write(sim, "/sys/class/hwmon/hwmon0/temp1_label", "Package id 0\n");
    sim_show_number(sim, "/sys/class/hwmon/hwmon0/temp1_input", &cpu->temperature_mc);
}

void sim_add_host(struct sim *sim, const char *cpu_name, unsigned core_count, double memory_bytes)
{
    sim->cpu.core_count = core_count;
    sim->cpu.idle_w = 9;
    sim->cpu.busy_core_w = 11;
    sim->cpu.dram_w = 2.5;
    sim->cpu.idle_ticks = 1000;
    sim_show(sim, "/proc/stat", print_stat, NULL);
    sim_write(sim, "/proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: %s\n",
              cpu_name);
    sim_write(
        sim, "/proc/meminfo",
        "MemTotal: %.0f kB\nMemAvailable: %.0f kB\nSwapTotal: 8388608 kB\nSwapFree: 8126464 kB\n",
        memory_bytes / 1024, memory_bytes / 1024 * 0.625);
    sim_write(sim, "/proc/sys/kernel/hostname", "simulated\n");
    sim_write(sim, "/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000000\n");
    add_sensors(sim);
}
