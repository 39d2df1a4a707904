/* What the parts of the analysis share. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/clients.h"
#include "analysis/ranks.h"
#include "analysis/regions.h"

struct extremes {
    double min_w;
    double peak_w;
};

typedef ARRAY(int64_t) pid_set; /* in order */

struct neighbours {
    pid_set own;
    pid_set others;
    bool has_unknown;
};

/* One boot of one machine. */
struct node_totals {
    const char *host;
    const char *boot_id;
    double booted_s; /* on the wall clock */
    size_t number;
    struct node_totals *next_of_host;
    coverage spans;
    enum command_role gpu_role;
    ARRAY(struct device_totals *) devices;
};

/* One device, over all the runs that measured it. */
struct holding_sums {
    double held_s;
    double unheld_j;
    double wasted_j;
};

struct device_totals {
    struct node_totals *node;
    struct device_result result; /* its texts and flags are kept up as the samples come */
    enum command_role role;
    bool counts_in_samples;
    bool is_missing_in_samples;
    bool is_within_cpu; /* so the command's share of it is missing from that of the CPU */
    bool lacks_steps; /* some of its energy is from samples of `pipe`, which give no uncertainty */
    coverage spans;
    struct series_sum sum;
    double bias_j; /* a part of the uncertainty that does not average out */
    double command_energy_j;
    double command_uncertainty_j;
    double idle_w;   /* as the samples last had it, or 0 */
    double dozing_s; /* asleep or resting, and so not measured */
    double busy_s;
    double busy_known_s;
    struct holding_sums holding;
    double cpu_count;
    struct extremes extremes;
    int first_user; /* the rank that first used it */
    bool has_several_users;
    struct neighbours neighbours;
    /* Of the run that is being read, if it is there. */
    size_t run_index;
    double clients_j;
    double holders_j;
    const char *covers; /* the ids of the other devices whose draw its sensor includes */
    bool is_node_sensor;
    double limit_w;
    struct device_regions regions;
};

/* One device in the run that is being read. */
struct run_device {
    struct device_totals *totals;
    struct energy_series series;
    enum command_role role;
    bool counts_in_samples;
    bool is_missing_in_samples;
    double energy_j; /* these are as the last sample has them */
    double unmeasured_s;
    struct holding_sums holding;
    double doubt_j;
    double bridged_j;
    double command_energy_j;
    double command_uncertainty_j;
    bool has_unknown_neighbour;
    bool has_named_neighbour; /* as this run saw it: a rank is no neighbour on its own GPU */
    bool is_live;
    int64_t listed_ns;
    /* Its power in the latest block, and in those of the lowest and the highest total. */
    double block_w;
    struct extremes at_total;
    struct device_fit fit;
    /* Once the run has ended. */
    bool counts;
    double drawn_j;
    struct edge start_edge;
    struct edge end_edge;
};

struct run_state {
    struct run_header header;
    struct node_totals *node;
    bool has_start;
    bool is_duplicate;
    struct span span;
    int64_t blocks_until_ns;

    ARRAY(struct run_device) devices;
    /* A device that the samples no longer list is put to rest, and then costs no time. */
    ARRAY(size_t) live;
    size_t resting_counts[ROLE_ALWAYS + 1]; /* by role, of those that count in the samples */
    struct run_marks marks;
    bool began_with_monitoring; /* so its sums start from 0 */
    bool has_sample;
};

struct usage_totals {
    struct index processes;
    struct index groups;
    uint64_t device_turn; /* counts the devices of all samples */
    struct index clients; /* of the run that is being read */
    struct arena clients_arena;
    uint64_t sample_count;
};

struct analysis {
    struct arena arena;
    char key[MARK_LONG_NAME_MAX + 64];
    bool lists_usage;
    bool is_in_recording;
    struct index hosts;
    struct index devices;
    struct index runs;
    ARRAY(struct node_totals *) nodes;
    struct run_state run;
    struct usage_totals usage;
    struct all_region_totals regions;
    struct rank_totals ranks;
    struct extremes extremes;
    struct result result;
};

/* The text is good until the next call. */
const char *analysis_key(struct analysis *analysis, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool role_counts(enum command_role role, enum command_role gpu_role)
{
    return role >= gpu_role;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define EACH_LIVE_DEVICE(device, run)                                                              \
    for (size_t place_ = 0; place_ < (run)->live.count; place_++)                                  \
        for (struct run_device *device = &(run)->devices.items[(run)->live.items[place_]]; device; \
             device = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* run_state.c */
void run_state_add_sample(struct analysis *analysis, const struct erg_snapshot *sample);
void run_state_close(struct analysis *analysis, struct run_result *result);

/* extremes.c: takes the blocks that end by `until_ns`, and then the total's extremes. */
void extremes_follow(struct run_state *run, int64_t until_ns);
struct extremes extremes_of_total(const struct run_state *run);
enum command_role run_state_gpu_role(const struct run_state *run);

/* neighbours.c */
void neighbours_add(struct analysis *analysis, struct run_device *device,
                    const struct erg_values *values);
bool neighbours_has_named(const struct device_totals *totals);
const char *neighbours_name(struct analysis *analysis, const struct device_totals *totals,
                            bool has_unshared_energy);

/* usage.c */
void usage_add_clients(struct analysis *analysis, const struct erg_device *device,
                       struct device_totals *totals, double fresh_ratio, double interval_s);
void usage_add_corrections(struct analysis *analysis, const struct erg_device *device,
                           struct device_totals *totals, double fresh_ratio);
/* A run's ends are cut more finely than its shares, which must still not exceed what was drawn. */
void usage_cap_clients(struct analysis *analysis);
void usage_finish(struct analysis *analysis);

/* region_input.c: gives the fits what lies between two samples, or after the last. */
void regions_note_timelines(struct analysis *analysis, const struct run_header *header);
void regions_add_marks(struct analysis *analysis, const struct mark_batch *batch);
void regions_add_input(struct analysis *analysis, int64_t from_ns, int64_t until_ns);
void regions_add_last_input(struct analysis *analysis);
void regions_clear_run(struct run_state *run);

bool region_device_holds_cpu(const struct device_totals *totals);
bool region_is_charged(const struct run_state *run, struct run_device *device,
                       const struct mark_path *path);
/* Whether a kernel or a copy that ran on the target may have drawn on the device. */
bool region_work_is_on(const struct run_state *run, struct run_device *device, const char *target);

/* region_traced.c: for a run that timelines have joined. A step that is taken goes to the fit. */
void region_traced_begin(struct run_state *run, struct run_device *device);
void region_traced_add_clients(const struct run_state *run, struct run_device *device,
                               const struct erg_device *sampled, struct span interval);
double region_traced_others_j(const struct run_device *device); /* the most that they added */
bool region_traced_has_rival_gpus(const struct run_state *run);
double region_traced_s(const struct traced_time *traced);
int64_t region_traced_doubt_ns(const struct run_device *device); /* as the fit's hints have it */
bool region_step_lacks_marks(const struct run_state *run, const struct run_device *device,
                             const struct energy_step *step);
bool region_traced_takes(const struct run_state *run, struct run_device *device,
                         const struct energy_step *step);

/* region_close.c */
void regions_close_run(struct analysis *analysis);

/* region_finish.c: call it once the devices have their results. */
void regions_finish(struct analysis *analysis);
void region_fill_energy(struct region_totals *region); /* of its result, from its sums */
void regions_sort_rows(struct regions_result *regions);

/* region_work.c */
void region_work_add(struct analysis *analysis, work_list *to, const work_list *from);
void region_work_close_path(struct analysis *analysis, const struct run_path *path,
                            struct region_totals *region);
void region_work_close_run(struct analysis *analysis, const struct run_result *result);
void region_work_finish(struct analysis *analysis);

/* region_flat.c */
void regions_flatten(struct analysis *analysis, enum mark_kind kind);
