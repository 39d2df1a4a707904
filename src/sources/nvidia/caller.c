#include "sources/nvidia/caller.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/clock.h"

/* How long a job's thread is given to let go of the library. */
static const int64_t DISMISSAL_NS = NS_PER_S;

static uint32_t variant_bit(const struct nv_caller *caller)
{
    return caller->variant < 32 ? 1U << caller->variant : 0;
}

static struct short_text saved_path(const struct nv_caller *caller, const char *suffix)
{
    return short_text("/nvml/%s/%s.%u%s", caller->name.text, nv_function_name(caller->function),
                      caller->variant, suffix);
}

/* The result is a file of its own, as a list that is too long still gives its length. */
static int replay(const struct nv_caller *caller)
{
    struct os *os = caller->nvml->os;
    uint64_t result;
    if (os_read_u64(os, saved_path(caller, ".result").text, &result) != 0 || result > NV_UNKNOWN)
        return NV_FUNCTION_NOT_FOUND;
    int length = os->read(os, saved_path(caller, "").text, 0, caller->reply, caller->reply_size);
    return length == (int)caller->reply_size ? (int)result : NV_FUNCTION_NOT_FOUND;
}

static void save(const struct nv_caller *caller)
{
    struct os *os = caller->nvml->os;
    /* A UUID is as good as a serial number. */
    if (!os->save_reply || caller->function == NV_ID_nvmlDeviceGetUUID)
        return;
    struct short_text result = short_text("%d\n", caller->result);
    os->save_reply(os, saved_path(caller, ".result").text, result.text, strlen(result.text));
    os->save_reply(os, saved_path(caller, "").text, caller->reply, caller->reply_size);
}

static void learn(struct nv_caller *caller)
{
    switch (caller->result) {
    case NV_SUCCESS:
        caller->has_worked[caller->function] |= variant_bit(caller);
        break;
    case NV_NOT_SUPPORTED:
        /* A call that has worked can say this in passing. */
        caller->unsupported[caller->function] |=
            variant_bit(caller) & ~caller->has_worked[caller->function];
        break;
    case NV_GPU_IS_LOST:
        /* The wait for events says this of any GPU, not only of ours. */
        if (caller->function != NV_ID_nvmlEventSetWait_v2)
            caller->fatal_result = caller->result;
        break;
    case NV_UNINITIALIZED:
    case NV_DRIVER_NOT_LOADED:
    case NV_LIB_RM_VERSION_MISMATCH:
    case NV_GPU_NOT_FOUND:
        caller->fatal_result = caller->result;
        break;
    default:
        break;
    }
}

bool nv_begin_call(struct nv_caller *caller, enum nv_function function, unsigned variant,
                   void *reply, size_t size)
{
    caller->function = function;
    caller->variant = variant;
    caller->reply = reply;
    caller->reply_size = size;
    if (caller->unsupported[function] & variant_bit(caller)) {
        caller->result = NV_NOT_SUPPORTED;
    } else if (caller->nvml->os->is_replay) {
        caller->result = replay(caller);
        learn(caller);
    } else if (!caller->nvml->functions[function]) {
        caller->result = NV_FUNCTION_NOT_FOUND;
    } else {
        caller->started_ns = clock_monotonic_ns();
        return true;
    }
    return false;
}

bool nv_end_call(struct nv_caller *caller, int result)
{
    int64_t duration_ns = clock_monotonic_ns() - caller->started_ns;
    caller->result = result;
    caller->call_count++;
    caller->total_ns += duration_ns;
    if (duration_ns > caller->longest_ns) {
        caller->longest_ns = duration_ns;
        caller->slowest = caller->function;
    }
    learn(caller);
    save(caller);
    return result == NV_SUCCESS;
}

int64_t nv_wall_us(struct nv_caller *caller)
{
    struct os *os = caller->nvml->os;
    int64_t wall_us = os->wall_ns(os) / NS_PER_US;
    if (!os->is_replay && !os->save_reply)
        return wall_us;
    struct short_text path = short_text("/nvml/%s/wall_us", caller->name.text);
    struct short_text text = short_text("%lld\n", (long long)wall_us);
    int64_t saved_us;
    if (os->save_reply)
        os->save_reply(os, path.text, text.text, strlen(text.text));
    bool is_saved = os->is_replay && os_read_i64(os, path.text, &saved_us) == 0 && saved_us > 0 &&
                    saved_us < INT64_MAX / NS_PER_US / 2;
    return is_saved ? saved_us : wall_us;
}

double nv_number_32(unsigned value)
{
    return value == NV_NO_VALUE_32 ? NAN : (double)value;
}

double nv_number_64(unsigned long long value)
{
    return value == NV_NO_VALUE_64 ? NAN : (double)value;
}

double nv_typed_number(int value_type, const union nv_value *value)
{
    switch (value_type) {
    case NV_VALUE_TYPE_DOUBLE:
        return value->real;
    case NV_VALUE_TYPE_UNSIGNED_INT:
        return nv_number_32(value->u32);
    case NV_VALUE_TYPE_UNSIGNED_LONG:
    case NV_VALUE_TYPE_UNSIGNED_LONG_LONG:
        return nv_number_64(value->u64);
    case NV_VALUE_TYPE_SIGNED_LONG_LONG:
        return value->i64 == -1 ? NAN : (double)value->i64;
    case NV_VALUE_TYPE_SIGNED_INT:
        return value->i32 == -1 ? NAN : (double)value->i32;
    case NV_VALUE_TYPE_UNSIGNED_SHORT:
        return value->u16 == UINT16_MAX ? NAN : (double)value->u16;
    default:
        return NAN;
    }
}

void nv_put_missing(const struct nv_caller *caller, struct reading *reading,
                    struct missing_reading missing)
{
    missing.cause = arena_format(&reading->arena, "%s: %s", nv_function_name(caller->function),
                                 nv_result_text(caller->result));
    missing.needs_permission = caller->result == NV_NO_PERMISSION;
    if (missing.needs_permission)
        missing.remedy = "run ergtop with sudo";
    if (caller->result == NV_FUNCTION_NOT_FOUND)
        missing.remedy = "update NVIDIA's driver";
    reading_put_missing(reading, &missing);
}

void nv_put(const struct nv_caller *caller, struct reading *reading, enum metric metric,
            const char *label, double number)
{
    if (caller->result == NV_SUCCESS && !isnan(number))
        reading_put(reading, metric, label, number);
    else
        nv_put_missing(caller, reading, (struct missing_reading){.metric = metric, .label = label});
}

static void finish_job(void *state)
{
    nvml_let_go(((struct nv_caller *)state)->nvml);
    free(state);
}

bool nv_job_create(struct nv_job *job, void (*run)(void *state), const struct nv_caller *caller,
                   size_t size)
{
    struct nv_caller *state = calloc(1, size);
    if (!state || !nvml_hold(caller->nvml)) {
        free(state);
        return false;
    }
    *state = *caller;
    job->state = state;
    if (worker_create(run, finish_job, state, &job->worker) != 0)
        finish_job(state);
    return job->worker;
}

void nv_job_dismiss(struct nv_job *job)
{
    worker_dismiss(job->worker, clock_monotonic_ns() + DISMISSAL_NS);
    job->worker = NULL;
}
