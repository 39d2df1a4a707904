/* libergtop-cupti.so, which NVIDIA's driver loads when a program starts CUDA. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/worker.h"
#include "base/output.h"
#include "plugins/cupti/buffers.h"
#include "plugins/cupti/launches.h"
#include "plugins/cupti/library.h"
#include "plugins/cupti/records.h"
#include "run/marks/gpu_work.h"
#include "run/marks/mark.h"

static const int64_t FLUSH_PERIOD_NS = 100 * NS_PER_MS;
/* Launches into a graph that is being captured give no records either, but end in a replay. */
static const int64_t LONGEST_SILENCE_NS = NS_PER_S;

static struct {
    pthread_mutex_t mutex;
    int pid;
    bool has_ended;
    uint64_t launch_count;
    int64_t launched_after_ns; /* the latest launch came after this */
    int64_t flushed_ns;
} state = {.mutex = PTHREAD_MUTEX_INITIALIZER};

int InitializeInjection(void);

static void follow_launches(void)
{
    int64_t now_ns = clock_monotonic_ns();
    uint64_t count = launches_count();
    if (count != state.launch_count)
        state.launched_after_ns = state.flushed_ns;
    state.launch_count = count;
    state.flushed_ns = now_ns;
}

/* It does not wait for the GPU. The last one also gives what has not ended, without times. */
static void flush(bool is_last)
{
    size_t dropped_count = 0;
    pthread_mutex_lock(&state.mutex);
    if (!state.has_ended) {
        follow_launches();
        records_find_devices();
        cupti.ActivityFlushAll(is_last ? CU_ACTIVITY_FLAG_FLUSH_FORCED : 0);
        buffers_read(records_take);
        cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped_count);
        count_fault(marks_in_use(), MARK_LOST_SUMS, dropped_count);
        state.has_ended = is_last;
    }
    pthread_mutex_unlock(&state.mutex);
}

static void flush_for_ever(void *unused)
{
    (void)unused;
    for (;;) {
        clock_wait_until(clock_monotonic_ns() + FLUSH_PERIOD_NS, -1);
        flush(false);
    }
}

/* The child of a fork cannot use its parent's CUDA. */
static void finish(void)
{
    if (state.pid != getpid())
        return;
    flush(true);
    if (!state.launch_count)
        return;
    if (state.launched_after_ns - records_latest_ns() > LONGEST_SILENCE_NS)
        gpu_work_tell_loss("the later kernels of a process, which CUPTI did not report. Another "
                           "profiler in the program may have taken them");
    gpu_work_note(GPU_WORK_FINISHED);
}

static uint64_t read_clock(void)
{
    return (uint64_t)clock_monotonic_ns();
}

static bool check(unsigned result)
{
    const char *text = "an unknown error";
    if (result == CU_SUCCESS)
        return true;
    cupti.GetResultString(result, &text);
    if (result == CU_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        gpu_work_tell_loss("the kernels, as another profiler has CUPTI. Run without that one, or "
                           "give its timeline to 'ergtop report'");
    else
        gpu_work_tell_loss("the kernels, as CUPTI gave %s. If %s does not suit the driver and the "
                           "GPU, name another in ERGTOP_CUPTI",
                           text, cupti.path);
    return false;
}

/* CUPTI's plain KERNEL would let only one run at a time. */
static bool enable_records(void)
{
    if (!check(cupti.ActivityRegisterTimestampCallback(read_clock)) ||
        !check(cupti.ActivityRegisterCallbacks(buffers_lend, buffers_take_back)) ||
        !check(cupti.ActivityEnable(CU_ACTIVITY_KIND_CONCURRENT_KERNEL)))
        return false;
    if (cupti.ActivityEnable(CU_ACTIVITY_KIND_MEMCPY) != CU_SUCCESS ||
        cupti.ActivityEnable(CU_ACTIVITY_KIND_MEMSET) != CU_SUCCESS ||
        cupti.ActivityEnable(CU_ACTIVITY_KIND_MEMCPY2) != CU_SUCCESS)
        gpu_work_tell_loss("copies, which CUPTI would not report");
    return true;
}

static void start_tracing(struct worker *flusher)
{
    void *subscriber;
    if (!check(cupti.Subscribe(&subscriber, launches_see_call, NULL)))
        return;
    if (!enable_records()) {
        cupti.Unsubscribe(subscriber);
        return;
    }
    launches_enable(subscriber);
    state.pid = getpid();
    state.flushed_ns = clock_monotonic_ns();
    atexit(finish);
    worker_start(flusher);
}

static void start(void)
{
    static struct worker *flusher;
    if (!marks_join() || !marks_in_use()->takes_gpu_work) {
        print_error("the plug-in in CUDA_INJECTION64_PATH works only under 'ergtop run --kernels'");
        return;
    }
    gpu_work_note(GPU_WORK_LOADED);
    if (!cupti_load())
        return;
    if (worker_create(flush_for_ever, NULL, NULL, &flusher) == 0)
        start_tracing(flusher);
    else
        gpu_work_tell_loss("the kernels, as the program could not start a thread for them");
}

/* Whatever fails, the program must run as usual. */
int InitializeInjection(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&started, start);
    errno = saved_errno;
    return 1;
}
