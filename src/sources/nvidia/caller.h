/*
 * Every query of NVML passes through here. It is timed; one that the device does not support is not
 * made again for a while; a lost GPU is noticed; and the reply is saved to, or taken from, a
 * capture.
 */
#pragma once

#include "base/os/worker.h"
#include "model/reading.h"
#include "sources/nvidia/library.h"

/* One thread's calls about one device. Its user holds the library. */
struct nv_caller {
    struct nvml *nvml;
    nvml_device handle;
    struct os_name name; /* of the device; a capture keeps the replies under it */
    int fatal_result;    /* says that the GPU, or the whole driver, has gone */

    /* A bit for each variant of a function. */
    uint32_t unsupported[NV_FUNCTION_COUNT];
    uint32_t has_worked[NV_FUNCTION_COUNT];

    /* The latest call. */
    enum nv_function function;
    unsigned variant;
    void *reply;
    size_t reply_size;
    int64_t started_ns;
    int result;

    /* Since they were last zeroed. */
    unsigned call_count;
    int64_t total_ns;
    int64_t longest_ns;
    enum nv_function slowest;
};

/*
 * Gives whether the call succeeded. `variant` tells apart the calls of one function, such as for
 * each clock, and all that the call writes must lie in the `size` bytes at `reply`.
 */
#define NV_CALL_SIZED(caller, symbol, variant, reply, size, ...)                                   \
    (nv_begin_call(caller, NV_ID_##symbol, variant, reply, size)                                   \
         ? nv_end_call(caller, NV_SYMBOL((caller)->nvml, symbol)(__VA_ARGS__))                     \
         : (caller)->result == NV_SUCCESS)

#define NV_CALL(caller, symbol, variant, reply, ...)                                               \
    NV_CALL_SIZED(caller, symbol, variant, reply, sizeof *(reply), __VA_ARGS__)

/* For a call that gives at most a handle, which a capture cannot keep. */
#define NV_DO(caller, symbol, variant, ...)                                                        \
    NV_CALL_SIZED(caller, symbol, variant, caller, 0, __VA_ARGS__)

/* The usual forms: symbol(device, reply), symbol(device, which, reply) and symbol(device, a, b). */
#define NV_ASK(caller, symbol, reply) NV_CALL(caller, symbol, 0, reply, (caller)->handle, reply)
#define NV_ASK_FOR(caller, symbol, which, reply)                                                   \
    NV_CALL(caller, symbol, which, reply, (caller)->handle, which, reply)
#define NV_ASK_PAIR(caller, symbol, pair)                                                          \
    NV_CALL(caller, symbol, 0, &(pair), (caller)->handle, pair, (pair) + 1)

/* Gives whether the call is to be made. If not, `result` stands for it. */
bool nv_begin_call(struct nv_caller *caller, enum nv_function function, unsigned variant,
                   void *reply, size_t size);
bool nv_end_call(struct nv_caller *caller, int result);

/* The driver stamps its samples with the wall clock, so a replay needs the capture's. */
int64_t nv_wall_us(struct nv_caller *caller);

/* NaN for the value that stands for "not available". */
double nv_number_32(unsigned value);
double nv_number_64(unsigned long long value);
double nv_typed_number(int value_type, const union nv_value *value);

/* Notes the reading as missing, with the latest call's failure as the cause. */
void nv_put_missing(const struct nv_caller *caller, struct reading *reading,
                    struct missing_reading missing);

/* Reports what the latest call gave; if that failed, or `number` is NaN, it notes it as missing. */
void nv_put(const struct nv_caller *caller, struct reading *reading, enum metric metric,
            const char *label, double number);

/* Calls that may block or hang, on a thread that holds the library until it ends. */
struct nv_job {
    struct worker *worker; /* NULL when there is no job */
    void *state;           /* a struct whose first member is the job's own nv_caller */
};

/* The state has `size` zeroed bytes, and begins with a copy of `caller`. The job is not started. */
bool nv_job_create(struct nv_job *job, void (*run)(void *state), const struct nv_caller *caller,
                   size_t size);
void nv_job_dismiss(struct nv_job *job);
