#include "cli/hosts/reel_player.h"

#include <math.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "formats/read/cursor.h"

enum {
    MOST_REFILLED_FRAMES = 200
};

static const int64_t TICK_NS = 250 * NS_PER_MS;
/* Hosts sample out of step, so the last sample of one may be this much before another's. */
static const double SLACK_INTERVALS = 1.5;

/* How many of its frames are not later than the time. */
static size_t count_until(const struct lane *lane, int64_t time_ns)
{
    return ARRAY_LOWER_BOUND(&lane->frames, &(int64_t){time_ns + 1}, order_i64s);
}

/* The frame that tells of that time, or NULL. */
static const struct frame *current_frame(const struct reel *reel, const struct lane *lane,
                                         int64_t time_ns)
{
    size_t count = count_until(lane, time_ns);
    if (!count)
        return NULL;
    const struct frame *frame = &lane->frames.items[count - 1];
    double interval_s = fmax(seconds_of(frame->interval_ns), reel->mean_interval_s);
    if (count < lane->frames.count)
        interval_s = fmax(interval_s, seconds_of(frame[1].interval_ns));
    return seconds_of(time_ns - frame->time_ns) <= SLACK_INTERVALS * interval_s ? frame : NULL;
}

/* The times of a host's frames on either side of one; 0 and INT64_MAX for none. */
struct neighbours {
    int64_t before_ns;
    int64_t after_ns;
};

static struct neighbours find_neighbours(const struct reel_host *host, int64_t time_ns)
{
    struct neighbours found = {0, INT64_MAX};
    ARRAY_EACH(struct lane *const, lane, &host->lanes) {
        size_t count = count_until(*lane, time_ns);
        if (count)
            found.before_ns = max_ns(found.before_ns, (*lane)->frames.items[count - 1].time_ns);
        if (count < (*lane)->frames.count)
            found.after_ns = min_ns(found.after_ns, (*lane)->frames.items[count].time_ns);
    }
    return found;
}

static struct erg_snapshot *read_frame(const struct reel_player *player, const struct frame *frame)
{
    return cursor_read_from(player->reader, frame->offset).snapshot;
}

/* Ranks that share a host see the same devices, unless each is confined to its own. */
static void add_new_devices(struct erg_snapshot *sample, struct erg_snapshot *other)
{
    ARRAY_EACH(const struct erg_device, device, &other->devices) {
        if (snapshot_find_device(sample, device->id))
            continue;
        fleet_copy_device(sample, device);
        if (!values_flag(&device->values, METRIC_IN_TOTAL))
            continue;
        static const enum metric totals[] = {METRIC_POWER, METRIC_ENERGY};
        for (size_t i = 0; i < COUNT_OF(totals); i++)
            values_add(&sample->values, totals[i], NULL, values_number(&device->values, totals[i]));
        if (!values_has(&device->values, METRIC_POWER))
            values_add_word(&sample->values, METRIC_UNMEASURED, NULL, device->id);
    }
    fleet_finish_sample(sample);
}

static void fill_history(struct reel_player *player, struct view *view, const struct lane *lane,
                         const struct frame *end)
{
    const struct frame *frame = lane->frames.items + count_until(lane, player->charted_ns);
    if (end - frame > MOST_REFILLED_FRAMES)
        frame = end - MOST_REFILLED_FRAMES;
    for (; frame < end; frame++) {
        struct erg_snapshot *earlier = read_frame(player, frame);
        if (earlier)
            history_add(&view->history, earlier, view->client.identity);
        snapshot_free(earlier);
    }
    player->charted_ns = end->time_ns;
}

/* NULL if no lane tells of that time. */
static struct erg_snapshot *make_sample(struct reel_player *player, struct view *view,
                                        const struct reel_host *host, int64_t time_ns)
{
    struct erg_snapshot *sample = NULL;
    uint64_t devices_hash = 0;
    ARRAY_EACH(struct lane *const, lane, &host->lanes) {
        const struct frame *frame = current_frame(player->reel, *lane, time_ns);
        if (!frame || (sample && (*lane)->devices_hash == devices_hash))
            continue;
        if (!sample && host->host == view->fleet->open)
            fill_history(player, view, *lane, frame);
        struct erg_snapshot *part = read_frame(player, frame);
        if (!sample) {
            sample = part;
            devices_hash = (*lane)->devices_hash;
        } else if (part) {
            add_new_devices(sample, part);
            snapshot_free(part);
        }
    }
    return sample;
}

static int64_t end_ns_of(const struct lane *lane)
{
    return lane->frames.count ? lane->frames.items[lane->frames.count - 1].time_ns : 0;
}

static int order_last_first(const void *a, const void *b)
{
    return ORDER_OF(end_ns_of(*(struct lane *const *)b), end_ns_of(*(struct lane *const *)a));
}

/* From when a device's energy has been counted. */
struct counted_device {
    uint64_t id_hash; /* first, to be found by it */
    int64_t from_ns;
};

/*
 * Of ranks and steps that have ended, for the devices and the times that no later lane covers. The
 * lanes are in that order.
 */
static double earlier_energy_j(const struct reel *reel, const struct reel_host *host,
                               int64_t time_ns)
{
    ARRAY(struct counted_device) counted = {0};
    double energy_j = 0;
    ARRAY_EACH(struct lane *const, lane, &host->lanes) {
        bool is_current = current_frame(reel, *lane, time_ns);
        if (!count_until(*lane, time_ns))
            continue;
        ARRAY_EACH(const struct device_energy, total, &(*lane)->totals) {
            struct counted_device *device = ARRAY_FIND(&counted, &total->id_hash, order_u64s);
            if (device && end_ns_of(*lane) > device->from_ns)
                continue;
            if (device || (!is_current && end_ns_of(*lane) < time_ns))
                energy_j += total->energy_j;
            device = device ? device : ARRAY_PUSH(&counted);
            if (device)
                *device = (struct counted_device){total->id_hash, (*lane)->frames.items->time_ns};
        }
    }
    free(counted.items);
    return energy_j;
}

/* 0 if no lane tells of that time. */
static uint64_t hash_frames(const struct reel *reel, const struct reel_host *host, int64_t time_ns)
{
    uint64_t hash = 0;
    ARRAY_EACH(struct lane *const, lane, &host->lanes) {
        const struct frame *frame = current_frame(reel, *lane, time_ns);
        if (frame)
            hash = hash * 31 + (uint64_t)frame->offset + 1;
    }
    return hash;
}

static void load(struct reel_player *player, struct view *view, struct reel_host *host,
                 int64_t time_ns)
{
    ARRAY_SORT(&host->lanes, order_last_first);
    uint64_t hash = hash_frames(player->reel, host, time_ns);
    if (hash == host->shown_hash)
        return;
    host->shown_hash = hash;
    host->host->earlier_energy_j = earlier_energy_j(player->reel, host, time_ns);
    struct erg_snapshot *sample = make_sample(player, view, host, time_ns);
    if (sample)
        fleet_take(view, host->host, sample);
    else
        fleet_forget_sample(view, host->host);
}

/* One that has no sample for that time keeps its last, for its energy. Gives whether it has one. */
static bool show_host(struct reel_player *player, struct view *view, struct reel_host *host)
{
    struct neighbours near = find_neighbours(host, player->time_ns);
    bool is_up = hash_frames(player->reel, host, player->time_ns);
    load(player, view, host, is_up ? player->time_ns : near.before_ns);
    enum host_state state = HOST_WAITING;
    if (is_up && host->host->sample)
        state = HOST_UP;
    else if (near.after_ns == INT64_MAX)
        state = view->playback.is_growing ? HOST_SLOW : HOST_ENDED;
    fleet_set_state(view->fleet, host->host, state, "");
    return is_up;
}

/* As it comes, a host's newest sample is current whatever its clock says. */
static void show_newest(struct reel_player *player, struct view *view, struct reel_host *host)
{
    load(player, view, host, find_neighbours(host, player->reel->last_ns).before_ns);
    int64_t now_ns = clock_monotonic_ns();
    if (view->playback.is_live && now_ns > host->overdue_ns)
        fleet_set_state(view->fleet, host->host, HOST_SLOW,
                        TEXT("no new sample for %.0f s", seconds_of(now_ns - host->grown_ns)));
    else if (host->host->sample)
        fleet_set_state(view->fleet, host->host, HOST_UP, "");
}

/* Gives the time of the next frame if no host has a sample now, and else the present one. */
static int64_t show_hosts(struct reel_player *player, struct view *view)
{
    int64_t next_ns = player->reel->last_ns;
    ARRAY_EACH(struct reel_host *const, host, &player->reel->hosts) {
        if (view->fleet->open && (*host)->host != view->fleet->open)
            continue;
        if (view->playback.is_live && !view->is_paused)
            show_newest(player, view, *host);
        else if (show_host(player, view, *host))
            next_ns = player->time_ns;
        else
            next_ns = min_ns(next_ns, find_neighbours(*host, player->time_ns).after_ns);
    }
    return view->fleet->open ? player->time_ns : next_ns;
}

/* When all the hosts that began together have their first sample. */
static int64_t find_start_ns(const struct reel *reel)
{
    int64_t start_ns = reel->first_ns;
    ARRAY_EACH(struct reel_host *const, host, &reel->hosts) {
        int64_t first_ns = find_neighbours(*host, -1).after_ns;
        if (seconds_of(first_ns - reel->first_ns) < reel->mean_interval_s)
            start_ns = max_ns(start_ns, first_ns);
    }
    return start_ns;
}

/* Gives whether the user has moved. */
static bool move(struct reel_player *player, struct view *view, int64_t now_ns)
{
    const struct reel *reel = player->reel;
    struct playback requests = view_take_requests(view);
    int64_t start_ns = find_start_ns(reel);
    double length_s = seconds_of(reel->last_ns - start_ns);
    double at_s = seconds_of(max_ns(player->time_ns - start_ns, 0));
    if (player->was_playing && !view->is_paused)
        at_s += seconds_of(now_ns - player->updated_ns) * requests.speed;
    if (requests.asks_to_jump)
        at_s = requests.requested_ratio * length_s;
    at_s += requests.requested_shift_s + requests.requested_steps * reel->mean_interval_s;
    view->playback.is_at_end = at_s >= length_s || (requests.is_live && !view->is_paused);
    player->time_ns = view->playback.is_at_end ? reel->last_ns : start_ns + ns_of(fmax(at_s, 0));
    player->updated_ns = now_ns;
    player->was_playing = !view->is_paused;
    view->playback.position_ratio = view->playback.is_at_end ? 1 : fmax(at_s, 0) / length_s;
    view->playback.wall_ns = reel->has_dates ? player->time_ns : 0;
    return playback_asks_to_move(&requests);
}

static void restart_charts(struct reel_player *player, struct view *view)
{
    player->charted = view->fleet->open;
    player->charted_ns = 0;
    history_clear(&view->history);
    struct reel_host *host =
        player->charted ? index_find(&player->reel->hosts_by_name, player->charted->name) : NULL;
    if (host)
        host->shown_hash = UINT64_MAX;
}

static void update(struct channel *channel, struct view *view)
{
    struct reel_player *player = (struct reel_player *)channel;
    int64_t now_ns = clock_monotonic_ns();
    if (move(player, view, now_ns) || player->charted != view->fleet->open)
        restart_charts(player, view);
    int64_t next_ns = show_hosts(player, view);
    if (!view->is_paused)
        player->time_ns = next_ns;
    fleet_publish(view);
    channel->due_ns = view->is_paused || view->playback.is_at_end ? INT64_MAX : now_ns + TICK_NS;
    channel->has_ended = reader_failed(player->reader);
}

void reel_player_open(struct reel_player *player, struct reel *reel, struct reader *reader)
{
    *player = (struct reel_player){{update, -1, .due_ns = INT64_MAX}, reel, .reader = reader};
}

void reel_player_show_ends(struct reel_player *player, struct view *view)
{
    ARRAY_EACH(struct reel_host *const, host, &player->reel->hosts)
        show_newest(player, view, *host);
}
