/* Groups the recordings of commands into runs. */
#include <math.h>
#include <string.h>

#include "formats/read/survey.h"

/* The clocks of two nodes may differ by this much. */
static const double CLOCK_ERROR_S = 5;
/* The less a rank says of its launch, the more its time has to show that it is no stale one. */
static const double LATENESS_IN_LAUNCH_S = 600;
static const double LATENESS_IN_JOB_S = 30;
static const double LATENESS_S = 1;

/* What one process of ergtop recorded: a rank or a lone command, with its repetitions. */
struct track {
    struct recording *first;
    size_t number;
    uint64_t origin_hash; /* of its folder and command, where nothing else tells launches apart */
    double from_s;        /* infinite without samples */
    double to_s;
    int64_t start_ns; /* since 1970; 0 without dates */
    size_t run;
};

typedef ARRAY(struct track) tracks;

static bool is_same_machine(const struct run_header *a, const struct run_header *b)
{
    return text_equal(a->host, b->host) && text_equal(a->boot_id, b->boot_id);
}

static bool repeats(const struct recording *recording, const struct recording *before)
{
    return before && before->header.repetition &&
           recording->header.repetition > before->header.repetition &&
           recordings_are_alike(recording, before) &&
           is_same_machine(&recording->header, &before->header);
}

/* The time is that of the wall clock where there is one, and begins when monitoring did. */
static void extend(struct track *track, const struct recording *recording)
{
    struct time_range range = recording->dates.to_ns ? recording->dates : recording->samples;
    range.from_ns -= recording->samples.from_ns - recording->began_ns;
    if (isinf(track->from_s)) {
        track->from_s = seconds_of(range.from_ns);
        track->start_ns = recording->dates.to_ns ? range.from_ns : 0;
    }
    track->to_s = fmax(track->to_s, seconds_of(range.to_ns));
}

/* A copy or a repetition takes the leader of the recording that it follows. */
static void list_tracks(struct survey *survey, tracks *all)
{
    const struct recording *before = NULL;
    ARRAY_EACH(struct recording *const, each, &survey->recordings) {
        struct recording *recording = *each;
        if (recording->header.kind == RECORDING_STREAM || recording->power ||
            recording->leader->power)
            continue;
        if (recording->is_copy) {
            recording->leader = recording->leader->leader;
        } else if (repeats(recording, before)) {
            recording->leader = before->leader;
        } else {
            struct track *track = ARENA_PUSH(&survey->arena, all);
            if (!track)
                return;
            recording->run = all->count - 1;
            *track = (struct track){recording, all->count, .from_s = INFINITY, .to_s = -INFINITY};
        }
        if (recording_has_samples(recording) && !recording->is_copy && all->items)
            extend(&all->items[recording->leader->run], recording);
        before = recording;
    }
}

static int by_time(const void *first, const void *second)
{
    const struct track *a = first, *b = second;
    int order = ORDER_OF(a->from_s, b->from_s);
    return order ? order : ORDER_OF(a->number, b->number);
}

static int compare_launches(const struct track *a, const struct track *b)
{
    int order = strcmp(a->first->launch, b->first->launch);
    return order ? order : ORDER_OF(a->origin_hash, b->origin_hash);
}

static int by_launch(const void *first, const void *second)
{
    int order = compare_launches(first, second);
    return order ? order : by_time(first, second);
}

static int rank_of(const struct track *track)
{
    return track->first->header.rank;
}

static int by_rank(const void *first, const void *second)
{
    int order = compare_launches(first, second);
    if (!order)
        order = ORDER_OF(rank_of(first), rank_of(second));
    return order ? order : by_time(first, second);
}

static uint64_t hash_origin(const struct recording *recording)
{
    const char *file = recording->header.file, *slash = strrchr(file, '/');
    return text_hash(TEXT("%.*s", slash ? (int)(slash - file) : 0, file)) ^ recording->command_hash;
}

/* Where one rank ran twice at once, time cannot say which of the others it belongs with. */
static void part_simultaneous_launches(tracks *all)
{
    ARRAY_SORT(all, by_rank);
    struct track *items = all->items;
    for (size_t first = 0, end; first < all->count; first = end) {
        bool is_simultaneous = false;
        for (end = first + 1; end < all->count && !compare_launches(&items[first], &items[end]);
             end++)
            is_simultaneous |= rank_of(&items[end]) == rank_of(&items[end - 1]) &&
                               items[end].from_s < items[end - 1].to_s;
        for (size_t i = first; is_simultaneous && i < end; i++)
            items[i].origin_hash = hash_origin(items[i].first);
    }
}

/* The run that is being gathered. Places are those in the sorted tracks. */
struct sweep {
    struct track *items;
    size_t first;
    size_t after_pause; /* the latest track that began when all before it had ended */
    double to_s;
    struct index places; /* by rank: the latest, counted from 1 */
};

/* For how long no rank had run when this one began; 0 or less if one did, or nothing tells. */
static double pause_s(const struct sweep *sweep, size_t place)
{
    const struct track *track = &sweep->items[place], *before = track - 1;
    double apart_s = isinf(track->from_s) ? 0 : track->from_s - sweep->to_s;
    if (is_same_machine(&track->first->header, &before->first->header))
        return apart_s;
    return track->start_ns && before->start_ns ? apart_s - CLOCK_ERROR_S : 0;
}

/* Gives where the rank was last, counted from 1; else 0. */
static size_t note_rank(struct sweep *sweep, struct arena *arena, size_t place)
{
    struct short_text key = short_text("%d", rank_of(&sweep->items[place]));
    size_t *noted = index_get(&sweep->places, arena, key.text, sizeof *noted);
    if (!noted)
        return 0;
    size_t last = *noted;
    *noted = place + 1;
    return last;
}

/* How long after the other ranks have ended a rank may yet begin. */
static double lateness_s(const struct run_header *header)
{
    if (*header->launch)
        return LATENESS_IN_LAUNCH_S;
    return *header->job ? LATENESS_IN_JOB_S : LATENESS_S;
}

/* Gives the place of the first track of the run that this one is of. */
static size_t find_first(struct sweep *sweep, struct arena *arena, size_t place)
{
    const struct track *track = &sweep->items[place];
    size_t same_rank = note_rank(sweep, arena, place);
    if (!place || rank_of(track) < 0 || compare_launches(track, track - 1) ||
        pause_s(sweep, place) > lateness_s(&track->first->header))
        return place;
    if (pause_s(sweep, place) > 0)
        sweep->after_pause = place;
    if (same_rank <= sweep->first)
        return sweep->first;
    /* A rank comes again, so those that had passed for latecomers began the next launch. */
    return sweep->after_pause >= same_rank ? sweep->after_pause : place;
}

/* Numbers each run by the place of its first track. */
static void sweep_tracks(tracks *all, struct arena *arena)
{
    ARRAY_SORT(all, by_launch);
    struct sweep sweep = {.items = all->items, .to_s = -INFINITY};
    for (size_t place = 0; place < all->count; place++) {
        size_t first = find_first(&sweep, arena, place);
        bool is_new = first != sweep.first;
        sweep.first = first;
        sweep.to_s = is_new ? -INFINITY : sweep.to_s;
        for (size_t i = is_new ? first : place; i <= place; i++) {
            sweep.items[i].run = first;
            sweep.to_s = fmax(sweep.to_s, sweep.items[i].to_s);
        }
    }
    index_release(&sweep.places);
}

/* Numbers the runs anew, in the order of their starts. */
static void list_runs(struct survey *survey, tracks *all)
{
    struct arena *arena = &survey->arena;
    size_t *counts = arena_alloc(arena, (all->count + 1) * sizeof *counts);
    ARRAY_SORT(all, by_time);
    for (size_t i = 0; i < all->count && !arena->failed; i++) {
        const struct track *track = &all->items[i];
        struct surveyed_run *run = counts[track->run] ? NULL : ARENA_PUSH(arena, &survey->runs);
        if (run) {
            *run = (struct surveyed_run){track->first->header.job, track->first->header.launch,
                                         track->start_ns, .has_samples = !isinf(track->from_s)};
            counts[track->run] = survey->runs.count;
        }
        track->first->run = counts[track->run] - 1;
    }
}

static void list_file(struct survey *survey, struct recording *recording)
{
    while (recording->leader != recording->leader->leader)
        recording->leader = recording->leader->leader;
    if (recording->leader->header.kind == RECORDING_STREAM)
        return;
    recording->run = recording->leader->run;
    text_list *files = &survey->runs.items[recording->run].files;
    if (!files->count || !text_equal(files->items[files->count - 1], recording->header.file))
        ARENA_APPEND(&survey->arena, files, &recording->header.file);
}

void survey_find_runs(struct survey *survey)
{
    tracks all = {0};
    list_tracks(survey, &all);
    part_simultaneous_launches(&all);
    sweep_tracks(&all, &survey->arena);
    list_runs(survey, &all);
    for (size_t i = 0; i < survey->recordings.count && !survey->arena.failed; i++)
        list_file(survey, survey->recordings.items[i]);
}
