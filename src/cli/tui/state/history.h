/* The recent values behind the charts, in bounded memory. */
#pragma once

#include "formats/charts/kinds.h"
#include "model/snapshot.h"

enum {
    HISTORY_DEVICE_SAMPLES = 600,
    HISTORY_STACK_SAMPLES = 300,
    HISTORY_CLIENT_SAMPLES = 120,
    HISTORY_CLIENT_LIMIT = 256, /* beyond that, a client has a history once it is opened */
    LABEL_MAX = 32
};

/* Samples are numbered from the history's start. `ring` holds those from `first` up to `end`. */
struct series {
    enum metric metric;
    char label[LABEL_MAX];
    uint32_t party; /* whose band of a stack it is; 0 for nobody's */
    int64_t first;
    int64_t end;
    int length;
    float constant; /* in place of a ring, until the value first changes */
    float *ring;
};

/* The series of one device or client. */
struct track {
    uint64_t identity; /* first, to be found by it */
    int64_t last_seen;
    ARRAY(struct series) series;
};

typedef ARRAY(struct track) track_list; /* by identity */

/* All zeroes is empty. */
struct history {
    int64_t first;
    int64_t end;
    struct moment {
        double time_s;
        double interval_s;
    } moments[HISTORY_DEVICE_SAMPLES];
    track_list devices; /* and the total */
    track_list clients;
    track_list stacks;
    struct arena arena;
    text_list reasons; /* a throttle series holds a place in this, from 1; 0 for none */
};

/* The charts on a device's screen and on a client's, up to CHART_NONE. History serves only these.
 */
extern const enum chart_id DEVICE_CHARTS[], CLIENT_CHARTS[];

#define TOTAL_IDENTITY UINT64_C(1)
uint64_t device_identity(const struct erg_device *device);
uint64_t client_identity(uint64_t device, const struct erg_values *client); /* never 0 */

/* A sample that is not later than the last one takes the place of those after it. */
void history_add(struct history *history, const struct erg_snapshot *snapshot,
                 uint64_t open_client);
void history_clear(struct history *history);

const struct track *history_find(const track_list *tracks, uint64_t identity);
const struct moment *history_moment(const struct history *history, int64_t sample);
double series_at(const struct series *series, int64_t sample); /* NaN if unknown */

/* For stacks.c. A track is found or added, and NULL is given once there are `most_tracks`. */
struct track *history_meet(struct history *history, track_list *tracks, uint64_t identity,
                           size_t most_tracks);
void series_put(struct series *series, int64_t sample, float number);

/* Adds the past of `from` to that of `to`, and leaves 0. Both must hold the same samples. */
bool series_move(struct series *from, struct series *to);
