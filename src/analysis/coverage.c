#include "analysis/coverage.h"

static int compare_ends(const void *span, const void *time_ns)
{
    return ORDER_OF(((const struct span *)span)->to_ns, *(const int64_t *)time_ns);
}

bool coverage_add(coverage *spans, struct arena *arena, struct span span)
{
    size_t index = ARRAY_LOWER_BOUND(spans, &span.from_ns, compare_ends);
    while (index < spans->count && spans->items[index].from_ns <= span.to_ns) {
        const struct span *known = &spans->items[index];
        if (known->from_ns <= span.from_ns) {
            span.from_ns = known->from_ns;
            span.start = known->start;
        }
        if (known->to_ns >= span.to_ns) {
            span.to_ns = known->to_ns;
            span.end = known->end;
        }
        ARRAY_REMOVE(spans, index);
    }
    struct span *added = ARENA_INSERT(arena, spans, index);
    if (added)
        *added = span;
    return added;
}

int64_t coverage_fresh_ns(const coverage *spans, int64_t from_ns, int64_t to_ns)
{
    int64_t fresh_ns = to_ns - from_ns;
    for (size_t i = ARRAY_LOWER_BOUND(spans, &from_ns, compare_ends);
         i < spans->count && spans->items[i].from_ns < to_ns; i++)
        fresh_ns -= min_ns(spans->items[i].to_ns, to_ns) - max_ns(spans->items[i].from_ns, from_ns);
    return fresh_ns;
}

double coverage_length_s(const coverage *spans)
{
    int64_t length_ns = 0;
    ARRAY_EACH(const struct span, span, spans)
        length_ns += span->to_ns - span->from_ns;
    return seconds_of(length_ns);
}

struct edge coverage_edges(const coverage *spans)
{
    struct edge sum = {0};
    ARRAY_EACH(const struct span, span, spans) {
        sum.joules += span->start.joules + span->end.joules;
        sum.variance_j2 += span->start.variance_j2 + span->end.variance_j2;
    }
    return sum;
}
