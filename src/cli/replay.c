#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/hosts/reel_player.h"
#include "cli/hosts/replay_stream.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/tui/draw/overview_text.h"
#include "cli/tui/player.h"
#include "formats/write/privacy.h"

/* The last sample has the totals. */
static int print_last_sample(struct reader *reader)
{
    struct placed_sample last = cursor_read_before(reader, cursor_size_bytes(reader));
    privacy_mask_clients(last.snapshot);
    int error = last.snapshot ? overview_print(last.snapshot, CANVAS_UNLIMITED, true) : 0;
    snapshot_free(last.snapshot);
    return output_status(error, "standard output");
}

static int play(struct view *view, struct reader *reader)
{
    struct player player;
    int status = EXIT_FAILURE;
    signals_interrupt(NULL);
    if (player_open(&player, reader))
        status = isatty(STDOUT_FILENO) ? watch_on_terminal(view, &player.channel)
                                       : print_last_sample(reader);
    else if (!reader_failed(reader))
        print_error("'%s' holds no whole sample", reader->path);
    if (reader_failed(reader)) {
        print_error("%s", buffer_text(&reader->error));
        status = EXIT_FAILURE;
    }
    player_close(&player);
    return status;
}

static int play_hosts(struct view *view, struct reel *reel, struct reader *reader)
{
    view->fleet = &reel->fleet;
    struct reel_player player;
    reel_player_open(&player, reel, reader);
    signals_interrupt(NULL);
    int status;
    if (isatty(STDOUT_FILENO) && WATCH_HAS_SCREEN) {
        status = watch_on_terminal(view, &player.channel);
    } else {
        reel_player_show_ends(&player, view);
        status = output_status(overview_print_hosts(view, true), "standard output");
    }
    return reader_failed(reader) ? FAIL_WITH("%s", buffer_text(&reader->error)) : status;
}

/* What cannot be moved about in is first copied, in our own format. */
static int play_copy(struct view *view, const struct options *options)
{
    struct reel reel = {0};
    struct reader reader = {0};
    if (!out_file_open_temporary(&reel.copy))
        return reel_finish(&reel, EXIT_FAILURE);
    int status = reading_run(options, (struct reading_plan){reel_add, reel_end_recording, &reel,
                                                            .error = &reel.copy.error});
    if (!status && !reel.copy.error) {
        watch_take_back_keyboard();
        reader_open_copy(&reader, reel.copy.fd, options->arguments.items[0]);
        status = reel.named_host_count > 1 ? play_hosts(view, &reel, &reader) : play(view, &reader);
    }
    reader_close(&reader);
    return reel_finish(&reel, status);
}

static bool is_pipe(const char *path)
{
    struct stat file;
    int error = text_equal(path, "-") ? fstat(STDIN_FILENO, &file) : stat(path, &file);
    return !error && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

static int replay(struct view *view, const struct options *options)
{
    const char *path = options->arguments.items[0];
    struct stat file;
    struct reader reader = {0};
    if (inputs_check_output(path) || (isatty(STDOUT_FILENO) && !watch_prepare()))
        return EXIT_FAILURE;
    if (isatty(STDOUT_FILENO))
        privacy_keep_command_lines();
    if (isatty(STDOUT_FILENO) && options->arguments.count == 1 && is_pipe(path))
        return replay_stream(view, options);
    bool is_whole = options->arguments.count == 1 && !options->devices && !options->from.is_given &&
                    !options->to.is_given && stat(path, &file) == 0 && S_ISREG(file.st_mode);
    bool is_direct = is_whole && reader_open(&reader, path) && reader_can_seek(&reader);
    int status = is_direct ? play(view, &reader) : EXIT_SUCCESS;
    reader_close(&reader);
    return is_direct ? status : play_copy(view, options);
}

int replay_run(const struct options *options)
{
    struct view view = {.playback = {.is_replay = true, .speed = 1},
                        .preferences.shows_idle = options->all};
    int status = replay(&view, options);
    view_release(&view);
    return status;
}
