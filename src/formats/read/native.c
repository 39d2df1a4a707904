/* Our own JSON Lines. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "formats/read/sample.h"
#include "formats/write/jsonl.h"
#include "monitor/sampler.h"

static const char *const TYPE_NAMES[RECORD_TYPE_COUNT] = {
    [RECORD_START] = "start",
    [RECORD_SAMPLE] = "sample",
    [RECORD_REGIONS] = "regions",
    [RECORD_END] = "end",
};

enum {
    LAST_OFFSET_US = MARK_BIN_NS / NS_PER_US - 1,
    SUM_FIELDS = 4,  /* path, start, length and calls */
    EVENT_FIELDS = 5 /* path, start, length, track and depth */
};
/* Sums of two such times still fit. */
static const double LONGEST_NS = 1e18;

static double number_within(const json_t *value, double lowest, double highest)
{
    double number = number_of_json(value);
    return number >= lowest && number <= highest ? number : NAN;
}

static int whole_of(const json_t *object, const char *key, int highest, int otherwise)
{
    double number = number_within(json_object_get(object, key), 0, highest);
    return isnan(number) ? otherwise : (int)number;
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
        (struct run_header){.host = member_text(start, "host"),
                            .boot_id = member_text(start, "boot_id"),
                            .job = member_text(start, "job"),
                            .imported_from = member_text(start, "imported_from"),
                            .command = command,
                            .pid = whole_of(start, "pid", INT_MAX, 0),
                            .rank = whole_of(start, "rank", READER_MOST_RANKS, -1),
                            .ranks = whole_of(start, "ranks", READER_MOST_RANKS, 0),
                            .repetition = whole_of(start, "repetition", INT_MAX - 1, 0),
                            .energy_period_ns = find_period_ns(start),
                            .uses_wall_clock = text_equal(member_text(start, "clock"), "wall"),
                            .launch = member_text(start, "launch"),
                            .is_simulated = member_flag(start, "simulated"),
                            .is_excerpt = member_flag(start, "excerpt")};
    double suspended_s =
        number_within(json_object_get(start, "suspended_s"), 0, LATEST_MONOTONIC_S);
    record->header.knows_suspension = !isnan(suspended_s);
    record->header.suspended_ns = ns_of_written(fmax(suspended_s, 0));
    if (record->header.energy_period_ns)
        record->header.kind = RECORDING_RUN;
    else if (record->header.imported_from || record->header.uses_wall_clock)
        record->header.kind = RECORDING_IMPORT;
    for (size_t i = 0; command && i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        command[record->header.word_count++] = word ? word : "";
    }
}

static void add_path(struct mark_batch *batch, const json_t *object)
{
    double id = number_within(json_object_get(object, "id"), 1, MARK_ID_LIMIT);
    double parent = number_within(json_object_get(object, "parent"), 0, MARK_ID_LIMIT);
    enum mark_kind kind =
        text_place(member_text(object, "kind"), MARK_KIND_NAMES, MARK_KIND_COUNT, MARK_REGION);
    const char *name = member_text(object, "name");
    if (name && !isnan(id + parent))
        ARENA_APPEND(&batch->arena, &batch->paths,
                     &(struct mark_path){(uint32_t)id, (uint32_t)parent, kind, name,
                                         member_text(object, "device")});
}

/* Takes the three fields that sums and events begin with. False if one is damaged. */
static bool take_call(const json_t *list, size_t at, double origin_s, struct mark_sum *call)
{
    double path = number_within(json_array_get(list, at), 1, MARK_ID_LIMIT);
    double from_ns = number_within(json_array_get(list, at + 1), -origin_s * 1e9, LONGEST_NS);
    double length_ns = number_within(json_array_get(list, at + 2), 0, LONGEST_NS);
    if (isnan(path + from_ns + length_ns))
        return false;
    *call = (struct mark_sum){(int64_t)origin_s * NS_PER_S + (int64_t)from_ns, (int64_t)length_ns,
                              .path = (uint32_t)path};
    return true;
}

static void add_sums(struct mark_batch *batch, mark_sums *sums, const json_t *list,
                     const json_t *details, double origin_s)
{
    const json_t *offsets = json_object_get(details, "bin_offsets_us");
    const json_t *overlaps = json_object_get(details, "bin_overlaps_ns");
    for (size_t at = 0; at < json_array_size(list); at += SUM_FIELDS) {
        struct mark_sum sum;
        double calls = number_within(json_array_get(list, at + 3), 0, UINT32_MAX);
        if (isnan(calls) || !take_call(list, at, origin_s, &sum)) {
            batch->faults[MARK_LOST_SUMS]++;
            continue;
        }
        double offset_us =
            number_within(json_array_get(offsets, at / SUM_FIELDS), 0, LAST_OFFSET_US);
        sum.calls = (uint32_t)calls;
        sum.mean_offset_us = isnan(offset_us) ? 0 : (int)offset_us;
        sum.overlap_ns = (int64_t)fmax(
            number_within(json_array_get(overlaps, at / SUM_FIELDS), 0, (double)sum.length_ns), 0);
        mark_batch_add_sum(batch, sums, sum);
    }
}

/* Pairs of a PID and a count. They mean nothing once a damaged sum has been left out. */
static void add_pids(mark_sums *sums, const json_t *pairs, const json_t *list)
{
    size_t index = 0;
    if (sums->count * SUM_FIELDS != json_array_size(list))
        return;
    for (size_t at = 0; at < json_array_size(pairs); at += 2) {
        double pid = number_within(json_array_get(pairs, at), 0, INT_MAX);
        double count =
            number_within(json_array_get(pairs, at + 1), 0, (double)(sums->count - index));
        if (isnan(pid + count))
            return;
        for (size_t end = index + (size_t)count; index < end; index++)
            sums->items[index].pid = (int)pid;
    }
}

static void add_events(struct mark_batch *batch, const json_t *list, double origin_s)
{
    for (size_t at = 0; at < json_array_size(list); at += EVENT_FIELDS) {
        struct mark_sum call;
        double track = number_within(json_array_get(list, at + 3), 0, MARK_TRACK_LIMIT - 1);
        double depth = number_within(json_array_get(list, at + 4), 0, MARK_DEPTH_LIMIT);
        if (isnan(track + depth) || !take_call(list, at, origin_s, &call))
            batch->faults[MARK_LOST_EVENTS]++;
        else
            mark_batch_add_event(batch, (struct mark_event){call.from_ns, call.length_ns, call.path,
                                                            (uint16_t)track, (uint16_t)depth});
    }
}

static void add_work(struct mark_batch *batch, const json_t *object, double origin_s)
{
    double path = number_within(json_object_get(object, "path"), 0, MARK_ID_LIMIT);
    double at_ns = number_within(json_object_get(object, "at_ns"), -origin_s * 1e9, LONGEST_NS);
    struct work_amount work = {member_text(object, "unit"),
                               number_of_json(json_object_get(object, "amount"))};
    if (isnan(path + at_ns) || !work_is_sound(work))
        batch->faults[MARK_LOST_SUMS]++;
    else
        mark_batch_add_work(batch, (struct mark_work){(int64_t)origin_s * NS_PER_S + (int64_t)at_ns,
                                                      (uint32_t)path, work});
}

/* An entry that cannot be counts as lost. The batch's texts are the line's. */
static void take_marks(struct mark_batch *batch, const json_t *line)
{
    const json_t *paths = json_object_get(line, "paths");
    const json_t *work = json_object_get(line, "work");
    const json_t *timing = json_object_get(line, "timing");
    const json_t *faults = json_object_get(line, "faults");
    double origin_s = number_within(json_object_get(line, "origin_s"), 0, LATEST_MONOTONIC_S);
    for (size_t i = 0; i < json_array_size(paths); i++)
        add_path(batch, json_array_get(paths, i));
    add_sums(batch, &batch->bins, json_object_get(line, "bins"), line, origin_s);
    add_sums(batch, &batch->spans, json_object_get(line, "spans"), NULL, origin_s);
    add_pids(&batch->bins, json_object_get(line, "bin_pids"), json_object_get(line, "bins"));
    add_pids(&batch->spans, json_object_get(line, "span_pids"), json_object_get(line, "spans"));
    add_events(batch, json_object_get(line, "events"), origin_s);
    for (size_t i = 0; i < json_array_size(work); i++)
        add_work(batch, json_array_get(work, i), origin_s);
    for (size_t i = 0; i < json_array_size(timing); i++) {
        const char *name = json_string_value(json_array_get(timing, i));
        int bit = text_place(name, MARK_TIMING_NAMES, MARK_TIMING_COUNT, -1);
        batch->timing |= bit >= 0 ? 1U << bit : 0;
    }
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++)
        batch->faults[i] +=
            (uint64_t)fmax(number_within(json_object_get(faults, MARK_FAULT_NAMES[i]), 0, 1e18), 0);
}

static void take_end(struct record *record, const json_t *end)
{
    const json_t *losses = json_object_get(end, "losses");
    record->exit_status = whole_of(end, "exit_status", UCHAR_MAX, -1);
    for (size_t i = 0; i < json_array_size(losses); i++)
        text_list_add(&record->losses, &record->marks.arena,
                      json_string_value(json_array_get(losses, i)));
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
    const char *type = member_text(object, "type");
    if (format > JSONL_FORMAT)
        return reader_refuse_line(
            reader, "has format %g, and this ergtop reads up to format %d; use a newer ergtop",
            format, JSONL_FORMAT);
    if (format < 1 || !type) {
        reader_note_damage(reader, reader->input.place);
        return false;
    }
    reader->has_seen_record = true;
    record->type = text_place(type, TYPE_NAMES, RECORD_TYPE_COUNT, RECORD_TYPE_COUNT);
    record->text = text;
    if (record->type == RECORD_START)
        take_start(record, object);
    else if (record->type == RECORD_SAMPLE)
        record->snapshot = sample_from_json(reader, reader->state, object);
    else if (record->type == RECORD_REGIONS)
        take_marks(&record->marks, object);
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

const struct format NATIVE_FORMAT = {"ergtop", recognises, next, sizeof(struct sample_keys),
                                     .release = sample_keys_release};
