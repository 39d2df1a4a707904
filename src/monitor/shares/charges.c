#include "monitor/shares/charges.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Without a command, splits become final after this long; later while the idle draw is a guess. */
static const double CLOSING_S = 60;
static const double LATEST_CLOSING_S = 3600;
enum {
    MOST_MEMBERS_OF_A_RUN = 1024
};
static const double LEAST_NEIGHBOUR_RATIO = 0.005;
static const double LEAST_REFUND_RATIO = 0.01;

static void add_stake(struct stake *stake, enum party party, double joules, double weight_s)
{
    *stake = (struct stake){party, stake->joules + joules, stake->weight_s + weight_s};
}

/* Gives the stake with its part of any revision of its party's energy. */
static double owed_for(const struct charges *charges, const struct stake *stake)
{
    const struct stake *total = &charges->totals[stake->party];
    if (stake->weight_s <= 0 || total->weight_s <= 0)
        return 0;
    double revision_j = charges->owed.joules[stake->party] - total->joules;
    /* A reduction is shared by the joules that each was given, so that nobody falls below zero. */
    return stake->joules + (revision_j < 0 ? revision_j * stake->joules / total->joules
                                           : revision_j * stake->weight_s / total->weight_s);
}

static double open_j(const struct charges *charges, const struct member *member)
{
    return owed_for(charges, &member->by_load) + owed_for(charges, &member->by_remainder);
}

static double open_unattributed_j(const struct charges *charges)
{
    double joules = split_sum_j(charges->owed, ~0U);
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        joules -= open_j(charges, member);
    return fmax(joules, 0);
}

/* One interval's energy and power, split among the parties by the present fit. */
struct division {
    struct sorted_work sorted;
    struct split joules;
    struct split watts;
};

/* Adds `part` of the member's energy to its stakes. Gives its watts, or NaN if they are unknown. */
static double stake_member(struct member *member, const struct division *division, double part)
{
    const struct model_interval *interval = &division->sorted.interval;
    double watts = 0, span_s = interval->sums.span_s;
    double busy_s = member->load * span_s;
    bool is_known = !isnan(busy_s);
    if (busy_s > 0) {
        enum party party = member->by_load.party;
        double ratio = busy_s / fmax(interval->sums.busy_s[party], busy_s);
        add_stake(&member->by_load, party, division->joules.joules[party] * ratio * part,
                  busy_s * part);
        member->staked_j += division->joules.joules[party] * ratio * part;
        watts += division->watts.joules[party] * ratio;
    }
    for (enum party party = 0; party < PARTY_COMMAND; party++) {
        bool fits = member->by_remainder.weight_s == 0 || member->by_remainder.party == party;
        if (division->sorted.sole[party] != member || !fits)
            continue;
        add_stake(&member->by_remainder, party, division->joules.joules[party] * part,
                  span_s * part);
        member->staked_j += division->joules.joules[party] * part;
        watts += division->watts.joules[party];
        is_known = true;
    }
    member->has_part |= is_known;
    return is_known ? watts : NAN;
}

/* A client without a figure for its load counts while the device is busier than the others. */
static bool is_at_work(const struct charges *charges, const struct member *member,
                       const struct time_sums *sums)
{
    if (!isnan(member->load))
        return member->load >= LEAST_NEIGHBOUR_RATIO;
    return member->came_s < charges->member_list.now_s &&
           sums->excess_s > charges->model.traits.quiet_load * sums->span_s;
}

/* Only a command's own clients have a stake in what the sensor shows after its end. */
static void stake_all(struct charges *charges, const struct division *division, double within_ratio)
{
    const struct model_interval *interval = &division->sorted.interval;
    for (enum party party = 0; party < PARTY_COUNT; party++) {
        bool is_timed =
            party == PARTY_HIDDEN || interval->parties & PARTIES_BY_REMAINDER & PARTY_BIT(party);
        add_stake(&charges->totals[party], party,
                  division->joules.joules[party] * interval->open_ratio,
                  (is_timed ? interval->sums.span_s : interval->sums.busy_s[party]) *
                      interval->open_ratio);
    }
    double idle_w = charges->knows_load ? division->watts.joules[PARTY_IDLE] : 0;
    double working_w = interval->watts - idle_w;
    charges->idle_w = isnan(working_w) ? NAN : idle_w;
    charges->unattributed_w = working_w;
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        double watts = stake_member(member, division,
                                    member->is_commands ? interval->open_ratio : within_ratio);
        charges->unattributed_w -= fmax(watts, 0);
        if (!member->client)
            continue;
        member->paid.watts = isnan(working_w) ? NAN : watts;
        member->is_neighbour |= !member->is_commands && within_ratio > 0 &&
                                is_at_work(charges, member, &interval->sums);
    }
    if (charges->unattributed_w < 0)
        charges->unattributed_w = 0;
}

static struct division divide(const struct power_model *model, struct sorted_work sorted)
{
    const struct model_interval *interval = &sorted.interval;
    struct time_sums of_a_second = interval->sums;
    of_a_second.measured_s = 1;
    of_a_second.joules = fmax(interval->watts, 0);
    return (struct division){sorted, model_split(model, interval->parties, interval->sums),
                             model_split(model, interval->parties, of_a_second)};
}

static double arrears_j(const struct charges *charges, const struct member *member)
{
    return member->closed_j + open_j(charges, member) - member->paid_j;
}

/* A listed client's sum cannot fall, but one that has gone can be given back what it overpaid. */
static void refund(struct charges *charges)
{
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        double joules = arrears_j(charges, member);
        if (member_is_listed(&charges->member_list, member) ||
            joules > -LEAST_REFUND_RATIO * member->paid_j)
            continue;
        member->paid_j += joules;
        charges->idle_j -= joules;
        member->correction_j += joules;
    }
}

/* The interval's energy pays the members' arrears first, then the unattributed part, then idle. */
static void pay(struct charges *charges, double left_j)
{
    refund(charges);
    double due_j = 0;
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        due_j += fmax(arrears_j(charges, member), 0);
    double ratio = due_j > left_j ? left_j / due_j : 1;
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        double joules = fmax(arrears_j(charges, member), 0) * ratio;
        /* One that the driver has left out for now is charged when it is listed again. */
        if (!member->client && member_is_listed(&charges->member_list, member))
            continue;
        member->paid_j += joules;
        left_j -= joules;
        if (!member->client)
            member->correction_j += joules;
        else if (member->has_part)
            member->paid.joules = joules;
    }
    double unattributed_j = charges->closed_unattributed_j + open_unattributed_j(charges);
    unattributed_j =
        charges->knows_load ? fmin(unattributed_j - charges->unattributed_j, left_j) : left_j;
    unattributed_j = fmax(unattributed_j, 0);
    charges->unattributed_j += unattributed_j;
    charges->idle_j += fmax(left_j - unattributed_j, 0);
}

/* Makes the shares so far final, and frees the parties of clients that have stopped working. */
static void close_splits(struct charges *charges)
{
    unsigned in_use = 0;
    charges->closed_unattributed_j += open_unattributed_j(charges);
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        member->closed_j += open_j(charges, member);
        bool keeps_party =
            member_is_listed(&charges->member_list, member) && member->worked_s > charges->closed_s;
        member->by_load =
            (struct stake){.party = keeps_party ? member->by_load.party : PARTY_HIDDEN};
        member->by_remainder = (struct stake){0};
        member->worked_s = keeps_party ? member->worked_s : -INFINITY;
        in_use |= PARTY_BIT(member->by_load.party);
    }
    memset(charges->totals, 0, sizeof charges->totals);
    model_close(&charges->model, charges->parties.taken & ~in_use);
    charges->parties.taken &= in_use;
    charges->closed_s = charges->member_list.now_s;
}

static void tidy(struct charges *charges, const struct command_state *command)
{
    struct member_list *list = &charges->member_list;
    double open_s = charges->model.idle_source == IDLE_ASSUMED ? LATEST_CLOSING_S : CLOSING_S;
    if (!command && list->now_s - charges->closed_s >= open_s)
        close_splits(charges);
    if (!command || list->members.count > MOST_MEMBERS_OF_A_RUN)
        member_list_forget_before(list, list->now_s - MEMBER_MEMORY_S);
}

/* A client that has only just gone does not count, as the whole command may be about to end. */
static void note_brief_runs(struct charges *charges)
{
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        charges->has_run_briefly |= member->is_commands &&
                                    !member_is_listed(&charges->member_list, member) &&
                                    member->gone_s < charges->member_list.now_s;
}

static struct known_parts known_parts_of(const struct division *division, const struct work *work)
{
    const struct model_interval *interval = &division->sorted.interval;
    bool is_plain = !(interval->parties & PARTIES_BY_REMAINDER) &&
                    interval->sums.busy_s[PARTY_HIDDEN] > work->traits.quiet_load * work->span_s;
    const double *joules = division->joules.joules;
    return (struct known_parts){joules[PARTY_IDLE], is_plain ? joules[PARTY_HIDDEN] : 0};
}

/* Before and after a command, the samples are not kept, so nothing can be reported in them. */
static bool follow_holders(struct charges *charges, const struct work *work,
                           struct known_parts parts, struct erg_device *device)
{
    struct member_list *list = &charges->member_list;
    if (work->can_be_held && !holding_add(&charges->holding, list, work, parts))
        return false;
    if (work->command && !command_is_running(work->command))
        return true;
    if (work->can_be_held)
        holding_report(&charges->holding, list, device);
    ARRAY_EACH(struct member, member, &list->members) {
        if (!member_is_listed(list, member))
            member_correct(member, device);
    }
    return true;
}

bool charges_add(struct charges *charges, const struct work *work, struct erg_device *device)
{
    const struct command_state *command = work->command;
    if (!member_list_follow(&charges->member_list, work))
        return false;
    charges->model.traits = work->traits;
    charges->knows_load |= work->has_some_load || work->has_clients;
    struct sorted_work sorted = parties_sort(&charges->parties, &charges->member_list, work);
    if (!model_add(&charges->model, &sorted.interval))
        return false;
    charges->owed = model_split_open(&charges->model);
    if (command_is_running(command) && isnan(command->duration_s))
        note_brief_runs(charges);
    struct division division = divide(&charges->model, sorted);
    stake_all(charges, &division, command ? command->within_ratio : 1);
    if (!command || command_is_running(command))
        pay(charges, work->drawn.joules);
    bool has_memory = follow_holders(charges, work, known_parts_of(&division, work), device);
    tidy(charges, command);
    return has_memory;
}

bool charges_add_time(struct charges *charges, const struct work *work, struct erg_device *device)
{
    struct member_list *list = &charges->member_list;
    bool has_memory = member_list_follow(list, work) &&
                      follow_holders(charges, work, (struct known_parts){0}, device);
    member_list_forget_before(list, list->now_s - MEMBER_MEMORY_S);
    return has_memory;
}

void charges_settle(struct charges *charges, struct erg_device *device)
{
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        member->correction_j = arrears_j(charges, member);
        member_correct(member, device);
    }
}

unsigned charges_command_parties(const struct charges *charges)
{
    return PARTY_BIT(PARTY_COMMAND) | PARTY_BIT(PARTY_COMMAND_UNKNOWN) |
           (charges->has_run_briefly || charges->member_list.command_has_held
                ? PARTY_BIT(PARTY_COMMAND_UNSEEN)
                : 0);
}

void charges_restart(struct charges *charges)
{
    struct member_list *list = &charges->member_list;
    member_list_forget_before(list, list->now_s);
    ARRAY_EACH(struct member, member, &list->members) {
        member->closed_j = member->paid_j = member->corrected_j = 0;
        member->held = member->reported = (struct held){0};
        member->by_load = (struct stake){.party = member->by_load.party};
        member->by_remainder = (struct stake){0};
        member->is_neighbour = member->has_part = false;
    }
    ARRAY_EACH(struct mix, mix, &charges->model.mixes)
        mix->open = (struct time_sums){0};
    *list = (struct member_list){.members = list->members,
                                 .now_s = list->now_s,
                                 .command_began_s = list->now_s,
                                 .has_begun = true};
    *charges = (struct charges){.knows_load = charges->knows_load,
                                .model = charges->model,
                                .member_list = *list,
                                .parties = charges->parties};
}

void charges_release(struct charges *charges)
{
    member_list_forget_before(&charges->member_list, INFINITY);
    free(charges->member_list.members.items);
    free(charges->model.mixes.items);
}
