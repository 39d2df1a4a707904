/* The steady loops through the real Kokkos plug-in and the collector, on a clock of our own. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "run/marks/collector.h"
#include "run/marks/delivery.h"
#include "support_loops.h"

static const int64_t GATHERING_PERIOD_NS = 50 * NS_PER_MS;
static const uint32_t FIRST_CUDA_DEVICE = 2 << 24;

static void (*begin_kernel)(const char *name, uint32_t device, uint64_t *id);
static void (*end_kernel)(uint64_t id);

static struct collector collector;
static uint32_t kernel_of_path[MARK_PATH_LIMIT];
static int64_t now_ns;
static int64_t gathered_ns;

/* Every scene begins at one time, but the plug-in's clock must go on. It is ahead by whole bins. */
static int64_t ahead_ns;

/* The plug-in finds this before the C library's. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = timespec_of(now_ns);
    return 0;
}

static void gather(struct fit *fit)
{
    collector_gather(&collector, gathered_ns = now_ns);
    ARRAY_EACH(const struct mark_path, path, &collector.batch.paths)
        kernel_of_path[path->id] = (uint32_t)strtoul(path->name, NULL, 10);
    ARRAY_EACH(const struct mark_sum, bin, &collector.batch.bins)
        fit_add_bin(fit, kernel_of_path[bin->path], (bin->from_ns - ahead_ns) / MARK_BIN_NS,
                    bin->length_ns, bin->mean_offset_us ? bin->mean_offset_us * NS_PER_US : -1,
                    bin->calls);
    ARRAY_EACH(const struct mark_sum, span, &collector.batch.spans)
        fit_add_span(fit, kernel_of_path[span->path], span->from_ns - ahead_ns,
                     span->from_ns + span->length_ns - ahead_ns, span->calls);
    mark_batch_clear(&collector.batch);
}

/* A kernel ends only when the next event shows that it does not go on. */
static void mark(struct fit *fit, const struct scene_event *event)
{
    static bool is_running;
    uint64_t id = 0;
    if (is_running && !(event && event->goes_on)) {
        end_kernel(id);
        is_running = false;
    }
    if (!event)
        now_ns += NS_PER_S;
    if (now_ns - gathered_ns > GATHERING_PERIOD_NS)
        gather(fit);
    if (!event) {
        ahead_ns += (RUN_S + 10) * NS_PER_S;
        return;
    }
    now_ns = SCENE_START_NS + ahead_ns + ns_of(event->from_s);
    if (!is_running)
        begin_kernel(short_text("%u", event->path).text, FIRST_CUDA_DEVICE, &id);
    is_running = true;
    now_ns = SCENE_START_NS + ahead_ns + ns_of(event->to_s);
}

static void test_loops_are_separated_through_the_plug_in(void **state)
{
    (void)state;
    struct memory_file file;
    collector.shared = shared_marks_create(false, true, &file);
    assert_non_null(collector.shared);
    delivery_offer(collector.shared, &file);

    void *plug_in = dlopen(KOKKOS_PLUG_IN, RTLD_NOW);
    assert_non_null(plug_in);
    void (*initialise)(int sequence, uint64_t version, uint32_t device_count, void *devices);
    *(void **)&initialise = dlsym(plug_in, "kokkosp_init_library");
    *(void **)&begin_kernel = dlsym(plug_in, "kokkosp_begin_parallel_for");
    *(void **)&end_kernel = dlsym(plug_in, "kokkosp_end_parallel_for");
    initialise(0, 20211015, 0, NULL);
    check_loops((struct marking){.mark = mark});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_loops_are_separated_through_the_plug_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
