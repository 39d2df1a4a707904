#include "analysis/compare/turns.h"

#include <stdbool.h>

/*
 * The turn goes to the command that has least often followed the previous one, so that all inherit
 * the same heat, and then to the one that has run latest in its rounds, so that drift cancels. Two
 * commands thus go AB BA AB BA.
 */
static bool comes_before(const struct turns *turns, size_t a, size_t b)
{
    const uint32_t *follows = turns->follows[turns->previous];
    if (follows[a] != follows[b])
        return follows[a] < follows[b];
    if (turns->place_sums[a] != turns->place_sums[b])
        return turns->place_sums[a] > turns->place_sums[b];
    return a == turns->previous;
}

static size_t choose(struct turns *turns)
{
    size_t best = turns->count;
    for (size_t i = 0; i < turns->count; i++) {
        if (!(turns->done >> i & 1) && (best == turns->count || comes_before(turns, i, best)))
            best = i;
    }
    turns->follows[turns->previous][best]++;
    turns->place_sums[best] += (uint32_t)turns->place;
    turns->done |= 1U << best;
    return best;
}

size_t turns_take(struct turns *turns)
{
    turns->previous = turns->round < 0 ? turns->count - 1 - turns->place : choose(turns);
    if (++turns->place == turns->count) {
        turns->round++;
        turns->place = turns->done = 0;
    }
    return turns->previous;
}
