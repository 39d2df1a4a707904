/* The kernel's common interface to temperatures, fans, voltages, power and energy. */
#pragma once

#include "sources/linux/sensors.h"

/* The energy and power files of one channel. A path is NULL where there is no such file. */
struct hwmon_domain {
    const char *name;
    int part;
    const char *energy_path;
    const char *power_paths[2]; /* the average, then the instant value */
    bool may_draw_nothing;
    struct counter_traits traits;
};

/* All zeroes is empty. Its memory belongs to the sensors that it was probed with. */
typedef ARRAY(struct hwmon_domain) hwmon_domains;

/* Adds all that `device_path`/hwmon offers. Domains come outermost first. */
void hwmon_probe(struct os *os, const char *device_path, struct sensors *sensors,
                 hwmon_domains *domains);

void hwmon_read_energy(struct os *os, const hwmon_domains *domains, struct reading *reading);

/* Drops the duties where they are 0 for a fan that turns, as they are while some firmware steers.
 */
void hwmon_check_fan_duty(struct reading *reading);

/* Adds the temperature of the first die of a CPU package, where coretemp or k10temp has it. */
void hwmon_probe_cpu_temperature(struct os *os, unsigned package_id, unsigned package_count,
                                 struct sensors *sensors);
