/*
 * A stand-in for CoreFoundation, IOKit, IOReport and the few calls of libSystem. It is strict: a
 * wrong release, a wrong type, a write to the SMC or a leak aborts. It follows other projects'
 * accounts of these interfaces, so agreeing with it is not agreeing with a Mac.
 *
 * The builders take the NULL of a failed one before. Their texts must outlive the machine.
 */
#pragma once

#include "sim/sim.h"
#include "sources/apple/abi.h"

/* start + per_s * the machine's age + scale * *live */
struct sim_number {
    double start;
    double per_s;
    const double *live;
    double scale;
};

struct sim_state {
    const char *name;
    struct sim_number ticks;
};

/* A channel of IOReport: a counter, unless it has states. */
struct sim_channel {
    const char *group;
    const char *subgroup;
    const char *name;
    const char *unit;
    uint64_t id; /* by which a channel of the CLPC is asked for; 0 for any */
    struct sim_number count;
    double published; /* what it shows while it is frozen */
    double sampled;   /* its true count at the latest sample of that time */
    ARRAY(struct sim_state) states;
    atomic_ulong subscription_count;
    atomic_ulong sample_count;
};

enum sim_value_type {
    SIM_TEXT,
    SIM_BYTES,
    SIM_NUMBER,
    SIM_FLAG
};

struct sim_value {
    enum sim_value_type type;
    const void *bytes; /* or a terminated text */
    size_t length;
    struct sim_number number;
};

/* Those of one key that have a `member` make a dictionary. */
struct sim_property {
    const char *key;
    const char *member;
    struct sim_value value;
};

enum {
    SIM_QUEUE_LIMIT = 8
};

/* An entry of the registry: a service, or a client of the GPU. */
struct sim_entry {
    const char *class_name;
    const char *name;
    uint64_t id;
    ARRAY(struct sim_property) properties;

    bool is_client;
    bool is_gone;
    struct os_name creator;
    int queue_count; /* -1 if it has no list of them */
    struct sim_number queues_ns[SIM_QUEUE_LIMIT];
    const struct sim_client *client;
};

struct sim_smc_key {
    uint32_t code;
    uint32_t type;
    struct sim_value value; /* a number is given as a float */
};

struct sim_apple {
    struct sim *sim;
    int64_t built_ns;
    ARRAY(struct sim_channel *) channels;
    ARRAY(struct sim_entry *) entries;
    struct sim_entry sysctls;
    struct sim_entry hid_sensors; /* in degrees, by name */
    ARRAY(struct sim_smc_key) smc_keys;
    struct sim_value pages;

    /* Of a chip that follows the simulator's loads. */
    unsigned gpu_level_count;
    double system_w;
    double fan_rpm;

    /* Quirks. */
    const char *missing;        /* symbols, with spaces between them */
    const char *refused_group;  /* listed, but no subscription to it works */
    unsigned wanted_page_words; /* a request for fewer is refused */
    /* Unless this is 0, the listed counters in millijoules move only then, and a period later. */
    int64_t publication_ns;
    int64_t publication_period_ns;
    int64_t other_period_ns; /* unless it is 0, the two take turns, as on an M1 Ultra */
    int64_t published_ns;
    int64_t sampled_ns;
    bool lacks_stamps;
    atomic_bool listing_hangs; /* a request for an SMC key's name waits for as long as it is set */
    atomic_ulong failing_call; /* of those that can fail, from 1; 0 for none */

    atomic_ulong call_count;
    atomic_ulong smc_name_count;
    atomic_ulong smc_info_count;
    atomic_ulong smc_read_count;
    atomic_int open_count; /* of libraries and handles */
    void (*destroy_sim)(struct os *os);
};

#define SIM_APPLE_TICKS_PER_S 24e6

/* Makes the machine a Mac that has nothing. */
struct sim_apple *sim_add_apple(struct sim *sim);

struct sim_channel *sim_apple_add_channel(struct sim_apple *apple, const char *group,
                                          const char *subgroup, const char *name, const char *unit);
void sim_apple_add_state(struct sim_apple *apple, struct sim_channel *channel, const char *name,
                         double ticks_per_s);
struct sim_entry *sim_apple_add_service(struct sim_apple *apple, const char *class_name,
                                        const char *name);
struct sim_entry *sim_apple_add_client(struct sim_apple *apple, uint64_t id, const char *creator);

/* These replace what was there. `member` may be NULL. */
void sim_apple_set(struct sim_apple *apple, struct sim_entry *entry, const char *key,
                   const char *member, struct sim_value value);
void sim_apple_set_smc(struct sim_apple *apple, const char *name, const char *type,
                       struct sim_value value);

/* NULL if there is none. */
struct sim_channel *sim_apple_channel(const struct sim_apple *apple, const char *group,
                                      const char *name);
struct sim_entry *sim_apple_service(const struct sim_apple *apple, const char *class_name);

struct sim_value sim_text(const char *text);
struct sim_value sim_constant(double number);
struct sim_value sim_live(const double *number, double scale);
struct sim_value sim_bytes(struct sim_apple *apple, const void *bytes, size_t length); /* copied */

/* The objects of CoreFoundation that are alive in this process. */
unsigned long sim_apple_object_count(void);

/* A misuse halts the process, as in CoreFoundation. This may first say why; a library cannot. */
extern void (*sim_apple_on_misuse)(const char *fault);
