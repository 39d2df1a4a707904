/* The view without a screen: a block for each device, over one table of all clients. */
#pragma once

#include "base/canvas.h"
#include "model/snapshot.h"

enum {
    OVERVIEW_FILE_WIDTH = 132
};

/* To standard output. Gives 0 or a negative errno. */
int overview_print(const struct erg_snapshot *snapshot, int width, bool is_first);

void overview_draw_device(const struct erg_device *device, struct canvas *canvas);
void overview_draw_clients(const struct erg_snapshot *snapshot, struct canvas *canvas);
