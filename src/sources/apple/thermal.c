#include "sources/apple/thermal.h"

#include <fnmatch.h>
#include <stdlib.h>

/* The sensors of a block that is powered down read 0, or a few degrees. */
static const double LOWEST_C = 10;
static const double HIGHEST_C = 150;

static bool set_usage(const struct apple_library *cf, cf_ref matching, const char *key,
                      int32_t usage)
{
    return cf_set(cf, matching, key, cf->CFNumberCreate(NULL, CF_SINT32, &usage));
}

struct hid hid_open(const struct apple_library *library)
{
    struct hid hid = {.library = library};
    cf_ref matching = cf_new_dictionary(library);
    if (set_usage(library, matching, "PrimaryUsagePage", HID_VENDOR_PAGE) &&
        set_usage(library, matching, "PrimaryUsage", HID_TEMPERATURE_USAGE))
        hid.client = library->IOHIDEventSystemClientCreate(NULL);
    if (hid.client) {
        library->IOHIDEventSystemClientSetMatching(hid.client, matching);
        hid.services = library->IOHIDEventSystemClientCopyServices(hid.client);
    }
    cf_release(library, matching);
    hid.count = cf_count(library, hid.services);
    return hid;
}

void hid_close(struct hid *hid)
{
    cf_release(hid->library, hid->services);
    cf_release(hid->library, hid->client);
}

struct os_name hid_name(const struct hid *hid, long index)
{
    const struct apple_library *library = hid->library;
    cf_ref service = library->CFArrayGetValueAtIndex(hid->services, index);
    cf_ref key = service ? cf_new_text(library, "Product") : NULL;
    cf_ref product = key ? library->IOHIDServiceClientCopyProperty(service, key) : NULL;
    struct os_name name = cf_text(library, product);
    cf_release(library, product);
    cf_release(library, key);
    return name;
}

double hid_read_c(const struct hid *hid, long index)
{
    const struct apple_library *library = hid->library;
    cf_ref service = library->CFArrayGetValueAtIndex(hid->services, index);
    cf_ref event =
        service ? library->IOHIDServiceClientCopyEvent(service, HID_TEMPERATURE_EVENT, 0, 0) : NULL;
    double celsius = event ? library->IOHIDEventGetFloatValue(event, HID_TEMPERATURE_FIELD) : NAN;
    cf_release(library, event);
    return celsius;
}

/* Ts?P are on the case. */
static enum thermal_zone zone_of_key(const char *name)
{
    if (fnmatch("T[pe]??", name, 0) == 0 || fnmatch("Ts?[!P]", name, 0) == 0)
        return ZONE_CPU;
    return fnmatch("Tg??", name, 0) == 0 ? ZONE_GPU : ZONE_COUNT;
}

static enum thermal_zone zone_of_product(const char *name)
{
    if (fnmatch("[pe]ACC MTR Temp Sensor*", name, 0) == 0)
        return ZONE_CPU;
    return text_after(name, "GPU MTR Temp Sensor") ? ZONE_GPU : ZONE_COUNT;
}

void thermal_open(struct thermal *thermal, const struct smc *smc)
{
    *thermal = (struct thermal){.smc = smc, .hid_mutex = PTHREAD_MUTEX_INITIALIZER};
}

void thermal_close(struct thermal *thermal)
{
    for (enum thermal_zone zone = 0; zone < ZONE_COUNT; zone++) {
        free(thermal->zones[zone].keys.items);
        free(thermal->zones[zone].hid_places.items);
    }
    hid_close(&thermal->hid);
    pthread_mutex_destroy(&thermal->hid_mutex);
}

static void list_keys(struct thermal *thermal)
{
    unsigned count = smc_count_keys(thermal->smc);
    for (unsigned i = 0; i < count && !thermal->is_cancelled; i++) {
        struct smc_name name = smc_name_at(thermal->smc, i);
        enum thermal_zone zone = zone_of_key(name.text);
        if (zone == ZONE_COUNT)
            continue;
        struct smc_key key = smc_find(thermal->smc, name.text);
        if (key.type == smc_code_of("flt "))
            ARRAY_APPEND(&thermal->zones[zone].keys, &key);
    }
}

static void list_hid_sensors(struct thermal *thermal)
{
    thermal->hid = hid_open(thermal->smc->library);
    for (long i = 0; i < thermal->hid.count; i++) {
        enum thermal_zone zone = zone_of_product(hid_name(&thermal->hid, i).text);
        if (zone < ZONE_COUNT && !thermal->zones[zone].keys.count)
            ARRAY_APPEND(&thermal->zones[zone].hid_places, &i);
    }
}

void thermal_list(struct thermal *thermal)
{
    list_keys(thermal);
    bool lacks_keys = !thermal->zones[ZONE_CPU].keys.count || !thermal->zones[ZONE_GPU].keys.count;
    if (lacks_keys && !thermal->is_cancelled)
        list_hid_sensors(thermal);
    thermal->is_listed = true;
}

struct mean {
    double sum_c;
    double count;
};

static void add_if_powered(struct mean *mean, double celsius)
{
    if (celsius > LOWEST_C && celsius <= HIGHEST_C)
        *mean = (struct mean){mean->sum_c + celsius, mean->count + 1};
}

static double read_mean_c(struct thermal *thermal, const struct zone_sensors *sensors)
{
    struct mean mean = {0};
    ARRAY_EACH(const struct smc_key, key, &sensors->keys)
        add_if_powered(&mean, smc_read(thermal->smc, *key));
    pthread_mutex_lock(&thermal->hid_mutex);
    ARRAY_EACH(const long, place, &sensors->hid_places)
        add_if_powered(&mean, hid_read_c(&thermal->hid, *place));
    pthread_mutex_unlock(&thermal->hid_mutex);
    return mean.sum_c / mean.count;
}

void thermal_read(struct thermal *thermal, enum thermal_zone zone, struct reading *reading)
{
    const struct zone_sensors *sensors = &thermal->zones[zone];
    const char *cause = "the sensors are still being listed";
    if (thermal->is_listed) {
        values_set(&reading->values, METRIC_TEMPERATURE, "mean", read_mean_c(thermal, sensors));
        cause = sensors->keys.count || sensors->hid_places.count
                    ? "its sensors are powered down, or do not answer"
                    : "neither the SMC nor IOHID has a sensor that is known to be its own";
    }
    reading_put_cause(reading, METRIC_TEMPERATURE, NULL, cause);
}
