#include "formats/charts/parts.h"

#include <stdlib.h>

static void release_part(struct part *part)
{
    analysis_free(part->analysis);
    timeline_release(&part->timeline);
}

static void clear_list(struct parts *parts)
{
    ARRAY_EACH(struct part, part, &parts->list)
        release_part(part);
    parts->list.count = 0;
}

static struct part *add_part(struct parts *parts)
{
    struct part *part = ARRAY_PUSH(&parts->list);
    parts->has_failed |= !part;
    return part;
}

/* NULL if this reading has no use for the recording that begins with the line. */
static struct part *choose_receiver(struct parts *parts, const struct record *line)
{
    const struct survey *survey = &parts->survey;
    if (!record_starts_run(line))
        return parts->is_second_reading ? NULL : &parts->monitored;
    if (parts->is_second_reading)
        return &parts->list.items[survey->starts.items[parts->start_count++]->run];
    if (survey->has_several_runs)
        return NULL;
    return parts->list.count ? parts->list.items : add_part(parts);
}

void parts_end_file(void *context)
{
    struct parts *parts = context;
    if (parts->receiver && parts->receiver->analysis)
        analysis_end_file(parts->receiver->analysis);
    parts->receiver = NULL;
    parts->is_in_recording = false;
}

void parts_add_record(void *context, struct record *line)
{
    struct parts *parts = context;
    if (line->type == RECORD_START || !parts->is_in_recording) {
        parts_end_file(parts);
        parts->receiver = choose_receiver(parts, line);
    }
    parts->is_in_recording = line->type != RECORD_END;
    struct part *part = parts->receiver;
    if (part && !part->analysis)
        part->analysis = analysis_new(parts->lists_usage);
    parts->has_failed |= part && !part->analysis;
    if (!part || parts->has_failed)
        return;
    analysis_add(part->analysis, line);
    if (parts->has_charts)
        timeline_add_record(&part->timeline, line);
}

bool parts_need_second_reading(struct parts *parts)
{
    parts->has_failed |= !survey_finish(&parts->survey);
    if (parts->has_failed || !parts->survey.has_several_runs)
        return false;
    clear_list(parts);
    while (!parts->has_failed && parts->list.count < parts->survey.runs.count)
        add_part(parts);
    parts->is_second_reading = true;
    return !parts->has_failed;
}

static void drop_empty_parts(struct parts *parts)
{
    size_t kept = 0;
    for (size_t i = 0; i < parts->list.count; i++) {
        struct part *part = &parts->list.items[i];
        if (part->result->nodes.count || (!kept && i + 1 == parts->list.count))
            parts->list.items[kept++] = *part;
        else
            release_part(part);
    }
    parts->list.count = kept;
}

bool parts_finish(struct parts *parts)
{
    for (size_t i = 0; i < parts->list.count && !parts->has_failed; i++)
        parts->list.items[i].run = &parts->survey.runs.items[i];
    struct part *last = parts->monitored.analysis ? add_part(parts) : NULL;
    if (last) {
        *last = parts->monitored;
        parts->monitored = (struct part){0};
    }
    for (size_t i = 0; i < parts->list.count && !parts->has_failed; i++) {
        struct part *part = &parts->list.items[i];
        part->result = part->analysis ? analysis_finish(part->analysis) : NULL;
        parts->has_failed = !part->result;
        timeline_finish(&part->timeline);
    }
    if (!parts->has_failed)
        drop_empty_parts(parts);
    return !parts->has_failed;
}

void parts_release(struct parts *parts)
{
    clear_list(parts);
    free(parts->list.items);
    release_part(&parts->monitored);
    survey_release(&parts->survey);
}
