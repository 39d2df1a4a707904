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

double pace_usual_s(double *steps_s, size_t count, double otherwise_s)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (steps_s[i] > 0 && steps_s[i] <= LONGEST_FIRST_INTERVAL_S)
            steps_s[kept++] = steps_s[i];
    }
    array_sort(steps_s, kept, sizeof *steps_s, compare_steps);
    /* The lower third, as holes may outnumber the samples between them. */
    return kept ? steps_s[(kept - 1) / 3] : otherwise_s;
}

static bool are_alike(double a_s, double b_s)
{
    return a_s < STEADY_RATIO * b_s && b_s < STEADY_RATIO * a_s;
}

double pace_interval_s(double *usual_s, double step_s, const double beside_s[2])
{
    if (step_s <= LONGEST_NEW_INTERVAL_S && are_alike(step_s, beside_s[0]) &&
        are_alike(step_s, beside_s[1]))
        *usual_s = step_s;
    if (!(*usual_s > 0))
        return NAN;
    return step_s > 0 && step_s <= HOLE_INTERVALS * *usual_s ? step_s : *usual_s;
}
