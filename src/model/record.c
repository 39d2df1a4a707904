#include "model/record.h"

bool sample_has_times(const struct erg_snapshot *sample)
{
    return sample->monotonic_ns != NO_TIME && sample->elapsed_ns != NO_TIME &&
           sample->interval_ns != NO_TIME && seconds_of(sample->monotonic_ns) < LATEST_MONOTONIC_S;
}

bool sample_is_first(const struct erg_snapshot *sample)
{
    return sample->elapsed_ns == sample->interval_ns;
}

bool recording_has_beginning(const struct run_header *header, const struct erg_snapshot *first)
{
    return (header->kind == RECORDING_RUN && !header->is_excerpt) || sample_is_first(first);
}

int64_t recording_start_ns(const struct run_header *header, const struct erg_snapshot *first)
{
    int64_t before_ns =
        recording_has_beginning(header, first) ? first->elapsed_ns : first->interval_ns;
    return max_ns(first->monotonic_ns - before_ns, 0);
}
