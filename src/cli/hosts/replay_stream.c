/*
 * A child reads the pipe, as a reading may block, and passes its records on in our own format.
 * They are added to a reel, which a player shows as it grows.
 */
#include "cli/hosts/replay_stream.h"

#include <math.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "cli/hosts/feed.h"
#include "cli/hosts/reel_player.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/tui/player.h"
#include "formats/write/jsonl.h"

static const int64_t TICK_NS = 100 * NS_PER_MS;
static const int64_t LONGEST_UPDATE_NS = 15 * NS_PER_MS;
/* A file that is poured in has gone far past the second of these by the first. */
static const int64_t TRIAL_NS = 500 * NS_PER_MS;
static const double MOST_BACKLOG_S = 3;

struct stream_player {
    struct channel channel;
    struct feed feed;
    struct reel reel;
    struct reader reader; /* of the reel */
    struct player player;
    struct reel_player hosts_player;
    int64_t began_ns;
    int64_t grown_ns;
    int64_t drawn_ns;
    bool has_had_trial;
};

static void pass_on(void *context, struct record *record)
{
    struct out_file *out = context;
    if (record->type != RECORD_REGIONS)
        jsonl_add_record(&out->text, record);
    out_file_flush(out);
}

static int convert(const void *options)
{
    struct out_file out;
    out_file_open_stdout(&out);
    return reading_run(options, (struct reading_plan){pass_on, NULL, &out, .error = &out.error});
}

static const char *last_words(struct stream_player *stream)
{
    const char *words = feed_last_words(&stream->feed), *message = text_after(words, "ergtop: ");
    return message ? message : words;
}

static void take_input(struct stream_player *stream, struct view *view)
{
    int64_t size_bytes = stream->reel.size_bytes, now_ns = clock_monotonic_ns();
    bool was_open = stream->feed.pid;
    while (stream->feed.pid && feed_read(&stream->feed) && stream->feed.is_behind &&
           clock_monotonic_ns() < now_ns + LONGEST_UPDATE_NS)
        continue;
    if (stream->reel.size_bytes > size_bytes) {
        stream->player.has_grown = true;
        stream->grown_ns = now_ns;
    }
    if (was_open && !stream->feed.pid)
        buffer_add(&view->notice, last_words(stream));
    view->playback.is_growing = stream->feed.pid;
    stream->channel.ready_fd = stream->feed.pid ? stream->feed.output_fd : -1;
    stream->channel.due_ns = stream->feed.pid ? now_ns + TICK_NS : INT64_MAX;
}

static void decide_if_live(struct stream_player *stream, struct playback *playback)
{
    int64_t now_ns = clock_monotonic_ns();
    const struct reel *reel = &stream->reel;
    if (playback_asks_to_move(playback)) {
        playback->is_live = false;
    } else if (now_ns > stream->began_ns + TRIAL_NS) {
        double each_s = reel->mean_interval_s / (double)max_int((int)reel->hosts.count, 1);
        bool is_short = (double)(reel->frame_count - reel->hosts.count) * each_s < MOST_BACKLOG_S;
        playback->is_live |= playback->is_at_end || (is_short && !stream->has_had_trial);
        stream->has_had_trial = true;
    }
    playback->is_live &= playback->is_growing;
    bool is_silent = playback->is_live && now_ns > reel->overdue_ns;
    playback->silent_s = is_silent ? seconds_of(now_ns - stream->grown_ns) : 0;
}

static void turn_to_hosts(struct stream_player *stream, struct view *view)
{
    view->fleet = &stream->reel.fleet;
    view_forget_machine(view);
    history_clear(&view->history);
    reel_player_open(&stream->hosts_player, &stream->reel, &stream->reader);
}

static void update(struct channel *channel, struct view *view)
{
    struct stream_player *stream = (struct stream_player *)channel;
    take_input(stream, view);
    int64_t now_ns = clock_monotonic_ns();
    /* Records may come far more often than the screen is worth drawing. */
    channel->is_unchanged = stream->feed.pid && now_ns < stream->drawn_ns + TICK_NS;
    if (channel->is_unchanged && !playback_asks_to_move(&view->playback))
        return;
    stream->drawn_ns = now_ns;
    if (!view->fleet && stream->reel.named_host_count > 1)
        turn_to_hosts(stream, view);
    decide_if_live(stream, &view->playback);
    struct channel *inner = view->fleet ? &stream->hosts_player.channel : &stream->player.channel;
    inner->update(inner, view);
    channel->due_ns = min_ns(channel->due_ns, inner->due_ns);
    channel->has_ended = inner->has_ended || stream->reel.copy.error;
}

static int play(struct stream_player *stream, struct view *view, const char *path)
{
    /* Until then, whatever writes the pipe has the terminal, to ask for a password on. */
    for (take_input(stream, view); stream->feed.pid && !stream->reel.size_bytes;
         take_input(stream, view)) {
        if (signals_want_stop() || stream->reel.copy.error)
            return EXIT_SUCCESS;
        watch_wait(&stream->channel, -1);
    }
    stream->began_ns = clock_monotonic_ns();
    if (!stream->reel.size_bytes)
        return stream->reel.copy.error ? EXIT_FAILURE : FAIL_WITH("%s", last_words(stream));
    watch_take_back_keyboard();
    int status = EXIT_FAILURE;
    if (reader_open_copy(&stream->reader, stream->reel.copy.fd, path) &&
        player_open(&stream->player, &stream->reader))
        status = watch_on_terminal(view, &stream->channel);
    if (reader_failed(&stream->reader))
        return FAIL_WITH("%s", buffer_text(&stream->reader.error));
    if (!stream->feed.pid && stream->feed.exit_status)
        return FAIL_WITH("%s", last_words(stream));
    return status;
}

int replay_stream(struct view *view, const struct options *options)
{
    struct reader lines;
    struct stream_player stream = {
        {.update = update},
        .feed = {&lines, reel_add, &stream.reel, .most_bytes = LONGEST_LINE_BYTES}};
    int status = EXIT_FAILURE;
    if (!reader_open_lines(&lines, options->arguments.items[0])) {
        print_error("%s", buffer_text(&lines.error));
    } else if (out_file_open_temporary(&stream.reel.copy)) {
        feed_start(&stream.feed, convert, options);
        signals_interrupt(NULL);
        status = play(&stream, view, options->arguments.items[0]);
    }
    feed_release(&stream.feed);
    player_close(&stream.player);
    reader_close(&stream.reader);
    reader_close(&lines);
    return reel_finish(&stream.reel, status);
}
