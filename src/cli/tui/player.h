/* A recording as the live view's channel. */
#pragma once

#include "cli/tui/watch.h"
#include "formats/read/cursor.h"

struct player {
    struct channel channel;
    struct reader *reader;
    int64_t shown_offset;
    int64_t shown_end;
    int64_t shown_ns; /* when the sample on the screen was due */
    struct placed_sample next;
    bool has_grown; /* the recording has, as its writer says here */
    bool was_paused;
    bool has_told_of_damage;
};

/* False if the recording has no sample, or the reader has failed. Close the player either way. */
bool player_open(struct player *player, struct reader *reader);
void player_close(struct player *player);
