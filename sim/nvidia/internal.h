/* What the parts of the simulated NVML share. */
#pragma once

#include "base/duration.h"
#include "sim/nvidia/nvidia.h"

enum {
    NV_ARGUMENT_VERSION_MISMATCH = 25
};

/* A driver's version as a number that can be compared. */
#define RELEASE(major, minor) ((major)*1000 + (minor))
unsigned sim_nvidia_release(const struct sim_nvidia *driver);

/* Each file lists its functions, up to an entry without a name. */
#define EXPORT(function, since)                                                                    \
    {                                                                                              \
        .name = #function, .address = (os_function *)(function), .since_release = (since)          \
    }
extern const struct sim_nvml_function SIM_NVML_SESSION[], SIM_NVML_DEVICE[], SIM_NVML_POWER[],
    SIM_NVML_FIELDS[], SIM_NVML_PROCESSES[], SIM_NVML_PROCESS_LOAD[], SIM_NVML_ACCOUNTING[],
    SIM_NVML_EVENTS[], SIM_NVML_GPM[], SIM_NVML_MIG[];

struct nvml_event_set {
    struct sim_nvidia *driver;
    bool is_allocated;
    size_t next_xid;
    bool is_registered[SIM_NVIDIA_CARDS];
    size_t first_xid[SIM_NVIDIA_CARDS];
};

struct nvml_gpm_sample {
    struct sim_nvidia *driver;
    bool is_allocated;
    const struct nvml_device *subject; /* NULL until it is taken */
    int64_t time_ns;
    double busy_ns;
};

/* A call in progress. It holds the machine's mutex from its beginning to its end. */
struct call {
    struct sim_nvidia *driver;
    struct sim_nvidia_card *card;
    struct sim_nvidia_slice *slice;
    int result;
};

enum call_scope {
    WITHOUT_SESSION,
    ON_SYSTEM,
    ON_CARD,
    ON_CARD_OR_SLICE
};

bool sim_nvml_enter(struct call *call, const char *function, enum call_scope scope,
                    struct sim_nvidia *driver, bool has_arguments);
bool sim_nvml_enter_on(struct call *call, const char *function, enum call_scope scope,
                       nvml_device device, bool has_arguments);
void sim_nvml_refuse(struct call *call, int result);
int sim_nvml_end(struct call *call);

/*
 * Both tell whether to answer; if not, `result` says why. `driver` is NULL for the current one.
 * They are inline so that a static analyzer sees that a call with a NULL argument is not answered.
 */
static inline bool sim_nvml_begin(struct call *call, const char *function, enum call_scope scope,
                                  struct sim_nvidia *driver, bool has_arguments)
{
    return sim_nvml_enter(call, function, scope, driver, has_arguments) && has_arguments;
}

static inline bool sim_nvml_begin_on(struct call *call, const char *function, enum call_scope scope,
                                     nvml_device device, bool has_arguments)
{
    return sim_nvml_enter_on(call, function, scope, device, has_arguments) && has_arguments;
}

/* Sets the result unless the condition holds, and returns the condition. */
static inline bool sim_nvml_require(struct call *call, bool condition, int otherwise)
{
    if (!condition)
        sim_nvml_refuse(call, otherwise);
    return condition;
}

/* A whole call whose answer is one number. A negative one stands for NV_NOT_SUPPORTED. */
typedef double sim_number_fn(const struct sim_nvidia_card *card, unsigned which);
int sim_nvml_answer(const char *function, nvml_device device, sim_number_fn *number, unsigned which,
                    unsigned *out);
#define UNSUPPORTED (-1.0)

void sim_nvml_give_text(struct call *call, const char *text, char *out, unsigned size);
void sim_nvml_wait_for_card(struct sim_nvidia_card *card);
void sim_nvml_take_time(const struct sim_nvidia *driver, int64_t duration_ns);
void sim_nvml_attach(struct sim_nvidia *driver);

/* The driver's work, which goes on whether or not anyone asks. */
void sim_nvidia_start_power(struct sim_nvidia_card *card, int64_t start_ns);
void sim_nvidia_measure_power(struct sim_nvidia_card *card);
void sim_nvidia_sample_load(struct sim_nvidia_card *card, int64_t from_ns);
void sim_nvidia_open_account(struct sim_nvidia_card *card, const struct sim_client *client);
void sim_nvidia_close_account(struct sim_nvidia_card *card, const struct sim_client *client);

uint64_t sim_nvidia_wall_us(struct sim_nvidia *driver, int64_t time_ns);
double sim_nvidia_client_load(const struct sim_client *client, enum sim_nvidia_engine engine);
double sim_nvidia_load_now(const struct sim_nvidia_card *card, enum sim_nvidia_engine engine);
double sim_nvidia_sampled_load(const struct sim_nvidia_card *card, enum sim_nvidia_engine engine);
int sim_nvidia_listed_pid(const struct sim_nvidia *driver, const struct sim_client *client);
int sim_nvidia_host_pid(const struct sim_client *client);
bool sim_nvidia_runs_on(const struct sim_client *client, const struct nvml_device *device);

/* Reading the counter, or the instant power, is what erases energy on some cards. */
unsigned long long sim_nvidia_read_counter_mj(struct sim_nvidia_card *card);
