/* The states of a qmassa recording. Each repeats the last 40 samples of every series. */
#pragma once

#include "base/buffer.h"
#include "base/index.h"
#include "model/snapshot.h"

#define QMASSA_VERSION "2.1"

enum {
    QMASSA_WINDOW = 40
};

/* Set `groups`, and leave the rest zero. */
struct qmassa_states {
    bool groups; /* the clients of a process */
    uint64_t count;
    struct qmassa_sample {
        struct arena arena;
        struct index elements; /* the JSON of each series' element, by the series' name */
    } window[QMASSA_WINDOW];
};

void qmassa_states_add(struct qmassa_states *states, const struct erg_snapshot *snapshot,
                       struct buffer *out);
void qmassa_states_release(struct qmassa_states *states);
