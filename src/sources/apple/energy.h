/* The chip's energy counters. The CPU, the GPU and the ANE share one sample of them. */
#pragma once

#include <pthread.h>

#include "sources/apple/report.h"
#include "sources/source.h"

enum chip_part {
    CHIP_CPU,
    CHIP_DRAM,
    CHIP_DCS, /* the memory controller */
    CHIP_ANE,
    CHIP_GPU,
    CHIP_GPU_REPEATED, /* in millijoules, and frozen with the others */
    CHIP_GPU_SRAM,
    CHIP_PART_COUNT
};

/* In the order in which they are tried. */
enum energy_group_id {
    GROUP_CLPC,
    GROUP_MODEL,
    GROUP_PMP, /* on the base M1 */
    GROUP_COUNT
};

/*
 * Whether a group's energy counters are alive. On macOS 27 they stand still, and now and then catch
 * up at once, or come in batches: that would be 0 W and then a spike. A running CPU and its DRAM
 * always draw something, so their counts are the witnesses for the rest. All zeroes is a group that
 * has yet to earn trust.
 */
struct pulse {
    bool is_alive;
    bool has_count;
    uint64_t count;
    int64_t moved_ns;
    unsigned beats; /* moves in a row, each known to be recent */
};

/* Counts that come in batches are true of the times that the driver has stamped on them. */
struct batches {
    int64_t lagged_ns; /* when a stamp was last older than its read, and so not just its time */
    int64_t doubt_ns;  /* when the stamps last failed; 0 for never */
    double stamp_s;    /* of the read before */
    bool are_believed;
};

/* What is passed on: the counts, and the time that they are of. */
struct dated_counts {
    int64_t time_ns;
    bool is_read[CHIP_PART_COUNT];
    uint64_t nanojoules[CHIP_PART_COUNT];
};

struct energy_group {
    struct report report;
    struct pulse pulse;
    struct batches batches;
    struct dated_counts dated;
    unsigned channel_counts[CHIP_PART_COUNT]; /* one for each die */
    double ticks_per_s;                       /* of the channels' stamps; NaN if unknown */
    int64_t asked_ns;                         /* just before the sample */
    int64_t time_ns;
    double published_s;       /* the witnesses' latest stamp; NaN if they have none */
    double first_published_s; /* their earliest */
    bool is_read[CHIP_PART_COUNT];
    uint64_t nanojoules[CHIP_PART_COUNT];
};

struct chip_energy {
    pthread_mutex_t mutex; /* guards the rest */
    struct energy_group groups[GROUP_COUNT];
    bool is_sampled;
    int64_t sample_ns;
    /* The group that each part was last taken from, plus 1; and how often that has changed. */
    unsigned suppliers[CHIP_PART_COUNT];
    uint64_t changes[CHIP_PART_COUNT];
};

void chip_energy_open(struct chip_energy *energy, const struct apple_library *library);
void chip_energy_close(struct chip_energy *energy);

bool chip_energy_lists(const struct chip_energy *energy, enum chip_part part);

/* Reports the parts from `first` to `last`, or why not. */
void chip_energy_read(struct chip_energy *energy, enum chip_part first, enum chip_part last,
                      const struct read_request *request, struct reading *reading);

/* The energy counters of the AppleCLPC driver, which no group lists. They work on macOS 27. */

#define CLPC_CLASS "AppleCLPC"
#define CLPC_GROUP "CLPC"

/* Its channels have the names of Energy Model's. It has none for an unknown driver or macOS. */
struct report clpc_open(const struct apple_library *library);
