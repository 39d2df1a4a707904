/*
 * NVIDIA's driver and its library, NVML, on a simulated machine. NVML has calls without a handle,
 * and those go to the machine whose library was opened last.
 *
 * A client's loads mean: SIM_COMPUTE and SIM_RENDER the SMs, SIM_VIDEO the decoder, SIM_ENHANCE the
 * encoder. While other threads may be calling, change anything here, or a load, only between
 * sim_enter() and sim_leave().
 */
#pragma once

#include "sim/nvidia/power_sensor.h"
#include "sim/sim.h"
#include "sources/nvidia/nvml_abi.h"

enum {
    SIM_NVIDIA_CARDS = 16,
    SIM_NVIDIA_SLICES = 7,
    SIM_NVIDIA_LOAD_SAMPLES = 72,
    SIM_NVIDIA_POWER_SAMPLES = 120,
    SIM_NVIDIA_ACCOUNTS = 4000
};
#define SIM_NVIDIA_LOAD_PERIOD_NS INT64_C(166666667)
#define SIM_MIB (1024.0 * 1024)

/* What follows from the load of the SMs, as shares of it or at full load. */
#define SIM_NVIDIA_MEMORY_SHARE 0.4
#define SIM_NVIDIA_SM_SHARE 0.9
#define SIM_NVIDIA_OCCUPANCY_SHARE 0.3
#define SIM_NVIDIA_TENSOR_SHARE 0.5
#define SIM_NVIDIA_DRAM_SHARE 0.35
#define SIM_NVIDIA_PCIE_TX_BYTES_PER_S (400 * SIM_MIB)
#define SIM_NVIDIA_PCIE_RX_BYTES_PER_S (3000 * SIM_MIB)
#define SIM_NVIDIA_NVLINK_TX_BYTES_PER_S (20000 * SIM_MIB)
#define SIM_NVIDIA_NVLINK_RX_BYTES_PER_S (16000 * SIM_MIB)
#define SIM_NVIDIA_SLOWDOWN_MARGIN_C (-2)
#define SIM_NVIDIA_MODULE_REST_W 90.0 /* a Grace CPU beside the GPU */

enum sim_nvidia_engine {
    SIM_NVIDIA_SM,
    SIM_NVIDIA_ENCODER,
    SIM_NVIDIA_DECODER,
    SIM_NVIDIA_ENGINES
};

/* What a product can do. A number that is 0 is one that it does not report. */
struct sim_nvidia_board {
    struct sim_model model;
    const char *name;
    unsigned architecture;
    int capability[2];
    double reserved_bytes;
    unsigned memory_mhz;
    unsigned video_mhz;
    unsigned pcie_generation;
    unsigned pcie_lanes;
    unsigned nvlink_count;
    unsigned fan_count;
    unsigned slowdown_c;
    int64_t power_window_ns;
    int64_t instant_window_ns;
    bool idles_deeply; /* to P8 and the first PCIe generation */
    bool has_ecc;
    bool has_stacked_memory; /* with sensors of its own */
    bool has_gpm;
    bool has_mig;
    bool has_module_power;
    bool lacks_thresholds; /* it gives only margins, as NVIDIA has announced for Ada and later */
    bool lacks_memory_info;
    bool lacks_power;
    bool lacks_power_limit;
    bool lacks_power_history;
    bool lacks_energy_counter;
    bool lacks_process_load;
};

extern const struct sim_nvidia_board SIM_H100, SIM_A100, SIM_L40S, SIM_RTX_4080_SUPER, SIM_GB10,
    SIM_GH200;

struct sim_nvidia_card;
struct sim_nvidia_slice;

struct nvml_device {
    struct sim_nvidia_card *card;
    struct sim_nvidia_slice *slice; /* NULL for the whole card */
    bool is_valid;                  /* from its lookup until the last shutdown */
};

/* A client runs in the slice whose GPU instance is its `partition`. */
struct sim_nvidia_slice {
    struct nvml_device handle;
    const char *profile; /* NULL in an empty slot */
    unsigned gpu_instance;
    unsigned compute_instance;
    double memory_bytes;
    double busy_ns;
};

struct sim_nvidia_load_sample {
    uint64_t time_us;
    struct {
        double busy;
        int pid; /* of the one context that was on the engine; 0 for none */
    } engines[SIM_NVIDIA_ENGINES];
};

struct sim_nvidia_account {
    const struct sim_client *client; /* until it ends */
    int pid;
    int64_t start_ns;
    struct nv_accounting stats;
};

enum sim_nvidia_bad_row {
    SIM_ROW_OF_PID_0 = 1,
    SIM_ROW_OF_37100_PERCENT = 2,
    SIM_ROW_FROM_THE_FUTURE = 4
};

struct sim_nvidia_card {
    struct sim_nvidia *driver;
    struct sim_gpu *gpu;
    struct sim_nvidia_board board; /* its own copy, so a test can take a feature away */
    struct nvml_device handle;

    /* Settings. */
    bool is_accounting;
    size_t account_limit;
    bool is_mig_enabled;
    struct sim_nvidia_slice slices[SIM_NVIDIA_SLICES];

    /* Faults. */
    atomic_bool hangs; /* calls on this card wait for as long as this is set */
    bool is_lost;
    int lookup_error;
    bool answers_all_ones;
    unsigned bad_rows; /* of sim_nvidia_bad_row */
    int bad_row_pid;
    int64_t erased_by_read_ns;
    unsigned long long forced_clock_reasons;
    unsigned long long ecc_counts[4]; /* in the order of their fields */
    unsigned remapped_rows[4];        /* likewise */
    unsigned pcie_replay_count;

    /* What callers have done. */
    atomic_uint hung_call_count;
    uint64_t last_load_cursor_us;
    unsigned long counter_read_count;
    int64_t last_counter_read_ns;
    int64_t shortest_counter_gap_ns;

    /* What the driver has measured. */
    bool is_measuring;
    uint64_t random_state;
    double busy_ns[SIM_NVIDIA_ENGINES];
    double sampled_busy_ns[SIM_NVIDIA_ENGINES];
    int64_t next_load_sample_ns;
    size_t load_sample_count;
    struct sim_nvidia_load_sample load_samples[SIM_NVIDIA_LOAD_SAMPLES];
    struct sim_power_sensor power;
    struct sim_power_sensor instant_power;
    struct sim_power_sensor power_history;
    struct sim_energy_counter counter;
    ARRAY(struct sim_nvidia_account) accounts;
};

struct sim_nvml_function {
    const char *name;
    os_function *address;
    unsigned since_release;
    bool is_hidden;
    int failure; /* returned in place of an answer */
    unsigned long call_count;
};

enum sim_nvidia_library {
    SIM_NVML_INSTALLED,
    SIM_NVML_MISSING,
    SIM_NVML_STUB,
    SIM_NVML_OFF_THE_PATH /* found only by its full name */
};

/* In a container, drivers differ in where they give a client's `host_pid`. */
enum sim_nvidia_pids {
    SIM_PIDS_OF_THE_CALLER,
    SIM_PIDS_OF_THE_HOST,
    SIM_PIDS_OF_THE_HOST_IN_LOAD
};

struct sim_nvidia_xid {
    struct sim_nvidia_card *card;
    unsigned number;
};

struct sim_nvidia {
    struct sim *sim;
    ARRAY(struct sim_nvidia_card *) cards; /* by PCI address, which is NVML's order */
    ARRAY(struct sim_nvml_function) functions;
    const char *module_version;
    const char *library_version;

    enum sim_nvidia_library library;
    enum sim_nvidia_pids pids;
    bool is_loaded;
    bool is_wsl;
    bool denies_access;
    atomic_bool has_latencies; /* calls take real time */

    unsigned open_library_count;
    unsigned init_count;
    bool is_session_stale; /* it began before the driver was unloaded */
    unsigned misuse_count; /* calls that broke NVML's rules */
    int64_t wall_offset_ns;
    ARRAY(struct sim_nvidia_xid) xids;
    ARRAY(struct nvml_event_set *) event_sets;
    ARRAY(struct nvml_gpm_sample *) gpm_samples;
};

/* A version such as "590.48.01" decides what the library has. The adders give NULL without memory,
 * and accept the NULL of a failed one before. */
struct sim_nvidia *sim_add_nvidia(struct sim *sim, const char *version);
struct sim_nvidia_card *sim_nvidia_add_card(struct sim_nvidia *driver,
                                            const struct sim_nvidia_board *board,
                                            const char *address);
void sim_nvidia_add_slice(struct sim_nvidia_card *card, unsigned slot, unsigned gpu_instance,
                          const char *profile, double memory_mib);

/* Chooses another run of the chance by which processes are sampled. */
void sim_nvidia_seed(struct sim_nvidia *driver, uint64_t seed);
void sim_nvidia_raise_xid(struct sim_nvidia_card *card, unsigned number);

/* Loading starts counters afresh, and a session from before works again only once it is reopened.
 */
void sim_nvidia_unload(struct sim_nvidia *driver);
void sim_nvidia_load(struct sim_nvidia *driver);

/* For a whole machine. Under WSL2 the cards show nowhere but in NVML. */
void sim_nvidia_move_to_wsl(struct sim_nvidia *driver);
void sim_nvidia_move_to_container(struct sim_nvidia *driver, enum sim_nvidia_pids pids);

/* NULL for a name that the simulator does not know. */
struct sim_nvml_function *sim_nvml_function(const struct sim_nvidia *driver, const char *name);
unsigned long sim_nvml_call_count(const struct sim_nvidia *driver);

/* Event sets and GPM samples that have not been freed. */
unsigned sim_nvml_allocation_count(const struct sim_nvidia *driver);
