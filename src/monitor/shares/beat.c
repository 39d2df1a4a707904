#include "monitor/shares/beat.h"

#include <math.h>
#include <stdbool.h>

/* A smaller swing is within the noise of a steady power, and does no harm. */
static const double LEAST_SWING_RATIO = 0.04;
static const double READING_NOISE_RATIO = 0.005;
static const double COUNT_TOLERANCE = 0.1;
static const double AGREEMENT_RATIO = 0.2;
enum {
    MOST_VOTES = 8
};

/*
 * A device that wakes up for a moment also gives a lone reading, but of any size. A period that is
 * known is given up less easily than it was found.
 */
static bool has_whole_count(const struct beat *beat)
{
    double tolerance = COUNT_TOLERANCE + READING_NOISE_RATIO * beat->count * beat->count;
    return fabs(beat->count - fmax(round(beat->count), 1)) <
           tolerance * (beat->period_s > 0 ? 2 : 1);
}

static void vote(struct beat *beat, double count, double span_s)
{
    bool agrees = fabs(count - beat->count) <= beat->count * AGREEMENT_RATIO;
    if (!agrees && beat->votes > 1) {
        beat->votes--;
        return;
    }
    beat->votes = agrees ? beat->votes + (beat->votes < MOST_VOTES) : 1;
    beat->count += (count - beat->count) / beat->votes;
    beat->period_s = agrees && has_whole_count(beat) ? span_s / (beat->count + 0.5) : 0;
}

void beat_follow(struct beat *beat, double watts, double span_s)
{
    double before_w = beat->watts[0], lone_w = beat->watts[1], around_w = (before_w + watts) / 2;
    double swing_w = fabs(lone_w - around_w);
    beat->watts[0] = lone_w;
    beat->watts[1] = watts;
    if (before_w > 0 && swing_w > around_w * LEAST_SWING_RATIO &&
        fabs(watts - before_w) < swing_w / 4)
        vote(beat, fmin(around_w, lone_w) / swing_w, span_s);
}
