#include "monitor/shares/holding.h"

#include <math.h>
#include <stdlib.h>

/* An X server keeps a few MiB on every GPU, and the smallest context for computing takes more. */
static const double LEAST_HELD_BYTES = 32 << 20;
static const double LONGEST_LAG_S = 2;

typedef ARRAY(struct member *) holder_list;

bool client_holds(const struct erg_values *client)
{
    if (values_number(client, METRIC_BUSY_TIME) > 0 || values_flag(client, METRIC_ENDED))
        return true;
    double bytes =
        fmax(values_sum(client, METRIC_MEMORY_RESIDENT), values_sum(client, METRIC_MEMORY_TOTAL));
    /* A driver that gives types lists only those that have a context. */
    return isnan(bytes) ? values_has(client, METRIC_CLIENT_TYPE) : bytes >= LEAST_HELD_BYTES;
}

/*
 * A client counts for all of the interval in which it comes, and for none of that in which it goes.
 * But a command's last interval ends because the command does.
 */
static bool held_in_interval(const struct member_list *list, const struct member *member,
                             const struct command_state *command)
{
    if (!member->holds)
        return false;
    return member_is_listed(list, member) ||
           (member->is_commands && member->gone_s == list->now_s && command &&
            !isnan(command->duration_s));
}

static double seconds_held(const struct member *member, double span_s)
{
    if (member->client && values_flag(&member->client->values, METRIC_ENDED))
        return fmin(values_number(&member->client->values, METRIC_RUN_TIME), span_s);
    return span_s;
}

static int compare_owners(const void *first, const void *second)
{
    const struct member *const *a = first, *const *b = second;
    if ((*a)->is_server != (*b)->is_server)
        return ORDER_OF((*a)->is_server, (*b)->is_server);
    return ORDER_OF((*a)->owner, (*b)->owner);
}

/* The owners get equal parts, so that a job does not pay more for having more processes. */
static void divide_equally(holder_list *holders, double joules)
{
    ARRAY_SORT(holders, compare_owners);
    struct member **items = holders->items;
    size_t count = holders->count, owner_count = 0;
    /* A server of others' work pays only while it has nobody to serve. */
    while (count && items[count - 1]->is_server && !items[0]->is_server)
        count--;
    for (size_t i = 0; i < count; i++)
        owner_count += !i || items[i]->owner != items[i - 1]->owner;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end]->owner == items[first]->owner)
            end++;
        for (size_t i = first; i < end; i++)
            items[i]->held_now_j += joules / (double)owner_count / (double)(end - first);
    }
}

/* What a listed client is paid makes up for earlier errors. One that has gone may be paid from idle
 * time that it did not hold, so only its stake in this very interval counts. */
static double take_own_work_j(struct member_list *list, double most_j)
{
    double sum_j = 0;
    ARRAY_EACH(struct member, member, &list->members) {
        member->held_now_j = isnan(member->paid.joules) ? member->staked_j : member->paid.joules;
        sum_j += member->held_now_j = fmax(member->held_now_j, 0);
    }
    ARRAY_EACH(struct member, member, &list->members)
        member->held_now_j *= sum_j > most_j ? most_j / sum_j : 1;
    return fmin(sum_j, most_j);
}

/* A sensor still shows some work just after the load has ended, and that is no waste. */
static double wasted_ratio(const struct member_list *list, double held_j, double idle_j)
{
    ARRAY_EACH(const struct member, member, &list->members) {
        if (list->before_s < member->worked_s + LONGEST_LAG_S && held_j > idle_j)
            return idle_j / held_j;
    }
    return 1;
}

static void add_energy(struct holding *holding, struct member_list *list, holder_list *holders,
                       double drawn_j, struct known_parts parts)
{
    double held_j = take_own_work_j(list, drawn_j);
    double rest_j = holders->count ? fmax(drawn_j - parts.hidden_j - held_j, 0) : 0;
    divide_equally(holders, rest_j);
    held_j += rest_j;
    double ratio = holding->idle_s > 0 ? wasted_ratio(list, held_j, parts.idle_j) : 0;
    ARRAY_EACH(struct member, member, &list->members) {
        member->held.joules += member->held_now_j;
        member->held.wasted_j += member->held_now_j * ratio;
    }
    holding->held.joules += held_j;
    holding->held.wasted_j += held_j * ratio;
    holding->unheld_j += drawn_j - held_j;
}

static void add_time(struct holding *holding, const struct member_list *list,
                     const holder_list *holders, const struct work *work)
{
    double span_s = work->span_s * (work->command ? work->command->within_ratio : 1);
    double held_s = 0, longest_s = 0, load = work->top_load;
    ARRAY_EACH(struct member *const, holder, holders) {
        double own_s = seconds_held(*holder, span_s);
        (*holder)->held.seconds += own_s;
        held_s = fmax(held_s, own_s);
        longest_s = fmax(longest_s, (*holder)->held.seconds);
    }
    ARRAY_EACH(const struct member, member, &list->members)
        load = member->load > 0 ? fmax(load, member->load) : load;
    holding->held.seconds += held_s;
    holding->knows_load |= !isnan(work->top_load);
    /* A new holder does not inherit the idle time of the one before. */
    holding->idle_s = load < work->traits.quiet_load && !isnan(work->top_load)
                          ? fmin(holding->idle_s + span_s, longest_s)
                          : 0;
}

bool holding_add(struct holding *holding, struct member_list *list, const struct work *work,
                 struct known_parts parts)
{
    holder_list holders = {0};
    bool has_memory = true, counts = !work->command || command_is_running(work->command);
    ARRAY_EACH(struct member, member, &list->members) {
        if (member->client)
            member->holds = client_holds(&member->client->values);
        if (counts && held_in_interval(list, member, work->command))
            has_memory &= ARRAY_APPEND(&holders, &member) != NULL;
    }
    add_time(holding, list, &holders, work);
    add_energy(holding, list, &holders, work->drawn.joules, parts);
    free(holders.items);
    return has_memory;
}

static void report_sums(struct held held, bool has_energy, bool knows_load,
                        struct erg_values *values)
{
    values_set(values, METRIC_HELD_TIME, NULL, held.seconds);
    values_set(values, METRIC_HELD_ENERGY, NULL, has_energy ? held.joules : NAN);
    values_set(values, METRIC_WASTED_ENERGY, NULL, has_energy && knows_load ? held.wasted_j : NAN);
}

void holding_report(const struct holding *holding, struct member_list *list,
                    struct erg_device *device)
{
    bool has_energy = values_has(&device->values, METRIC_ENERGY);
    report_sums(holding->held, has_energy, holding->knows_load, &device->values);
    values_set(&device->values, METRIC_UNHELD_ENERGY, NULL, has_energy ? holding->unheld_j : NAN);
    values_set(&device->values, METRIC_HELD_IDLE_TIME, NULL,
               holding->idle_s > 0 ? holding->idle_s : NAN);
    ARRAY_EACH(struct member, member, &list->members) {
        if (!member->client)
            continue;
        report_sums(member->held, has_energy, holding->knows_load, &member->client->values);
        member->reported = member->held;
    }
}
