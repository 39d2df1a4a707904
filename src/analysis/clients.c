#include "analysis/clients.h"

#include "base/index.h"
#include "monitor/energy/totals.h"

const char *const GROUPING_NAMES[GROUPING_COUNT] = {"none", "process", "user",
                                                    "job",  "pod",     "container"};

/* A total may step back by a rounding, which in a file is a thousandth of a joule. */
static const double LARGEST_STEP_BACK = 0.0015;

void consumption_add(struct consumption *sum, struct consumption part)
{
    sum->energy_j = add_known(sum->energy_j, part.energy_j);
    sum->cpu_energy_j = add_known(sum->cpu_energy_j, part.cpu_energy_j);
    sum->busy_s = add_known(sum->busy_s, part.busy_s);
    sum->held_s = add_known(sum->held_s, part.held_s);
    sum->held_energy_j = add_known(sum->held_energy_j, part.held_energy_j);
    sum->wasted_energy_j = add_known(sum->wasted_energy_j, part.wasted_energy_j);
}

void consumption_describe(struct consumption used, struct erg_values *values)
{
    values_set(values, METRIC_ENERGY, NULL, used.energy_j);
    values_set(values, METRIC_CPU_ENERGY, NULL, used.cpu_energy_j);
    values_set(values, METRIC_BUSY_TIME, NULL, used.busy_s);
    values_set(values, METRIC_HELD_TIME, NULL, used.held_s);
    values_set(values, METRIC_HELD_ENERGY, NULL, used.held_energy_j);
    values_set(values, METRIC_WASTED_ENERGY, NULL, used.wasted_energy_j);
}

static bool is_measured_gpu(const struct erg_device *device)
{
    return device_is_accelerator(device) && values_has(&device->values, METRIC_ENERGY);
}

/* A GPU's own sensor counts even where the total takes that of its package or of the node. */
bool device_draws_as_gpu(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    if (!is_measured_gpu(device))
        return false;
    bool is_node_sensor = device_is_node_sensor(device);
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        if (other != device && is_measured_gpu(other) && !device_is_node_sensor(other) &&
            (is_node_sensor || totals_encloses(snapshot, other, device)))
            return false;
    }
    return !is_node_sensor || values_flag(&device->values, METRIC_IN_TOTAL);
}

bool device_misses_energy(const struct erg_snapshot *snapshot, const struct erg_device *device)
{
    const struct erg_device *whole = snapshot_find_device(snapshot, device->part_of);
    return device_is_accelerator(device) && !(whole && device_is_accelerator(whole)) &&
           values_lists(&snapshot->values, METRIC_UNMEASURED, device->id);
}

static double take_growth(double *counted, double total)
{
    if (isnan(total))
        return NAN;
    /* A total that has fallen is that of a new client under the same name. */
    if (isnan(*counted) || total < *counted - LARGEST_STEP_BACK)
        *counted = 0;
    double growth = fmax(total - *counted, 0);
    *counted = fmax(*counted, total);
    return growth;
}

struct consumption client_gain(const struct erg_values *client, struct consumption *counted)
{
    struct consumption gain = {
        take_growth(&counted->energy_j, values_number(client, METRIC_ENERGY)),
        take_growth(&counted->cpu_energy_j, values_number(client, METRIC_CPU_ENERGY)),
        NAN,
        take_growth(&counted->held_s, values_number(client, METRIC_HELD_TIME)),
        take_growth(&counted->held_energy_j, values_number(client, METRIC_HELD_ENERGY)),
        take_growth(&counted->wasted_energy_j, values_number(client, METRIC_WASTED_ENERGY))};
    /* A process that began and ended between two samples is reported once, with its whole life. */
    if (values_flag(client, METRIC_ENDED))
        gain.busy_s =
            values_number(client, METRIC_LIFETIME_BUSY) * values_number(client, METRIC_RUN_TIME);
    else
        gain.busy_s = take_growth(&counted->busy_s, values_number(client, METRIC_BUSY_TIME));
    return gain;
}

struct consumption correction_gain(const struct erg_values *correction)
{
    return (struct consumption){values_number(correction, METRIC_ENERGY_CORRECTION),
                                values_number(correction, METRIC_CPU_ENERGY_CORRECTION),
                                NAN,
                                values_number(correction, METRIC_HELD_TIME),
                                values_number(correction, METRIC_HELD_ENERGY),
                                values_number(correction, METRIC_WASTED_ENERGY)};
}

double client_process(const struct erg_values *client)
{
    double pid = values_number(client, METRIC_PID);
    return isnan(pid) ? fmin(-values_number(client, METRIC_HOST_PID), 0) : pid;
}

const char *client_group_key(const struct erg_values *client, enum grouping grouping,
                             struct short_text *room)
{
    switch (grouping) {
    case GROUP_PROCESS:
        /* A whole number prints several times as fast. */
        text_format(room->text, sizeof room->text, "%lld", llround(client_process(client)));
        return client_process(client) != 0 ? room->text : NULL;
    case GROUP_USER:
        return values_text(client, METRIC_USER);
    case GROUP_JOB:
        return values_text(client, METRIC_JOB);
    case GROUP_POD:
        return values_text(client, METRIC_POD);
    case GROUP_CONTAINER:
        return values_text(client, METRIC_CONTAINER);
    default:
        return NULL;
    }
}

/* Gives the place that the key has in the list of groups. A new key gets `next`. */
static size_t place_of(struct index *places, struct arena *arena, const char *key, size_t next)
{
    size_t *place = index_find(places, key);
    if (!place && (place = index_add(places, arena, key, sizeof *place)))
        *place = next;
    return place ? *place : next;
}

client_groups group_clients(const group_members *clients, enum grouping grouping,
                            struct arena *arena)
{
    client_groups groups = {0};
    struct index places = {0};
    for (size_t i = 0; i < clients->count; i++) {
        struct short_text room;
        const char *key = client_group_key(clients->items[i].values, grouping, &room);
        size_t place = groups.count;
        if (key || (grouping != GROUP_NONE && grouping != GROUP_PROCESS))
            place = place_of(&places, arena, key ? key : "", groups.count);
        if (place < groups.count) {
            ARENA_APPEND(arena, &groups.items[place].members, &clients->items[i]);
            continue;
        }
        struct client_group group = {arena_copy(arena, key), i, .sums.arena = arena};
        if (!ARENA_APPEND(arena, &group.members, &clients->items[i]) ||
            !ARENA_APPEND(arena, &groups, &group))
            break;
    }
    index_release(&places);
    return groups;
}

const struct erg_values *client_group_best_named(const struct client_group *group, enum metric name)
{
    ARRAY_EACH(const struct group_member, member, &group->members) {
        if (values_has(member->values, name))
            return member->values;
    }
    return group->members.items[0].values;
}

/* Each client repeats the CPU use of its process, which must count once. */
static bool is_repeat(struct index *seen, struct arena *arena, const struct erg_values *client)
{
    struct short_text room;
    const char *process = client_group_key(client, GROUP_PROCESS, &room);
    size_t count = seen->count;
    return process && place_of(seen, arena, process, count) != count;
}

static void add_all_names(struct erg_values *sums, const struct erg_values *client,
                          enum metric metric)
{
    struct value_range range = values_of(client, metric);
    ARRAY_EACH(const struct erg_value, value, &range)
        values_add(sums, metric, value->label, value->number);
}

static int compare_devices(const void *first, const void *second)
{
    const struct group_member *a = first, *b = second;
    return ORDER_OF(a->device, b->device);
}

/* Clients on different engines of one device work side by side, so their loads do not add. */
static void add_up_loads(struct client_group *group)
{
    ARRAY_SORT(&group->members, compare_devices);
    const struct group_member *member = group->members.items, *end = member + group->members.count;
    while (member < end) {
        struct erg_values loads = {.arena = group->sums.arena};
        for (const struct erg_device *device = member->device;
             member < end && member->device == device; member++) {
            add_all_names(&loads, member->values, METRIC_ENGINE_BUSY);
            add_all_names(&loads, member->values, METRIC_BUSY);
        }
        double busiest = values_highest(&loads, METRIC_ENGINE_BUSY);
        double load = isnan(busiest) ? values_number(&loads, METRIC_BUSY) : busiest;
        values_add(&group->sums, METRIC_BUSY, NULL, load > 1 ? 1 : load);
    }
}

void client_group_add_up(struct client_group *group, enum metric metric)
{
    values_remove(&group->sums, metric);
    if (metric == METRIC_BUSY) {
        add_up_loads(group);
        return;
    }
    struct index seen = {0};
    ARRAY_EACH(const struct group_member, member, &group->members) {
        if (metric != METRIC_CPU || !is_repeat(&seen, group->sums.arena, member->values))
            add_all_names(&group->sums, member->values, metric);
    }
    index_release(&seen);
}

double held_once_s(struct held_once *once, uint64_t device, double held_s)
{
    if (once->device != device)
        *once = (struct held_once){device, 0};
    if (isnan(held_s))
        return NAN;
    double more_s = fmax(held_s - once->counted_s, 0);
    once->counted_s += more_s;
    return more_s;
}

struct consumption client_group_gain(const struct client_group *group)
{
    struct consumption sum = UNKNOWN_CONSUMPTION;
    struct index seen = {0};
    struct held_once held = {0};
    ARRAY_EACH(const struct group_member, member, &group->members) {
        struct consumption gain = member->gain;
        gain.held_s = held_once_s(&held, (uintptr_t)member->device, gain.held_s);
        bool is_correction = values_has(member->values, METRIC_CPU_ENERGY_CORRECTION);
        if (gain.cpu_energy_j > 0 && !is_correction &&
            is_repeat(&seen, group->sums.arena, member->values))
            gain.cpu_energy_j = 0;
        consumption_add(&sum, gain);
    }
    index_release(&seen);
    return sum;
}

struct consumption node_gain(const group_members *clients, double drawn_j, struct arena *arena)
{
    if (clients->count)
        return client_group_gain(&(struct client_group){.members = *clients, .sums.arena = arena});
    double none_j = isnan(drawn_j) ? NAN : 0;
    return (struct consumption){.energy_j = none_j,
                                .cpu_energy_j = NAN,
                                .held_energy_j = none_j,
                                .wasted_energy_j = none_j};
}
