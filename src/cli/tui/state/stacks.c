#include "cli/tui/state/stacks.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/clients.h"
#include "monitor/energy/totals.h"

enum {
    STACK_LIMIT = 256,
    RECENT_SAMPLES = 60
};

/* A party needs this lead to take another's band, so that equals do not swap at each sample. */
static const double LEAD_RATIO = 1.5;

/* A process or a user. */
struct party {
    uint32_t id; /* first, to be found by it */
    double power_w;
    const struct erg_values *client; /* one of its own */
};

struct split {
    bool is_by_user;
    double power_w;
    double idle_w;
    double unattributed_w;
    ARRAY(struct party) parties;
};

static uint64_t stack_identity(uint64_t device, bool is_by_user)
{
    return is_by_user ? ~device : device;
}

const struct track *stacks_find(const struct history *history, uint64_t device, bool is_by_user)
{
    const struct track *stack = history_find(&history->stacks, stack_identity(device, is_by_user));
    return stack && stack->series.count ? stack : NULL;
}

/* 0 if the process or the user is unknown. */
static uint32_t identify(const struct erg_values *client, bool is_by_user)
{
    const char *name = values_text(client, is_by_user ? METRIC_USER : METRIC_NAME);
    double process = is_by_user ? 0 : client_process(client);
    if (!name && process == 0)
        return 0;
    uint32_t number = (uint32_t)fmin(fabs(process), INT32_MAX);
    return ((uint32_t)text_hash(name ? name : "") + 2 * number) | 1;
}

static struct short_text name_party(const struct erg_values *client, bool is_by_user)
{
    const char *name = values_text(client, is_by_user ? METRIC_USER : METRIC_NAME);
    if (is_by_user || client_process(client) == 0)
        return short_text("%s", name ? name : "");
    return short_text("%.0f %s", fabs(client_process(client)), name ? name : "");
}

static void merge_parties(struct split *split)
{
    ARRAY_SORT(&split->parties, order_unsigneds);
    size_t count = 0;
    ARRAY_EACH(const struct party, party, &split->parties) {
        if (count && split->parties.items[count - 1].id == party->id)
            split->parties.items[count - 1].power_w += party->power_w;
        else
            split->parties.items[count++] = *party;
    }
    split->parties.count = count;
}

static double add_clients(struct split *split, const struct erg_device *device)
{
    double sum_w = 0;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        double power_w = values_number(&client->values, METRIC_POWER);
        if (!(power_w > 0))
            continue;
        sum_w += power_w;
        ARRAY_APPEND(&split->parties, &(struct party){identify(&client->values, split->is_by_user),
                                                      power_w, &client->values});
    }
    return sum_w;
}

/* A partition has no power of its own, so its clients stand in its GPU's stack. */
static void split_device(struct split *split, const struct erg_snapshot *snapshot,
                         const struct erg_device *gpu)
{
    split->parties.count = 0;
    double clients_w = add_clients(split, gpu);
    ARRAY_EACH(const struct erg_device, part, &snapshot->devices) {
        if (part != gpu && part->clients.count && !values_has(&part->values, METRIC_POWER) &&
            totals_encloses(snapshot, gpu, part))
            clients_w += add_clients(split, part);
    }
    split->power_w = values_number(&gpu->values, METRIC_POWER);
    split->idle_w = fmax(values_number(&gpu->values, METRIC_IDLE_POWER), 0);
    split->unattributed_w = values_number(&gpu->values, METRIC_UNATTRIBUTED_POWER);
    if (!(split->unattributed_w >= 0))
        split->unattributed_w = fmax(split->power_w - split->idle_w - clients_w, 0);
}

static double recent_power_w(const struct series *band, int64_t end)
{
    double sum_w = 0;
    for (int64_t sample = end - RECENT_SAMPLES; sample < end; sample++)
        sum_w += fmax(series_at(band, sample), 0);
    return sum_w / RECENT_SAMPLES;
}

/* Gives the band that is free, or else the weakest if `power_w` leads it; -1 for none. */
static int choose_band(const struct series *bands, const double *now_w, int64_t end, double power_w)
{
    int chosen = -1;
    double least_w = power_w / LEAD_RATIO;
    for (int i = 0; i < BAND_OTHERS; i++) {
        if (!bands[i].party)
            return i;
        double band_w = now_w[i] < least_w ? fmax(now_w[i], recent_power_w(&bands[i], end)) : NAN;
        chosen = band_w < least_w ? i : chosen;
        least_w = fmin(least_w, band_w);
    }
    return chosen;
}

static const struct party *find_largest_unnamed(const struct split *split,
                                                const struct series *bands)
{
    const struct party *largest = NULL;
    ARRAY_EACH(const struct party, party, &split->parties) {
        bool is_wanted = party->id && (!largest || party->power_w > largest->power_w);
        for (int i = 0; i < BAND_OTHERS && is_wanted; i++)
            is_wanted = bands[i].party != party->id;
        largest = is_wanted ? party : largest;
    }
    return largest;
}

/* The past of a party that loses its band goes to the others, so that every sample still adds up.
 */
static void name_bands(struct series *bands, const struct split *split, int64_t end, double *now_w)
{
    for (int i = 0; i < BAND_OTHERS; i++) {
        const struct party *party = ARRAY_SEARCH(&split->parties, &bands[i].party, order_unsigneds);
        now_w[i] = party && party->id ? party->power_w : 0;
    }
    for (const struct party *party; (party = find_largest_unnamed(split, bands));) {
        int place = choose_band(bands, now_w, end, party->power_w);
        if (place < 0 || (bands[place].party && !series_move(&bands[place], &bands[BAND_OTHERS])))
            return;
        bands[place].party = party->id;
        text_copy(bands[place].label, LABEL_MAX, name_party(party->client, split->is_by_user).text);
        now_w[place] = party->power_w;
    }
}

static bool make_bands(struct track *stack)
{
    static const char *const names[BAND_COUNT] = {[BAND_OTHERS] = "others", "unattributed", "idle"};
    struct series *bands = stack->series.items = calloc(BAND_COUNT, sizeof *bands);
    if (!bands)
        return false;
    stack->series.count = stack->series.capacity = BAND_COUNT;
    for (int i = 0; i < BAND_COUNT; i++) {
        bands[i] =
            (struct series){METRIC_POWER, .first = INT64_MAX, .length = HISTORY_STACK_SAMPLES};
        text_copy(bands[i].label, LABEL_MAX, names[i] ? names[i] : "");
    }
    return true;
}

static void put_split(struct history *history, uint64_t device, struct split *split)
{
    if (!(split->power_w >= 0))
        return;
    struct track *stack = history_meet(history, &history->stacks,
                                       stack_identity(device, split->is_by_user), STACK_LIMIT);
    if (!stack || (!stack->series.count && !make_bands(stack)))
        return;
    /* A file's figures are rounded, so its parts can pass the whole, or just miss it. */
    double noise_w = split->power_w * 1e-4, now_w[BAND_COUNT] = {[BAND_IDLE] = split->idle_w};
    now_w[BAND_UNATTRIBUTED] = split->unattributed_w > noise_w ? split->unattributed_w : 0;
    merge_parties(split);
    name_bands(stack->series.items, split, history->end, now_w);
    double sum_w = 0;
    for (int i = 0; i < BAND_COUNT; i++)
        sum_w += now_w[i];
    double rest_w = split->power_w - sum_w;
    now_w[BAND_OTHERS] = rest_w > noise_w ? rest_w : 0;
    double scale = rest_w < 0 ? split->power_w / sum_w : 1;
    for (int i = 0; i < BAND_COUNT; i++)
        series_put(&stack->series.items[i], history->end, (float)(now_w[i] * scale));
}

static void add_to_total(struct split *total, const struct split *part)
{
    total->power_w = add_known(total->power_w, part->power_w);
    total->idle_w += part->idle_w;
    total->unattributed_w += part->unattributed_w;
    ARRAY_EACH(const struct party, party, &part->parties)
        ARRAY_APPEND(&total->parties, party);
}

void stacks_add(struct history *history, const struct erg_snapshot *snapshot)
{
    for (int is_by_user = 0; is_by_user < 2; is_by_user++) {
        struct split total = {is_by_user, .power_w = NAN}, own = total;
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
            if (!device_is_accelerator(device) || !values_has(&device->values, METRIC_POWER))
                continue;
            split_device(&own, snapshot, device);
            put_split(history, device_identity(device), &own);
            if (device->kind == DEVICE_KIND_GPU && device_draws_as_gpu(snapshot, device))
                add_to_total(&total, &own);
        }
        put_split(history, TOTAL_IDENTITY, &total);
        free(total.parties.items);
        free(own.parties.items);
    }
}
