#include "run/measure/describe.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "monitor/energy/totals.h"
#include "monitor/selection.h"
#include "sources/brands.h"

enum {
    VISIBLE_LIMIT = 128
};

/* What a variable such as CUDA_VISIBLE_DEVICES leaves to a program, in the runtime's order. */
struct visible_gpus {
    const struct erg_device *items[VISIBLE_LIMIT];
    size_t count;
    bool is_narrowed; /* by a variable; otherwise these are all of the driver's GPUs */
};

/* A UUID may be cut short, and may be that of a MIG slice. */
static const struct erg_device *find_named(const struct erg_snapshot *snapshot,
                                           const struct visible_gpus *among, const char *word)
{
    int index = parse_numbered(word, "", "");
    if (index >= 0)
        return (size_t)index < among->count ? among->items[index] : NULL;
    word = uuid_without_prefix(word);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        const char *uuid = values_text(&device->values, METRIC_UUID);
        if (uuid && *word && strncasecmp(uuid_without_prefix(uuid), word, strlen(word)) == 0)
            return device;
    }
    return NULL;
}

/* As in the runtimes, the list ends at the first word that names nothing. */
static void narrow(const struct erg_snapshot *snapshot, const char *list, struct visible_gpus *gpus)
{
    if (!list)
        return;
    struct visible_gpus named = {.is_narrowed = true};
    for (char word[OS_NAME_MAX]; named.count < VISIBLE_LIMIT && selection_next_word(&list, word);) {
        named.items[named.count] = find_named(snapshot, gpus, word);
        if (!named.items[named.count])
            break;
        named.count++;
    }
    *gpus = named;
}

/* `names` are joined by "|". */
static const char *first_set_variable(char *names)
{
    for (char *name; (name = text_next(&names, '|'));) {
        if (getenv(name))
            return getenv(name);
    }
    return NULL;
}

static struct visible_gpus find_visible(const struct erg_snapshot *snapshot, const char *variables)
{
    struct visible_gpus gpus = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (text_equal(device->visibility_variables, variables) &&
            !(device->traits & TRAIT_UNNUMBERED) && gpus.count < VISIBLE_LIMIT)
            gpus.items[gpus.count++] = device;
    }
    struct short_text words = short_text("%s", variables);
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' '));)
        narrow(snapshot, first_set_variable(word), &gpus);
    return gpus;
}

/* The role passes to the device whose sensor measures this one. */
static void give_role(struct erg_snapshot *record, const struct erg_device *device,
                      enum command_role role)
{
    ARRAY_EACH(struct erg_device, other, &record->devices) {
        if (other->role != ROLE_USED && (other == device || totals_encloses(record, other, device)))
            device_set_role(other, role);
    }
}

static void give_visible_roles(struct erg_snapshot *record, const char *variables)
{
    struct visible_gpus gpus = find_visible(record, variables);
    if (!gpus.is_narrowed)
        return;
    ARRAY_EACH(struct erg_device, device, &record->devices) {
        if (device->role == ROLE_OTHER && text_equal(device->visibility_variables, variables))
            device_set_role(device, ROLE_HIDDEN);
    }
    for (size_t i = 0; i < gpus.count; i++) {
        struct erg_device *gpu = &record->devices.items[gpus.items[i] - record->devices.items];
        values_set(&gpu->values, METRIC_VISIBLE_INDEX, NULL, (double)i);
        give_role(record, gpu, ROLE_VISIBLE);
    }
}

static bool has_own_sensor(const struct erg_snapshot *record, const struct erg_device *gpu)
{
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (values_has(&device->values, METRIC_ENERGY) &&
            (device == gpu || totals_encloses(record, device, gpu)))
            return true;
    }
    return false;
}

/* A node's sensors measure other jobs' GPUs too, so they count only for want of something better.
 */
static bool needs_gpu_node_sensors(const struct erg_snapshot *record)
{
    size_t gpu_count = 0;
    for (enum command_role role = ROLE_USED; role > ROLE_HIDDEN; role--) {
        bool has_any = false, lacks_sensor = false;
        ARRAY_EACH(const struct erg_device, gpu, &record->devices) {
            if (!device_is_accelerator(gpu) || device_is_node_sensor(gpu))
                continue;
            gpu_count++;
            has_any |= gpu->role == role;
            lacks_sensor |= gpu->role == role && !has_own_sensor(record, gpu);
        }
        if (has_any)
            return lacks_sensor;
    }
    return !gpu_count;
}

void roles_assign(struct erg_snapshot *record, bool takes_all_devices)
{
    const char *done = NULL;
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (!device->visibility_variables || text_equal(device->visibility_variables, done))
            continue;
        done = device->visibility_variables;
        give_visible_roles(record, done);
    }
    ARRAY_EACH(const struct erg_device, device, &record->devices) {
        if (device->role == ROLE_USED && device_is_accelerator(device))
            give_role(record, device, ROLE_USED);
    }
    bool counts_node_sensors = takes_all_devices || needs_gpu_node_sensors(record);
    ARRAY_EACH(struct erg_device, device, &record->devices) {
        if (device_is_node_sensor(device) && !counts_node_sensors &&
            !(device->traits & TRAIT_MAY_REPEAT_CPU)) {
            device_set_role(device, ROLE_HIDDEN);
            continue;
        }
        bool is_also_cpu = device->covered_cpu_count;
        /* A device whose users are unknown cannot be left out as another's. */
        bool hides_users = device->traits & TRAIT_USERS_UNKNOWN;
        bool counts_anyway =
            device->role != ROLE_USED && (takes_all_devices || is_also_cpu || hides_users);
        if (!device_is_accelerator(device) || device_is_node_sensor(device) || counts_anyway)
            device_set_role(device, ROLE_ALWAYS);
    }
}
