#include "formats/charts/parts.h"

#include <stdlib.h>

#include "formats/charts/stack.h"

/* So many marks before any sample are likely to be without one, and would fill the memory. */
static const size_t MOST_EARLY_SUMS = 1 << 16;

static void release_part(struct part *part)
{
    analysis_free(part->analysis);
    timeline_release(&part->timeline);
    *part = (struct part){0};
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

static bool is_monitored(const struct parts *parts, const struct recording *recording)
{
    return parts->is_one_sum || recording->leader->header.kind == RECORDING_STREAM;
}

static struct part *part_of(struct parts *parts, const struct recording *recording)
{
    return is_monitored(parts, recording) ? &parts->monitored : &parts->list.items[recording->run];
}

static void choose_receiver(struct parts *parts, struct part *part)
{
    if (part && !part->analysis)
        part->analysis = analysis_new(parts->lists_usage);
    parts->has_failed |= !part || !part->analysis;
    parts->receiver = parts->has_failed ? NULL : part;
}

/* It saves adding up what will be read again. */
static bool is_plainly_another_run(const struct recording *recording, const struct recording *first)
{
    return recording != first && (!text_equal(recording->launch, first->launch) ||
                                  (recording->header.rank < 0 && recording->header.repetition < 2));
}

void parts_begin_recording(struct parts *parts, const struct recording *recording)
{
    parts->surveyed = recording;
    parts->early_sum_count = 0;
    if (is_monitored(parts, recording)) {
        choose_receiver(parts, &parts->monitored);
        return;
    }
    if (!parts->first_run)
        parts->first_run = recording;
    parts->rereads_runs |= is_plainly_another_run(recording, parts->first_run);
    if (!parts->rereads_runs)
        choose_receiver(parts, parts->list.count ? parts->list.items : add_part(parts));
}

/* Beside regions that have energy, times without any would make each mean power wrong. */
static bool gives_times_only(const struct parts *parts, const struct recording *recording)
{
    return recording_has_only_marks(recording) && !recording->power && !recording->is_copy &&
           !parts->survey.runs.items[recording->run].has_samples;
}

void parts_begin_again(struct parts *parts, const struct recording *recording)
{
    choose_receiver(parts, part_of(parts, recording));
    parts->gives_times_only = gives_times_only(parts, recording);
    part_of(parts, recording)->has_only_marks |= parts->gives_times_only;
}

static void put_off_marks(struct parts *parts, const struct mark_batch *batch)
{
    const struct recording *recording = parts->surveyed;
    if (!recording || !recording_has_only_marks(recording))
        return;
    parts->early_sum_count += batch->bins.count + batch->spans.count;
    if (parts->early_sum_count <= MOST_EARLY_SUMS)
        return;
    parts->rereads_runs = true;
    parts->rereads_monitors |= parts->is_one_sum;
    parts_end_recording(parts);
}

void parts_add_record(void *context, struct record *record)
{
    struct parts *parts = context;
    if (record->type == RECORD_REGIONS)
        put_off_marks(parts, &record->marks);
    if (!parts->receiver)
        return;
    record->header.gives_times_only = parts->gives_times_only;
    analysis_add(parts->receiver->analysis, record);
    if (parts->has_charts)
        timeline_add_record(&parts->receiver->timeline, record);
}

void parts_end_recording(void *context)
{
    struct parts *parts = context;
    if (parts->receiver)
        analysis_end_file(parts->receiver->analysis);
    parts->receiver = NULL;
    parts->surveyed = NULL;
}

void parts_plan_second_reading(struct parts *parts)
{
    parts->has_failed |= !survey_finish(&parts->survey);
    if (parts->has_failed)
        return;
    parts->rereads_runs |= parts->survey.runs.count > 1;
    ARRAY_EACH(struct recording *const, recording, &parts->survey.recordings) {
        if (!(*recording)->power && !gives_times_only(parts, *recording))
            continue;
        /* The first reading took such marks for a run. */
        parts->rereads_runs = true;
        parts->rereads_monitors |= is_monitored(parts, *recording);
    }
    if (parts->rereads_monitors)
        release_part(&parts->monitored);
    if (!parts->rereads_runs || parts->is_one_sum)
        return;
    clear_list(parts);
    while (!parts->has_failed && parts->list.count < parts->survey.runs.count)
        add_part(parts);
}

/* Marks that meet power come with it, and not in their own place. */
bool parts_want_again(const struct parts *parts, const struct recording *recording)
{
    if (parts->has_failed || recording->power ||
        (recording->is_copy && recording_has_only_marks(recording)))
        return false;
    return is_monitored(parts, recording) ? parts->rereads_monitors : parts->rereads_runs;
}

/* That a rank has crashed says enough about its marks. */
static void note_losses(struct parts *parts, const struct recording *marks)
{
    struct analysis *analysis = part_of(parts, marks)->analysis;
    if (marks->note && (marks->has_end || marks->power || gives_times_only(parts, marks)))
        analysis_note_loss(analysis, "%s", marks->note);
    ARRAY_EACH(const char *const, loss, &marks->losses)
        analysis_note_loss(analysis, "%s", *loss);
}

static void drop_empty_parts(struct parts *parts)
{
    size_t kept = 0;
    for (size_t i = 0; i < parts->list.count; i++) {
        struct part *part = &parts->list.items[i];
        if (part->result->nodes.count || part->has_only_marks ||
            (!kept && i + 1 == parts->list.count))
            parts->list.items[kept++] = *part;
        else
            release_part(part);
    }
    parts->list.count = kept;
}

bool parts_finish(struct parts *parts)
{
    ARRAY_EACH(struct recording *const, recording, &parts->survey.recordings) {
        if (!parts->has_failed && recording_has_only_marks(*recording))
            note_losses(parts, *recording);
    }
    for (size_t i = 0; i < parts->list.count && !parts->has_failed; i++)
        parts->list.items[i].run = &parts->survey.runs.items[i];
    struct part *last = parts->monitored.analysis ? add_part(parts) : NULL;
    if (last) {
        *last = parts->monitored;
        parts->monitored = (struct part){0};
    }
    for (size_t i = 0; i < parts->list.count && !parts->has_failed; i++) {
        struct part *part = &parts->list.items[i];
        if (part->analysis)
            analysis_list_regions_by(part->analysis, parts->by);
        part->result = part->analysis ? analysis_finish(part->analysis) : NULL;
        parts->has_failed = !part->result;
        timeline_finish(&part->timeline);
    }
    if (!parts->has_failed)
        drop_empty_parts(parts);
    for (size_t i = 0; i < parts->list.count && !parts->has_failed; i++) {
        struct part *part = &parts->list.items[i];
        stack_make_chart(&part->total_chart, &part->timeline, part->result);
    }
    return !parts->has_failed;
}

void parts_release(struct parts *parts)
{
    clear_list(parts);
    free(parts->list.items);
    release_part(&parts->monitored);
    arena_release(&parts->survey.arena);
}
