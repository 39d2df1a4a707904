#include "monitor/shares/parties.h"

#include <math.h>

/* A client counts as at work for this long after its load has ended. */
static const double PAUSE_S = 2;
/* A driver that samples its load takes this long to give one for a new client. */
static const double FIRST_NOTES_S = 0.7;
static const double FULL_LOAD = 0.95;
/* A device's own figure is of another moment than its clients', so it often exceeds them once. */
static const unsigned CONFIRMING_SAMPLES = 3;
static const double CONFIRMING_S = 1;
static const double SAME_LOAD_RATIO = 0.1;
static const double LEAST_RISE = 0.1;
/* Other processes on a CPU make a mix of their own above this part of the listed ones' load. */
static const double NOTABLE_RATIO = 0.25;
/* CPU time comes in ticks, which can be off by as much as a quiet load gives in this time. */
static const double TICKS_S = 0.3;

static enum party choose_party(struct parties *parties, const struct member *member)
{
    if (member->is_commands)
        return PARTY_COMMAND;
    for (enum party party = PARTY_FIRST_SINGLE; party < PARTY_COUNT; party++) {
        if (!(parties->taken & PARTY_BIT(party))) {
            parties->taken |= PARTY_BIT(party);
            return party;
        }
    }
    return PARTY_CROWD;
}

/* Whether it may have done work in this interval that its figure for load does not show. */
static bool may_have_the_remainder(const struct member_list *list, const struct member *member,
                                   const struct work *work)
{
    if (work->traits.is_cpu || member->is_server)
        return false;
    if (!member_is_listed(list, member))
        return list->before_s < member->gone_s + work->traits.linger_s;
    bool is_new = work->traits.samples_load && list->before_s < member->came_s + FIRST_NOTES_S;
    return isnan(member->load) || is_new;
}

/* A client that is older than the command and has never given a load counts as hidden work. */
static enum party party_of_remainder(const struct member_list *list, const struct member *member,
                                     const struct work *work)
{
    if (member->is_commands)
        return PARTY_COMMAND_UNKNOWN;
    bool is_standing =
        work->command && !member->has_had_load && member->came_s <= list->command_began_s;
    return is_standing ? PARTY_HIDDEN : PARTY_UNKNOWN;
}

/* Gives a bit for each party that has a client which may have caused the remainder. */
static unsigned find_remainder(struct member_list *list, const struct work *work,
                               struct sorted_work *sorted)
{
    unsigned found = 0;
    ARRAY_EACH(struct member, member, &list->members) {
        if (!may_have_the_remainder(list, member, work))
            continue;
        enum party party = party_of_remainder(list, member, work);
        struct member **sole = &sorted->sole[party];
        if (*sole && member->pid && (*sole)->pid == member->pid)
            continue;
        *sole = found & PARTY_BIT(party) ? NULL : member;
        sorted->interval.sums.process_s[party] += work->span_s;
        found |= PARTY_BIT(party);
    }
    return found;
}

/* While nobody works, whoever worked last still counts as at work, because a load can lag. */
static void add_loads(struct parties *parties, struct member_list *list,
                      struct model_interval *interval)
{
    unsigned listed = 0, working = 0;
    ARRAY_EACH(struct member, member, &list->members) {
        if (!member->client || member->worked_s == -INFINITY)
            continue;
        enum party *party = &member->by_load.party;
        if (*party == PARTY_HIDDEN || member->is_commands)
            *party = choose_party(parties, member);
        interval->sums.busy_s[*party] += fmax(member->load, 0) * interval->sums.span_s;
        listed |= PARTY_BIT(*party);
        working |= list->before_s < member->worked_s + PAUSE_S ? PARTY_BIT(*party) : 0;
    }
    parties->working = working ? working : parties->working & listed;
    interval->parties |= parties->working;
}

/* Whether the device draws more than before the excess began, at the same listed load. */
static bool has_power_risen(const struct parties *parties, const struct model_interval *interval)
{
    const struct time_sums *sums = &interval->sums;
    double load = sums_listed_s(sums) / sums->span_s, excess = sums->excess_s / sums->span_s;
    return fabs(load - parties->plain_load) < SAME_LOAD_RATIO * load &&
           interval->watts > parties->plain_w * (1 + fmax(LEAST_RISE, excess / 4));
}

/* Hidden work counts once the power shows it or it has lasted, and then from its beginning. */
static void confirm_hidden(struct parties *parties, const struct work *work,
                           struct model_interval *interval)
{
    struct time_sums *sums = &interval->sums;
    bool has_excess = sums->excess_s > work->traits.quiet_load * sums->span_s;
    parties->excess_count = has_excess ? parties->excess_count + 1 : 0;
    parties->excess_span_s = has_excess ? parties->excess_span_s + sums->span_s : 0;
    if (!has_excess) {
        parties->plain_load = sums_listed_s(sums) / sums->span_s;
        parties->plain_w = interval->watts;
    }
    bool has_lasted =
        parties->excess_count >= CONFIRMING_SAMPLES && parties->excess_span_s >= CONFIRMING_S;
    bool is_confirmed = has_lasted || (has_excess && has_power_risen(parties, interval));
    /* A separate mix keeps the hidden work from raising the clients' fitted watts. */
    if (is_confirmed && has_power_risen(parties, interval))
        interval->parties |= PARTY_BIT(PARTY_HIDDEN);
    if (is_confirmed || sums_listed_s(sums) == 0) {
        sums->busy_s[PARTY_HIDDEN] = sums->excess_s;
        interval->late_hidden_s = is_confirmed ? parties->unconfirmed_s : 0;
        parties->unconfirmed_s = 0;
    } else {
        bool is_open = has_excess && !(interval->parties & PARTIES_BY_REMAINDER);
        parties->unconfirmed_s = is_open ? parties->unconfirmed_s + sums->excess_s : 0;
    }
}

/* A driver that samples can miss a client's load, so there an excess is no sign of hidden work. */
static void add_hidden(struct parties *parties, const struct work *work,
                       struct model_interval *interval)
{
    struct time_sums *sums = &interval->sums;
    if (work->traits.is_cpu || !work->has_clients)
        sums->busy_s[PARTY_HIDDEN] = sums->excess_s;
    else if (work->traits.samples_load)
        sums->busy_s[PARTY_HIDDEN] = work->stranger_load * sums->span_s;
    else
        confirm_hidden(parties, work, interval);
    bool is_at_work = sums->excess_s > fmax(sums_listed_s(sums) * NOTABLE_RATIO,
                                            work->traits.quiet_load * (sums->span_s + TICKS_S));
    if (work->traits.is_cpu && is_at_work && !isnan(work->command_load))
        interval->parties |= PARTY_BIT(PARTY_HIDDEN);
}

static bool lists_command(const struct member_list *list)
{
    ARRAY_EACH(const struct member, member, &list->members) {
        if (member->client && member->is_commands)
            return true;
    }
    return false;
}

static unsigned parties_of_command(const struct member_list *list, const struct work *work,
                                   const struct model_interval *interval)
{
    if (interval->parties & PARTY_BIT(PARTY_COMMAND_UNKNOWN))
        return 0;
    bool is_listed = lists_command(list);
    bool may_work =
        work->traits.samples_load ? is_listed : interval->sums.busy_s[PARTY_COMMAND] > 0;
    if (list->command_holds || (work->command->process_set->may_have_spawned && !may_work))
        return PARTY_BIT(PARTY_COMMAND_UNSEEN);
    return is_listed ? PARTY_BIT(PARTY_COMMAND) : 0;
}

struct sorted_work parties_sort(struct parties *parties, struct member_list *list,
                                const struct work *work)
{
    const struct command_state *command = work->command;
    struct sorted_work sorted = {.interval = {.sums = {.span_s = work->span_s,
                                                       .measured_s = work->drawn_s,
                                                       .joules = work->drawn.joules},
                                              .watts = work->drawn.watts,
                                              .open_ratio = work->open_ratio}};
    struct model_interval *interval = &sorted.interval;
    struct time_sums *sums = &interval->sums;
    unsigned with_remainder = find_remainder(list, work, &sorted);
    interval->parties = with_remainder & PARTIES_BY_REMAINDER;
    add_loads(parties, list, interval);
    if (!isnan(work->command_load))
        sums->busy_s[PARTY_COMMAND] += work->command_load * work->span_s;
    if (work->traits.is_cpu && command && command->process_set && work->open_ratio > 0)
        interval->parties |= PARTY_BIT(PARTY_COMMAND);
    else if (command_is_running(command))
        interval->parties |= parties_of_command(list, work, interval);

    if (interval->parties & PARTY_BIT(PARTY_COMMAND_UNSEEN))
        sums->process_s[PARTY_COMMAND_UNSEEN] = work->span_s;
    if (!isnan(work->load))
        sums->excess_s = work->load * work->span_s - sums_listed_s(sums);
    else if (interval->parties & PARTIES_BY_REMAINDER)
        sums->blind_s = work->span_s;
    sums->full_s = work->load > FULL_LOAD ? work->span_s : 0;
    interval->has_load = !isnan(work->load);
    add_hidden(parties, work, interval);
    interval->may_be_calm =
        interval->has_load || (!with_remainder && !work->traits.is_cpu && !work->is_silent);
    interval->is_apart =
        command ? !(interval->parties & PARTY_BIT(PARTY_COMMAND)) : sums_listed_s(sums) == 0;
    return sorted;
}
