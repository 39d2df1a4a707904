#include "cli/tui/player.h"

#include <math.h>

#include "base/os/clock.h"

/* After a jump, the charts are filled from at most this much of the file. */
static const int64_t REFILL_BYTES = 4 << 20;
static const int64_t FRAME_NS = 40 * NS_PER_MS;
static const double LONGEST_WAIT_S = 60;

static void show(struct player *player, struct view *view, struct placed_sample sample)
{
    if (!sample.snapshot)
        return;
    view_take(view, sample.snapshot);
    player->shown_offset = sample.offset;
    player->shown_end = sample.end;
    snapshot_free(player->next.snapshot);
    player->next = cursor_read_from(player->reader, sample.end);
}

static void step_on(struct player *player, struct view *view)
{
    struct placed_sample sample = player->next;
    player->next.snapshot = NULL;
    show(player, view, sample);
}

/* To the first sample from the offset on, or else the last. */
static void jump(struct player *player, struct view *view, int64_t offset)
{
    struct placed_sample target = cursor_read_from(player->reader, offset);
    if (!target.snapshot)
        target = cursor_read_before(player->reader, offset);
    if (!target.snapshot)
        return;
    int64_t bytes = (target.end - target.offset) * HISTORY_DEVICE_SAMPLES;
    int64_t start = target.offset - (bytes < REFILL_BYTES ? bytes : REFILL_BYTES);
    history_clear(&view->history);
    struct placed_sample earlier = cursor_read_from(player->reader, start > 0 ? start : 0);
    for (; earlier.snapshot && earlier.offset < target.offset;
         earlier = cursor_read_from(player->reader, earlier.end)) {
        history_add(&view->history, earlier.snapshot, view->client.identity);
        snapshot_free(earlier.snapshot);
    }
    snapshot_free(earlier.snapshot);
    show(player, view, target);
}

static void step_back(struct player *player, struct view *view)
{
    struct placed_sample sample = cursor_read_before(player->reader, player->shown_offset);
    if (view->history.end - view->history.first > 1 || !sample.snapshot) {
        show(player, view, sample);
        return;
    }
    snapshot_free(sample.snapshot);
    jump(player, view, sample.offset);
}

/* To the sample nearest to that time. */
static void shift(struct player *player, struct view *view, double shift_s)
{
    double slack_s = fmax(seconds_if_known(view->shown->interval_ns), 0) / 2;
    double time_s = cursor_time_s(view->shown) + shift_s - slack_s;
    jump(player, view,
         shift_s < 0 ? cursor_find_time(player->reader, 0, player->shown_offset, time_s)
                     : cursor_find_time(player->reader, player->shown_end,
                                        cursor_size_bytes(player->reader), time_s));
}

/* Gives whether there was any. */
static bool carry_out_requests(struct player *player, struct view *view)
{
    struct playback requests = view_take_requests(view);
    if (requests.asks_to_jump)
        jump(player, view,
             llround(requests.requested_ratio * (double)cursor_size_bytes(player->reader)));
    if (requests.requested_shift_s != 0 && view->shown)
        shift(player, view, requests.requested_shift_s);
    for (int i = 0; i < requests.requested_steps; i++)
        step_on(player, view);
    for (int i = 0; i > requests.requested_steps; i--)
        step_back(player, view);
    return playback_asks_to_move(&requests);
}

static int64_t next_due_ns(const struct player *player, const struct view *view)
{
    if (view->is_paused || !player->next.snapshot)
        return INT64_MAX;
    if (view->playback.is_live)
        return 0;
    double interval_s = seconds_if_known(player->next.snapshot->interval_ns);
    return player->shown_ns +
           ns_of((interval_s > 0 ? fmin(interval_s, LONGEST_WAIT_S) : 1) / view->playback.speed);
}

/* Where reading cannot keep up, the replay is slower than asked, and keys still answer. */
static void play(struct player *player, struct view *view, int64_t now_ns)
{
    for (int64_t due_ns; (due_ns = next_due_ns(player, view)) <= now_ns;) {
        step_on(player, view);
        player->shown_ns = max_ns(due_ns, now_ns - 2 * FRAME_NS);
        if (clock_monotonic_ns() > now_ns + FRAME_NS / 2)
            break;
    }
    player->channel.due_ns = max_ns(next_due_ns(player, view), now_ns + FRAME_NS);
}

static void tell_of_trouble(struct player *player, struct view *view)
{
    player->channel.has_ended = reader_failed(player->reader);
    if (player->has_told_of_damage || !player->reader->damage.count || view->notice.length)
        return;
    reader_describe_damage(player->reader, &view->notice);
    player->has_told_of_damage = true;
}

static void update(struct channel *channel, struct view *view)
{
    struct player *player = (struct player *)channel;
    bool is_first = !view->shown;
    if (is_first)
        step_on(player, view);
    /* The recording may still be growing. */
    if (!player->next.snapshot && !is_first &&
        (player->has_grown || (!view->is_paused && player->was_paused)))
        player->next = cursor_read_from(player->reader, player->shown_end);
    player->has_grown = false;
    bool has_moved = carry_out_requests(player, view);
    int64_t now_ns = clock_monotonic_ns();
    if (is_first || has_moved || player->was_paused)
        player->shown_ns = now_ns;
    player->was_paused = view->is_paused;
    play(player, view, now_ns);
    view->playback.is_at_end = !player->next.snapshot;
    view->playback.position_ratio =
        view->playback.is_at_end
            ? 1
            : fmin((double)player->shown_offset / (double)cursor_size_bytes(player->reader), 1);
    tell_of_trouble(player, view);
}

bool player_open(struct player *player, struct reader *reader)
{
    *player = (struct player){.channel = {update, -1, .due_ns = INT64_MAX}, .reader = reader};
    if (!reader_failed(reader) && reader_seek(reader, (struct line_place){0, 1}))
        player->next = cursor_read_from(reader, 0);
    return player->next.snapshot;
}

void player_close(struct player *player)
{
    snapshot_free(player->next.snapshot);
}
