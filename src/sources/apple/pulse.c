#include "sources/apple/pulse.h"

#include "base/duration.h"

static const int64_t LONGEST_STILLNESS_NS = 40 * NS_PER_MS;
/* An idle CPU alone can take longer than that to draw the millijoule that it counts in. */
static const int64_t LONGEST_LONE_STILLNESS_NS = 400 * NS_PER_MS;
/* Counters that come every 2 s also move at each of reads that lie further apart than this. */
static const int64_t LONGEST_BEAT_NS = 1200 * NS_PER_MS;
enum {
    BEATS_FOR_TRUST = 4
};

void pulse_take(struct pulse *pulse, uint64_t count, unsigned witness_count, int64_t time_ns)
{
    if (!witness_count)
        return;
    int64_t still_ns = time_ns - pulse->moved_ns;
    if (pulse->has_count && count == pulse->count) {
        if (still_ns >= (witness_count > 1 ? LONGEST_STILLNESS_NS : LONGEST_LONE_STILLNESS_NS)) {
            pulse->is_alive = false;
            pulse->beats = 0;
        }
        return;
    }
    pulse->beats = pulse->has_count && still_ns <= LONGEST_BEAT_NS ? pulse->beats + 1 : 0;
    pulse->is_alive |= pulse->beats >= BEATS_FOR_TRUST;
    pulse->has_count = true;
    pulse->count = count;
    pulse->moved_ns = time_ns;
}
