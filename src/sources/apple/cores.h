/* The CPU's cores and their tiers: load, scaled load and frequency. */
#pragma once

#include "model/reading.h"
#include "sources/apple/levels.h"
#include "sources/apple/report.h"

/* By the tag in a channel's name, slowest first. A chip has two of them, or all three. */
enum tier {
    TIER_ECPU,
    TIER_MCPU,
    TIER_PCPU,
    TIER_COUNT
};
enum {
    TABLES_PER_TIER = 3
};

/* As sysctl tells of it. */
struct performance_level {
    char letter; /* E, P or S; 0 if unknown */
    double core_count;
};

struct cores {
    struct report report;
    struct levels tables[TIER_COUNT][TABLES_PER_TIER]; /* the first that fits is the tier's */
    unsigned level_count;
    struct performance_level levels[TIER_COUNT]; /* fastest first */
};

void cores_open(struct cores *cores, const struct power_manager *manager);
void cores_read(struct cores *cores, struct reading *reading);
