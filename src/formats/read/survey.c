#include "formats/read/survey.h"

#include <inttypes.h>
#include <math.h>

#include "base/calendar.h"
#include "base/text.h"

/* The less a rank says of its launch, the more its time has to show that it is no stale one. */
static const double LATENESS_IN_LAUNCH_S = 600;
static const double LATENESS_IN_JOB_S = 30;
static const double LATENESS_S = 1;

bool record_starts_run(const struct record *line)
{
    return line->type == RECORD_START && line->header.kind != RECORDING_STREAM;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static double find_lateness_s(const struct record *start)
{
    if (*or_empty(start->header.launch))
        return LATENESS_IN_LAUNCH_S;
    return *or_empty(start->header.job) ? LATENESS_IN_JOB_S : LATENESS_S;
}

static struct surveyed_track describe(struct arena *arena, const struct record *start)
{
    const struct run_header *header = &start->header;
    struct surveyed_track track = {
        .launch =
            arena_format(arena, "%d %d %d %s\n%s", header->is_simulated, header->rank < 0,
                         header->ranks, or_empty(header->job), or_empty(start->header.launch)),
        .job = arena_copy(arena, or_empty(header->job)),
        .machine = arena_format(arena, "%s\n%s", or_empty(header->host), or_empty(header->boot_id)),
        .file = arena_copy(arena, or_empty(header->file)),
        .command_hash = (uint64_t)header->pid,
        .rank = header->rank,
        .repetition = header->repetition,
        .lateness_s = find_lateness_s(start),
        .from_s = INFINITY,
        .to_s = -INFINITY};
    /* A trace that names no program has the name of its folder, which differs between copies. */
    for (size_t i = 0; i < header->word_count && !header->imported_from; i++)
        track.command_hash = track.command_hash * 31 + text_hash(header->command[i]);
    return track;
}

static bool repeats(const struct surveyed_track *track, const struct surveyed_track *before)
{
    return before->repetition && track->repetition > before->repetition &&
           track->rank == before->rank && track->command_hash == before->command_hash &&
           text_equal(track->launch, before->launch) && text_equal(track->machine, before->machine);
}

static struct surveyed_track *latest_track(const struct survey *survey)
{
    return survey->tracks.count ? survey->tracks.items[survey->tracks.count - 1] : NULL;
}

static void add_start(struct survey *survey, const struct record *line)
{
    struct arena *arena = &survey->arena;
    struct surveyed_track found = describe(arena, line), *track = latest_track(survey);
    if (!track || !repeats(&found, track)) {
        track = arena_alloc(arena, sizeof *track);
        struct surveyed_track **listed = track ? ARENA_PUSH(arena, &survey->tracks) : NULL;
        if (!listed)
            return;
        *track = found;
        track->number = survey->tracks.count;
        *listed = track;
    }
    track->repetition = found.repetition;
    struct surveyed_track **start = ARENA_PUSH(arena, &survey->starts);
    if (start)
        *start = track;
}

static void find_original(struct survey *survey, struct surveyed_track *track, double began_s)
{
    struct short_text key =
        short_text("%" PRIx64 " %" PRIx64 " %" PRIx64 " %d %.0f", text_hash(track->launch),
                   text_hash(track->machine), track->command_hash, track->rank, began_s * 1e6);
    const struct surveyed_track **original = index_find(&survey->originals, key.text);
    if (original) {
        track->original = *original;
        return;
    }
    original =
        index_add(&survey->originals, &survey->arena, key.text, sizeof(struct surveyed_track *));
    if (original)
        *original = track;
    const struct surveyed_track *first = survey->tracks.items[0];
    survey->has_several_runs |=
        track != first && (track->rank < 0 || !text_equal(track->launch, first->launch));
}

static void add_sample(struct survey *survey, struct surveyed_track *track,
                       const struct erg_values *sample)
{
    double monotonic_s = values_number(sample, METRIC_MONOTONIC);
    double elapsed_s = values_number(sample, METRIC_ELAPSED);
    double wall_s = calendar_parse_s(values_text(sample, METRIC_TIME));
    if (!(monotonic_s < LATEST_MONOTONIC_S) || !isfinite(elapsed_s))
        return;
    if (isinf(track->from_s)) {
        track->has_dates = wall_s > 0 && wall_s < LATEST_MONOTONIC_S;
        track->from_s = (track->has_dates ? wall_s : monotonic_s) - fmin(elapsed_s, monotonic_s);
        find_original(survey, track, monotonic_s - elapsed_s);
    }
    track->to_s = fmax(track->to_s, track->has_dates ? wall_s : monotonic_s);
}

bool survey_add_record(struct survey *survey, const struct record *line)
{
    if (line->type == RECORD_START)
        survey->is_in_run = record_starts_run(line);
    if (!survey->is_in_run)
        return false;
    if (line->type == RECORD_START)
        add_start(survey, line);
    else if (line->type == RECORD_SAMPLE && !survey->arena.failed)
        add_sample(survey, latest_track(survey), &line->snapshot->values);
    survey->is_in_run = line->type != RECORD_END;
    return true;
}

void survey_end_file(struct survey *survey)
{
    survey->is_in_run = false;
}

void survey_release(struct survey *survey)
{
    index_release(&survey->originals);
    arena_release(&survey->arena);
}
