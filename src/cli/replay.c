#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/tui/draw/overview_text.h"
#include "cli/tui/player.h"
#include "formats/write/jsonl.h"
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

static int play(struct reader *reader, const struct options *options)
{
    struct view view = {.playback = {.is_replay = true, .speed = 1},
                        .preferences.shows_idle = options->all};
    struct player player;
    int status = EXIT_FAILURE;
    signals_interrupt(NULL);
    if (player_open(&player, reader))
        status = isatty(STDOUT_FILENO) ? watch_on_terminal(&view, &player.channel)
                                       : print_last_sample(reader);
    else if (!reader_failed(reader))
        print_error("'%s' holds no whole sample", reader->path);
    if (reader_failed(reader)) {
        print_error("%s", buffer_text(&reader->error));
        status = EXIT_FAILURE;
    }
    player_close(&player);
    view_release(&view);
    return status;
}

static void copy_sample(void *context, struct record *record)
{
    struct out_file *copy = context;
    if (record->type == RECORD_SAMPLE)
        jsonl_add_record(&copy->text, record);
    out_file_spill(copy);
}

/* With the recording on standard input, the keys come from the terminal. */
static void take_back_keyboard(void)
{
    if (isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return;
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && dup2(fd, STDIN_FILENO) >= 0)
        close(fd);
}

/* What cannot be moved about in is first copied, in our own format. */
static int play_copy(const struct options *options)
{
    struct out_file copy;
    struct reader reader = {0};
    if (!out_file_open_temporary(&copy))
        return out_file_finish(&copy, EXIT_FAILURE);
    int status =
        reading_run(options, (struct reading_plan){copy_sample, NULL, &copy, .error = &copy.error});
    if (!status && out_file_rewind(&copy)) {
        take_back_keyboard();
        reader_open_copy(&reader, copy.fd, options->arguments.items[0]);
        status = play(&reader, options);
    }
    reader_close(&reader);
    return out_file_finish(&copy, status);
}

int replay_run(const struct options *options)
{
    const char *path = options->arguments.items[0];
    struct stat file;
    struct reader reader = {0};
    if (inputs_check_output(path) || (isatty(STDOUT_FILENO) && !watch_prepare()))
        return EXIT_FAILURE;
    if (isatty(STDOUT_FILENO))
        privacy_keep_command_lines();
    bool is_whole = options->arguments.count == 1 && !options->devices && !options->from.is_given &&
                    !options->to.is_given && stat(path, &file) == 0 && S_ISREG(file.st_mode);
    bool is_direct = is_whole && reader_open(&reader, path) && reader_can_seek(&reader);
    int status = is_direct ? play(&reader, options) : EXIT_SUCCESS;
    reader_close(&reader);
    return is_direct ? status : play_copy(options);
}
