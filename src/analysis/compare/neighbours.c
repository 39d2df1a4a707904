/*
 * Widens the intervals until they also hold the ratios that the commands would have had alone. Of
 * the power that was not a command's share, any part may be idle draw, and the rest a neighbour's.
 */
#include <math.h>

#include "analysis/compare/internal.h"

/* Of a contender's power. Taking off all of it would leave the interval without an end. */
static const double MOST_OF_NEIGHBOURS = 0.9;
static const double RARE_RATIO = 0.2;

/* The mean power that was not the command's share. */
struct rest {
    double watts;
    double doubt_w;
    bool lacks_share; /* of a device that others worked on */
};

bool contender_has_crowded_cpu(const struct contender *contender,
                               const struct compared_device *device)
{
    return (double)device->crowded_count > RARE_RATIO * (double)contender->entries.count;
}

static bool has_neighbour(const struct contender *contender, const struct compared_device *device)
{
    return device->counted_j > 0 &&
           (device->shared_with || contender_has_crowded_cpu(contender, device));
}

static bool has_neighbour_on(const struct contender *contender, bool is_cpu)
{
    ARRAY_EACH(struct compared_device *const, device, &contender->devices) {
        if (has_neighbour(contender, *device) && ((*device)->kind == DEVICE_KIND_CPU) == is_cpu)
            return true;
    }
    return false;
}

static void add_rest(struct rest *rest, const struct contender *contender, bool is_cpu)
{
    double count = (double)contender->trials.count;
    ARRAY_EACH(const struct entry, entry, &contender->entries) {
        double per_s = (double)entry->trials.count / count / contender->means[MEASURE_TIME];
        ARRAY_EACH(const struct device_use, use, &entry->uses) {
            if (!use->in_total || (use->device->kind == DEVICE_KIND_CPU) != is_cpu)
                continue;
            rest->watts += per_s * (use->energy_j - fmax(use->share_j, 0));
            rest->doubt_w += per_s * fmax(use->share_doubt_j, 0) / sqrt(2 * count);
            rest->lacks_share |= isnan(use->share_j) && has_neighbour(contender, use->device);
        }
    }
}

/* The factors by which the two ends of the intervals move. */
struct widening {
    const struct contender *first;
    const struct contender *other;
    double low;
    double high;
};

static double kept_ratio(const struct contender *contender, double neighbours_w)
{
    return 1 - fmin(fmax(neighbours_w / contender->means[MEASURE_POWER], 0), MOST_OF_NEIGHBOURS);
}

/* The doubt of the power weighs more, the less of it is left. */
static void allow_for(struct widening *widening, double first_w, double other_w)
{
    struct change power = widening->other->changes[MEASURE_POWER];
    double first = kept_ratio(widening->first, first_w);
    double other = kept_ratio(widening->other, other_w);
    widening->low =
        fmin(widening->low, other / first * pow(power.low / power.ratio, 1 / other - 1));
    widening->high =
        fmax(widening->high, other / first * pow(power.high / power.ratio, 1 / other - 1));
}

void contender_allow_for_neighbours(struct contender *other, const struct comparison *comparison)
{
    const struct contender *first = comparison->contenders;
    struct rest a = {0}, b = {0};
    for (int is_cpu = 0; is_cpu < 2; is_cpu++) {
        if (has_neighbour_on(first, is_cpu) || has_neighbour_on(other, is_cpu)) {
            add_rest(&a, first, is_cpu);
            add_rest(&b, other, is_cpu);
        }
    }
    struct widening widening = {first, other, 1, 1};
    double common_w = fmin(a.watts, b.watts);
    allow_for(&widening, common_w, common_w);
    allow_for(&widening, a.watts - common_w, b.watts - common_w);
    allow_for(&widening, a.watts + a.doubt_w, b.watts - b.doubt_w);
    allow_for(&widening, a.watts - a.doubt_w, b.watts + b.doubt_w);
    /* Only commands that took turns had the same neighbours. */
    if (!comparison->is_interleaved) {
        allow_for(&widening, a.lacks_share ? a.watts : 0, 0);
        allow_for(&widening, 0, b.lacks_share ? b.watts : 0);
    }
    other->with_neighbours = other->changes[MEASURE_ENERGY];
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        other->changes[measure].low *= measure == MEASURE_TIME ? 1 : widening.low;
        other->changes[measure].high *= measure == MEASURE_TIME ? 1 : widening.high;
    }
}
