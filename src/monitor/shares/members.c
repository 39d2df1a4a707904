#include "monitor/shares/members.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const enum metric IDENTITY[IDENTITY_TEXTS] = {METRIC_NAME, METRIC_USER, METRIC_JOB,
                                                     METRIC_POD, METRIC_CONTAINER};

static int compare_keys(const void *member, const void *key)
{
    return ORDER_OF(((const struct member *)member)->key, *(const uint64_t *)key);
}

static struct member *find_or_add(struct member_list *member_list, uint64_t key)
{
    size_t index = ARRAY_LOWER_BOUND(&member_list->members, &key, compare_keys);
    if (index < member_list->members.count && member_list->members.items[index].key == key)
        return &member_list->members.items[index];
    struct member *member = ARRAY_INSERT(&member_list->members, index);
    if (member)
        *member = (struct member){.key = key,
                                  .came_s = member_list->has_begun ? member_list->now_s : -INFINITY,
                                  .worked_s = -INFINITY};
    return member;
}

/* A process changes its name with exec, and a DRM client can pass to another process. */
static bool note_identity(struct member *member, const struct erg_values *client)
{
    double pid = fmax(values_number(client, METRIC_PID), 0);
    if (pid > 0 && pid == member->pid &&
        text_equal(values_text(client, METRIC_NAME), member->texts[0]))
        return true;
    member->has_host_pid = pid == 0;
    member->pid = (int)fmax(pid, values_number(client, METRIC_HOST_PID));
    bool has_memory = true;
    for (size_t i = 0; i < IDENTITY_TEXTS; i++) {
        const char *text = values_text(client, IDENTITY[i]);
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
static size_t adopt_unnamed(struct member_list *member_list, size_t holder_count,
                            bool takes_earlier)
{
    size_t adopted_count = 0;
    ARRAY_EACH(const struct member, member, &member_list->members)
        adopted_count += member->consumer && member->is_adopted;
    ARRAY_EACH(struct member, member, &member_list->members) {
        bool is_new = member->came_s == member_list->now_s || (takes_earlier && member->consumer);
        if (!member->has_host_pid || member->is_server || member->is_adopted || !is_new)
            continue;
        member->is_adopted = member->is_commands = adopted_count < holder_count;
        member_list->adoption_is_unsure |= !member->is_adopted;
        adopted_count += member->is_adopted;
    }
    member_list->command_was_seen |= adopted_count > 0;
    return adopted_count;
}

static void find_commands(struct member_list *member_list, const struct work *work,
                          const struct process_set *command)
{
    size_t idle_count = 0;
    ARRAY_EACH(struct member, member, &member_list->members) {
        if (!member->consumer || member->has_host_pid || member->is_server ||
            !command->has_process(command, member->pid))
            continue;
        member->is_commands = member_list->command_is_named = member_list->command_was_seen = true;
        /* ROCm's work is not that of the DRM client which the same process has. */
        idle_count += !work->traits.samples_load && member->worked_s == -INFINITY;
    }
    size_t holder_count =
        member_list->command_is_named ? 0 : count_holders(work->holder_pids, command);
    bool takes_earlier =
        command->was_running && member_list->before_s == member_list->command_began_s;
    if (holder_count + idle_count &&
        !adopt_unnamed(member_list, holder_count + idle_count, takes_earlier))
        member_list->command_holds = holder_count > 0;
    member_list->command_has_held |= member_list->command_holds;
}

static bool take_consumer(struct member_list *member_list, struct consumer *consumer)
{
    struct member *member = find_or_add(member_list, consumer->key);
    if (!member)
        return false;
    if (member_list->has_begun && member->listed_s < member_list->before_s)
        member->came_s = member_list->now_s;
    consumer->paid.joules = consumer->energy_j = NAN;
    member->consumer = consumer;
    member->listed_s = member_list->now_s;
    member->is_unwanted = consumer->client->is_unwanted;
    member->is_server |= consumer->is_server;
    if (member->is_server)
        consumer->load = 0;
    member->has_had_load |= !isnan(consumer->load);
    if (consumer->load > 0)
        member->worked_s = member_list->now_s;
    return note_identity(member, &consumer->client->values);
}

bool member_list_follow(struct member_list *member_list, const struct work *work,
                        const struct process_set *command)
{
    member_list->before_s = member_list->now_s;
    member_list->now_s += work->span_s;
    ARRAY_EACH(struct member, member, &member_list->members) {
        member->consumer = NULL;
        if (member->listed_s == member_list->before_s)
            member->gone_s = member_list->now_s;
        /* A device that has not answered lists no clients, and they have not gone for that. */
        if (!work->lists_consumers && member->listed_s == member_list->before_s)
            member->listed_s = member_list->now_s;
    }
    bool has_memory = true;
    ARRAY_EACH(struct consumer, consumer, &work->consumers)
        has_memory &= take_consumer(member_list, consumer);
    member_list->has_begun = true;
    member_list->command_holds = false;
    if (command)
        find_commands(member_list, work, command);
    return has_memory;
}

void member_correct(const struct member *member, enum metric metric, double joules,
                    struct erg_device *device)
{
    /* A record has joules to three places. */
    struct erg_client *correction =
        fabs(joules) >= 0.0005 && !member->is_unwanted ? device_add_correction(device) : NULL;
    if (!correction)
        return;
    struct erg_values *values = &correction->values;
    values_set(values, member->has_host_pid ? METRIC_HOST_PID : METRIC_PID, NULL, member->pid);
    for (size_t i = 0; i < IDENTITY_TEXTS; i++)
        values_set_text(values, IDENTITY[i], member->texts[i]);
    values_set(values, metric, NULL, joules);
}

void member_list_forget_before(struct member_list *member_list, double time_s)
{
    size_t kept = 0;
    ARRAY_EACH(struct member, member, &member_list->members) {
        if (member->listed_s >= time_s)
            member_list->members.items[kept++] = *member;
        for (size_t i = 0; member->listed_s < time_s && i < IDENTITY_TEXTS; i++)
            free(member->texts[i]);
    }
    member_list->members.count = kept;
}

void member_list_release(struct member_list *member_list)
{
    member_list_forget_before(member_list, INFINITY);
    free(member_list->members.items);
    *member_list = (struct member_list){0};
}
