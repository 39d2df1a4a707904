#include "formats/read/import/pace.h"

#include <math.h>
#include <stdbool.h>

#include "base/array.h"

/* A step of more than this many usual intervals holds a hole. */
static const double HOLE_INTERVALS = 3;
static const double STEADY_RATIO = 1.5;
/* A sleeping Mac wakes at regular times too, so longer steps set no pace. */
static const double LONGEST_FIRST_INTERVAL_S = 330;
static const double LONGEST_NEW_INTERVAL_S = 30;

static int compare_steps(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

void pace_begin(struct pace *pace, double *steps_s, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (steps_s[i] > 0 && steps_s[i] <= LONGEST_FIRST_INTERVAL_S)
            steps_s[kept++] = steps_s[i];
    }
    array_sort(steps_s, kept, sizeof *steps_s, compare_steps);
    /* The lower third, as holes may outnumber the samples between them. */
    if (kept)
        pace->usual_s = steps_s[(kept - 1) / 3];
}

static bool are_alike(double a_s, double b_s)
{
    return a_s < STEADY_RATIO * b_s && b_s < STEADY_RATIO * a_s;
}

double pace_interval_s(struct pace *pace, double step_s, const double beside_s[2])
{
    if (step_s <= LONGEST_NEW_INTERVAL_S && are_alike(step_s, beside_s[0]) &&
        are_alike(step_s, beside_s[1]))
        pace->usual_s = step_s;
    if (!(pace->usual_s > 0))
        return NAN;
    return step_s > 0 && step_s <= HOLE_INTERVALS * pace->usual_s ? step_s : pace->usual_s;
}
