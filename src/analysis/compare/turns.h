/* The order in which commands take their turns, so that drift and left-over heat cancel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    MOST_CONTENDERS = 26 /* each has a letter */
};

/* Set the first two, and leave the rest zero. */
struct turns {
    size_t count;
    int round; /* of the next turn; those below 0 are the warm-up */
    size_t place;
    size_t previous;
    uint32_t done; /* a bit for each that has run in this round */
    uint32_t place_sums[MOST_CONTENDERS];
    uint32_t follows[MOST_CONTENDERS][MOST_CONTENDERS];
};

/* Gives the command whose turn it is, and moves on. Each runs once in a round. */
size_t turns_take(struct turns *turns);
