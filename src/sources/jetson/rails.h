/* A Jetson's power monitors: INA3221 chips under either of two drivers, and Thor's INA238. */
#pragma once

#include "model/reading.h"
#include "sources/jetson/boards.h"
#include "sources/linux/sensors.h"

struct rail_files {
    struct short_text first;
    struct short_text factor; /* the current, where `first` is the voltage; else empty */
    double watts_per_unit;
    double step_w;
    int64_t filter_ns;
};

struct jetson_rails {
    const struct jetson_board *board;
    struct jetson_powers names;
    struct rail_files files[JETSON_MOST_RAILS];
};

/* Gives 0 if it found some, and else why not. */
int rails_find(struct jetson_rails *rails, struct os *os);

/* Puts the domain of that kind of device. The system gets every other rail too, as a detail. */
void rails_read(const struct jetson_rails *rails, struct os *os, enum device_kind kind,
                struct reading *reading);
