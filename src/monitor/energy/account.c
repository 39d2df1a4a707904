#include "monitor/energy/account.h"

#include <math.h>
#include <stdlib.h>

/* The sensors of one reading are read one after another; that is no hole in the record. */
static const int64_t READ_SKEW_NS = 20 * NS_PER_MS;
/* With more than this share of its energy integrated, a device's method is "integrated". */
static const double INTEGRATED_SHARE = 0.05;
/* Of the most that a device draws: what a burst may have added in a gap, unseen at both ends. */
static const double BURST_DOUBT = 0.4;
/* By how much a report's energy may depart from its power, to keep up with the sensor. */
static const double MOST_CATCHING_UP = 0.05;

static struct energy_domain *find_domain(const struct energy_account *account, const char *name)
{
    return name ? ARRAY_FIND(&account->domains, name, order_names) : NULL;
}

/* Outer domains stand before inner ones, as in a reading, even if their first read has failed. */
static size_t place_for(const struct energy_account *account, const struct reading *reading,
                        const struct raw_energy *raw)
{
    while (++raw < reading->energies.items + reading->energies.count) {
        const struct energy_domain *later = find_domain(account, raw->domain);
        if (later)
            return (size_t)(later - account->domains.items);
    }
    return account->domains.count;
}

static struct energy_domain *find_or_add_domain(struct energy_account *account,
                                                const struct reading *reading,
                                                const struct raw_energy *raw)
{
    char key[DOMAIN_NAME_MAX];
    text_copy(key, sizeof key, raw->domain);
    struct energy_domain *domain = find_domain(account, key);
    if (!domain && (domain = ARRAY_INSERT(&account->domains, place_for(account, reading, raw)))) {
        text_copy(domain->name, sizeof domain->name, key);
        domain->reported_w = NAN;
    }
    return domain;
}

static void add_point(struct energy_account *account, struct energy_point point)
{
    ARRAY_APPEND(&account->points, &point);
    account->last_point = point;
}

static void note_power(struct recent_power *recent, const struct energy_step *step)
{
    *recent = (struct recent_power){step_power_w(step), recent->last_w};
}

/*
 * A slow counter's first step can seem far shorter than it is, and the last step before a stall can
 * be only a part of one.
 */
static double bridge_j(const struct energy_account *account, struct recent_power recent,
                       int64_t gap_ns, const struct energy_step *next)
{
    double before_w = fmax(recent.last_w, recent.before_w * 0.9);
    double most_w = isfinite(power_bound_w(account->limit_w))
                        ? fmax(account->limit_w, account->peak_w)
                        : INFINITY;
    return step_bridge_j(fmin(before_w, most_w), gap_ns, fmin(step_power_w(next), most_w));
}

/* The energy of the lesser parts is of all the time since the last point. */
static void add_step(struct energy_account *account, struct energy_step step, double lesser_j)
{
    if (!account->keeps_steps || step.to_ns <= account->last_point.time_ns)
        return;
    double before_j = account->last_point.joules;
    int64_t gap_ns = step.from_ns - account->last_point.time_ns;
    if (gap_ns > 0) {
        int64_t since_ns = step.to_ns - max_ns(account->last_point.time_ns, account->opened_ns);
        double in_gap_j =
            lesser_j * fmax(1 - (double)(step.to_ns - step.from_ns) / (double)since_ns, 0);
        double bridged_j = bridge_j(account, account->recent_steps, gap_ns, &step);
        before_j += fmax(bridged_j + in_gap_j, 0);
        lesser_j -= in_gap_j;
        add_point(account, (struct energy_point){step.from_ns, before_j, isnan(bridged_j)});
    }
    add_point(account, (struct energy_point){step.to_ns, before_j + step.joules + lesser_j, false});
    note_power(&account->recent_steps, &step);
}

static void cross_gap(struct energy_account *account, struct energy_part *part,
                      const struct energy_step *next)
{
    int64_t gap_ns = next->from_ns - part->covered_until_ns;
    double bridged_j = bridge_j(account, part->recent, gap_ns, next);
    if (isnan(bridged_j)) {
        part->unmeasured_ns += gap_ns;
        return;
    }
    part->credited_ns += gap_ns;
    account->energy_j += bridged_j;
    account->bridged_j += bridged_j;
    account->doubt_j += BURST_DOUBT * fmax(account->limit_w, account->peak_w) * seconds_of(gap_ns);
    if (part != &account->parts[PART_MAIN])
        account->unstepped_j += bridged_j;
}

/* Gives the part of the gain that was not paid for yet. */
static struct energy_step credit(struct energy_account *account, struct energy_part *part,
                                 const struct energy_gain *gain)
{
    if (!part->measured) {
        bool from_the_start = gain->step.from_ns - account->opened_ns < READ_SKEW_NS;
        /* A long window moves some of a command's energy to before its start. */
        int64_t earliest_ns = account->keeps_steps && from_the_start ? 0 : account->opened_ns;
        part->covered_until_ns = max_ns(from_the_start ? gain->step.from_ns : 0, earliest_ns);
        part->measured = true;
    }
    /* After a change of domain, the new one's gain may reach back into time that is paid for. */
    if (gain->step.to_ns <= part->covered_until_ns)
        return (struct energy_step){0};
    struct energy_step step = step_clip(&gain->step, part->covered_until_ns, gain->step.to_ns);
    cross_gap(account, part, &step);
    part->covered_until_ns = step.to_ns;
    part->credited_ns += step.to_ns - step.from_ns;
    note_power(&part->recent, &step);
    if (gain->span_ns >= READ_SKEW_NS / 2 && !gain->is_first)
        account->peak_w = fmax(account->peak_w, gain->step.joules / seconds_of(gain->span_ns));
    account->energy_j += step.joules;
    account->integrated_j += gain->integrated ? step.joules : 0;
    return step;
}

/* The main part sets the pace of the steps, and the others' energy goes with it. */
static void add_gain(struct energy_account *account, const struct energy_domain *domain,
                     const struct energy_gain *gain, struct energy_step *main_step)
{
    struct energy_step credited = {0};
    if (gain->known)
        credited = credit(account, &account->parts[domain->part], gain);
    ARRAY_EACH(const struct energy_step, step, &domain->paced.settled)
        add_step(account, *step, 0);
    if (domain->is_paced)
        return;
    if (domain->part == PART_MAIN)
        *main_step = credited;
    else
        account->unstepped_j += credited.joules;
}

static void note_time(struct energy_account *account, int64_t time_ns)
{
    if (!account->opened)
        account->opened_ns = time_ns;
    account->opened = true;
    account->latest_ns = time_ns;
}

/* An inner domain gives less, so it must not replace one that is frozen or was missed once. */
static bool awaits_outer_domain(const struct energy_account *account,
                                const struct energy_part *part, const struct energy_domain *domain)
{
    const struct energy_domain *in_use = find_domain(account, part->domain);
    if (!in_use || in_use >= domain)
        return false;
    return in_use->present ? in_use->stall.least_w > 0 && in_use->integrated_j == 0
                           : account->latest_ns - in_use->fed_ns < 3 * NS_PER_S;
}

void account_feed(struct energy_account *account, const struct reading *reading)
{
    note_time(account, reading->time_ns);
    account->limit_w = fmax(account->limit_w, values_number(&reading->values, METRIC_POWER_LIMIT));
    ARRAY_EACH(struct energy_domain, domain, &account->domains)
        domain->present = false;

    bool part_is_served[PART_LIMIT] = {false};
    struct energy_step main_step = {0};
    ARRAY_EACH(const struct raw_energy, raw, &reading->energies) {
        struct energy_domain *domain = find_or_add_domain(account, reading, raw);
        if (!domain || domain->present)
            continue;
        domain->limit_w = raw->part == PART_MAIN ? account->limit_w : 0;
        struct energy_gain gain = domain_feed(domain, raw);
        if (raw->part == PART_DETAIL || part_is_served[raw->part] || !domain->works)
            continue;
        struct energy_part *part = &account->parts[raw->part];
        if (awaits_outer_domain(account, part, domain))
            continue;
        part_is_served[raw->part] = true;
        text_copy(part->domain, sizeof part->domain, domain->name);
        add_gain(account, domain, &gain, &main_step);
    }
    if (main_step.to_ns != main_step.from_ns) {
        add_step(account, main_step, account->unstepped_j);
        account->unstepped_j = 0;
    }
    ARRAY_EACH(struct energy_domain, domain, &account->domains) {
        if (!domain->present)
            domain_miss(domain);
    }
}

void account_miss(struct energy_account *account, int64_t time_ns)
{
    note_time(account, time_ns);
    ARRAY_EACH(struct energy_domain, domain, &account->domains)
        domain_miss(domain);
}

void account_restart(struct energy_account *account)
{
    ARRAY_EACH(struct energy_domain, domain, &account->domains)
        domain_restart(domain);
    for (size_t i = 0; i < PART_LIMIT; i++)
        account->parts[i].recent = (struct recent_power){0};
    account->recent_steps = (struct recent_power){0};
}

static void report_domain(struct energy_domain *domain, struct erg_device *device)
{
    values_set(&device->values, METRIC_DOMAIN_POWER, domain->name, domain_take_power_w(domain));
    if (domain->warning)
        values_add_word(&device->values, METRIC_WARNINGS, NULL, domain->warning);
    domain->warning = NULL;

    if (domain->present && !domain->works && domain->counter.waited) {
        struct missing_reading missing = {.metric = METRIC_DOMAIN_POWER,
                                          .label = domain->name,
                                          .cause = "the energy counter does not move"};
        missing_add(&device->missing, device->values.arena, &missing);
    }
}

/*
 * A sensor's energy is as of its last update, and a report is of its own time. The present power
 * makes up for the time between the two. Points have their own times, and need none of this.
 */
static double energy_as_of(struct energy_account *account, int64_t time_ns, double power_w)
{
    const struct energy_part *main = &account->parts[PART_MAIN];
    if (account->keeps_steps || isnan(power_w))
        return account->reported_j = fmax(account->reported_j, account->energy_j);
    int64_t behind_ns =
        time_ns - account->first_report_ns - main->credited_ns - main->unmeasured_ns;
    double due_j = account->energy_j + power_w * seconds_of(behind_ns) - account->reported_j;
    double drawn_j = power_w * seconds_of(time_ns - account->report_ns);
    if (account->had_power)
        due_j =
            fmin(fmax(due_j, drawn_j * (1 - MOST_CATCHING_UP)), drawn_j * (1 + MOST_CATCHING_UP));
    return account->reported_j += fmax(due_j, 0);
}

static void report_parts(struct energy_account *account, int64_t time_ns, struct erg_device *device)
{
    struct erg_values *values = &device->values;
    double power_w = 0;
    int64_t unmeasured_ns = 0;
    bool integrated = account->integrated_j > account->energy_j * INTEGRATED_SHARE;
    for (const struct energy_part *part = account->parts; part < account->parts + PART_LIMIT;
         part++) {
        const struct energy_domain *domain = find_domain(account, part->domain);
        if (!part->measured || !domain)
            continue;
        int64_t open_ns =
            isnan(domain->reported_w) ? account->latest_ns - part->covered_until_ns : 0;
        unmeasured_ns = max_ns(unmeasured_ns, part->unmeasured_ns + max_ns(open_ns, 0));
        power_w += domain->reported_w;
        integrated |= domain->integrates;
        values_add_word(values, METRIC_ENERGY_DOMAINS, NULL, domain->name);
    }
    values_set(values, METRIC_POWER, NULL, power_w);
    values_set(values, METRIC_ENERGY, NULL, energy_as_of(account, time_ns, power_w));
    if (account->bridged_j > 0)
        values_set(values, METRIC_BRIDGED_ENERGY, NULL, account->bridged_j);
    device_set_energy_method(device, integrated ? ENERGY_INTEGRATED : ENERGY_FROM_COUNTER);
    if (unmeasured_ns >= NS_PER_MS)
        values_set(values, METRIC_UNMEASURED_TIME, NULL, seconds_of(unmeasured_ns));
}

static void report_sensor(struct energy_account *account, struct erg_device *device)
{
    const struct energy_domain *domain = find_domain(account, account->parts[PART_MAIN].domain);
    if (domain && domain->is_paced && !domain->integrates)
        values_set(&device->values, METRIC_ENERGY_ADJUSTMENT, NULL,
                   fabs(domain->paced.adjustment_j));
    double doubt_j = account->doubt_j + (domain ? domain_doubt_j(domain) : 0);
    if (account->keeps_steps && doubt_j > 0)
        values_set(&device->values, METRIC_ENERGY_DOUBT, NULL, doubt_j);
    if (domain && domain->coarse.step_j > 0)
        values_set(&device->values, METRIC_SENSOR_STEP, NULL, domain->coarse.step_j);
    if (domain && account->keeps_steps && domain->sensor_period_ns) {
        values_set(&device->values, METRIC_SENSOR_PERIOD, NULL,
                   seconds_of(domain->sensor_period_ns));
        values_set(&device->values, METRIC_SENSOR_WINDOW, NULL,
                   seconds_of(domain->sensor_window_ns));
    }
    ARRAY_EACH(const struct energy_point, point, &account->points)
        device_add_point(device, *point);
    account->points.count = 0;
}

void account_report(struct energy_account *account, int64_t time_ns, struct erg_device *device)
{
    if (!account->first_report_ns)
        account->first_report_ns = time_ns;
    ARRAY_EACH(struct energy_domain, domain, &account->domains)
        report_domain(domain, device);
    if (account->parts[PART_MAIN].measured)
        report_parts(account, time_ns, device);
    account->report_ns = time_ns;
    account->had_power = values_has(&device->values, METRIC_POWER);
    device->awaits_sensor = account->domains.count && !account->parts[PART_MAIN].measured;
    /* A first move that is held back shows that there is a counter to wait for. */
    if (device->awaits_sensor && account->domains.items[0].stall.held.known)
        device_set_energy_method(device, ENERGY_FROM_COUNTER);
    report_sensor(account, device);
}

void account_release(struct energy_account *account)
{
    ARRAY_EACH(struct energy_domain, domain, &account->domains)
        paced_release(&domain->paced);
    free(account->domains.items);
    free(account->points.items);
}
