/* One reading of a DRM device, in an order that neither wakes it nor keeps it awake. */
#include "sources/drm/device.h"

#include <stdlib.h>

#include "sources/drm/drivers.h"

bool drm_has_node(const struct drm_identity *identity, unsigned major, unsigned minor)
{
    for (size_t i = 0; i < identity->node_count; i++) {
        if (identity->nodes[i].major == major && identity->nodes[i].minor == minor)
            return true;
    }
    return false;
}

bool drm_device_open(void *opaque, const struct read_request *request)
{
    struct drm_device *device = opaque;
    device->os = device->owners.os = request->os;
    device->identity = ((const struct drm_detail *)request->detail)->identity;
    device->state = calloc(1, device->identity.driver->state_size + 1);
    return device->state;
}

void drm_device_close(void *opaque)
{
    struct drm_device *device = opaque;
    if (device->identity.driver->close)
        device->identity.driver->close(device);
    arena_release(&device->sensors.arena);
    owners_release(&device->owners);
    free(device->state);
}

static bool has_link(const struct drm_identity *identity)
{
    return *identity->address.text && !identity->integrated && !identity->is_part;
}

static void probe(struct drm_device *device)
{
    const struct drm_identity *identity = &device->identity;
    device->probed = true;
    hwmon_probe(device->os, identity->path.text, &device->sensors, &device->domains);
    if (has_link(identity))
        device->port.path =
            pci_find_link(device->os, identity->path.text, identity->pci.ids.vendor);
    if (identity->driver->probe)
        identity->driver->probe(device);
}

/* A device may never be caught awake, and has these readings all the same. */
static void probe_harmless(struct drm_device *device)
{
    const struct drm_identity *identity = &device->identity;
    device->has_harmless_sensors = true;
    if (!*identity->address.text && !identity->is_part)
        soc_probe(device);
    if (identity->driver->probe_harmless)
        identity->driver->probe_harmless(device);
    if (!identity->driver->sleep_delay_ns)
        probe(device);
}

/* A lit screen keeps its GPU awake whatever we do, and a rest would only lose readings. */
static bool drives_a_screen(const struct drm_device *device)
{
    const char *card = device->identity.card_path.text;
    if (!*card)
        return false;
    bool lit = false;
    for (struct os_walk entry = os_walk(device->os, card); os_walk_next(&entry);) {
        lit =
            lit || (text_after(entry.name, "card") &&
                    os_file_says(device->os, PATH("%s/%s/enabled", card, entry.name), "enabled") &&
                    os_file_says(device->os, PATH("%s/%s/dpms", card, entry.name), "On"));
    }
    return lit;
}

/* NPUs and SoC GPUs sleep after 10 to 100 ms, and so between the bursts of a steady job. */
static bool has_been_awake(struct drm_device *device)
{
    uint64_t before_ms = device->active_ms;
    os_read_u64(device->os,
                PATH("%s/power/runtime_active_time", device->identity.pci.physical_path.text),
                &device->active_ms);
    return before_ms && device->active_ms > before_ms;
}

static void read_power_state(struct drm_device *device, const struct read_request *request,
                             struct reading *reading)
{
    reading->epoch = device->epoch;
    if (request->energy_only && device->stays_awake)
        return;
    const struct drm_identity *identity = &device->identity;
    int64_t usual_delay_ns = identity->driver->sleep_delay_ns;
    reading->epoch = 0;
    runtime_pm_read(device->os, identity->pci.physical_path.text, usual_delay_ns, request->rest,
                    reading);
    if (!usual_delay_ns && !request->energy_only && has_been_awake(device))
        reading->state = STATE_ACTIVE;
    bool may_sleep = reading->sleep_delay_ns;
    bool has_screen = may_sleep && usual_delay_ns && drives_a_screen(device);
    if (may_sleep && (!usual_delay_ns || has_screen)) {
        reading->sleep_delay_ns = 0;
        reading->state = STATE_ACTIVE;
    }
    device->stays_awake = reading->state == STATE_ACTIVE && (!may_sleep || has_screen);
    device->epoch = reading->epoch;
}

static void explain_expectations(const struct drm_device *device, struct reading *reading)
{
    const struct drm_identity *identity = &device->identity;
    const struct drm_expectation *expected = identity->driver->expectations;
    for (; expected && expected->cause && !identity->is_part; expected++) {
        struct missing_reading missing = {
            .metric = expected->metric, .cause = expected->cause, .remedy = expected->remedy};
        /* A sensor that is there can be without a value for a moment. */
        bool is_met = expected->metric == METRIC_DOMAIN_POWER && device->domains.count;
        if (!is_met && (expected->applies_to == ANY_FORM || !identity->integrated))
            reading_put_missing(reading, &missing);
    }
}

static void explain_missing_name(const struct drm_identity *identity, struct reading *reading)
{
    struct missing_reading missing = {
        .title = "product name",
        .cause = "pci.ids is missing, or older than this device",
        .remedy = "install the package pci.ids, or run: sudo update-pciids"};
    if (identity->pci.is_unlisted)
        reading_put_missing(reading, &missing);
}

static void read_awake(struct drm_device *device, const struct read_request *request,
                       struct reading *reading)
{
    const struct drm_driver *driver = device->identity.driver;
    if (!device->probed)
        probe(device);
    hwmon_read_energy(device->os, &device->domains, reading);
    if (driver->read_energy && !driver->counts_energy_asleep)
        driver->read_energy(device, reading);
    if (request->energy_only)
        return;

    sensors_read(&device->sensors, device->os, false, reading);
    hwmon_check_fan_duty(reading);
    if (has_link(&device->identity))
        pci_read_link(device->os, &device->port, reading);
    if (driver->read)
        driver->read(device, request, reading);
    explain_expectations(device, reading);
    explain_missing_name(&device->identity, reading);
}

void drm_device_read(void *opaque, const struct read_request *request, struct reading *reading)
{
    struct drm_device *device = opaque;
    const struct drm_driver *driver = device->identity.driver;
    if (!device->has_harmless_sensors)
        probe_harmless(device);
    read_power_state(device, request, reading);
    if (driver->counts_energy_asleep) {
        reading->epoch = 0;
        driver->read_energy(device, reading);
    }
    if (reading->state == STATE_ACTIVE) {
        read_awake(device, request, reading);
    } else if (!request->energy_only) {
        if (driver->rest)
            driver->rest(device);
        sensors_read(&device->sensors, device->os, true, reading);
    }
    if (!request->energy_only)
        drm_clients_read(device, request, reading);
}
