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

static double refresh(struct process_set *process_set, const struct erg_snapshot *snapshot)
{
    struct demo_process *demo_process = (struct demo_process *)process_set;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        ARRAY_EACH(const struct erg_client, client, &device->clients) {
            const struct erg_values *values = &client->values;
            int pid = (int)fmax(values_number(values, METRIC_PID), 0);
            if (!demo_process->pid && count_larger(snapshot, values) == demo_process->place)
                demo_process->pid = pid;
            if (pid == demo_process->pid)
                demo_process->cpu_s +=
                    fmax(values_number(values, METRIC_CPU), 0) * seconds_of(snapshot->interval_ns);
        }
    }
    return demo_process->cpu_s;
}

static bool has_process(const struct process_set *process_set, int pid)
{
    return pid == ((const struct demo_process *)process_set)->pid;
}

struct demo_process demo_process_for_rank(int rank)
{
    return (struct demo_process){.process_set = {refresh, has_process, .works_throughout = true},
                                 .place = rank > 0 ? rank : 0};
}
