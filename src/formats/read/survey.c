#include "formats/read/survey.h"

#include <inttypes.h>
#include <stdlib.h>

/* A sample reads its two clocks one after the other, so only a larger change is a step. */
static const int64_t CLOCK_STEP_NS = NS_PER_S;
static const int64_t CLOCK_SETTING_NS = 5 * NS_PER_MS;
static const size_t MOST_CLOCK_SETTINGS = 4096;
static const size_t MOST_TIMELINE_GPUS = 1024;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return hash * 1000003 + value;
}

static void describe(struct recording *recording, struct arena *arena,
                     const struct run_header *header)
{
    struct run_header *own = &recording->header;
    *own = *header;
    own->file = arena_copy(arena, or_empty(header->file));
    own->host = arena_copy(arena, header->host);
    own->boot_id = arena_copy(arena, header->boot_id);
    own->job = arena_copy(arena, or_empty(header->job));
    own->launch = arena_copy(arena, or_empty(header->launch));
    own->imported_from = NULL;
    own->command = NULL;
    own->word_count = 0;
    recording->launch = arena_format(arena, "%d %d %d %s\n%s", own->is_simulated, own->rank < 0,
                                     own->ranks, or_empty(own->job), or_empty(own->launch));
    recording->command_hash = (uint64_t)header->pid;
    /* A trace that names no program has the name of its folder, which differs between copies. */
    for (size_t i = 0; i < header->word_count && !header->imported_from; i++)
        recording->command_hash = mix(recording->command_hash, text_hash(header->command[i]));
}

struct recording *survey_begin(struct survey *survey, const struct record *record)
{
    struct recording *recording = arena_alloc(&survey->arena, sizeof *recording);
    if (!recording || !ARENA_APPEND(&survey->arena, &survey->recordings, &recording))
        return NULL;
    recording->leader = recording;
    describe(recording, &survey->arena, &record->header);
    return survey->arena.failed ? NULL : recording;
}

static void add_date(struct recording *recording, const struct erg_snapshot *sample)
{
    int64_t booted_ns = sample->wall_ns - sample->monotonic_ns;
    if (!recording_has_samples(recording))
        recording->dates =
            (struct time_range){booted_ns + recording->samples.from_ns, sample->wall_ns};
    else if (!recording->dates.to_ns)
        return;
    else if (booted_ns < recording->booted_ns - CLOCK_STEP_NS)
        recording->repeats_dates = true;
    recording->booted_ns = booted_ns;
    recording->dates.to_ns = max_ns(recording->dates.to_ns, sample->wall_ns);
}

static void add_clock_setting(struct arena *arena, struct recording *recording, int64_t wall_ns)
{
    size_t count = recording->clock_settings.count;
    if (count == MOST_CLOCK_SETTINGS ||
        (count && llabs(recording->clock_settings.items[count - 1].booted_ns -
                        recording->booted_ns) < CLOCK_SETTING_NS))
        return;
    ARENA_APPEND(arena, &recording->clock_settings,
                 &(struct clock_setting){wall_ns, recording->booted_ns});
}

static void add_sample(struct survey *survey, struct recording *recording,
                       const struct erg_snapshot *sample)
{
    struct run_header *header = &recording->header;
    if (!recording_has_samples(recording)) {
        recording->began_ns = max_ns(sample->monotonic_ns - sample->elapsed_ns, 0);
        recording->samples.from_ns = recording_start_ns(header, sample);
        if (!header->host)
            header->host = arena_copy(&survey->arena, values_text(&sample->values, METRIC_HOST));
    }
    if (sample_has_date(sample)) {
        add_date(recording, sample);
        add_clock_setting(&survey->arena, recording, sample->wall_ns - sample->interval_ns);
    }
    survey_add_gpus(&survey->arena, recording, sample);
    recording->samples.to_ns = max_ns(recording->samples.to_ns, sample->monotonic_ns);
}

const struct timeline_gpu *recording_find_gpu(const struct recording *timeline, const char *text)
{
    return ARRAY_FIND(&timeline->timeline_gpus, &text, order_texts);
}

static void add_timeline_path(struct arena *arena, struct recording *recording,
                              const struct mark_path *path)
{
    struct gpu_label label;
    recording->is_timeline |= mark_kind_launches(path->kind) || mark_kind_is_gpu_work(path->kind);
    if (!gpu_label_read(path->device, &label) || recording_find_gpu(recording, path->device) ||
        recording->timeline_gpus.count == MOST_TIMELINE_GPUS)
        return;
    label.identity = arena_copy(arena, label.identity);
    struct timeline_gpu gpu = {arena_copy(arena, path->device), label, .target = MARK_ON_SOME_GPU};
    ARENA_APPEND(arena, &recording->timeline_gpus, &gpu);
}

static void add_marks(struct survey *survey, struct recording *recording,
                      const struct mark_batch *batch)
{
    for (size_t i = 0; recording->header.kind == RECORDING_IMPORT && i < batch->paths.count; i++) {
        add_timeline_path(&survey->arena, recording, &batch->paths.items[i]);
        survey_add_kernel_path(&survey->arena, recording, &batch->paths.items[i]);
    }
    struct time_range range = mark_batch_range(batch);
    recording->marks = time_range_join(recording->marks, range);
    if (recording->kernel_gpus.count)
        survey_add_busy_time(&survey->arena, recording, batch);
    uint64_t hash = mix(recording->marks_hash, batch->bins.count + batch->spans.count);
    ARRAY_EACH(const struct mark_path, path, &batch->paths)
        hash = mix(hash, text_hash(path->name));
    recording->marks_hash = mix(mix(hash, (uint64_t)range.from_ns), (uint64_t)range.to_ns);
}

void survey_add(struct survey *survey, struct recording *recording, const struct record *record)
{
    if (record->type == RECORD_SAMPLE && sample_has_times(record->snapshot))
        add_sample(survey, recording, record->snapshot);
    if (record->type == RECORD_REGIONS)
        add_marks(survey, recording, &record->marks);
    recording->has_end = record->type == RECORD_END;
    ARRAY_EACH(const char *const, loss, &record->losses)
        text_list_add(&recording->losses, &survey->arena, *loss);
}

bool recordings_are_alike(const struct recording *a, const struct recording *b)
{
    return a->header.rank == b->header.rank && a->command_hash == b->command_hash &&
           text_equal(a->launch, b->launch);
}

/* A part of a run goes with the whole, but the parts of a stream are recordings of their own. */
static struct short_text identify(const struct recording *recording)
{
    const struct run_header *header = &recording->header;
    uint64_t content = (uint64_t)recording->began_ns;
    if (recording_has_only_marks(recording))
        content = recording->marks_hash;
    else if (header->kind == RECORDING_STREAM)
        content = mix((uint64_t)recording->samples.from_ns, (uint64_t)recording->samples.to_ns);
    return short_text("%d %d %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64,
                      header->kind, header->rank, text_hash(recording->launch),
                      text_hash(or_empty(header->host)), text_hash(or_empty(header->boot_id)),
                      recording->command_hash, content);
}

static void find_copies(struct survey *survey)
{
    struct index originals = {0};
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        struct recording *recording = *each;
        if (!recording_has_samples(recording) && !recording_has_only_marks(recording))
            continue;
        struct recording **original = index_get(
            &originals, &survey->arena, identify(recording).text, sizeof(struct recording *));
        if (!original)
            break;
        recording->is_copy = *original;
        if (!*original)
            *original = recording;
        recording->leader = *original;
    }
    index_release(&originals);
}

void survey_find_power(struct survey *survey)
{
    if (!survey->arena.failed)
        find_copies(survey);
    if (!survey->arena.failed)
        survey_match_marks(survey);
    if (!survey->arena.failed)
        survey_find_timelines_power(survey);
}

bool survey_finish(struct survey *survey)
{
    if (!survey->arena.failed)
        survey_join_timelines(survey);
    if (!survey->arena.failed)
        survey_find_runs(survey);
    return !survey->arena.failed;
}
