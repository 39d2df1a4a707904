#include "sources/drm/device.h"

#include <errno.h>

#include "sources/drm/fdinfo.h"

enum {
    FDINFO_BYTES = 8192
};

/* Keys from different kinds of number must not meet. */
static const uint64_t KEY_IS_PROCESS = UINT64_C(1) << 63;
static const uint64_t KEY_IS_PASID = UINT64_C(1) << 62;

/* One descriptor's view of a client. */
struct sighting {
    struct raw_client client;
    int pid;
    int fd;
    uint64_t start_time;
    uint64_t pasid;
};

struct census {
    struct drm_device *device;
    struct reading *reading;
    bool may_read_fdinfo;
    ARRAY(struct sighting) sightings;
    ARRAY(uint64_t) pasids; /* of the reading's clients */
};

uint64_t drm_client_key_of_process(int pid)
{
    return KEY_IS_PROCESS | (uint64_t)pid;
}

/* False if the descriptor has been closed, or is another device's by now. */
static bool read_fdinfo(const struct census *census, const struct drm_holder *holder,
                        struct sighting *sighting)
{
    struct raw_client *client = &sighting->client;
    const struct drm_identity *identity = &census->device->identity;
    struct os *os = census->device->os;
    char text[FDINFO_BYTES];
    int length =
        os_read_text(os, PATH("/proc/%d/fdinfo/%d", holder->pid, holder->fd), text, sizeof text);
    if (length < 0) {
        client->load_unknown = true;
        return length != -ENOENT && length != -ESRCH;
    }
    int64_t time_ns = os->reading_ns(os);
    /* A number that the buffer's end cuts would pass for a smaller one. */
    for (int end = length; length == FDINFO_BYTES - 1 && end && text[end - 1] != '\n'; end--)
        text[end - 1] = '\0';

    struct fdinfo info;
    fdinfo_parse(text, &info);
    if (info.address && *identity->address.text &&
        !text_equal(pci_spell_address(info.address).text, identity->address.text))
        return false;
    sighting->pasid = info.pasid.value;
    client->load_unknown = !info.client_id.known && !info.pasid.value && !info.engine_count;
    if (info.client_id.known)
        client->key = info.client_id.value & (KEY_IS_PASID - 1);
    else if (info.pasid.value)
        client->key = KEY_IS_PASID | (uint32_t)info.pasid.value;
    fdinfo_report(&info, time_ns, identity->driver->omits_unused_engines, census->reading, client);
    return true;
}

/* Since the scan, the number may have gone to another file, whose fdinfo would look as bare. */
static bool is_still_open(struct os *os, const struct drm_holder *holder)
{
    struct os_device_fd descriptor = {.fd = holder->fd};
    return os->identify_fd(os, holder->pid, &descriptor) == 0 &&
           descriptor.minor == holder->minor &&
           (descriptor.major == DRM_MAJOR || descriptor.major == ACCEL_MAJOR);
}

static void add_sighting(struct census *census, const struct drm_holder *holder)
{
    struct sighting sighting = {
        .client = reading_draft_client(census->reading, drm_client_key_of_process(holder->pid)),
        .pid = holder->pid,
        .fd = holder->fd};
    struct erg_values *values = &sighting.client.values;
    if (census->may_read_fdinfo && !read_fdinfo(census, holder, &sighting))
        return;
    if (!values_has(values, METRIC_CLIENT_ID) && !is_still_open(census->device->os, holder))
        return;
    values_set(values, METRIC_MINOR, NULL, holder->minor);
    ARENA_APPEND(&census->reading->arena, &census->sightings, &sighting);
}

/* `holders` are all of one process. False if it was not the same one before and after the reads. */
static bool read_with_owner(struct census *census, const struct drm_holder *holders, size_t count)
{
    struct owners *owners = &census->device->owners;
    if (!owners_meet(owners, holders->pid))
        return false;
    size_t first = census->sightings.count;
    for (size_t i = 0; i < count; i++)
        add_sighting(census, &holders[i]);

    const struct owner *owner = owners_confirm(owners, holders->pid);
    if (!owner)
        census->sightings.count = first;
    for (size_t i = first; i < census->sightings.count; i++) {
        owner_describe(owner, census->reading, &census->sightings.items[i].client);
        census->sightings.items[i].start_time = owner->status.start_time;
    }
    return owner != NULL;
}

/* A process that has ended has no fdinfo. One that cannot be described still loads the device. */
static void read_without_owner(struct census *census, const struct drm_holder *holders,
                               size_t count)
{
    size_t first = census->sightings.count;
    for (size_t i = 0; census->may_read_fdinfo && i < count; i++)
        add_sighting(census, &holders[i]);

    int only_pid = census->device->owners.only_pid;
    for (size_t i = first; i < census->sightings.count; i++) {
        struct sighting *sighting = &census->sightings.items[i];
        values_set(&sighting->client.values, METRIC_PID, NULL, sighting->pid);
        sighting->client.excluded = only_pid && sighting->pid != only_pid;
        sighting->start_time = UINT64_MAX;
    }
}

/* Where a PID has passed to a new process, the second try is with that one. */
static void read_process(struct census *census, const struct drm_holder *holders, size_t count)
{
    for (int tries = 2; tries; tries--) {
        if (read_with_owner(census, holders, count))
            return;
    }
    read_without_owner(census, holders, count);
}

/* Of the sightings of one client, the oldest wanted process comes first. */
static int compare_sightings(const void *first, const void *second)
{
    const struct sighting *a = first;
    const struct sighting *b = second;
    if (a->client.key != b->client.key)
        return ORDER_OF(a->client.key, b->client.key);
    if (a->client.excluded != b->client.excluded)
        return ORDER_OF(a->client.excluded, b->client.excluded);
    if (a->start_time != b->start_time)
        return ORDER_OF(a->start_time, b->start_time);
    return a->pid != b->pid ? ORDER_OF(a->pid, b->pid) : ORDER_OF(a->fd, b->fd);
}

static void keep_one_of_each(struct census *census)
{
    ARRAY_SORT(&census->sightings, compare_sightings);
    ARRAY_EACH(const struct sighting, sighting, &census->sightings) {
        if (sighting != census->sightings.items && sighting[-1].client.key == sighting->client.key)
            continue;
        if (ARENA_APPEND(&census->reading->arena, &census->pasids, &sighting->pasid))
            ARENA_APPEND(&census->reading->arena, &census->reading->clients, &sighting->client);
    }
}

static enum client_view judge_view(const struct census *census, const struct drm_detail *detail)
{
    const struct drm_driver *driver = detail->identity.driver;
    bool any_counts = false;
    bool all_count = true;
    ARRAY_EACH(const struct raw_client, client, &census->reading->clients) {
        bool counts =
            raw_client_count_engines(client) || values_has(&client->values, METRIC_ENGINE_BUSY);
        any_counts |= counts;
        all_count &= counts || driver->omits_unused_engines;
    }
    /* A function that a virtual machine has shows no clients here, and is not idle for that. */
    bool can_have_clients = driver->counts_client_time && detail->identity.node_count;
    if (!census->may_read_fdinfo || (!any_counts && !can_have_clients))
        return CLIENTS_NO_LOAD;
    /* Nor does a physical function show the clients of its virtual ones. */
    bool sees_all = detail->sees_all_processes && !detail->identity.pci.virtual_count;
    return sees_all && all_count ? CLIENTS_ALL : CLIENTS_SOME;
}

void drm_clients_read(struct drm_device *device, const struct read_request *request,
                      struct reading *reading)
{
    const struct drm_detail *detail = request->detail;
    const struct drm_driver *driver = device->identity.driver;
    struct census census = {.device = device,
                            .reading = reading,
                            .may_read_fdinfo =
                                reading->state == STATE_ACTIVE || !driver->fdinfo_wakes};
    device->owners.only_pid = request->only_pid;
    for (size_t first = 0, end = 0; first < detail->holder_count; first = end) {
        while (end < detail->holder_count && detail->holders[end].pid == detail->holders[first].pid)
            end++;
        read_process(&census, &detail->holders[first], end - first);
    }
    keep_one_of_each(&census);
    if (driver->read_clients && !reading->arena.failed)
        driver->read_clients(device, census.pasids.items, reading);
    owners_forget_others(&device->owners);
    reading->holder_count = detail->holder_count;
    reading->client_view = judge_view(&census, detail);
}
