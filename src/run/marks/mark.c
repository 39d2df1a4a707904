#include "run/marks/mark.h"

#include <pthread.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/self.h"

/* In the lower half of an owner. Thread ids are far below both. */
static const uint32_t RANGE_BIT = UINT32_C(1) << 31;
static const uint32_t ENDING = UINT32_C(1) << 30;
static const uint64_t LOST_RANGE = UINT64_MAX;

static struct mark_store *_Atomic current_store;
static uint64_t own_process; /* the upper half of an owner */
static pthread_key_t lane_key;
static _Thread_local struct lane *own_lane;
static _Thread_local bool found_no_lane;

static void leave_lane(void *opaque)
{
    struct lane *lane = opaque;
    own_lane = NULL;
    if (lane && !--lane->user_count)
        lane_release(current_store, lane, clock_monotonic_ns());
}

/* The parent keeps its lane, and so its open regions. */
static void start_afresh_in_child(void)
{
    own_process = (uint64_t)getpid() << 32;
    own_lane = NULL;
    pthread_setspecific(lane_key, NULL);
}

/* This runs after the program's own exit handlers, which may still end regions. */
__attribute__((destructor)) static void leave_at_exit(void)
{
    leave_lane(own_lane);
}

void marks_use(struct mark_store *store)
{
    if (!store || current_store || pthread_key_create(&lane_key, leave_lane) != 0 ||
        pthread_atfork(NULL, NULL, start_afresh_in_child) != 0)
        return;
    own_process = (uint64_t)getpid() << 32;
    current_store = store;
}

bool marks_join(void)
{
    if (!current_store)
        marks_use(store_find());
    return current_store;
}

void marks_note_timing(enum mark_timing timing)
{
    struct mark_store *store = current_store;
    if (store && !(PEEK(store->timing) & 1U << timing))
        store->timing |= 1U << timing;
}

uint32_t marks_new_tag(void)
{
    struct mark_store *store = current_store;
    return LAST_FIXED_TAG + 1 + (store ? store->last_tag++ % (ENDING / 2) : 0);
}

/* Kokkos, NVTX and C regions nest within each other, as their libraries find the same lane. */
static struct lane *find_lane(struct mark_store *store)
{
    if (found_no_lane)
        return NULL;
    uint64_t owner = own_process | self_thread_id();
    struct lane *lane = NULL;
    for (uint32_t i = 0; !lane && i < store->lane_count; i++)
        lane = store->lanes[i].owner == owner ? &store->lanes[i] : NULL;
    own_lane = lane ? lane : lane_claim(store, owner);
    found_no_lane = !own_lane;
    if (own_lane) {
        own_lane->user_count++;
        pthread_setspecific(lane_key, own_lane);
    } else {
        store_count(store, MARK_TOO_MANY_THREADS, 1);
    }
    return own_lane;
}

struct lane *mark_thread(void)
{
    struct lane *lane = own_lane;
    return lane || !current_store ? lane : find_lane(current_store);
}

void mark_begin(uint32_t tag, enum mark_kind kind, uint64_t target, const char *name)
{
    struct lane *lane = mark_thread();
    if (lane)
        lane_push(current_store, lane, tag, kind, target, name ? name : "");
}

bool mark_end(uint32_t tag)
{
    struct lane *lane = mark_thread();
    if (!lane || lane_pop(current_store, lane, tag))
        return true;
    store_count(current_store, MARK_SURPLUS_ENDS, 1);
    return false;
}

uint32_t mark_depth(uint32_t tag)
{
    return own_lane ? lane_count_frames(own_lane, tag) : 0;
}

void mark_end_on(struct lane *thread, uint32_t tag)
{
    if (!thread || thread == own_lane)
        mark_end(tag);
    else if (!lane_end_from_afar(thread, tag))
        store_count(current_store, MARK_SURPLUS_ENDS, 1);
}

/* The id holds the lane's number, and the lower half of its owner. */
uint64_t mark_start_range(enum mark_kind kind, const char *name)
{
    struct mark_store *store = current_store;
    uint32_t tag = marks_new_tag();
    struct lane *lane = store ? lane_claim(store, own_process | RANGE_BIT | tag) : NULL;
    if (store && !lane)
        store_count(store, MARK_TOO_MANY_THREADS, 1);
    if (!lane)
        return LOST_RANGE;
    lane_push(store, lane, tag, kind, TARGET_ALL, name ? name : "");
    return (uint64_t)(lane - store->lanes) << 32 | RANGE_BIT | tag;
}

void mark_end_range(uint64_t id)
{
    struct mark_store *store = current_store;
    if (!store || id == LOST_RANGE)
        return;
    struct lane *lane = &store->lanes[(id >> 32) % MARK_TRACK_LIMIT];
    uint64_t owner = own_process | RANGE_BIT | (uint32_t)id;
    if (!atomic_compare_exchange_strong(&lane->owner, &owner, own_process | ENDING)) {
        store_count(store, MARK_SURPLUS_ENDS, 1);
        return;
    }
    lane_pop(store, lane, (uint32_t)id & ~RANGE_BIT);
    lane_release(store, lane, 0);
}
