/* What tells the parts of a report apart, for people and for programs. */
#include <string.h>

#include "base/calendar.h"
#include "formats/charts/parts.h"
#include "formats/write/jsonl.h"
#include "formats/write/regions.h"
#include "formats/write/result_json.h"

static size_t number_of(const struct parts *parts, const struct part *part)
{
    return (size_t)(part - parts->list.items) + 1;
}

void parts_add_heading(struct buffer *out, const struct parts *parts, const struct part *part)
{
    const struct surveyed_run *run = part->run;
    buffer_format(out, "Run %zu of %zu", number_of(parts, part), parts->list.count);
    if (!run) {
        buffer_add(out, ": the recordings that are of no command");
        return;
    }
    buffer_format(out, ": '%.300s'", run->files.items[0]);
    if (run->files.count > 1)
        buffer_format(out, " and %zu more", run->files.count - 1);
    if (*run->job)
        buffer_format(out, ", job %.100s", run->job);
    /* A launcher's long id may stand for both, but Slurm's job 1 also has a step 1. */
    if (*run->step && !(text_equal(run->step, run->job) && strlen(run->step) > 4))
        buffer_format(out, ", step %.100s", run->step);
    if (run->start_ns > 0)
        buffer_format(out, ", started %.19sZ", calendar_text(run->start_ns).text);
}

static void add_origin(struct buffer *out, const struct surveyed_run *run)
{
    if (run->start_ns > 0)
        json_text_member(out, "start_time", calendar_text(run->start_ns).text);
    json_text_member(out, "step", *run->step ? run->step : NULL);
    json_texts_member(out, "files", run->files.items, run->files.count);
}

static void add_element(struct buffer *out, const struct part *part)
{
    struct buffer whole = {0};
    result_add_json(&whole, part->result, true);
    out->failed |= whole.failed;
    json_separate(out);
    if (!whole.failed)
        buffer_add_bytes(out, whole.bytes, whole.length - strlen("}\n"));
    if (part->run)
        add_origin(out, part->run);
    buffer_add(out, "}");
    buffer_release(&whole);
}

/* No figure stands at the top, where a script would take it for that of one run. */
void parts_add_json(struct buffer *out, const struct parts *parts)
{
    if (parts->list.count == 1) {
        result_add_json(out, parts->list.items->result, true);
        return;
    }
    bool is_simulated = false;
    ARRAY_EACH(const struct part, part, &parts->list)
        is_simulated |= part->result->is_simulated;
    buffer_add(out, "{");
    json_number_member(out, "format", JSONL_FORMAT, 0);
    if (is_simulated)
        json_flag_member(out, "simulated", true);
    json_begin_array(out, "runs");
    ARRAY_EACH(const struct part, part, &parts->list)
        add_element(out, part);
    buffer_add(out, "]}\n");
}

/* No field holds a line break. */
static void add_rows(struct buffer *out, const struct result *result, size_t number)
{
    struct buffer table = {0};
    regions_add_csv(&table, result);
    out->failed |= table.failed;
    char *cursor = table.bytes;
    const char *header = table.failed ? NULL : text_next(&cursor, '\n');
    if (header && number == 1)
        buffer_format(out, "%s,run\n", header);
    for (const char *row; header && (row = text_next(&cursor, '\n'));)
        buffer_format(out, "%s,%zu\n", row, number);
    buffer_release(&table);
}

void parts_add_csv(struct buffer *out, const struct parts *parts)
{
    if (parts->list.count == 1) {
        regions_add_csv(out, parts->list.items->result);
        return;
    }
    ARRAY_EACH(const struct part, part, &parts->list)
        add_rows(out, part->result, number_of(parts, part));
}
