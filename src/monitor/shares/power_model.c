/* Gathers the evidence: mixes, the calmest stretch, and the hidden load. */
#include <math.h>

#include "base/powers.h"
#include "monitor/shares/power_fit.h"

enum {
    MOST_MIXES = 24
};
static const double KEPT_AT_CLOSING = 0.8;
static const double KEPT_LEAD = 0.9;
static const double SHORTEST_STRETCH_S = 0.08;
/* Power and load may vary this much within a stretch, and more so over a short interval. */
static const double POWER_TOLERANCE = 0.04;
static const double POWER_JITTER_S = 0.006;
static const double POWER_RESOLUTION_W = 0.05;
static const double LOAD_TOLERANCE = 0.15;
static const double LOAD_JITTER_S = 0.2;
/* Beside work whose figures lag, the hidden load shows only in a longer mean. */
static const double SHORTEST_HIDDEN_SPAN_S = 2;
static const double HIDDEN_MEMORY_S = 5;
static const double CHANCE_DEVIATIONS = 2.5;
/* Full load adds at least this part of the idle draw, on any device. */
static const double LEAST_RANGE = 0.3;

void sums_add(struct time_sums *sum, const struct time_sums *part, double ratio)
{
    sum->span_s += part->span_s * ratio;
    sum->blind_s += part->blind_s * ratio;
    sum->full_s += part->full_s * ratio;
    sum->measured_s += part->measured_s * ratio;
    sum->joules += part->joules * ratio;
    sum->excess_s += part->excess_s * ratio;
    for (int i = 0; i < PARTY_COUNT; i++)
        sum->busy_s[i] += part->busy_s[i] * ratio;
    for (int i = 0; i < PARTY_COMMAND; i++)
        sum->process_s[i] += part->process_s[i] * ratio;
    sum->power_squares += part->power_squares * ratio;
    sum->load_squares += part->load_squares * ratio;
}

double sums_listed_s(const struct time_sums *sums)
{
    double busy_s = 0;
    for (int i = PARTY_COMMAND; i < PARTY_COUNT; i++)
        busy_s += sums->busy_s[i];
    return busy_s;
}

double sums_load(const struct time_sums *sums)
{
    return (sums_listed_s(sums) + fmax(sums->excess_s, 0)) / sums->span_s;
}

struct hidden_load model_hidden_load(const struct power_model *model)
{
    struct hidden_load hidden = model->hidden;
    if (hidden.span_s < (hidden.is_apart ? SHORTEST_STRETCH_S : SHORTEST_HIDDEN_SPAN_S))
        return hidden;
    double load = fmax(hidden.busy_s / hidden.span_s, 0);
    hidden.least = hidden.is_known ? fmin(hidden.least, load) : load;
    hidden.most = fmax(hidden.most, load);
    hidden.is_known = true;
    return hidden;
}

double model_usual_load(const struct power_model *model, enum party party)
{
    const struct stretch *calmest = &model->calmest;
    if (party == PARTY_HIDDEN)
        return model_hidden_load(model).least;
    bool is_apart = calmest->count && calmest->sums.busy_s[PARTY_COMMAND] == 0;
    return is_apart ? calmest->sums.busy_s[party] / calmest->sums.span_s : 0;
}

/*
 * A driver that samples gives each moment to one of the competing clients, by chance. If chance
 * explains why a neighbour's load differs from its usual one, the difference is the command's.
 */
static void undo_sampling_noise(const struct power_model *model, struct time_sums *sums)
{
    double busy_s = sums_load(sums) * sums->span_s;
    double chance_s = CHANCE_DEVIATIONS * busy_s / 2 / sqrt(fmax(NOTES_PER_S * sums->span_s, 1));
    if (sums->busy_s[PARTY_COMMAND] <= 0 || sums->full_s > sums->span_s / 4)
        return;
    for (enum party party = 0; party < PARTY_COUNT; party++) {
        double usual_s = model_usual_load(model, party) * sums->span_s;
        double surplus_s = sums->busy_s[party] - usual_s;
        if (party != PARTY_COMMAND && usual_s > 0 && fabs(surplus_s) < chance_s &&
            sums->busy_s[PARTY_COMMAND] + surplus_s > 0) {
            sums->busy_s[party] = usual_s;
            sums->busy_s[PARTY_COMMAND] += surplus_s;
        }
    }
}

double sums_part_of_remainder(const struct time_sums *sums, enum party party)
{
    double process_s = 0;
    for (int i = PARTY_HIDDEN + 1; i < PARTY_COMMAND; i++)
        process_s += sums->process_s[i];
    return process_s > 0 ? sums->process_s[party] / process_s : 0;
}

struct time_sums sums_resolve(const struct power_model *model, unsigned parties,
                              struct time_sums sums)
{
    bool has_remainder = parties & PARTIES_BY_REMAINDER;
    double excess_s = fmax(sums.excess_s, 0);
    double usual_s = fmin(excess_s, model_usual_load(model, PARTY_HIDDEN) * sums.span_s);
    double *hidden_s = &sums.busy_s[PARTY_HIDDEN];
    *hidden_s = has_remainder ? usual_s : fmax(usual_s, fmin(*hidden_s, excess_s));
    for (int i = 0; i < PARTY_COUNT; i++) {
        if (parties & PARTIES_BY_REMAINDER & PARTY_BIT(i))
            sums.busy_s[i] = (excess_s - usual_s) * sums_part_of_remainder(&sums, i);
        sums.busy_s[i] = fmax(sums.busy_s[i], 0);
    }
    if (model->traits.samples_load && !has_remainder)
        undo_sampling_noise(model, &sums);
    return sums;
}

struct time_sums model_all_seen(const struct power_model *model)
{
    struct time_sums all = {0};
    ARRAY_EACH(const struct mix, mix, &model->mixes)
        sums_add(&all, &mix->seen, 1);
    return all;
}

static void follow_hidden(struct power_model *model, const struct model_interval *interval)
{
    struct hidden_load *hidden = &model->hidden;
    bool can_tell = interval->has_load && !(interval->parties & PARTIES_BY_REMAINDER);
    if (!can_tell || hidden->is_apart != interval->is_apart) {
        *hidden = model_hidden_load(model);
        hidden->busy_s = hidden->span_s = 0;
        hidden->is_apart = interval->is_apart;
    }
    double kept = faded(interval->sums.span_s, HIDDEN_MEMORY_S);
    if (can_tell) {
        hidden->busy_s = hidden->busy_s * kept + interval->sums.excess_s;
        hidden->span_s = hidden->span_s * kept + interval->sums.span_s;
    }
}

static double jitter_s(const struct power_model *model)
{
    return fmax(POWER_JITTER_S, model_jitter_s(model));
}

/* The errors of a beat cancel out, while the smallest real change of power adds up. */
static double lead_w_with(const struct power_model *model, const struct model_interval *interval)
{
    const struct stretch *stretch = &model->present;
    double kept_w = model->beat.period_s > 0 ? KEPT_LEAD * stretch->lead_w : 0;
    return stretch->count ? kept_w + interval->watts - sums_power_w(&stretch->sums) : 0;
}

static bool continues(const struct power_model *model, const struct model_interval *interval)
{
    const struct stretch *stretch = &model->present;
    if (!stretch->count || stretch->parties != interval->parties)
        return false;
    double shorter_s = fmin(interval->sums.span_s, stretch->sums.span_s);
    double power_w = sums_power_w(&stretch->sums), load = sums_load(&stretch->sums);
    return fabs(lead_w_with(model, interval)) <=
               power_w * (POWER_TOLERANCE + jitter_s(model) / shorter_s) + POWER_RESOLUTION_W +
                   model->traits.step_j / shorter_s &&
           fabs(sums_load(&interval->sums) - load) <=
               load * LOAD_TOLERANCE +
                   model->traits.quiet_load / 2 * (1 + LOAD_JITTER_S / shorter_s);
}

/* Lower is calmer. Shortness and load count against a stretch, as its low power may be luck. */
static double unrest_of(const struct power_model *model, const struct stretch *stretch)
{
    const struct time_sums *sums = &stretch->sums;
    return (sums_power_w(sums) + POWER_RESOLUTION_W + model->traits.step_j / sums->span_s) *
           (1 + jitter_s(model) / sums->span_s + sums_load(sums) / 2);
}

/* Some drivers give the load of an instant, which can be 0 while the mean power stays up. */
static bool only_seems_calm(const struct power_model *model, const struct stretch *stretch)
{
    struct time_sums all = model_all_seen(model);
    double load = sums_load(&stretch->sums), usual_load = fmin(sums_load(&all), 1);
    return load < usual_load - 0.2 && sums_power_w(&stretch->sums) / (1 + LEAST_RANGE * load) >
                                          sums_power_w(&all) / (1 + LEAST_RANGE * usual_load);
}

static void follow_stretch(struct power_model *model, const struct model_interval *interval)
{
    struct stretch *stretch = &model->present;
    bool is_usable = interval->may_be_calm && !isnan(interval->watts);
    if (!is_usable || !continues(model, interval))
        *stretch = (struct stretch){.parties = interval->parties};
    if (!is_usable)
        return;
    stretch->lead_w = lead_w_with(model, interval);
    struct time_sums part = interval->sums;
    part.measured_s = part.span_s;
    part.joules = interval->watts * part.span_s;
    part.busy_s[PARTY_HIDDEN] = part.excess_s;
    part.power_squares = part.joules * interval->watts;
    part.blind_s = 0;
    sums_add(&stretch->sums, &part, 1);
    stretch->count++;
}

static void choose_calmest(struct power_model *model)
{
    const struct stretch *stretch = &model->present;
    if (model->calmest.count && only_seems_calm(model, &model->calmest))
        model->calmest = (struct stretch){0};
    if (stretch->count >= 2 && stretch->sums.span_s >= SHORTEST_STRETCH_S &&
        !only_seems_calm(model, stretch) &&
        (!model->calmest.count || unrest_of(model, stretch) <= unrest_of(model, &model->calmest)))
        model->calmest = *stretch;
}

static int distance_between(unsigned parties, unsigned others)
{
    unsigned differing = parties ^ others;
    unsigned in_kind = differing & (PARTIES_BY_REMAINDER | PARTY_BIT(PARTY_IDLE));
    return __builtin_popcount(differing) + PARTY_COUNT * __builtin_popcount(in_kind);
}

/* Adds a mix for new parties. Once there are too many mixes, it gives the most similar one. */
static struct mix *find_mix(struct power_model *model, unsigned parties)
{
    struct mix *best = model->mixes.items;
    ARRAY_EACH(struct mix, mix, &model->mixes) {
        if (distance_between(mix->parties, parties) < distance_between(best->parties, parties))
            best = mix;
    }
    if (model->mixes.count && (best->parties == parties || model->mixes.count == MOST_MIXES))
        return best;
    return ARRAY_APPEND(&model->mixes, &(struct mix){.parties = parties});
}

double model_bound_w(const struct power_model *model, double watts, double span_s)
{
    return watts * (1 + POWER_TOLERANCE + 2 * jitter_s(model) / span_s) + POWER_RESOLUTION_W +
           2 * model->traits.step_j / span_s;
}

void model_bound_idle(struct power_model *model, double watts, double span_s)
{
    if (watts > 0 &&
        (model->lowest_w == 0 || model_bound_w(model, watts, span_s) <
                                     model_bound_w(model, model->lowest_w, model->lowest_s))) {
        model->lowest_w = watts;
        model->lowest_s = span_s;
    }
}

static bool is_quiet(const struct power_model *model, const struct model_interval *interval)
{
    return sums_load(&interval->sums) < model->traits.quiet_load;
}

/* A lone low reading may be a beat, so where that is possible it takes two in a row. */
static void follow_lowest(struct power_model *model, const struct model_interval *interval)
{
    double before_w = model->traits.may_beat ? model->latest_w : interval->watts;
    model->latest_w = interval->watts;
    if (interval->sums.measured_s > 0 && interval->watts > 0 && before_w > 0)
        model_bound_idle(model, fmax(interval->watts, before_w),
                         fmin(interval->sums.measured_s, interval->sums.span_s));
}

void model_forget_parties(struct power_model *model)
{
    model->mixes.count = 0;
    model->present = (struct stretch){0};
    model->hidden = (struct hidden_load){0};
    if (model->idle_source != IDLE_SEEN)
        model->calmest = (struct stretch){0};
}

bool model_add(struct power_model *model, struct model_interval *interval)
{
    if (model->traits.may_beat)
        beat_follow(&model->beat, is_quiet(model, interval) ? interval->watts : NAN,
                    interval->sums.span_s);
    follow_lowest(model, interval);
    follow_hidden(model, interval);
    follow_stretch(model, interval);
    if (model->present.count >= 2 && !(interval->parties & PARTIES_BY_REMAINDER) &&
        is_quiet(model, interval))
        interval->parties = PARTY_BIT(PARTY_IDLE);
    struct mix *mix = interval->open_ratio > 0 ? find_mix(model, interval->parties) : NULL;
    if (mix) {
        struct time_sums part = interval->sums;
        part.busy_s[PARTY_HIDDEN] += interval->late_hidden_s;
        part.power_squares = part.measured_s > 0 ? part.joules * sums_power_w(&part) : 0;
        part.load_squares = pow(sums_load(&part), 2) * part.span_s;
        sums_add(&mix->seen, &part, interval->open_ratio);
        sums_add(&mix->open, &part, interval->open_ratio);
    }
    choose_calmest(model);
    model_fit(model);
    return mix || interval->open_ratio <= 0;
}

static void retire(struct stretch *stretch, unsigned retired)
{
    for (int i = PARTY_FIRST_SINGLE; i < PARTY_COUNT; i++) {
        if (retired & PARTY_BIT(i)) {
            stretch->sums.busy_s[PARTY_CROWD] += stretch->sums.busy_s[i];
            stretch->sums.busy_s[i] = 0;
        }
    }
}

void model_close(struct power_model *model, unsigned retired)
{
    size_t kept = 0;
    ARRAY_EACH(const struct mix, mix, &model->mixes) {
        struct mix faded = {.parties = mix->parties};
        sums_add(&faded.seen, &mix->seen, KEPT_AT_CLOSING);
        if (!(mix->parties & retired) && faded.seen.span_s > SHORTEST_STRETCH_S)
            model->mixes.items[kept++] = faded;
    }
    model->mixes.count = kept;
    retire(&model->calmest, retired);
    retire(&model->present, retired);
    /* While a client without a load stays, the hidden load from before it is all there is. */
    if (model->hidden.span_s > 0) {
        model->hidden.is_known = false;
        model->hidden.least = model->hidden.most = 0;
    }
}
