#include "sources/drm/devfreq.h"

#include <stdlib.h>
#include <string.h>

void devfreq_add_clock(const char *directory, const char *label, struct sensors *sensors)
{
    static const struct {
        const char *file;
        enum metric metric;
    } files[] = {{"cur_freq", METRIC_FREQUENCY},
                 {"min_freq", METRIC_FREQUENCY_MIN},
                 {"max_freq", METRIC_FREQUENCY_MAX}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        sensors_add(sensors, &(struct sensor){.metric = files[i].metric,
                                              .label = label,
                                              .path = PATH("%s/%s", directory, files[i].file),
                                              .scale = 1});
}

/* Nothing links a thermal zone to its device, but its type names the block: "gpu-thermal". */
static void probe_thermal_zones(struct os *os, const char *block, struct sensors *sensors)
{
    os_names zones = os_list_names(os, "/sys/class/thermal");
    ARRAY_EACH(const struct os_name, zone, &zones) {
        char type[OS_NAME_MAX];
        struct short_text path = short_text("/sys/class/thermal/%s", zone->text);
        if (text_after(zone->text, "thermal_zone") &&
            os_read_line(os, PATH("%s/type", path.text), type, sizeof type) == 0 &&
            strstr(type, block))
            sensors_add(sensors, &(struct sensor){.metric = METRIC_TEMPERATURE,
                                                  .label = type,
                                                  .path = PATH("%s/temp", path.text),
                                                  .scale = 1e-3,
                                                  .is_harmless = true});
    }
    free(zones.items);
}

void devfreq_probe(struct os *os, const char *device_path, struct sensors *sensors)
{
    const char *block = os_exists(os, PATH("%s/accel", device_path)) ? "npu" : "gpu";
    os_names clocks = os_list_names(os, PATH("%s/devfreq", device_path));
    if (clocks.count)
        devfreq_add_clock(PATH("%s/devfreq/%s", device_path, clocks.items[0].text), block, sensors);
    free(clocks.items);
    probe_thermal_zones(os, block, sensors);
}
