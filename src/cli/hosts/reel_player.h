/* The recordings of many hosts as the live view's channel. They play side by side, by date. */
#pragma once

#include "cli/hosts/reel.h"
#include "cli/tui/watch.h"
#include "formats/read/reader.h"

struct reel_player {
    struct channel channel;
    struct reel *reel;
    struct reader *reader; /* of the reel's copy */
    int64_t time_ns;       /* in the recordings; 0 before the first update */
    int64_t updated_ns;
    bool was_playing;
    const struct host *charted; /* whose samples the view's history has */
    int64_t charted_ns;         /* up to then */
};

void reel_player_open(struct reel_player *player, struct reel *reel, struct reader *reader);

/* Gives each host its last sample, which has its totals. */
void reel_player_show_ends(struct reel_player *player, struct view *view);
