#include "run/marks/thread_buffer.h"

#include <string.h>

#include "base/os/clock.h"

/* These keep the code that runs for every kernel short, and in one piece. */
#define EVERY_KERNEL __attribute__((always_inline)) static inline
#define RARE __attribute__((noinline))

/* Single events leave a quarter of the ring to the sums. */
enum {
    EVENT_ROOM = RING_RECORDS / 4 * 3
};

struct lane *lane_claim(struct mark_store *store, uint64_t owner)
{
    for (uint32_t i = 0; i < MARK_TRACK_LIMIT; i++) {
        struct lane *lane = &store->lanes[i];
        if (PEEK(lane->owner) ||
            !atomic_compare_exchange_strong(&lane->owner, &(uint64_t){0}, owner))
            continue;
        uint32_t count = store->lane_count;
        while (count <= i && !atomic_compare_exchange_weak(&store->lane_count, &count, i + 1))
            continue;
        lane->user_count = lane->excess_depth = 0;
        return lane;
    }
    return NULL;
}

static void append(struct mark_store *store, struct lane *lane, enum record_type type,
                   struct mark_sum sum)
{
    uint32_t position = PEEK(lane->written);
    uint32_t used = position - atomic_load_explicit(&lane->collected, memory_order_acquire);
    if (used >= (type == RECORD_EVENT ? EVENT_ROOM : RING_RECORDS)) {
        store_count(store, type == RECORD_EVENT ? MARK_LOST_EVENTS : MARK_LOST_SUMS, 1);
        return;
    }
    struct record *record = store_record(store, lane, position);
    POKE(record->from_ns, sum.from_ns);
    POKE(record->length_ns, sum.length_ns);
    POKE(record->count, sum.calls);
    POKE(record->path, (uint16_t)sum.path);
    POKE(record->type, (uint16_t)type);
    atomic_store_explicit(&lane->written, position + 1, memory_order_release);
}

static void publish(struct lane *lane)
{
    atomic_store_explicit(&lane->published, PEEK(lane->written), memory_order_release);
}

/* For a path's first time in a bin, and for time that runs into another bin. */
RARE static void add_record(struct mark_store *store, struct lane *lane, int64_t now_ns)
{
    int64_t since_ns = PEEK(lane->since_ns);
    struct mark_sum piece = {since_ns, now_ns - since_ns, PEEK(lane->top_path),
                             PEEK(lane->top_calls)};
    if (now_ns < lane->bin_end_ns) {
        lane->bin_records[piece.path % HINT_SLOTS] = PEEK(lane->written);
        piece.from_ns = lane->bin_end_ns - MARK_BIN_NS;
        append(store, lane, RECORD_BIN, piece);
        return;
    }
    if (piece.path)
        append(store, lane, RECORD_SPAN, piece);
    publish(lane);
    lane->bin_end_ns = now_ns - now_ns % MARK_BIN_NS + MARK_BIN_NS;
}

EVERY_KERNEL bool add_to_bin(struct mark_store *store, struct lane *lane, uint32_t path,
                             int64_t now_ns)
{
    uint32_t position = lane->bin_records[path % HINT_SLOTS], published = PEEK(lane->published);
    struct record *record = store_record(store, lane, position);
    if (position - published >= PEEK(lane->written) - published || PEEK(record->path) != path ||
        PEEK(record->type) != RECORD_BIN)
        return false;
    POKE(record->length_ns, PEEK(record->length_ns) + now_ns - PEEK(lane->since_ns));
    POKE(record->count, PEEK(record->count) + PEEK(lane->top_calls));
    return true;
}

/* Books the time since the last mark to the innermost frame. */
EVERY_KERNEL void settle(struct mark_store *store, struct lane *lane, int64_t now_ns)
{
    uint32_t path = PEEK(lane->top_path);
    if (now_ns >= lane->bin_end_ns || (path && !add_to_bin(store, lane, path, now_ns)))
        add_record(store, lane, now_ns);
    POKE(lane->since_ns, now_ns);
}

static inline uint32_t path_below(const struct lane *lane, uint32_t depth)
{
    return depth ? PEEK(lane->frames[depth - 1].path) : MARK_ROOT;
}

/* The path comes last, so that whoever sees it also sees since when. */
static inline void set_depth(struct lane *lane, uint32_t depth, uint32_t calls)
{
    POKE(lane->depth, depth);
    POKE(lane->top_calls, calls);
    atomic_store_explicit(&lane->top_path, path_below(lane, depth), memory_order_release);
}

RARE static void add_events(struct mark_store *store, struct lane *lane, uint32_t first,
                            int64_t now_ns)
{
    for (uint32_t i = PEEK(lane->depth); i-- > first;) {
        int64_t from_ns = PEEK(lane->frames[i].from_ns);
        append(store, lane, RECORD_EVENT,
               (struct mark_sum){from_ns, now_ns - from_ns, PEEK(lane->frames[i].path), i});
    }
}

/* The frame above `index` takes its place, and so gets another path. */
RARE static void move_down(struct mark_store *store, struct lane *lane, uint32_t index,
                           int64_t now_ns)
{
    struct frame *frame = &lane->frames[index];
    const struct stored_path *path = &store->paths[PEEK(frame[1].path)];
    uint32_t parent = path->kind == MARK_OVERFLOW ? MARK_ROOT : path_below(lane, index);
    POKE(frame->path,
         store_intern(store, parent, path->kind, path->target, store->names + path->name_offset));
    POKE(frame->from_ns, now_ns);
    frame->tag = frame[1].tag;
}

EVERY_KERNEL bool remove_frame(struct mark_store *store, struct lane *lane, uint32_t tag,
                               int64_t now_ns)
{
    uint32_t depth = PEEK(lane->depth), above = depth;
    while (above && lane->frames[above - 1].tag != tag)
        above--;
    if (!above)
        return false;
    settle(store, lane, now_ns);
    if (store->keeps_events)
        add_events(store, lane, above - 1, now_ns);
    for (; above < depth; above++)
        move_down(store, lane, above - 1, now_ns);
    set_depth(lane, depth - 1, 0);
    return true;
}

RARE static void take_foreign_end(struct mark_store *store, struct lane *lane)
{
    uint32_t tag = lane->ended_tag;
    if (tag) {
        remove_frame(store, lane, tag, max_ns(lane->ended_ns, PEEK(lane->since_ns)));
        lane->ended_tag = 0;
        lane->ended_ns = 0;
    }
}

bool lane_end_from_afar(struct lane *lane, uint32_t tag)
{
    if (!atomic_compare_exchange_strong(&lane->ended_ns, &(int64_t){0}, clock_monotonic_ns()))
        return false;
    lane->ended_tag = tag;
    return true;
}

static inline uint32_t find_path(struct mark_store *store, struct lane *lane, enum mark_kind kind,
                                 uint64_t target, const char *name)
{
    uint16_t *guess = &lane->successors[lane->last_begun % HINT_SLOTS];
    const struct stored_path *path = &store->paths[*guess];
    uint32_t parent = PEEK(lane->top_path);
    if (!*guess || path->parent != parent || path->kind != kind || path->target != target ||
        strcmp(store->names + path->name_offset, name) != 0)
        *guess = (uint16_t)store_intern(store, parent, kind, target, name);
    return lane->last_begun = *guess;
}

void lane_push(struct mark_store *store, struct lane *lane, uint32_t tag, enum mark_kind kind,
               uint64_t target, const char *name)
{
    if (PEEK(lane->ended_tag))
        take_foreign_end(store, lane);
    uint32_t depth = PEEK(lane->depth);
    if (depth >= MARK_DEPTH_LIMIT) {
        lane->excess_depth++;
        store_count(store, MARK_TOO_DEEP, 1);
        return;
    }
    struct frame *frame = &lane->frames[depth];
    POKE(frame->path, find_path(store, lane, kind, target, name));
    int64_t now_ns = clock_monotonic_ns();
    settle(store, lane, now_ns);
    POKE(frame->from_ns, now_ns);
    frame->tag = tag;
    set_depth(lane, depth + 1, 1);
}

bool lane_pop(struct mark_store *store, struct lane *lane, uint32_t tag)
{
    if (PEEK(lane->ended_tag))
        take_foreign_end(store, lane);
    if (!lane->excess_depth)
        return remove_frame(store, lane, tag, clock_monotonic_ns());
    lane->excess_depth--;
    return true;
}

uint32_t lane_count_frames(const struct lane *lane, uint32_t tag)
{
    uint32_t count = lane->excess_depth;
    for (uint32_t i = 0; i < PEEK(lane->depth); i++)
        count += lane->frames[i].tag == tag;
    return count;
}

void lane_release(struct mark_store *store, struct lane *lane, int64_t now_ns)
{
    take_foreign_end(store, lane);
    if (PEEK(lane->depth)) {
        store_count(store, MARK_NEVER_ENDED, PEEK(lane->depth));
        settle(store, lane, now_ns);
        if (store->keeps_events)
            add_events(store, lane, 0, now_ns);
        set_depth(lane, 0, 0);
    }
    publish(lane);
    lane->owner = 0;
}
