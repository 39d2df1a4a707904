/* From the tracks to the runs. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/read/survey.h"

/* The clocks of two nodes may differ by this much. */
static const double CLOCK_ERROR_S = 5;

typedef ARRAY(struct surveyed_track *) tracks;

static int by_time(const void *first, const void *second)
{
    const struct surveyed_track *a = *(struct surveyed_track *const *)first,
                                *b = *(struct surveyed_track *const *)second;
    int order = ORDER_OF(a->from_s, b->from_s);
    return order ? order : ORDER_OF(a->number, b->number);
}

static int compare_launches(const struct surveyed_track *a, const struct surveyed_track *b)
{
    int order = strcmp(a->launch, b->launch);
    return order ? order : ORDER_OF(a->origin_hash, b->origin_hash);
}

static int by_launch(const void *first, const void *second)
{
    int order = compare_launches(*(struct surveyed_track *const *)first,
                                 *(struct surveyed_track *const *)second);
    return order ? order : by_time(first, second);
}

static int by_rank(const void *first, const void *second)
{
    const struct surveyed_track *a = *(struct surveyed_track *const *)first,
                                *b = *(struct surveyed_track *const *)second;
    int order = compare_launches(a, b);
    order = order ? order : ORDER_OF(a->rank, b->rank);
    return order ? order : by_time(first, second);
}

static uint64_t hash_origin(const struct surveyed_track *track)
{
    const char *slash = strrchr(track->file, '/');
    return text_hash(TEXT("%.*s", slash ? (int)(slash - track->file) : 0, track->file)) ^
           track->command_hash;
}

/* Where one rank ran twice at once, time cannot say which of the others it belongs with. */
static void part_simultaneous_launches(tracks *all)
{
    ARRAY_SORT(all, by_rank);
    struct surveyed_track **items = all->items;
    for (size_t first = 0, end; first < all->count; first = end) {
        bool is_simultaneous = false;
        for (end = first + 1; end < all->count && !compare_launches(items[first], items[end]);
             end++)
            is_simultaneous |= items[end]->rank == items[end - 1]->rank &&
                               items[end]->from_s < items[end - 1]->to_s;
        for (size_t i = first; is_simultaneous && i < end; i++)
            items[i]->origin_hash = hash_origin(items[i]);
    }
}

/* The run that is being gathered. Places are those in the sorted tracks. */
struct sweep {
    struct surveyed_track **items;
    size_t first;
    size_t after_pause; /* the latest track that began when all before it had ended */
    double to_s;
    struct index places; /* by rank: the latest, counted from 1 */
};

/* For how long no rank had run when this one began; 0 or less if one did, or nothing tells. */
static double pause_s(const struct sweep *sweep, size_t place)
{
    const struct surveyed_track *track = sweep->items[place], *before = sweep->items[place - 1];
    double apart_s = isinf(track->from_s) ? 0 : track->from_s - sweep->to_s;
    if (text_equal(track->machine, before->machine))
        return apart_s;
    return track->has_dates && before->has_dates ? apart_s - CLOCK_ERROR_S : 0;
}

/* Gives where the rank was last, counted from 1; else 0. */
static size_t note_rank(struct sweep *sweep, struct arena *arena, size_t place)
{
    struct short_text key = short_text("%d", sweep->items[place]->rank);
    size_t *noted = index_find(&sweep->places, key.text);
    if (!noted)
        noted = index_add(&sweep->places, arena, key.text, sizeof *noted);
    if (!noted)
        return 0;
    size_t last = *noted;
    *noted = place + 1;
    return last;
}

/* Gives the place of the first track of the run that this one is of. */
static size_t find_first(struct sweep *sweep, struct arena *arena, size_t place)
{
    const struct surveyed_track *track = sweep->items[place];
    size_t same_rank = note_rank(sweep, arena, place);
    if (!place || track->rank < 0 || compare_launches(track, sweep->items[place - 1]) ||
        pause_s(sweep, place) > track->lateness_s)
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
            sweep.items[i]->run = first;
            sweep.to_s = fmax(sweep.to_s, sweep.items[i]->to_s);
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
        struct surveyed_track *track = all->items[i];
        struct surveyed_run *run = counts[track->run] ? NULL : ARENA_PUSH(arena, &survey->runs);
        if (run) {
            *run = (struct surveyed_run){.job = track->job,
                                         .start_s = track->has_dates ? track->from_s : NAN};
            counts[track->run] = survey->runs.count;
        }
        track->run = counts[track->run] - 1;
    }
}

static void list_file(struct survey *survey, struct surveyed_track *track)
{
    if (track->original)
        track->run = track->original->run;
    struct surveyed_run *run = &survey->runs.items[track->run];
    if (run->files.count && text_equal(run->files.items[run->files.count - 1], track->file))
        return;
    const char **file = ARENA_PUSH(&survey->arena, &run->files);
    if (file)
        *file = track->file;
}

bool survey_finish(struct survey *survey)
{
    struct arena *arena = &survey->arena;
    tracks originals = {0};
    ARRAY_EACH(struct surveyed_track *const, track, &survey->tracks) {
        struct surveyed_track **listed = (*track)->original ? NULL : ARENA_PUSH(arena, &originals);
        if (listed)
            *listed = *track;
    }
    if (arena->failed)
        return false;
    part_simultaneous_launches(&originals);
    sweep_tracks(&originals, arena);
    list_runs(survey, &originals);
    for (size_t i = 0; i < survey->tracks.count && !arena->failed; i++)
        list_file(survey, survey->tracks.items[i]);
    survey->has_several_runs = survey->runs.count > 1;
    return !arena->failed;
}
