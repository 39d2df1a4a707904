#include "monitor/shares/members.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const enum metric IDENTITY[IDENTITY_TEXTS] = {
    METRIC_NAME, METRIC_POD_NAME,      METRIC_USER,      METRIC_JOB,
    METRIC_POD,  METRIC_POD_NAMESPACE, METRIC_CONTAINER, METRIC_CONTAINER_NAME};

struct member *member_list_find(const struct member_list *list, uint64_t key)
{
    return ARRAY_SEARCH(&list->members, &key, order_u64s);
}

void member_list_advance(struct member_list *list, double span_s)
{
    list->before_s = list->now_s;
    list->now_s += span_s;
    ARRAY_EACH(struct member, member, &list->members) {
        member->client = NULL;
        member->load = member->paid.watts = member->paid.joules = NAN;
        member->staked_j = 0;
        if (member->listed_s == list->before_s)
            member->gone_s = list->now_s;
    }
}

bool member_list_add(struct member_list *list, uint64_t key, struct erg_client *client, double load)
{
    struct member fresh = {.key = key,
                           .paid = {NAN, NAN},
                           .came_s = list->has_begun ? list->now_s : -INFINITY,
                           .worked_s = -INFINITY};
    struct member *member = ARENA_INTERN(NULL, &list->members, order_u64s, &fresh);
    if (member && !member->client) {
        member->client = client;
        member->load = load;
    }
    return member;
}

/* An exec changes the name, a DRM client can pass to another process, and a pod is named late. */
static bool note_identity(struct member *member, const struct erg_values *client)
{
    double pid = fmax(values_number(client, METRIC_PID), 0);
    if (pid > 0 && pid == member->pid &&
        text_equal(values_text(client, METRIC_NAME), member->texts[0]) &&
        text_equal(values_text(client, METRIC_POD_NAME), member->texts[1]))
        return true;
    member->has_host_pid = pid == 0;
    member->pid = (int)fmax(pid, values_number(client, METRIC_HOST_PID));
    member->owner = 0;
    bool has_memory = true;
    for (size_t i = 0; i < IDENTITY_TEXTS; i++) {
        const char *text = values_text(client, IDENTITY[i]);
        if (IDENTITY[i] == METRIC_USER || IDENTITY[i] == METRIC_JOB || IDENTITY[i] == METRIC_POD)
            member->owner = member->owner * 33 + text_hash(text ? text : "");
        free(member->texts[i]);
        member->texts[i] = text ? strdup(text) : NULL;
        has_memory &= !text || member->texts[i];
    }
    return has_memory;
}

static size_t count_holders(const char *pids, const struct process_set *command)
{
    size_t count = 0;
    char *end;
    for (long pid; pids && (pid = strtol(pids, &end, 10)) > 0; pids = end)
        count += command->has_process(command, (int)pid);
    return count;
}

/*
 * In a container the driver may number processes in its own way. A client is then taken for the
 * command's if it comes while the command has the device open and no work to show for it.
 * Gives how many such clients there are now.
 */
static size_t adopt_unnamed(struct member_list *list, size_t holder_count, bool takes_earlier)
{
    size_t adopted_count = 0;
    ARRAY_EACH(const struct member, member, &list->members)
        adopted_count += member->client && member->is_adopted;
    ARRAY_EACH(struct member, member, &list->members) {
        bool is_new = member->came_s == list->now_s || (takes_earlier && member->client);
        if (!member->has_host_pid || member->is_server || member->is_adopted || !is_new)
            continue;
        member->is_adopted = member->is_commands = adopted_count < holder_count;
        list->adoption_is_unsure |= !member->is_adopted;
        adopted_count += member->is_adopted;
    }
    list->command_was_seen |= adopted_count > 0;
    return adopted_count;
}

static void find_commands(struct member_list *list, const struct work *work,
                          const struct process_set *command)
{
    size_t idle_count = 0;
    ARRAY_EACH(struct member, member, &list->members) {
        if (!member->client || member->has_host_pid || member->is_server ||
            !command->has_process(command, member->pid))
            continue;
        member->is_commands = list->command_is_named = list->command_was_seen = true;
        /* ROCm's work is not that of the DRM client which the same process has. */
        idle_count += !work->traits.samples_load && member->worked_s == -INFINITY;
    }
    size_t holder_count = list->command_is_named ? 0 : count_holders(work->holder_pids, command);
    bool takes_earlier = command->was_running && list->before_s == list->command_began_s;
    if (holder_count + idle_count && !adopt_unnamed(list, holder_count + idle_count, takes_earlier))
        list->command_holds = holder_count > 0;
    list->command_has_held |= list->command_holds;
}

static bool follow_member(struct member_list *list, struct member *member, const struct work *work)
{
    if (list->has_begun && member->listed_s < list->before_s)
        member->came_s = list->now_s;
    member->listed_s = list->now_s;
    member->is_unwanted = member->client->is_unwanted;
    member->is_server |= work->traits.samples_load && member->client->serves_others;
    if (member->is_server)
        member->load = 0;
    member->has_had_load |= !isnan(member->load);
    if (member->load > 0)
        member->worked_s = list->now_s;
    return note_identity(member, &member->client->values);
}

bool member_list_follow(struct member_list *list, const struct work *work)
{
    bool has_memory = true;
    ARRAY_EACH(struct member, member, &list->members) {
        if (member->client)
            has_memory &= follow_member(list, member, work);
        /* A device that has not answered lists no clients, and they have not gone for that. */
        if (work->is_silent && member->listed_s == list->before_s)
            member->listed_s = list->now_s;
    }
    list->has_begun = true;
    list->command_holds = false;
    if (command_is_running(work->command))
        find_commands(list, work, work->command->process_set);
    return has_memory;
}

/* A recording has three places, so a smaller figure would show as 0. */
static double unless_tiny(double figure)
{
    return fabs(figure) >= 0.0005 ? figure : NAN;
}

void member_correct(struct member *member, struct erg_device *device)
{
    double joules = unless_tiny(member->correction_j);
    struct held held = {unless_tiny(member->held.seconds - member->reported.seconds),
                        unless_tiny(member->held.joules - member->reported.joules),
                        unless_tiny(member->held.wasted_j - member->reported.wasted_j)};
    member->corrected_j += member->correction_j;
    member->correction_j = 0;
    member->held = member->reported;
    if (member->is_unwanted || (isnan(joules) && isnan(held.seconds) && isnan(held.joules)))
        return;
    struct erg_client *correction = device_add_correction(device);
    if (!correction)
        return;
    struct erg_values *values = &correction->values;
    values_set(values, member->has_host_pid ? METRIC_HOST_PID : METRIC_PID, NULL, member->pid);
    for (size_t i = 0; i < IDENTITY_TEXTS; i++)
        values_set_text(values, IDENTITY[i], member->texts[i]);
    bool is_cpu = device->kind == DEVICE_KIND_CPU;
    values_set(values, is_cpu ? METRIC_CPU_ENERGY_CORRECTION : METRIC_ENERGY_CORRECTION, NULL,
               joules);
    values_set(values, METRIC_HELD_TIME, NULL, held.seconds);
    values_set(values, METRIC_HELD_ENERGY, NULL, held.joules);
    values_set(values, METRIC_WASTED_ENERGY, NULL, held.wasted_j);
}

void member_list_forget_before(struct member_list *list, double time_s)
{
    ARRAY_EACH(struct member, member, &list->members) {
        for (size_t i = 0; member->listed_s < time_s && i < IDENTITY_TEXTS; i++)
            free(member->texts[i]);
    }
    ARRAY_KEEP(const struct member, member, &list->members, member->listed_s >= time_s);
}
