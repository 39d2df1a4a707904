#include "formats/read/timeline/timeline.h"

#include <errno.h>

/* These keep a batch far below the longest line of a recording. */
enum {
    MOST_BATCH_SUMS = 16384,
    MOST_BATCH_PATHS = 256
};
static const int64_t BATCH_NS = NS_PER_S;

bool timeline_refuse(struct reader *reader, const char *format, ...)
{
    char reason[512];
    FORMAT_ARGUMENTS(reason, format);
    if (!reader_failed(reader))
        buffer_format(&reader->error, "'%s' %s", reader->path, reason);
    return false;
}

static bool build(struct reader *reader, struct builder *builder)
{
    bool is_filled = reader->format->fill_timeline(reader, builder);
    if (is_filled)
        builder_finish(builder);
    if (builder->refusal)
        return timeline_refuse(reader, "has %s", builder->refusal);
    if (builder->arena.failed)
        return reader_fail(reader, ENOMEM);
    if (is_filled && !builder->paths.count)
        return timeline_refuse(reader, "is a timeline without any kernel or operator");
    return is_filled;
}

static void start(struct reader *reader, const struct builder *builder)
{
    bool has_rank = builder->rank >= 0 && builder->rank < builder->ranks && builder->ranks > 1 &&
                    builder->ranks <= READER_MOST_RANKS;
    reader->record.header = (struct run_header){.kind = RECORDING_IMPORT,
                                                .host = builder->host,
                                                .imported_from = reader->format->name,
                                                .uses_wall_clock = !builder->uses_boot_clock,
                                                .rank = has_rank ? builder->rank : -1,
                                                .ranks = has_rank ? builder->ranks : 0};
}

static void take_paths(struct timeline_state *state, struct mark_batch *batch)
{
    const mark_paths *paths = &state->builder.paths;
    while (state->next_path < paths->count && batch->paths.count < MOST_BATCH_PATHS &&
           ARENA_APPEND(&batch->arena, &batch->paths, &paths->items[state->next_path]))
        state->next_path++;
}

static int64_t next_start_ns(const mark_sums *sums, size_t next)
{
    return next < sums->count ? sums->items[next].from_ns : INT64_MAX;
}

/* Gives whether any are left. */
static bool take_sums(struct timeline_state *state, struct mark_batch *batch)
{
    const mark_sums *bins = &state->builder.bins, *spans = &state->builder.spans;
    int64_t from_ns =
        min_ns(next_start_ns(bins, state->next_bin), next_start_ns(spans, state->next_span));
    int64_t full_ns = min_ns(next_start_ns(bins, state->next_bin + MOST_BATCH_SUMS),
                             next_start_ns(spans, state->next_span + MOST_BATCH_SUMS));
    int64_t until_ns = min_ns(from_ns + BATCH_NS, full_ns > from_ns ? full_ns : INT64_MAX);
    while (next_start_ns(bins, state->next_bin) < until_ns)
        mark_batch_add_sum(batch, &batch->bins, bins->items[state->next_bin++]);
    mark_batch_take_spans(batch, &state->builder.spans, &state->next_span, until_ns - 1, until_ns);
    return state->next_bin < bins->count || state->next_span < spans->count;
}

/* All paths come first, in as many batches as they need. */
static void take_marks(struct timeline_state *state, struct mark_batch *batch)
{
    for (size_t i = 0; !state->next_path && i < MARK_FAULT_COUNT; i++)
        batch->faults[i] = state->builder.faults[i];
    take_paths(state, batch);
    if (state->next_path == state->builder.paths.count && !take_sums(state, batch))
        state->next_type = RECORD_END;
}

bool timeline_next(struct reader *reader)
{
    struct timeline_state *state = reader->state;
    reader->record.type = state->next_type;
    switch (state->next_type) {
    case RECORD_START:
        state->next_type = RECORD_REGIONS;
        if (!build(reader, &state->builder))
            return false;
        start(reader, &state->builder);
        return true;
    case RECORD_REGIONS:
        take_marks(state, &reader->record.marks);
        return true;
    default:
        state->next_type = RECORD_TYPE_COUNT;
        return reader->record.type == RECORD_END;
    }
}

void timeline_release_state(void *state)
{
    builder_release(&((struct timeline_state *)state)->builder);
}
