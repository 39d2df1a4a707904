#include "run/marks/thread_buffer.h"

#include <string.h>

#include "base/os/clock.h"

/* These keep the code that runs for every kernel short, and in one piece. */
#define EVERY_KERNEL __attribute__((always_inline)) static inline
#define RARE __attribute__((noinline))

/* Single events leave a quarter of the ring to the sums. */
enum {
    EVENT_ROOM = RING_ENTRIES / 4 * 3
};

static void append(struct shared_marks *shared, struct thread_buffer *thread, enum entry_type type,
                   struct mark_sum sum)
{
    uint32_t position = PEEK(thread->written);
    uint32_t used = position - atomic_load_explicit(&thread->collected, memory_order_acquire);
    if (used >= (type == ENTRY_EVENT ? EVENT_ROOM : RING_ENTRIES)) {
        count_fault(shared, type == ENTRY_EVENT ? MARK_LOST_EVENTS : MARK_LOST_SUMS, 1);
        return;
    }
    struct entry *entry = mark_entry(shared, thread, position);
    POKE(entry->from_ns, sum.from_ns);
    POKE(entry->length_ns, sum.length_ns);
    POKE(entry->count, sum.calls);
    POKE(entry->path, (uint16_t)sum.path);
    POKE(entry->type, (uint16_t)type);
    atomic_store_explicit(&thread->written, position + 1, memory_order_release);
}

static void publish(struct thread_buffer *thread)
{
    atomic_store_explicit(&thread->published, PEEK(thread->written), memory_order_release);
}

bool thread_buffer_has_room(const struct thread_buffer *thread)
{
    return PEEK(thread->written) - thread->collected < RING_ENTRIES;
}

void thread_buffer_add_work(struct shared_marks *shared, struct thread_buffer *thread,
                            struct mark_sum work)
{
    append(shared, thread, ENTRY_WORK, work);
    publish(thread);
}

/* Records outlast their owner, so the ring itself says whose they are. */
static void tell_process(struct shared_marks *shared, struct thread_buffer *thread, uint32_t pid)
{
    if (thread->told_pid != pid)
        append(shared, thread, ENTRY_PROCESS, (struct mark_sum){.calls = pid});
    thread->told_pid = pid;
    publish(thread);
}

struct thread_buffer *thread_buffer_claim(struct shared_marks *shared, uint64_t owner)
{
    for (uint32_t i = 0; i < shared_marks_track_limit(); i++) {
        struct thread_buffer *thread = &shared->threads[i];
        if (PEEK(thread->owner) ||
            !atomic_compare_exchange_strong(&thread->owner, &(uint64_t){0}, owner))
            continue;
        uint32_t count = shared->thread_count;
        while (count <= i && !atomic_compare_exchange_weak(&shared->thread_count, &count, i + 1))
            continue;
        thread->user_count = thread->excess_depth = 0;
        tell_process(shared, thread, (uint32_t)(owner >> 32));
        return thread;
    }
    return NULL;
}

/* One addition keeps both length and place, so a reader never sees one without the other. */
EVERY_KERNEL uint64_t pack_piece(const struct thread_buffer *thread, int64_t now_ns)
{
    uint64_t bin_ns = (uint64_t)(thread->bin_end_ns - MARK_BIN_NS);
    uint64_t from_ns = (uint64_t)PEEK(thread->since_ns) - bin_ns, to_ns = (uint64_t)now_ns - bin_ns;
    return (to_ns - from_ns) * ((from_ns + to_ns) << BIN_LENGTH_BITS | 1);
}

/* For a path's first time in a bin, and for time that runs into another bin. */
RARE static void add_entry(struct shared_marks *shared, struct thread_buffer *thread,
                           int64_t now_ns)
{
    int64_t since_ns = PEEK(thread->since_ns);
    struct mark_sum piece = {since_ns, now_ns - since_ns, PEEK(thread->top_path),
                             .calls = PEEK(thread->top_calls)};
    if (now_ns < thread->bin_end_ns) {
        thread->bin_entries[piece.path % HINT_SLOTS] = PEEK(thread->written);
        piece.from_ns = thread->bin_end_ns - MARK_BIN_NS;
        piece.length_ns = (int64_t)pack_piece(thread, now_ns);
        append(shared, thread, ENTRY_BIN, piece);
        return;
    }
    if (piece.path)
        append(shared, thread, ENTRY_SPAN, piece);
    publish(thread);
    thread->bin_end_ns = now_ns - now_ns % MARK_BIN_NS + MARK_BIN_NS;
}

EVERY_KERNEL bool add_to_bin(struct shared_marks *shared, struct thread_buffer *thread,
                             uint32_t path, int64_t now_ns)
{
    uint32_t position = thread->bin_entries[path % HINT_SLOTS], published = PEEK(thread->published);
    struct entry *entry = mark_entry(shared, thread, position);
    if (position - published >= PEEK(thread->written) - published || PEEK(entry->path) != path ||
        PEEK(entry->type) != ENTRY_BIN)
        return false;
    POKE(entry->length_ns,
         (int64_t)((uint64_t)PEEK(entry->length_ns) + pack_piece(thread, now_ns)));
    POKE(entry->count, PEEK(entry->count) + PEEK(thread->top_calls));
    return true;
}

/* Adds the time since the last mark to the innermost frame. */
EVERY_KERNEL void settle(struct shared_marks *shared, struct thread_buffer *thread, int64_t now_ns)
{
    uint32_t path = PEEK(thread->top_path);
    if (now_ns >= thread->bin_end_ns || (path && !add_to_bin(shared, thread, path, now_ns)))
        add_entry(shared, thread, now_ns);
    POKE(thread->since_ns, now_ns);
}

static inline uint32_t path_below(const struct thread_buffer *thread, uint32_t depth)
{
    return depth ? PEEK(thread->frames[depth - 1].path) : MARK_ROOT;
}

/* The path comes last, so that whoever sees it also sees since when. */
static inline void set_depth(struct thread_buffer *thread, uint32_t depth, uint32_t calls)
{
    bool is_paused = depth && thread->frames[depth - 1].pause_count;
    POKE(thread->depth, depth);
    POKE(thread->top_calls, calls);
    atomic_store_explicit(&thread->top_path, is_paused ? MARK_ROOT : path_below(thread, depth),
                          memory_order_release);
}

RARE static void add_events(struct shared_marks *shared, struct thread_buffer *thread,
                            uint32_t first, int64_t now_ns)
{
    for (uint32_t i = PEEK(thread->depth); i-- > first;) {
        int64_t from_ns = PEEK(thread->frames[i].from_ns);
        append(
            shared, thread, ENTRY_EVENT,
            (struct mark_sum){from_ns, now_ns - from_ns, PEEK(thread->frames[i].path), .calls = i});
    }
}

/* The frame above `index` takes its place, and so another path, unless both are handles. */
RARE static void move_down(struct shared_marks *shared, struct thread_buffer *thread,
                           uint32_t index, int64_t now_ns)
{
    struct frame *frame = &thread->frames[index];
    const struct stored_path *path = &shared->paths[PEEK(frame[1].path)];
    uint32_t parent = path_below(thread, index);
    if (frame->tag & frame[1].tag & TAG_OF_HANDLE)
        POKE(frame->path, PEEK(frame[1].path));
    else
        POKE(frame->path, shared_marks_intern(shared, parent, path->kind, path->target,
                                              shared->names + path->name_offset));
    POKE(frame->from_ns, now_ns);
    frame->tag = frame[1].tag;
    frame->pause_count = frame[1].pause_count;
}

RARE static bool remove_frame(struct shared_marks *shared, struct thread_buffer *thread,
                              uint32_t tag, int64_t now_ns)
{
    uint32_t depth = PEEK(thread->depth), above = depth;
    while (above && thread->frames[above - 1].tag != tag)
        above--;
    if (!above)
        return false;
    settle(shared, thread, now_ns);
    if (shared->keeps_events)
        add_events(shared, thread, above - 1, now_ns);
    for (; above < depth; above++)
        move_down(shared, thread, above - 1, now_ns);
    set_depth(thread, depth - 1, 0);
    return true;
}

static void add_pause(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag,
                      int change, int64_t now_ns)
{
    settle(shared, thread, now_ns);
    for (uint32_t i = 0; i < PEEK(thread->depth); i++) {
        if (thread->frames[i].tag == tag)
            thread->frames[i].pause_count += (uint32_t)change;
    }
    set_depth(thread, PEEK(thread->depth), 0);
}

RARE static void take_notes(struct shared_marks *shared, struct thread_buffer *thread)
{
    for (struct foreign_note *note; (note = &thread->notes[thread->notes_taken % NOTE_SLOTS])->tag;
         thread->notes_taken++) {
        int64_t at_ns = max_ns(note->at_ns, PEEK(thread->since_ns));
        if (note->resumes)
            add_pause(shared, thread, note->tag, -1, at_ns);
        else if (!remove_frame(shared, thread, note->tag, at_ns))
            count_fault(shared, MARK_SURPLUS_ENDS, 1);
        note->tag = 0;
    }
}

EVERY_KERNEL void catch_up(struct shared_marks *shared, struct thread_buffer *thread)
{
    if (PEEK(thread->notes_posted) != PEEK(thread->notes_taken))
        take_notes(shared, thread);
}

static bool post_note(struct thread_buffer *thread, uint32_t tag, bool resumes)
{
    uint32_t position;
    do {
        uint32_t taken = thread->notes_taken;
        position = thread->notes_posted;
        if (position - taken >= NOTE_SLOTS)
            return false;
    } while (!atomic_compare_exchange_weak(&thread->notes_posted, &position, position + 1));
    struct foreign_note *note = &thread->notes[position % NOTE_SLOTS];
    note->at_ns = clock_monotonic_ns();
    note->resumes = resumes;
    note->tag = tag;
    return true;
}

bool thread_buffer_end_from_afar(struct thread_buffer *thread, uint32_t tag)
{
    return post_note(thread, tag, false);
}

bool thread_buffer_resume_from_afar(struct thread_buffer *thread, uint32_t tag)
{
    return post_note(thread, tag, true);
}

void thread_buffer_pause(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag)
{
    catch_up(shared, thread);
    add_pause(shared, thread, tag, 1, clock_monotonic_ns());
}

void thread_buffer_resume(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag)
{
    catch_up(shared, thread);
    add_pause(shared, thread, tag, -1, clock_monotonic_ns());
}

EVERY_KERNEL uint32_t find_path(struct shared_marks *shared, struct thread_buffer *thread,
                                uint32_t parent, enum mark_kind kind, uint64_t target,
                                const char *name)
{
    uint16_t *guess = &thread->successors[thread->last_begun % HINT_SLOTS];
    const struct stored_path *path = &shared->paths[*guess];
    if (!*guess || path->parent != parent || path->kind != kind || path->target != target ||
        strcmp(shared->names + path->name_offset, name) != 0)
        *guess = (uint16_t)shared_marks_intern(shared, parent, kind, target, name);
    return thread->last_begun = *guess;
}

EVERY_KERNEL void add_frame(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag,
                            uint32_t path, uint32_t calls)
{
    uint32_t depth = PEEK(thread->depth);
    struct frame *frame = &thread->frames[depth];
    int64_t now_ns = clock_monotonic_ns();
    settle(shared, thread, now_ns);
    POKE(frame->path, path);
    POKE(frame->from_ns, now_ns);
    frame->tag = tag;
    frame->pause_count = 0;
    set_depth(thread, depth + 1, calls);
}

void thread_buffer_push(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag,
                        enum mark_kind kind, uint64_t target, const char *name)
{
    catch_up(shared, thread);
    uint32_t depth = PEEK(thread->depth);
    if (depth >= MARK_DEPTH_LIMIT) {
        thread->excess_depth++;
        count_fault(shared, MARK_TOO_DEEP, 1);
        return;
    }
    add_frame(shared, thread, tag,
              find_path(shared, thread, path_below(thread, depth), kind, target, name), 1);
}

uint32_t thread_buffer_push_handle(struct shared_marks *shared, struct thread_buffer *thread,
                                   uint32_t tag, struct opening opening)
{
    if (PEEK(thread->depth) >= MARK_DEPTH_LIMIT) {
        count_fault(shared, MARK_TOO_DEEP, 1);
        return 0;
    }
    uint32_t path = opening.resumed;
    if (!path)
        path = find_path(shared, thread, opening.parent, MARK_REGION, opening.target, opening.name);
    add_frame(shared, thread, tag, path, !opening.resumed);
    return path;
}

struct open_handles thread_buffer_handles(struct shared_marks *shared, struct thread_buffer *thread)
{
    struct open_handles open = {0};
    catch_up(shared, thread);
    for (uint32_t i = 0; i < PEEK(thread->depth); i++) {
        open.innermost_path = PEEK(thread->frames[i].path);
        if (thread->frames[i].tag & TAG_OF_HANDLE)
            open.innermost_tag = thread->frames[i].tag;
        if (!open.innermost_tag)
            open.path_around = open.innermost_path;
    }
    return open;
}

bool thread_buffer_pop(struct shared_marks *shared, struct thread_buffer *thread, uint32_t tag)
{
    catch_up(shared, thread);
    uint32_t depth = PEEK(thread->depth);
    if (thread->excess_depth && !(tag & TAG_OF_HANDLE)) {
        thread->excess_depth--;
        return true;
    }
    if (!depth || thread->frames[depth - 1].tag != tag || shared->keeps_events)
        return remove_frame(shared, thread, tag, clock_monotonic_ns());
    settle(shared, thread, clock_monotonic_ns());
    set_depth(thread, depth - 1, 0);
    return true;
}

uint32_t thread_buffer_count_frames(const struct thread_buffer *thread, uint32_t tag)
{
    uint32_t count = thread->excess_depth;
    for (uint32_t i = 0; i < PEEK(thread->depth); i++)
        count += thread->frames[i].tag == tag;
    return count;
}

void thread_buffer_release(struct shared_marks *shared, struct thread_buffer *thread,
                           int64_t now_ns)
{
    catch_up(shared, thread);
    if (PEEK(thread->depth)) {
        count_fault(shared, MARK_NEVER_ENDED, PEEK(thread->depth));
        settle(shared, thread, now_ns);
        if (shared->keeps_events)
            add_events(shared, thread, 0, now_ns);
        set_depth(thread, 0, 0);
    }
    publish(thread);
    thread->owner = 0;
}
