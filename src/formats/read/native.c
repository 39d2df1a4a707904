/* Our own JSON Lines. */
#include <limits.h>
#include <string.h>

#include "formats/read/marks.h"
#include "formats/read/sample.h"
#include "formats/write/jsonl.h"
#include "monitor/sampler.h"

static const char *const TYPE_NAMES[RECORD_TYPE_COUNT] = {
    [RECORD_START] = "start",
    [RECORD_SAMPLE] = "sample",
    [RECORD_REGIONS] = "regions",
    [RECORD_END] = "end",
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int whole_of(const json_t *object, const char *key, int highest, int otherwise)
{
    const json_t *member = json_object_get(object, key);
    double number = json_number_value(member);
    return json_is_number(member) && number >= 0 && number <= highest ? (int)number : otherwise;
}

/* Only the start of a run has a period or a command. */
static int64_t find_period_ns(const json_t *start)
{
    double period_s = json_number_value(json_object_get(start, "energy_period_s"));
    if (period_s >= 0.001 && period_s <= 1)
        return ns_of_written(period_s);
    return json_object_get(start, "command") ? DEFAULT_ENERGY_PERIOD_NS : 0;
}

static void take_start(struct record *record, const json_t *start)
{
    const json_t *words = json_object_get(start, "command");
    const char **command =
        arena_alloc(&record->marks.arena, (json_array_size(words) + 1) * sizeof *command);
    record->header =
        (struct run_header){.host = text_of(start, "host"),
                            .boot_id = text_of(start, "boot_id"),
                            .job = text_of(start, "job"),
                            .imported_from = text_of(start, "imported_from"),
                            .command = command,
                            .pid = whole_of(start, "pid", INT_MAX, 0),
                            .rank = whole_of(start, "rank", READER_MOST_RANKS, -1),
                            .ranks = whole_of(start, "ranks", READER_MOST_RANKS, 0),
                            .repetition = whole_of(start, "repetition", INT_MAX - 1, 0),
                            .energy_period_ns = find_period_ns(start),
                            .uses_wall_clock = text_equal(text_of(start, "clock"), "wall"),
                            .launch = text_of(start, "launch"),
                            .is_simulated = json_is_true(json_object_get(start, "simulated")),
                            .is_excerpt = json_is_true(json_object_get(start, "excerpt"))};
    if (record->header.energy_period_ns)
        record->header.kind = RECORDING_RUN;
    else if (record->header.imported_from || record->header.uses_wall_clock)
        record->header.kind = RECORDING_IMPORT;
    for (size_t i = 0; command && i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        command[record->header.word_count++] = word ? word : "";
    }
}

static void take_end(struct record *record, const json_t *end)
{
    const json_t *losses = json_object_get(end, "losses");
    record->exit_status = whole_of(end, "exit_status", UCHAR_MAX, -1);
    for (size_t i = 0; i < json_array_size(losses); i++)
        record_add_loss(record, json_string_value(json_array_get(losses, i)));
}

/* Gives whether the line is a record for the caller. */
static bool parse_line(struct reader *reader, const char *text, size_t length)
{
    struct record *record = &reader->record;
    record->snapshot = sample_from_text(reader, reader->state, text, length);
    if (record->snapshot) {
        record->type = RECORD_SAMPLE;
        record->text = text;
        return true;
    }
    json_t *object = reader_parse_json(reader, text, length);
    double format = json_number_value(json_object_get(object, "format"));
    const char *type = text_of(object, "type");
    if (format > JSONL_FORMAT)
        return reader_refuse_line(
            reader, "has format %g, and this ergtop reads up to format %d; use a newer ergtop",
            format, JSONL_FORMAT);
    if (format < 1 || !type) {
        reader_note_damage(reader, reader->input.place);
        return false;
    }
    reader->has_seen_record = true;
    for (record->type = 0;
         record->type < RECORD_TYPE_COUNT && !text_equal(type, TYPE_NAMES[record->type]);)
        record->type++;
    record->text = text;
    if (record->type == RECORD_START)
        take_start(record, object);
    else if (record->type == RECORD_SAMPLE)
        record->snapshot = sample_from_json(reader, reader->state, object);
    else if (record->type == RECORD_REGIONS)
        marks_from_json(object, &record->marks);
    else if (record->type == RECORD_END)
        take_end(record, object);
    return record->type < RECORD_TYPE_COUNT;
}

/* A recording that was cut short, and then joined to the next, has that one's start on its line. */
static bool parse_after_damage(struct reader *reader, const char *text, size_t length)
{
    const char *last = text;
    for (const char *found = text; (found = strstr(found + 1, "{\"format\":"));)
        last = found;
    uint64_t damage_count = reader->damage.count;
    bool is_whole = last > text && parse_line(reader, last, length - (size_t)(last - text));
    reader->damage.count = damage_count;
    return is_whole;
}

static bool next(struct reader *reader)
{
    size_t length;
    for (char *text; !reader_failed(reader) && (text = text_input_next(&reader->input, &length));) {
        uint64_t damage_count = reader->damage.count;
        if (parse_line(reader, text, length) || (reader->damage.count > damage_count && *text &&
                                                 parse_after_damage(reader, text, length)))
            return true;
    }
    return false;
}

static bool recognises(const char *start)
{
    return strstr(start, "\"format\"") && strstr(start, "\"type\"");
}

static void release(void *state)
{
    sample_keys_release(state);
}

const struct format NATIVE_FORMAT = {"ergtop", recognises, next, sizeof(struct sample_keys),
                                     .release = release};
