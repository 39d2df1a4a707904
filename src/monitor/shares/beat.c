#include "monitor/shares/beat.h"

#include <math.h>
#include <stdbool.h>

/* A smaller swing is within the noise of a steady power, and does no harm. */
static const double LEAST_SWING_RATIO = 0.04;
static const double READING_NOISE_RATIO = 0.005;
static const double COUNT_TOLERANCE = 0.1;

/* A device that wakes up for a moment also gives a lone reading, but of any size. */
static bool is_whole(double count)
{
    return fabs(count - fmax(round(count), 1)) <
           COUNT_TOLERANCE + READING_NOISE_RATIO * count * count;
}

void beat_follow(struct beat *beat, double watts, double span_s)
{
    double before_w = beat->watts[0], lone_w = beat->watts[1], swing_w = fabs(lone_w - before_w);
    beat->watts[0] = lone_w;
    beat->watts[1] = watts;
    bool is_lone = swing_w > before_w * LEAST_SWING_RATIO && fabs(watts - before_w) < swing_w / 4;
    if (!is_lone || before_w == 0)
        return;
    double count = fmin(before_w, lone_w) / swing_w;
    bool agrees = fabs(count - beat->latest_count) < count * 2 * COUNT_TOLERANCE;
    beat->period_s = is_whole(count) && agrees ? span_s / (count + 0.5) : 0;
    beat->latest_count = count;
}
