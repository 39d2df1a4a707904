#include "analysis/student.h"

#include <math.h>

/* With t = sqrt(degrees) tan(angle), the density is a power of cos(angle), over a finite range. */
double student_t(double confidence, double degrees)
{
    enum {
        STEPS = 256
    };
    /* Beyond these degrees t is the normal's, and beyond that many deviations nothing is left. */
    static const double MOST_DEGREES = 1e5, REACH = 7;
    degrees = fmin(fmax(degrees, 1), MOST_DEGREES);
    double step = fmin(M_PI_2, REACH / sqrt(degrees)) / STEPS;
    double areas[STEPS + 1] = {0};
    for (int i = 0; i < STEPS; i++)
        areas[i + 1] = areas[i] + pow(cos((i + 0.5) * step), degrees - 1);
    double wanted = confidence * areas[STEPS];
    int below = 0;
    while (below + 1 < STEPS && areas[below + 1] < wanted)
        below++;
    double steps = below + (wanted - areas[below]) / (areas[below + 1] - areas[below]);
    return sqrt(degrees) * tan(steps * step);
}
