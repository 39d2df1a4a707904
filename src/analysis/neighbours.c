/* Who else worked on a device. To each rank the others are strangers, so all ranks decide. */
#include <stdlib.h>
#include <string.h>

#include "analysis/internal.h"

enum {
    MOST_NAMED = 8,
    MOST_KEPT = 4096
};

static void add_pids(struct arena *arena, pid_set *pids, const char *words)
{
    for (; words && *words; words = text_skip_blanks(words + strcspn(words, " "))) {
        int64_t pid = strtoll(words, NULL, 10);
        if (pid > 0 && pids->count < MOST_KEPT)
            ARENA_INTERN(arena, pids, order_i64s, &pid);
    }
}

void neighbours_add(struct analysis *analysis, struct run_device *device,
                    const struct erg_values *values)
{
    struct neighbours *neighbours = &device->totals->neighbours;
    add_pids(&analysis->arena, &neighbours->others, values_text(values, METRIC_SHARED_WITH));
    add_pids(&analysis->arena, &neighbours->own, values_text(values, METRIC_COMMAND_PIDS));
    const char *words = values_text(values, METRIC_SHARED_WITH);
    device->has_named_neighbour |= words && strpbrk(words, "123456789");
    device->has_unknown_neighbour = values_lists(values, METRIC_SHARED_WITH, "unknown");
}

/* Without the ranks' own PIDs, the others may well be ranks of the same job. */
static bool is_stranger(const struct device_totals *totals, int64_t pid)
{
    const pid_set *own = &totals->neighbours.own;
    return (!totals->has_several_users || own->count) && !ARRAY_SEARCH(own, &pid, order_i64s);
}

bool neighbours_has_named(const struct device_totals *totals)
{
    ARRAY_EACH(const int64_t, pid, &totals->neighbours.others) {
        if (is_stranger(totals, *pid))
            return true;
    }
    return false;
}

static const char *join(struct arena *arena, const char *words, const char *word)
{
    return words ? arena_format(arena, "%s %s", words, word) : arena_copy(arena, word);
}

const char *neighbours_name(struct analysis *analysis, const struct device_totals *totals,
                            bool has_unshared_energy)
{
    const struct neighbours *neighbours = &totals->neighbours;
    const char *words = NULL;
    size_t count = 0;
    ARRAY_EACH(const int64_t, pid, &neighbours->others) {
        if (is_stranger(totals, *pid) && count++ < MOST_NAMED)
            words = join(&analysis->arena, words, TEXT("%lld", (long long)*pid));
    }
    /* To a rank, the work of another may be that of no listed client. */
    if (neighbours->has_unknown && (!totals->has_several_users || has_unshared_energy))
        words = join(&analysis->arena, words, "unknown");
    return words;
}
