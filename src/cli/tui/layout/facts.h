/* All that is known of a device or a client, as the metric table describes it. */
#pragma once

#include "base/canvas.h"
#include "model/snapshot.h"

enum topic {
    TOPIC_PROCESS,
    TOPIC_LOAD,
    TOPIC_MEMORY,
    TOPIC_POWER,
    TOPIC_CLOCKS,
    TOPIC_SENSORS,
    TOPIC_HEALTH,
    TOPIC_LINKS,
    TOPIC_SHARES,
    TOPIC_IDENTITY,
    TOPIC_DIAGNOSTICS,
    TOPIC_COUNT
};

extern const char *const TOPIC_NAMES[TOPIC_COUNT];

struct fact {
    const char *label;
    const char *text;
    double ratio; /* of its bar; NaN for none */
    bool is_alarm;
    bool adds_to_overview; /* it is a leading fact, and none that every device's row has */
    bool is_main;          /* the rest are behind a key */
    enum topic topic;
};

struct facts {
    struct arena *arena;
    const char *title;       /* the start of the heading */
    const char *heading;     /* may need several lines */
    ARRAY(struct fact) list; /* the most important first */
};

void facts_of_device(struct facts *facts, const struct erg_device *device);
void facts_of_client(struct facts *facts, const struct erg_values *client, const char *device);

/* Of the whole machine. */
void facts_of_sample(struct facts *facts, const struct erg_values *sample);
