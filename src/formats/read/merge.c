#include "formats/read/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"

void merge_store(struct merge *merge, struct recording *recording, const struct record *record)
{
    if (!recording->stored_count++)
        recording->stored_at = merge->store.size_bytes;
    mark_store_add(&merge->store, &record->marks);
}

static uint32_t merged_id(const path_ids *ids, uint32_t id)
{
    return id < ids->count ? ids->items[id] : MARK_ROOT;
}

/* Gives the path its merged ids, and whether it is the first of its name in that place. */
static bool renumber_path(struct merge *merge, path_ids *ids, struct mark_batch *batch,
                          struct mark_path *path)
{
    if (merged_id(ids, path->id) != MARK_ROOT)
        return false;
    while (ids->count <= path->id && ARENA_PUSH(&merge->arena, ids))
        continue;
    path->parent = merged_id(ids, path->parent);
    const char *key =
        arena_format(&batch->arena, "%u %d %s\n%.*s", path->parent, path->kind,
                     path->device ? path->device : "", MARK_LONG_NAME_MAX, path->name);
    if (!key || merge->arena.failed)
        return false;
    uint32_t *id = index_find(&merge->paths, key);
    bool is_new = !id && merge->paths.count + 1 < MARK_ID_LIMIT;
    if (is_new && (id = index_add(&merge->paths, &merge->arena, key, sizeof *id)))
        *id = (uint32_t)merge->paths.count;
    if (!id) {
        batch->faults[MARK_TOO_MANY_NAMES]++;
        return false;
    }
    ids->items[path->id] = *id;
    path->id = *id;
    return is_new;
}

/* The calls are dropped, as only traces show them and the tracks of two files would clash. */
static void renumber(struct merge *merge, path_ids *ids, struct record *record, int64_t shift_ns)
{
    struct mark_batch *batch = &record->marks;
    ARRAY_KEEP(struct mark_path, path, &batch->paths, renumber_path(merge, ids, batch, path));
    batch->events.count = 0;
    mark_sums *lists[] = {&batch->bins, &batch->spans};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        ARRAY_EACH(struct mark_sum, sum, lists[i]) {
            sum->path = merged_id(ids, sum->path);
            sum->from_ns += shift_ns;
        }
    }
    ARRAY_EACH(struct mark_work, done, &batch->work) {
        /* That of an unknown path must not become the whole run's. */
        uint32_t id = merged_id(ids, done->path);
        done->path = done->path && !id ? MARK_ID_LIMIT : id;
    }
    record->text = NULL;
}

static void name_gpus(const struct recording *timeline, struct mark_batch *batch)
{
    ARRAY_EACH(struct mark_path, path, &batch->paths) {
        const struct timeline_gpu *gpu = recording_find_gpu(timeline, path->device);
        path->device = gpu ? gpu->target : path->device;
    }
}

/* A recording of `pipe` has no start, so any record may be the one that begins it. */
static void pass_on(struct merge *merge, struct record *record)
{
    record->header.traced = merge->power ? merge->power->traced.items : NULL;
    record->header.traced_count = merge->power ? merge->power->traced.count : 0;
    excerpt_add(merge->excerpt, record);
}

/* Gives false for a batch that is not due by that time, which is read again when it is. */
static bool pass_batch(struct merge *merge, struct mark_source *source, int64_t until_ns,
                       struct record *record)
{
    int64_t offset = source->offset;
    if (!mark_store_take(&merge->store, &offset, &record->marks)) {
        merge->error = merge->store.file.error;
        return false;
    }
    source->due_ns = max_ns(source->due_ns, mark_batch_range(&record->marks).from_ns);
    if (source->due_ns + source->shift_ns > until_ns)
        return false;
    source->offset = offset;
    source->batches_done++;
    name_gpus(source->recording, &record->marks);
    renumber(merge, &source->ids, record, source->shift_ns);
    /* A bin begins up to its length before the marks in it. */
    struct time_range range = merge->power->samples;
    range = (struct time_range){max_ns(range.from_ns - MARK_BIN_NS, 0), range.to_ns + NS_PER_US};
    mark_batch_clip_sums(&record->marks, range);
    pass_on(merge, record);
    return true;
}

static void pass_batches(struct merge *merge, struct mark_source *source, int64_t until_ns)
{
    bool goes_on = !merge->error;
    while (goes_on && source->batches_done < source->recording->stored_count &&
           source->due_ns + source->shift_ns <= until_ns) {
        struct record record = {RECORD_REGIONS,
                                .header = {.file = merge->power->header.file, .rank = -1}};
        goes_on = pass_batch(merge, source, until_ns, &record);
        mark_batch_clear(&record.marks);
    }
}

/*
 * The wall clock may be set or drift in a long recording, so marks take its offset from the last
 * sample before they begin. From there on they keep their own spacing.
 */
static void pass_due_marks(struct merge *merge, const struct erg_snapshot *sample)
{
    ARRAY_EACH(struct mark_source, source, &merge->sources) {
        bool is_waiting = !source->recording->is_timeline && !source->batches_done &&
                          source->due_ns + source->shift_ns > sample->monotonic_ns;
        if (is_waiting && source->recording->header.uses_wall_clock && sample_has_date(sample))
            source->shift_ns = sample->monotonic_ns - sample->wall_ns;
        pass_batches(merge, source, sample->monotonic_ns);
    }
}

void merge_begin(struct merge *merge, const struct recording *recording)
{
    if (!recording->first_marks)
        return;
    if (!out_file_flush(&merge->store.file)) {
        merge->error = merge->store.file.error;
        return;
    }
    merge->power = recording;
    for (const struct recording *marks = recording->first_marks; marks; marks = marks->next_marks) {
        struct mark_source source = {marks, .offset = marks->stored_at,
                                     .due_ns = marks->marks.from_ns, .shift_ns = marks->shift_ns};
        ARENA_APPEND(&merge->arena, &merge->sources, &source);
    }
    for (uint32_t id = 1; recording->traced.count && id <= MARK_AFTER_TIMELINE; id++)
        index_add(&merge->paths, &merge->arena, TEXT("kept %u", id), sizeof id);
}

void merge_add(struct merge *merge, struct record *record)
{
    if (record->type == RECORD_REGIONS && merge->power && merge->power->traced.count)
        return;
    if (record->type == RECORD_SAMPLE && sample_has_times(record->snapshot))
        pass_due_marks(merge, record->snapshot);
    else if (record->type == RECORD_REGIONS && merge->power)
        renumber(merge, &merge->own_ids, record, 0);
    pass_on(merge, record);
}

void merge_end(struct merge *merge)
{
    if (merge->arena.failed)
        merge->error = -ENOMEM;
    index_release(&merge->paths);
    arena_release(&merge->arena);
    memset(&merge->sources, 0, sizeof merge->sources);
    merge->own_ids = (path_ids){0};
    merge->power = NULL;
}

bool merge_report(struct merge *merge)
{
    if (merge->error == -ENOMEM)
        print_error("%s", strerror(ENOMEM));
    else if (merge->error)
        out_file_finish(&merge->store.file, EXIT_FAILURE);
    return !merge->error;
}

void merge_release(struct merge *merge)
{
    out_file_close(&merge->store.file);
}
