/*
 * Stands in for libcupti, and keeps its documented rules: a buffer comes back only once all of its
 * work has ended, and times are the wall clock's unless another is registered. STAND_IN_FAILS may
 * name a function and its error, as in "Subscribe 39".
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "plugins/cupti/abi.h"
#include "stand_in.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): this is a declaration */
#define DECLARE(name, parameters) unsigned cupti##name parameters;
CUPTI_FUNCTIONS(DECLARE)

enum {
    RECORD_BYTES = 216,
    CALLBACK_IDS = 8,
    API_EXIT = 1,
    INVALID_PARAMETER = 1,
    MAX_LIMIT_REACHED = 12
};

static const char *const CALLBACK_NAMES[][CALLBACK_IDS] = {
    [CU_CB_DOMAIN_DRIVER_API] = {NULL, "cuMemAlloc_v2", "cuLaunchKernel", "cuLaunchKernelEx",
                                 "cuGraphLaunch_ptsz", "cuMemcpyPeerAsync"},
    [CU_CB_DOMAIN_RUNTIME_API] = {NULL, "cudaLaunchKernel_v7000", "cudaDeviceReset_v3020",
                                  "cudaMemcpyAsync_v3020", "cudaMemsetAsync_v3020",
                                  "cudaGraphLaunch_v10000", "__cudaLaunchKernel_v13000",
                                  "cudaLaunchKernelExC_v11060"}};

struct lent_buffer {
    struct lent_buffer *next;
    uint8_t *bytes;
    size_t size;
    size_t room;
    size_t count;
    int64_t last_end_ns;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lent_buffer *lent; /* the one that is being filled comes first */
static cu_call_fn *subscriber;
static cu_request_fn *request;
static cu_complete_fn *complete;
static cu_clock_fn *user_clock;
static bool is_enabled[CU_CB_DOMAIN_RUNTIME_API + 1][CALLBACK_IDS];
static uint64_t enabled_kinds;
static size_t dropped_count;

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static unsigned outcome_of(const char *function)
{
    const char *plan = getenv("STAND_IN_FAILS");
    size_t length = strlen(function);
    bool fails = plan && strncmp(plan, function, length) == 0 && plan[length] == ' ';
    return fails ? (unsigned)strtol(plan + length, NULL, 10) : CU_SUCCESS;
}

static void call(const char *function, uint32_t correlation)
{
    for (unsigned domain = CU_CB_DOMAIN_DRIVER_API; domain <= CU_CB_DOMAIN_RUNTIME_API; domain++) {
        for (uint32_t id = 1; id < CALLBACK_IDS; id++) {
            if (!is_enabled[domain][id] || strcmp(CALLBACK_NAMES[domain][id], function) != 0)
                continue;
            for (uint32_t site = CU_API_ENTER; site <= API_EXIT; site++)
                subscriber(NULL, domain, id,
                           &(struct cu_call){site, .correlation_id = correlation});
        }
    }
}

/* Our clock is the monotonic one, so a registered clock must agree with that to a second. */
static uint64_t convert(int64_t time_ns)
{
    bool is_monotonic =
        user_clock && llabs((int64_t)user_clock() - read_ns(CLOCK_MONOTONIC)) < 1000000000;
    if (!time_ns || is_monotonic)
        return (uint64_t)time_ns;
    return (uint64_t)(time_ns + read_ns(CLOCK_REALTIME) - read_ns(CLOCK_MONOTONIC));
}

static void write_record(void *record, struct stand_in_work work)
{
    uint64_t start = convert(work.from_ns), end = convert(work.to_ns);
#define COMMON_MEMBERS                                                                             \
    .start = start, .end = end, .device_id = work.device, .correlation_id = work.correlation
    if (work.kind == CU_ACTIVITY_KIND_CONCURRENT_KERNEL)
        *(struct cu_kernel *)record =
            (struct cu_kernel){work.kind, COMMON_MEMBERS, .name = work.name};
    else if (work.kind == CU_ACTIVITY_KIND_MEMCPY2)
        *(struct cu_peer_copy *)record = (struct cu_peer_copy){work.kind, COMMON_MEMBERS};
    else
        *(struct cu_copy *)record =
            (struct cu_copy){work.kind, (uint8_t)strtol(work.name, NULL, 10), COMMON_MEMBERS};
}

static bool make_room(void)
{
    if (lent && lent->count < lent->room)
        return true;
    struct lent_buffer buffer = {.next = lent};
    request(&buffer.bytes, &buffer.size, &buffer.room);
    struct lent_buffer *kept = buffer.bytes ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return false;
    if (!buffer.room || buffer.room > buffer.size / RECORD_BYTES)
        buffer.room = buffer.size / RECORD_BYTES;
    *kept = buffer;
    lent = kept;
    return true;
}

static void add(struct stand_in_work work)
{
    if (!(enabled_kinds >> work.kind & 1))
        return;
    pthread_mutex_lock(&mutex);
    if (!outcome_of("Buffers") && make_room()) {
        write_record(lent->bytes + lent->count++ * RECORD_BYTES, work);
        lent->last_end_ns = work.to_ns > lent->last_end_ns ? work.to_ns : lent->last_end_ns;
    } else {
        dropped_count++;
    }
    pthread_mutex_unlock(&mutex);
}

static void erase_unfinished_times(const struct lent_buffer *buffer, int64_t now_ns)
{
    for (size_t i = 0; i < buffer->count; i++) {
        struct cu_kernel *kernel = (void *)(buffer->bytes + i * RECORD_BYTES);
        if (kernel->kind == CU_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > convert(now_ns))
            kernel->start = kernel->end = 0;
    }
}

/* The newest go first, as CUPTI promises no order. */
unsigned cuptiActivityFlushAll(uint32_t flag)
{
    int64_t now_ns = read_ns(CLOCK_MONOTONIC);
    pthread_mutex_lock(&mutex);
    for (struct lent_buffer **link = &lent, *buffer; (buffer = *link);) {
        if (buffer->last_end_ns > now_ns && flag != CU_ACTIVITY_FLAG_FLUSH_FORCED) {
            link = &buffer->next;
            continue;
        }
        erase_unfinished_times(buffer, now_ns);
        complete(NULL, 0, buffer->bytes, buffer->size, buffer->count * RECORD_BYTES);
        stand_in_tracer.delivered_count += (long)buffer->count;
        *link = buffer->next;
        free(buffer);
    }
    pthread_mutex_unlock(&mutex);
    return CU_SUCCESS;
}

unsigned cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_size, void **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : buffer;
    if (next >= buffer + valid_size)
        return MAX_LIMIT_REACHED;
    *record = next;
    return CU_SUCCESS;
}

unsigned cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&mutex);
    *count = dropped_count;
    dropped_count = 0;
    pthread_mutex_unlock(&mutex);
    return CU_SUCCESS;
}

unsigned cuptiGetResultString(unsigned result, const char **text)
{
    *text = result == INVALID_PARAMETER ? "CUPTI_ERROR_INVALID_PARAMETER" : "CUPTI_ERROR_UNKNOWN";
    return CU_SUCCESS;
}

unsigned cuptiGetCallbackName(unsigned domain, uint32_t id, const char **name)
{
    *name = id < CALLBACK_IDS ? CALLBACK_NAMES[domain][id] : NULL;
    return *name ? CU_SUCCESS : INVALID_PARAMETER;
}

unsigned cuptiSubscribe(void **handle, cu_call_fn *callback, void *context)
{
    (void)context;
    if (outcome_of("Subscribe"))
        return outcome_of("Subscribe");
    *handle = &subscriber;
    subscriber = callback;
    stand_in_tracer.call = call;
    stand_in_tracer.add = add;
    return CU_SUCCESS;
}

unsigned cuptiUnsubscribe(void *handle)
{
    stand_in_tracer.call = NULL;
    return handle == &subscriber ? CU_SUCCESS : INVALID_PARAMETER;
}

unsigned cuptiEnableCallback(uint32_t enables, void *handle, unsigned domain, uint32_t id)
{
    is_enabled[domain][id] = enables && handle == &subscriber;
    return CU_SUCCESS;
}

unsigned cuptiActivityRegisterTimestampCallback(cu_clock_fn *clock)
{
    user_clock = enabled_kinds ? NULL : clock;
    return CU_SUCCESS;
}

unsigned cuptiActivityRegisterCallbacks(cu_request_fn *on_request, cu_complete_fn *on_complete)
{
    request = on_request;
    complete = on_complete;
    return CU_SUCCESS;
}

unsigned cuptiActivityEnable(unsigned kind)
{
    if (!outcome_of("ActivityEnable"))
        enabled_kinds |= UINT64_C(1) << kind;
    return outcome_of("ActivityEnable");
}
