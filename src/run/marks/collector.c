#include "run/marks/collector.h"

#include "analysis/analysis.h"
#include "base/os/self.h"

/* A thread may have read the clock this long ago, and not yet have said that its region ended. */
static const int64_t WRITER_DELAY_NS = 20 * NS_PER_MS;

bool collector_is_needed(const struct collector *collector)
{
    return collector->shared && collector->shared->thread_count;
}

static bool is_sound(const struct stored_path *path, uint32_t id)
{
    return path->parent < id && path->kind < MARK_KIND_COUNT &&
           path->name_length <= MARK_NAME_MAX &&
           path->name_offset < NAME_POOL_BYTES - path->name_length;
}

static void add_path(struct collector *collector, uint32_t id, struct stored_path stored)
{
    struct arena *arena = &collector->batch.arena;
    const char *name = arena_format(arena, "%.*s", (int)stored.name_length,
                                    collector->shared->names + stored.name_offset);
    if (collector->takes_gpu_work && !mark_kind_is_gpu_work(stored.kind) &&
        stored.kind != MARK_OVERFLOW) {
        stored.kind = MARK_ANNOTATION;
        stored.target = TARGET_ALL;
    }
    struct mark_path *path = name ? ARENA_PUSH(arena, &collector->batch.paths) : NULL;
    if (path)
        *path = (struct mark_path){id, stored.parent, stored.kind, name,
                                   mark_name_target(arena, stored.target)};
    collector->is_path_told[id] = true;
}

/* Tells of the path and its ancestors, outermost first. Gives false for one that cannot be. */
static bool tell_path(struct collector *collector, uint32_t id)
{
    if (id == MARK_ROOT || id >= MARK_PATH_LIMIT)
        return false;
    while (!collector->is_path_told[id]) {
        uint32_t outer = id;
        struct stored_path stored = collector->shared->paths[outer];
        while (is_sound(&stored, outer) && stored.parent &&
               !collector->is_path_told[stored.parent]) {
            outer = stored.parent;
            stored = collector->shared->paths[outer];
        }
        if (!is_sound(&stored, outer))
            return false;
        add_path(collector, outer, stored);
    }
    return true;
}

static void add_sum(struct collector *collector, mark_sums *sums, struct mark_sum sum)
{
    if ((sum.length_ns || sum.calls) && tell_path(collector, sum.path))
        mark_batch_add_sum(&collector->batch, sums, sum);
}

/* The start of a span may have been told already, while its region was open. */
static void add_span(struct collector *collector, size_t track, struct mark_sum span)
{
    int64_t *told_ns = &collector->told_until_ns[track];
    int64_t to_ns = span.from_ns + span.length_ns;
    span.from_ns = max_ns(span.from_ns, *told_ns);
    *told_ns = max_ns(span.from_ns, to_ns);
    span.length_ns = *told_ns - span.from_ns;
    add_sum(collector, &collector->batch.spans, span);
}

static void add_event(struct collector *collector, size_t track, struct mark_sum call)
{
    if (call.calls < MARK_DEPTH_LIMIT && tell_path(collector, call.path))
        mark_batch_add_event(&collector->batch,
                             (struct mark_event){call.from_ns, call.length_ns, call.path,
                                                 (uint16_t)track, (uint16_t)call.calls});
}

static void add_work(struct collector *collector, size_t track, struct mark_sum work)
{
    if (!tell_path(collector, work.path))
        return;
    if (work.calls)
        add_event(collector, track,
                  (struct mark_sum){work.from_ns, work.length_ns, work.path, .calls = 0});
    work.calls = 1;
    /* A short call joins the others of its path and millisecond, so that recordings stay small. */
    if (work.from_ns % MARK_BIN_NS + work.length_ns < MARK_BIN_NS)
        mark_batch_add_to_bin(&collector->batch, &collector->last_bins[work.path], work, 1);
    else
        mark_batch_add_sum(&collector->batch, &collector->batch.spans, work);
}

/* What the host does runs ahead of the GPU, so its time would take energy from the kernels. */
static void hold_calls(struct collector *collector, enum entry_type type, struct mark_sum sum)
{
    if ((type == ENTRY_BIN || type == ENTRY_SPAN) && sum.path < MARK_PATH_LIMIT)
        collector->held_calls[sum.path] += sum.calls;
}

static void release_calls(struct collector *collector, int64_t at_ns)
{
    for (uint32_t id = 0; collector->takes_gpu_work && id < MARK_PATH_LIMIT; id++) {
        if (!collector->held_calls[id] || !collector->is_path_told[id])
            continue;
        add_sum(collector, &collector->batch.spans,
                (struct mark_sum){at_ns, 0, id, .calls = collector->held_calls[id]});
        collector->held_calls[id] = 0;
    }
}

static void add(struct collector *collector, size_t track, enum entry_type type,
                struct mark_sum sum)
{
    int64_t latest_ns = collector->end_ns ? collector->end_ns : ns_of(LATEST_MONOTONIC_S);
    if (sum.from_ns <= 0 || sum.from_ns > latest_ns || sum.length_ns < 0)
        return;
    sum.length_ns = min_ns(sum.length_ns, latest_ns - sum.from_ns);
    sum.pid = collector->pids[track];
    if (type == ENTRY_WORK)
        add_work(collector, track, sum);
    else if (collector->takes_gpu_work)
        hold_calls(collector, type, sum);
    else if (type == ENTRY_BIN)
        add_sum(collector, &collector->batch.bins, sum);
    else if (type == ENTRY_SPAN)
        add_span(collector, track, sum);
    else
        add_event(collector, track, sum);
}

static void unpack_bin(struct mark_sum *bin)
{
    int64_t moment = bin->length_ns >> BIN_LENGTH_BITS;
    bin->length_ns &= (1 << BIN_LENGTH_BITS) - 1;
    if (!bin->length_ns)
        return;
    int64_t offset_us = (moment / (2 * bin->length_ns) + NS_PER_US / 2) / NS_PER_US;
    bin->mean_offset_us = (int)min_ns(max_ns(offset_us, 1), MARK_BIN_NS / NS_PER_US - 1);
}

static void take_entries(struct collector *collector, size_t track, uint32_t end)
{
    struct thread_buffer *thread = &collector->shared->threads[track];
    for (uint32_t at = PEEK(thread->collected); at != end && end - at <= RING_ENTRIES; at++) {
        const struct entry *entry = mark_entry(collector->shared, thread, at);
        enum entry_type type = PEEK(entry->type);
        struct mark_sum sum = {PEEK(entry->from_ns), PEEK(entry->length_ns), PEEK(entry->path),
                               .calls = PEEK(entry->count)};
        if (type == ENTRY_BIN)
            unpack_bin(&sum);
        if (type == ENTRY_PROCESS)
            collector->pids[track] = sum.calls <= INT32_MAX ? (int)sum.calls : 0;
        else
            add(collector, track, type, sum);
    }
    thread->collected = end;
}

/* Read it before the records, which then hold whatever has ended it since. */
static struct mark_sum find_open_piece(const struct thread_buffer *thread, int64_t until_ns)
{
    struct mark_sum piece = {.path = thread->top_path};
    const struct foreign_note *note = &thread->notes[thread->notes_taken % NOTE_SLOTS];
    if (note->tag)
        until_ns = min_ns(note->at_ns, until_ns);
    piece.from_ns = max_ns(thread->since_ns, 0);
    piece.length_ns = max_ns(until_ns, piece.from_ns) - piece.from_ns;
    return piece;
}

static uint32_t count_foreign_ends(const struct thread_buffer *thread)
{
    uint32_t count = 0;
    for (size_t i = 0; i < NOTE_SLOTS; i++)
        count += thread->notes[i].tag && !thread->notes[i].resumes;
    return count;
}

static void end_frames(struct collector *collector, size_t track, int64_t end_ns)
{
    const struct thread_buffer *thread = &collector->shared->threads[track];
    uint32_t depth = thread->depth;
    if (depth > MARK_DEPTH_LIMIT)
        return;
    uint32_t ended_count = count_foreign_ends(thread);
    collector->batch.faults[MARK_NEVER_ENDED] += depth > ended_count ? depth - ended_count : 0;
    while (collector->shared->keeps_events && depth--) {
        int64_t from_ns = max_ns(PEEK(thread->frames[depth].from_ns), 0);
        add(collector, track, ENTRY_EVENT,
            (struct mark_sum){from_ns, end_ns - from_ns, PEEK(thread->frames[depth].path),
                              .calls = depth});
    }
}

/* For a thread buffer whose owner will not publish the rest. */
static void take_all(struct collector *collector, size_t track, int64_t end_ns)
{
    const struct thread_buffer *thread = &collector->shared->threads[track];
    struct mark_sum piece = find_open_piece(thread, end_ns);
    piece.calls = thread->top_calls;
    take_entries(collector, track, thread->written);
    add(collector, track, ENTRY_SPAN, piece);
    end_frames(collector, track, piece.from_ns + piece.length_ns);
}

static void free_thread_buffer(struct thread_buffer *thread)
{
    thread->published = thread->written;
    thread->top_path = thread->depth = thread->notes_posted = thread->notes_taken = 0;
    for (size_t i = 0; i < NOTE_SLOTS; i++)
        thread->notes[i].tag = 0;
    thread->owner = 0;
}

static void gather_thread_buffer(struct collector *collector, size_t track, int64_t now_ns)
{
    struct thread_buffer *thread = &collector->shared->threads[track];
    uint64_t owner = thread->owner;
    if (owner && self_knows_gone((int)(owner >> 32)) && thread->owner == owner) {
        take_all(collector, track, collector->told_until_ns[track]);
        free_thread_buffer(thread);
        return;
    }
    struct mark_sum piece = find_open_piece(thread, now_ns - WRITER_DELAY_NS);
    take_entries(collector, track, thread->published);
    if (piece.path && piece.length_ns)
        add(collector, track, ENTRY_SPAN, piece);
}

static size_t track_count(const struct collector *collector)
{
    uint32_t count = collector->shared->thread_count;
    return count < shared_marks_track_limit() ? count : shared_marks_track_limit();
}

static void gather_notes(struct collector *collector)
{
    for (size_t i = 0; i < MARK_FAULT_COUNT; i++) {
        uint64_t count = collector->shared->faults[i];
        collector->batch.faults[i] += count - collector->told_faults[i];
        collector->told_faults[i] = count;
    }
    unsigned timing = collector->shared->timing;
    if (collector->takes_gpu_work)
        timing &= 1U << MARK_FENCED_KERNELS;
    collector->batch.timing |= timing & ~collector->told_timing;
    collector->told_timing |= timing;
}

void collector_gather(struct collector *collector, int64_t now_ns)
{
    for (size_t track = 0; track < track_count(collector); track++)
        gather_thread_buffer(collector, track, now_ns);
    release_calls(collector, now_ns - WRITER_DELAY_NS);
    gather_notes(collector);
}

/* Beside kernels a region is told only once it has launched one, so its work waits until then. */
static void gather_unit(struct collector *collector, uint32_t id, int64_t at_ns)
{
    struct shared_marks *shared = collector->shared;
    struct stored_path unit = shared->paths[id];
    if (unit.target != TARGET_WORK || !is_sound(&unit, id) ||
        (unit.parent && collector->takes_gpu_work && !collector->is_path_told[unit.parent]))
        return;
    struct short_text name =
        short_text("%.*s", (int)unit.name_length, shared->names + unit.name_offset);
    struct work_amount work = {name.text, atomic_exchange(&shared->work_amounts[id], 0)};
    if (work_is_sound(work) && (!unit.parent || tell_path(collector, unit.parent)))
        mark_batch_add_work(&collector->batch, (struct mark_work){at_ns, unit.parent, work});
}

void collector_gather_work(struct collector *collector, int64_t at_ns)
{
    uint32_t count = collector->shared->path_count;
    for (uint32_t id = 1; id < count && id < MARK_PATH_LIMIT; id++) {
        if (PEEK(collector->shared->work_amounts[id]) > 0)
            gather_unit(collector, id, at_ns);
    }
}

void collector_finish(struct collector *collector, int64_t end_ns)
{
    collector->end_ns = end_ns;
    for (size_t track = 0; track < track_count(collector); track++)
        take_all(collector, track, end_ns);
    release_calls(collector, end_ns - NS_PER_US);
    collector_gather_work(collector, end_ns - NS_PER_US);
    gather_notes(collector);
}

void collector_take_gpu_work(struct collector *collector)
{
    collector->takes_gpu_work = true;
    collector->shared->takes_gpu_work = true;
}

void collector_note_missing_gpu_work(const struct collector *collector, struct analysis *analysis)
{
    const struct shared_marks *shared = collector->shared;
    const _Atomic uint32_t *counts = shared->gpu_work_stages;
    if (!collector->takes_gpu_work)
        return;
    for (size_t i = 0; i < shared->gpu_work_loss_count && i < GPU_WORK_LOSS_SLOTS; i++)
        analysis_note_loss(analysis, "%.*s", GPU_WORK_LOSS_BYTES, shared->gpu_work_losses[i]);
    if (!counts[GPU_WORK_LOADED])
        analysis_note_loss(analysis, "any kernels, as no process started NVIDIA's CUDA with the "
                                     "CUDA_INJECTION64_PATH that 'run' set");
    else if (!counts[GPU_WORK_LAUNCHED] && !shared->gpu_work_loss_count)
        analysis_note_loss(analysis, "any kernels, as CUPTI saw the command launch none");
    if (counts[GPU_WORK_LAUNCHED] > counts[GPU_WORK_FINISHED])
        analysis_note_loss(analysis, "any last kernels of a process that was killed, left by "
                                     "_exit() or outlived the command");
}
