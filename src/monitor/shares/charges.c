#include "monitor/shares/charges.h"

#include <math.h>
#include <string.h>

/* Without a command, splits become final after this long; later while the idle draw is a guess. */
static const double CLOSING_S = 60;
static const double LATEST_CLOSING_S = 3600;
/* A client that has gone can still be charged for this long. */
static const double REMEMBERED_S = 120;
enum {
    MOST_MEMBERS_OF_A_RUN = 1024
};
static const double LEAST_NEIGHBOUR_RATIO = 0.005;
static const double LEAST_REFUND_RATIO = 0.01;

static void add_stake(struct stake *stake, enum party party, double joules, double weight_s)
{
    *stake = (struct stake){party, stake->joules + joules, stake->weight_s + weight_s};
}

static double owed_for(const struct charges *charges, const struct split *owed,
                       const struct stake *stake)
{
    const struct stake *total = &charges->totals[stake->party];
    if (stake->weight_s <= 0 || total->weight_s <= 0)
        return 0;
    double revision_j = owed->joules[stake->party] - total->joules;
    /* Downwards it goes by what each was given, so that nobody falls below zero. */
    return stake->joules + (revision_j < 0 ? revision_j * stake->joules / total->joules
                                           : revision_j * stake->weight_s / total->weight_s);
}

static double open_j(const struct charges *charges, const struct split *owed,
                     const struct member *member)
{
    return owed_for(charges, owed, &member->by_load) +
           owed_for(charges, owed, &member->by_remainder);
}

static double open_unattributed_j(const struct charges *charges, const struct split *owed)
{
    double joules = 0;
    for (int i = 0; i < PARTY_COUNT; i++)
        joules += owed->joules[i];
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        joules -= open_j(charges, owed, member);
    return fmax(joules, 0);
}

/* One interval, as the fit has it now. */
struct division {
    struct sorted_work sorted;
    struct split joules;
    struct split watts;
};

/* Gives the member's watts. */
static double stake_member(struct member *member, const struct division *division, double part)
{
    const struct model_interval *interval = &division->sorted.interval;
    double watts = 0, span_s = interval->sums.span_s;
    double busy_s = member->consumer ? member->consumer->load * span_s : NAN;
    bool is_known = !isnan(busy_s);
    if (busy_s > 0) {
        enum party party = member->by_load.party;
        double ratio = busy_s / fmax(interval->sums.busy_s[party], busy_s);
        add_stake(&member->by_load, party, division->joules.joules[party] * ratio * part,
                  busy_s * part);
        watts += division->watts.joules[party] * ratio;
    }
    for (enum party party = 0; party < PARTY_COMMAND; party++) {
        bool fits = member->by_remainder.weight_s == 0 || member->by_remainder.party == party;
        if (division->sorted.sole[party] != member || !fits)
            continue;
        add_stake(&member->by_remainder, party, division->joules.joules[party] * part,
                  span_s * part);
        watts += division->watts.joules[party];
        is_known = true;
    }
    member->has_part |= is_known;
    return is_known ? watts : NAN;
}

/* One that has had no load of its own for some time counts while the device has load to spare. */
static bool is_at_work(const struct charges *charges, const struct member *member,
                       const struct time_sums *sums)
{
    if (!isnan(member->consumer->load))
        return member->consumer->load >= LEAST_NEIGHBOUR_RATIO;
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
        if (!member->consumer)
            continue;
        member->consumer->paid.watts = isnan(working_w) ? NAN : watts;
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

static double arrears_j(const struct charges *charges, const struct split *owed,
                        const struct member *member)
{
    return member->closed_j + open_j(charges, owed, member) - member->paid_j;
}

static enum metric correction_of(bool is_cpu)
{
    return is_cpu ? METRIC_CPU_ENERGY_CORRECTION : METRIC_ENERGY_CORRECTION;
}

/* A listed client's sum cannot fall, but one that has gone can be given back what it overpaid. */
static void refund(struct charges *charges, const struct split *owed, const struct work *work,
                   struct erg_device *device)
{
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        double joules = arrears_j(charges, owed, member);
        if (member_is_listed(&charges->member_list, member) ||
            joules > -LEAST_REFUND_RATIO * member->paid_j)
            continue;
        member->paid_j += joules;
        charges->idle_j -= joules;
        member_correct(member, correction_of(work->traits.is_cpu), joules, device);
    }
}

static void pay(struct charges *charges, const struct work *work, struct erg_device *device)
{
    struct split owed = model_split_open(&charges->model);
    refund(charges, &owed, work, device);
    double due_j = 0, left_j = work->drawn.joules;
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        due_j += fmax(arrears_j(charges, &owed, member), 0);
    double ratio = due_j > left_j ? left_j / due_j : 1;
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        double joules = fmax(arrears_j(charges, &owed, member), 0) * ratio;
        /* One that the driver has left out for now is charged when it is listed again. */
        if (!member->consumer && member_is_listed(&charges->member_list, member))
            continue;
        member->paid_j += joules;
        left_j -= joules;
        if (!member->consumer) {
            member_correct(member, correction_of(work->traits.is_cpu), joules, device);
            continue;
        }
        member->consumer->paid.joules = member->has_part ? joules : NAN;
        member->consumer->energy_j = member->has_part ? member->paid_j : NAN;
    }
    double unattributed_j = charges->closed_unattributed_j + open_unattributed_j(charges, &owed);
    unattributed_j =
        charges->knows_load ? fmin(unattributed_j - charges->unattributed_j, left_j) : left_j;
    unattributed_j = fmax(unattributed_j, 0);
    charges->unattributed_j += unattributed_j;
    charges->idle_j += fmax(left_j - unattributed_j, 0);
}

static void close_splits(struct charges *charges)
{
    struct split owed = model_split_open(&charges->model);
    unsigned in_use = 0;
    charges->closed_unattributed_j += open_unattributed_j(charges, &owed);
    ARRAY_EACH(struct member, member, &charges->member_list.members) {
        member->closed_j += open_j(charges, &owed, member);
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

static void tidy(struct charges *charges, const struct command_phase *command)
{
    struct member_list *member_list = &charges->member_list;
    double open_s = charges->model.idle_source == IDLE_ASSUMED ? LATEST_CLOSING_S : CLOSING_S;
    if (!command && member_list->now_s - charges->closed_s >= open_s)
        close_splits(charges);
    if (!command || member_list->members.count > MOST_MEMBERS_OF_A_RUN)
        member_list_forget_before(member_list, member_list->now_s - REMEMBERED_S);
}

/* One that has only just gone may be the command itself, whose end is not known yet. */
static void note_brief_runs(struct charges *charges)
{
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        charges->has_run_briefly |= member->is_commands &&
                                    !member_is_listed(&charges->member_list, member) &&
                                    member->gone_s < charges->member_list.now_s;
}

bool charges_add(struct charges *charges, struct work *work, const struct command_phase *command,
                 struct erg_device *device)
{
    bool is_running = command_is_running(command);
    if (!member_list_follow(&charges->member_list, work, is_running ? command->process_set : NULL))
        return false;
    charges->model.traits = work->traits;
    charges->knows_load |= work->has_some_load || (work->consumers.count && !work->traits.is_cpu);
    charges->linger_s = work->linger_s;
    struct sorted_work sorted =
        parties_sort(&charges->parties, &charges->member_list, work, command);
    if (!model_add(&charges->model, &sorted.interval))
        return false;
    if (is_running && !command->is_ending)
        note_brief_runs(charges);
    struct division division = divide(&charges->model, sorted);
    stake_all(charges, &division, command ? command->within_ratio : 1);
    if (!command || is_running)
        pay(charges, work, device);
    tidy(charges, command);
    return true;
}

void charges_settle(struct charges *charges, bool is_cpu, struct erg_device *device)
{
    struct split owed = model_split_open(&charges->model);
    ARRAY_EACH(const struct member, member, &charges->member_list.members)
        member_correct(member, correction_of(is_cpu), arrears_j(charges, &owed, member), device);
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
    struct member_list *member_list = &charges->member_list;
    member_list_forget_before(member_list, member_list->now_s);
    ARRAY_EACH(struct member, member, &member_list->members) {
        member->closed_j = member->paid_j = 0;
        member->by_load = (struct stake){.party = member->by_load.party};
        member->by_remainder = (struct stake){0};
        member->is_neighbour = member->has_part = false;
    }
    ARRAY_EACH(struct mix, mix, &charges->model.mixes)
        mix->open = (struct time_sums){0};
    *member_list = (struct member_list){.members = member_list->members,
                                        .now_s = member_list->now_s,
                                        .command_began_s = member_list->now_s,
                                        .has_begun = true};
    *charges = (struct charges){.knows_load = charges->knows_load,
                                .model = charges->model,
                                .member_list = *member_list,
                                .parties = charges->parties};
}

void charges_release(struct charges *charges)
{
    model_release(&charges->model);
    member_list_release(&charges->member_list);
}
