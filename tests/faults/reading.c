/*
 * Usage: fail_reading FILE...
 * Where an allocation fails, a recording gives an error, or just what it gives otherwise.
 */
#include <stdlib.h>

#include "formats/charts/parts.h"
#include "turns.h"

struct trial {
    const char *path;
    struct buffer sound;
};

/* These two give false for an error. */
static bool read_parts(const char *path, struct parts *parts)
{
    struct reader reader;
    bool is_open = reader_open(&reader, path);
    for (struct record *line; is_open && (line = reader_next(&reader));) {
        if (!parts->is_second_reading)
            survey_add_record(&parts->survey, line);
        parts_add_record(parts, line);
    }
    parts_end_file(parts);
    bool has_failed = reader_failed(&reader);
    reader_close(&reader);
    return !has_failed;
}

static bool add_up(const char *path, struct buffer *json)
{
    struct parts parts = {.lists_usage = true};
    bool has_result = read_parts(path, &parts) &&
                      (!parts_need_second_reading(&parts) || read_parts(path, &parts)) &&
                      parts_finish(&parts);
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
    for (int i = 1; i < argc; i++) {
        struct trial trial = {.path = argv[i]};
        wrong_count += fail_in_turn(argv[i], report, &trial);
        buffer_release(&trial.sound);
    }
    return wrong_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
