/*
 * A simulated machine. It stands below the sources, serving files, ioctl replies and perf
 * counts, and it knows the true load and energy.
 *
 * Its os may be used from any thread. Everything else is for building the machine, or for changing
 * it between samples.
 */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/os/files.h"

enum {
    SIM_ENGINES = 5,
    SIM_PERF_EVENTS = 256
};
enum sim_engine {
    SIM_RENDER,
    SIM_COPY,
    SIM_VIDEO,
    SIM_ENHANCE,
    SIM_COMPUTE
};

/* The kinds of context that NVIDIA's driver tells apart. */
enum sim_context {
    SIM_COMPUTE_CONTEXT = 1,
    SIM_GRAPHICS_CONTEXT = 2,
    SIM_MPS_CLIENT_CONTEXT = 4,
    SIM_MPS_SERVER_CONTEXT = 8
};

struct sim;
struct sim_gpu;
struct sim_client;
struct sim_nvidia;
struct sim_apple;

/* One node of the tree. A file shows `text`, or *number rounded down, or what `print` writes. */
struct sim_file {
    char *name;
    uint64_t name_hash;
    uint64_t inode;
    struct sim_file *parent;
    struct sim_file *first_child;
    struct sim_file *next_sibling;
    bool is_directory;
    char *link_target; /* absolute */
    struct buffer text;
    const double *number;
    void (*print)(struct sim *sim, void *subject, struct buffer *out);
    void *subject;
    struct sim_gpu *wakes;
    bool root_only;
    int error;
    unsigned long read_count;
};

struct sim_driver {
    const char *name;
    int64_t sleep_delay_ns;
    bool fdinfo_wakes;
    void (*add_files)(struct sim *sim, struct sim_gpu *gpu);
    void (*print_fdinfo)(const struct sim *sim, const struct sim_client *client,
                         struct buffer *out);
    int (*ioctl)(const struct sim *sim, const struct sim_gpu *gpu, unsigned long request,
                 void *argument);
    /* Gives -ENOENT for an event that the GPU does not have. */
    int (*count_event)(const struct sim *sim, const struct sim_gpu *gpu, uint64_t config,
                       double *count);
    bool perf_holds_awake;
    unsigned own_major; /* of the nodes that its clients open, if those are not DRM's */
    /* Optional, for a driver that keeps measurements and records of its own. */
    void (*advance)(const struct sim *sim, struct sim_gpu *gpu, int64_t from_ns);
    void (*open_client)(struct sim *sim, const struct sim_client *client);
    void (*close_client)(struct sim *sim, const struct sim_client *client);
};

struct sim_model {
    const struct sim_driver *driver;
    unsigned vendor_id;
    unsigned device_id;
    unsigned board_maker_id;
    double vram_bytes; /* 0 for an integrated GPU */
    double idle_w;
    double full_w;
    double lowest_mhz;
    double highest_mhz;
    unsigned engine_capacity[SIM_ENGINES];
    bool has_energy_accumulator;
    int64_t power_filter_ns; /* the time constant of an APU's readings of power; else 0 */
};

/* How a device's sensors are off. All zeroes is true. */
struct sim_sensor_errors {
    double counter_ratio; /* that the counter gathers too much; at -1 it is frozen */
    double power_w;       /* that the readings of power are too high */
};

struct sim_gpu {
    const struct sim_model *model;
    struct os_name address;
    struct short_text path;
    unsigned card;
    uint32_t pmu_type;
    bool is_present;
    bool can_sleep;
    bool is_held_awake;
    double stray_w;         /* on top of what its load draws */
    bool has_no_node;       /* its clients' descriptors do not show it, as on a Mac */
    bool has_misc_node;     /* they show /dev/dxg, as under WSL2 */
    unsigned virtual_count; /* SR-IOV functions, each in a virtual machine */
    double virtual_load;    /* of each of them, on the render engine */
    struct sim_sensor_errors errors;

    /* The truth. Loads are shares of all the engines of a kind. */
    double engine_load[SIM_ENGINES];
    double engine_busy_ns[SIM_ENGINES];
    double virtual_busy_ns;
    double load;
    double power_w;
    double energy_j;
    bool asleep;
    unsigned wake_count; /* by reads */
    unsigned open_perf_events;
    int64_t touched_ns;

    /* What its files show. A test may change a counter, to make it jump or start again. */
    double energy_uj;
    double unshown_j; /* until the counter's next update */
    double chip_energy_uj;
    double filtered_w;
    double power_uw;
    double busy_percent;
    double vram_used_bytes;
    double system_used_bytes;
    double frequency_mhz;
    double frequency_hz;
    double throttled;
    double idle_ms;
    double suspended_ms;
    double interrupts;
    double temperature_mc;
    double hotspot_mc;
    double fan_rpm;
};

struct sim_client {
    struct sim_gpu *gpu;
    uint64_t id;
    double load[SIM_ENGINES];
    double busy_ns[SIM_ENGINES];
    double vram_bytes;
    double system_bytes;
    double peak_vram_bytes;
    unsigned holder_count;
    int pid;           /* of the process that opened it */
    int host_pid;      /* the same outside its container; 0 for any */
    unsigned contexts; /* of sim_context; 0 is compute */
    unsigned partition;
    bool is_unlisted; /* by NVIDIA's driver, as it is in another container */
};

struct sim_fd {
    int fd;
    struct sim_client *client; /* NULL for a file that is no GPU */
};

struct sim_process {
    int pid;
    int parent_pid;
    unsigned uid;
    struct os_name name;
    uint64_t start_ticks;
    double cpu_load; /* in cores */
    double cpu_ns;
    ARRAY(struct sim_fd) fds;
    unsigned long sweep_count;
};

struct sim_cpu {
    unsigned core_count;
    double idle_w;
    double busy_core_w;
    double dram_w;
    bool is_apart_from_gpu; /* else its figures include an integrated GPU's */
    double load;
    double power_w;
    double energy_j; /* of the package */
    double dram_energy_j;
    double stray_w;
    struct sim_sensor_errors errors;
    double unshown_j;
    double package_uj; /* these four wrap */
    double core_uj;
    double uncore_uj;
    double dram_uj;
    double busy_ticks; /* of each core */
    double idle_ticks;
    double temperature_mc;
    double memory_lines; /* read from DRAM, of 64 bytes each */
};

struct sim_perf_event {
    bool is_open;
    struct os_perf_event event;
    int leader;
    int64_t opened_ns;
    double first_count;
    unsigned long order;
};

struct sim {
    struct os os;
    pthread_mutex_t mutex;
    struct arena arena;
    bool failed; /* memory ran out */
    bool has_own_clock;
    _Atomic int64_t clock_ns;
    int64_t now_ns; /* that the state is of */
    int64_t suspended_ns;
    unsigned uid;              /* of whoever reads */
    int64_t counter_period_ns; /* between updates of a GPU's and the package's energy; 0 for none */

    struct sim_file *root;
    uint64_t last_inode;
    struct sim_file spare_file;
    struct short_text hanging_path;
    atomic_bool hangs; /* a read of that path waits for as long as this is set */

    struct sim_cpu cpu;
    ARRAY(struct sim_gpu *) gpus;
    ARRAY(struct sim_client *) clients;
    ARRAY(struct sim_process *) processes;
    struct sim_nvidia *nvidia;          /* NULL without that driver */
    struct sim_apple *apple;            /* NULL unless it is a Mac */
    struct sim_jetson *jetson;          /* NULL unless it is one */
    struct cray_counter *cray_counters; /* a chain */
    uint64_t last_client_id;
    int last_pid;
    struct sim_perf_event perf_events[SIM_PERF_EVENTS];
    unsigned long perf_events_opened;

    /* Changes the loads, at every multiple of SIM_SCRIPT_PERIOD_NS. */
    void (*script)(struct sim *sim);
    void *script_state;
    /* For a change between those: called once, at `alarm_ns`. */
    void (*alarm)(struct sim *sim);
    int64_t alarm_ns;
    void *alarm_state;
    /* Lets a test act in the middle of a sample. */
    void (*before_read)(struct sim *sim, const char *path);
};

#define SIM_SCRIPT_PERIOD_NS INT64_C(250000000)
#define SIM_RAPL_WRAP_UJ 262143328850.0
#define SIM_GIB (1024.0 * 1024 * 1024)

/* An empty machine, freed with its os. With its own clock, time passes only by waiting. */
struct sim *sim_new(bool has_own_clock);

/* Brings the state up to the present. */
void sim_advance(struct sim *sim);

/* A read has reached the GPU: that wakes it, and restarts its idle timer. */
void sim_touch(struct sim *sim, struct sim_gpu *gpu);

/* The tree. Directories come into being as needed. Without memory, the spare file is given. */
struct sim_file *sim_find(struct sim *sim, const char *path);
struct sim_file *sim_directory(struct sim *sim, const char *path);
struct sim_file *sim_write(struct sim *sim, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);
struct sim_file *sim_show_number(struct sim *sim, const char *path, const double *number);
struct sim_file *sim_show(struct sim *sim, const char *path,
                          void (*print)(struct sim *, void *, struct buffer *), void *subject);
void sim_link(struct sim *sim, const char *path, const char *target);
void sim_remove(struct sim *sim, const char *path);
void sim_free_tree(struct sim_file *top);
struct short_text sim_path_of(const struct sim_file *file);

/* Hardware. The adders give NULL without memory. */
void sim_add_host(struct sim *sim, const char *cpu_name, unsigned core_count, double memory_bytes);
int sim_count_host_event(const struct sim *sim, const struct os_perf_event *event, double *count);
struct sim_gpu *sim_add_gpu(struct sim *sim, const struct sim_model *model, const char *address);
void sim_plug(struct sim *sim, struct sim_gpu *gpu);
void sim_unplug(struct sim *sim, struct sim_gpu *gpu);
void sim_remove_drm_nodes(struct sim *sim, const struct sim_gpu *gpu);

/* Gives an xe GPU one more SR-IOV function, which a virtual machine takes. */
void sim_add_virtual_function(struct sim *sim, struct sim_gpu *gpu);

/* Has an amdgpu client ask KFD for VRAM. Newer kernels do not tell the PASID there. */
void sim_start_rocm(struct sim *sim, struct sim_client *client, double bytes, bool tells_pasid);

/* A number under the GPU's own directory, whose reading wakes it. */
void sim_add_sensor(struct sim *sim, struct sim_gpu *gpu, const char *name, const double *number);
void sim_add_constant(struct sim *sim, struct sim_gpu *gpu, const char *name, double number);

/* Processes. The name is the command's first word. Each accepts the NULL of a failed one before. */
struct sim_process *sim_spawn(struct sim *sim, const struct sim_process *parent, unsigned uid,
                              const char *command);
struct sim_process *sim_fork(struct sim *sim, const struct sim_process *parent);
struct sim_process *sim_find_process(const struct sim *sim, int pid);
void sim_exit(struct sim *sim, struct sim_process *process);
struct sim_client *sim_open_gpu(struct sim *sim, struct sim_process *process, struct sim_gpu *gpu);
void sim_add_fd(struct sim *sim, struct sim_process *process, int fd, struct sim_client *client);
void sim_close_fd(struct sim *sim, struct sim_process *process, int fd);

/* These fill in their parts of the os. */
void sim_attach_processes(struct sim *sim);
void sim_attach_drivers(struct sim *sim);

/* Each call of the os is made between these two. The first also advances. */
struct sim *sim_enter(struct os *os);
int sim_leave(struct sim *sim, int result);

extern const struct sim_driver SIM_I915, SIM_XE, SIM_AMDGPU, SIM_NVIDIA;
extern const struct sim_model SIM_ARC_A770, SIM_ARC_B580, SIM_IRIS_XE, SIM_RX_7900_XTX, SIM_MI210,
    SIM_STRIX_HALO;
