#include "run/marks/gpu_work.h"

#include "base/os/clock.h"
#include "run/marks/mark.h"

enum {
    LANE_COUNT = 16
};
/* A GPU's clock is only interpolated onto ours. */
static const int64_t CLOCK_DOUBT_NS = NS_PER_S;

/* The calls of one track must not cross, so work that overlaps goes to another. */
static struct lane {
    struct thread_buffer *buffer;
    int64_t end_ns;
} lanes[LANE_COUNT];

/* The first that is free by then, or else any that has room. */
static struct lane *find_lane(struct shared_marks *shared, int64_t from_ns)
{
    struct lane *busy = NULL;
    for (struct lane *lane = lanes; lane < lanes + LANE_COUNT; lane++) {
        if (!lane->buffer && !(lane->buffer = thread_buffer_claim(shared, marks_aside_owner())))
            break;
        if (!thread_buffer_has_room(lane->buffer))
            continue;
        if (lane->end_ns <= from_ns || !shared->keeps_events)
            return lane;
        busy = lane;
    }
    return busy;
}

bool gpu_work_add(uint32_t parent, enum mark_kind kind, uint64_t target, const char *name,
                  struct time_range range)
{
    struct shared_marks *shared = marks_in_use();
    bool has_times = range.from_ns > 0 && range.to_ns >= range.from_ns &&
                     range.to_ns < clock_monotonic_ns() + CLOCK_DOUBT_NS;
    struct lane *lane = has_times ? find_lane(shared, range.from_ns) : NULL;
    if (!lane) {
        count_fault(shared, MARK_LOST_SUMS, 1);
        return has_times;
    }
    bool is_event = shared->keeps_events && lane->end_ns <= range.from_ns;
    if (shared->keeps_events && !is_event)
        count_fault(shared, MARK_LOST_EVENTS, 1);
    lane->end_ns = max_ns(lane->end_ns, range.to_ns);
    thread_buffer_add_work(
        shared, lane->buffer,
        (struct mark_sum){range.from_ns, range.to_ns - range.from_ns,
                          shared_marks_intern(shared, parent, kind, target, name),
                          .calls = is_event});
    return true;
}

void gpu_work_note(enum gpu_work_stage stage)
{
    marks_in_use()->gpu_work_stages[stage]++;
}

void gpu_work_tell_loss(const char *format, ...)
{
    struct shared_marks *shared = marks_in_use();
    uint32_t slot = shared->gpu_work_loss_count++;
    if (slot >= GPU_WORK_LOSS_SLOTS)
        return;
    FORMAT_ARGUMENTS(shared->gpu_work_losses[slot], format);
}
