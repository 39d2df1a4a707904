#include "run/measure/demo_process.h"

#include <math.h>

static bool is_larger(const struct erg_values *a, const struct erg_values *b)
{
    double a_bytes = values_sum(a, METRIC_MEMORY_RESIDENT);
    double b_bytes = values_sum(b, METRIC_MEMORY_RESIDENT);
    return a_bytes != b_bytes ? a_bytes > b_bytes
                              : values_number(a, METRIC_PID) < values_number(b, METRIC_PID);
}

static int count_larger(const struct erg_snapshot *snapshot, const struct erg_values *values)
{
    int count = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients)
            count += is_larger(&client->values, values);
    }
    return count;
}

static double refresh(struct subject *subject, const struct erg_snapshot *snapshot)
{
    struct stand_in *stand_in = (struct stand_in *)subject;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            const struct erg_values *values = &client->values;
            int pid = (int)fmax(values_number(values, METRIC_PID), 0);
            if (!stand_in->pid && count_larger(snapshot, values) == stand_in->place)
                stand_in->pid = pid;
            if (pid == stand_in->pid)
                stand_in->cpu_s += fmax(values_number(values, METRIC_CPU), 0) *
                                   values_number(&snapshot->values, METRIC_INTERVAL);
        }
    }
    return stand_in->cpu_s;
}

static bool has_process(const struct subject *subject, int pid)
{
    return pid == ((const struct stand_in *)subject)->pid;
}

struct stand_in stand_in_for_rank(int rank)
{
    return (struct stand_in){.subject = {refresh, has_process}, .place = rank > 0 ? rank : 0};
}
