/*
 * Lets an idle device fall asleep. Most reads restart the driver's idle timer, so a monitor that
 * merely spares sleeping GPUs still keeps an awake one awake for ever.
 */
#pragma once

#include "model/reading.h"

/* All zeroes is a device that has not been seen. */
struct rest {
    bool idle;
    bool resting;
    int64_t idle_since_ns;
    int64_t until_ns;
    int64_t not_before_ns;
    int64_t backoff_ns;
    size_t holder_count;
};

/* Whether a read at `now_ns` must leave the device alone. */
bool rest_is_due(const struct rest *rest, int64_t now_ns);

/* Learns from each sample; `device` is what became of `reading`. */
void rest_observe(struct rest *rest, const struct reading *reading, const struct erg_device *device,
                  int64_t now_ns);
