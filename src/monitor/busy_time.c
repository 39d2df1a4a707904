#include "monitor/busy_time.h"

#include <math.h>

/* The driver gives whole percents. */
static const double ROUNDING_RATIO = 0.005;

/*
 * Each of the driver's notes gives all of the device's load to one client, so a share is binomial.
 * The interval is Agresti and Coull's, which holds for few notes and near the ends.
 */
static double half_interval(double ratio, double device_ratio, double note_count)
{
    double whole = fmax(fmax(device_ratio, ratio), ROUNDING_RATIO);
    double share = (ratio / whole * note_count + 2) / (note_count + 4);
    return fmax(1.96 * whole * sqrt(share * (1 - share) / (note_count + 4)), ROUNDING_RATIO);
}

void busy_time_add(struct busy_time *sum, const struct reading *reading, double interval_s,
                   struct erg_values *client)
{
    double ratio = values_get(client, METRIC_BUSY, NULL);
    double device_ratio = values_get(&reading->values, METRIC_BUSY, NULL);
    if (!isnan(ratio) && interval_s > 0) {
        sum->busy_s += ratio * interval_s;
        sum->known_s += interval_s;
        sum->device_busy_s += fmax(device_ratio, ratio) * interval_s;
    }
    if (sum->known_s > 0) {
        values_set(client, METRIC_BUSY_TIME, NULL, sum->busy_s);
        values_set(client, METRIC_MEAN_BUSY, NULL, fmin(sum->busy_s / sum->known_s, 1));
    }
    if (reading->load_notes_per_s == 0)
        return;
    if (!isnan(ratio))
        values_set(
            client, METRIC_BUSY_UNCERTAINTY, NULL,
            half_interval(ratio, device_ratio, reading->load_notes_per_s * reading->load_window_s));
    if (sum->known_s > 0)
        values_set(client, METRIC_MEAN_BUSY_UNCERTAINTY, NULL,
                   half_interval(sum->busy_s / sum->known_s, sum->device_busy_s / sum->known_s,
                                 reading->load_notes_per_s * sum->known_s));
}
