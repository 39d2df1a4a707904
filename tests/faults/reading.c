/*
 * Usage: fail_reading FILE...
 * Where an allocation fails, a recording gives an error, or just what it gives otherwise.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "cli/reading.h"
#include "turns.h"

struct trial {
    char *path;
    struct buffer sound;
};

/* Gives false for an error. */
static bool add_up(char *path, struct buffer *json)
{
    struct options options = {.command = COMMAND_REPORT, .arguments = {.items = &path, .count = 1}};
    struct parts parts = {.lists_usage = true};
    bool has_result = reading_take_parts(&options, &parts) == EXIT_SUCCESS;
    if (has_result)
        parts_add_json(json, &parts);
    parts_release(&parts);
    return has_result && !json->failed;
}

static void report(void *context, struct buffer *faults)
{
    struct trial *trial = context;
    struct buffer json = {0};
    turn.is_armed = true;
    bool has_result = add_up(trial->path, turn.is_first ? &trial->sound : &json);
    turn.is_armed = false;
    if (has_result ? !turn.is_first && !text_equal(json.bytes, trial->sound.bytes) : !turn.number)
        buffer_format(faults, "the result is\n%sand not\n%s", buffer_text(&json),
                      buffer_text(&trial->sound));
    buffer_release(&json);
}

int main(int argc, char **argv)
{
    int wrong_count = argc < 2;
    /*
     * The C library keeps memory from the first message. In a trial that would look like a leak,
     * and start a search that takes several times as long as the trial.
     */
    print_error("many trials will say '%s', as they should", strerror(ENOMEM));
    for (int i = 1; i < argc; i++)
        wrong_count += fail_in_turn(argv[i], report, &(struct trial){.path = argv[i]});
    return wrong_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
