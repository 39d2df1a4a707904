/* What a report keeps of each rank's regions, and of the calls in which ranks meet. */
#pragma once

#include "analysis/regions.h"

struct analysis;
struct device_totals;

/* One rank's part of one region, with its descendants. */
struct rank_cell {
    int rank;
    double calls;
    double time_s;
    struct region_sum all;
    struct region_sum own; /* on the devices that the rank had to itself */
    double own_most_w;     /* what those can draw; 0 if there are none */
};

/* What a rank's fit gave a region on a device. The region's row is split by these. */
struct rank_weight {
    size_t region;
    const char *device_id; /* the very pointer that the device's result has */
    const struct device_totals *device;
    int rank;
    double joules;
};

/* One call of a collective, over the ranks so far. */
struct meeting {
    float least_s;
    /* From the end of the call before it to its own, which needs no common clock. */
    float least_pace_s;
    float most_pace_s;
};

struct region_of_ranks {
    ARRAY(struct rank_cell) cells; /* by rank */
    /* Of a collective. */
    ARRAY(struct meeting) meetings;
    size_t met_count; /* of the ranks that have called it */
    bool is_uneven;
    double blurred_s; /* the most of a rank's time that is known only to the millisecond */
};

/* Some time of a call of a collective, in the run that is being read. */
struct call_piece {
    int64_t middle_ns;
    int64_t length_ns;
    uint32_t path; /* the collective's; once the run has ended, the number of its region */
    uint32_t calls : 31;
    uint32_t is_bin : 1;
};

struct rank_totals {
    ARRAY(struct region_of_ranks) regions; /* by number */
    ARRAY(struct rank_weight) weights;
    size_t cell_count;
    bool has_too_many_cells;
    const char *why_no_waiting;
    /* Of the run that is being read, on the heap. */
    ARRAY(uint32_t) collectives; /* by id: the one that the path is in, or MARK_ROOT */
    size_t known_path_count;
    ARRAY(struct call_piece) pieces;
};

/* ranks.c */
bool ranks_take_run(const struct analysis *analysis);
void ranks_add_energy(struct analysis *analysis, const struct region_totals *region,
                      const struct device_totals *device, double joules);
void ranks_close_run(struct analysis *analysis); /* once its paths have their regions */
void ranks_finish(struct analysis *analysis);    /* once the regions have their rows */
struct fit_energy rank_energy_of(const struct region_sum *sum);

/* waiting.c */
void waiting_add_marks(struct analysis *analysis, const struct mark_batch *batch);
void waiting_close_run(struct analysis *analysis);
void waiting_clear_run(struct rank_totals *ranks);
void waiting_finish(struct analysis *analysis);
