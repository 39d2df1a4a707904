/*
 * The marks' shared memory, which a measured program has overwritten. It starts as two threads
 * would leave it. The input is a list of `struct stray_write`.
 */
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "formats/write/jsonl.h"
#include "formats/write/trace.h"
#include "run/marks/collector.h"
#include "targets.h"

static const int64_t START_NS = 5000 * NS_PER_S;
static const int64_t STEP_NS = 100 * NS_PER_MS;

enum {
    LANES = 2,
    RECORDS = 24,
    PATHS = 8,
    LEAST_STEPS = 4,
    MOST_STEPS = 12
};

struct stray_write {
    uint8_t area;  /* one past the last lets time pass */
    uint8_t width; /* of the value, less 1 */
    uint8_t offset[2];
    uint8_t value[8];
};

struct run {
    struct collector collector;
    struct analysis *analysis;
    struct trace trace;
    struct buffer trace_text;
    int step_count;
};

static void fill_lane(struct shared_marks *shared, struct thread_buffer *thread,
                      const uint32_t *paths)
{
    for (uint32_t i = 0; i < RECORDS; i++) {
        struct entry *entry = mark_entry(shared, thread, i);
        entry->from_ns = START_NS + i * STEP_NS / 8;
        entry->length_ns = i % 3 == ENTRY_BIN ? MARK_BIN_NS / 2 : STEP_NS / 9;
        entry->count = 1;
        entry->path = (uint16_t)paths[i / 3 % 3];
        entry->type = i % 3;
    }
    thread->owner = 1;
    thread->written = RECORDS;
    thread->published = RECORDS - 1;
    thread->depth = 1;
    thread->frames[0].from_ns = START_NS;
    thread->frames[0].path = thread->top_path = paths[0];
    thread->since_ns = START_NS + 3 * STEP_NS;
}

static void fill(struct shared_marks *shared)
{
    uint32_t outer = shared_marks_intern(shared, MARK_ROOT, MARK_REGION, TARGET_ALL, "solve");
    uint32_t paths[] = {
        outer, shared_marks_intern(shared, outer, MARK_PARALLEL_FOR, TARGET_SOME_GPU, "a"),
        shared_marks_intern(shared, outer, MARK_DEEP_COPY, TARGET_PCI | 0x300, "b")};
    shared->thread_count = LANES;
    for (int i = 0; i < LANES; i++)
        fill_lane(shared, &shared->threads[i], paths);
}

/* Gives false where it names no area. */
static bool overwrite(struct shared_marks *shared, const struct stray_write *write)
{
    const struct {
        void *start;
        size_t size;
    } areas[] = {
        {shared, offsetof(struct shared_marks, path_slots)},
        {shared->paths, PATHS * sizeof *shared->paths},
        {shared->names, 64},
        {&shared->threads[0], offsetof(struct thread_buffer, bin_entries)},
        {&shared->threads[1], offsetof(struct thread_buffer, bin_entries)},
        {&shared->threads[MARK_TRACK_LIMIT - 1], offsetof(struct thread_buffer, bin_entries)},
        {shared->threads[0].frames, 4 * sizeof(struct frame)},
        {shared->rings[0], RECORDS * sizeof(struct entry)},
        {shared->rings[1], RECORDS * sizeof(struct entry)},
    };
    size_t area = write->area % (COUNT_OF(areas) + 1);
    if (area == COUNT_OF(areas))
        return false;
    size_t offset = (size_t)(write->offset[0] | write->offset[1] << 8) % areas[area].size;
    memcpy((char *)areas[area].start + offset, write->value, write->width % 8 + 1);
    return true;
}

/* A lane's process is this one or none, so that no other on the machine has a say. */
static void settle_owners(struct shared_marks *shared)
{
    static const int tracks[] = {0, 1, MARK_TRACK_LIMIT - 1};
    for (size_t i = 0; i < COUNT_OF(tracks); i++) {
        uint32_t thread = (uint32_t)shared->threads[tracks[i]].owner;
        uint64_t pid = thread % 2 ? (uint64_t)getpid() : INT_MAX;
        shared->threads[tracks[i]].owner = thread ? pid << 32 | thread : 0;
    }
}

static void pass_on(struct run *run, const struct record *line)
{
    analysis_add(run->analysis, line);
    trace_add(&run->trace, line);
}

static void pass_on_marks(struct run *run, struct buffer *faults)
{
    struct mark_batch *batch = &run->collector.batch;
    struct buffer text = {0};
    ARRAY_EACH(const struct mark_sum, sum, &batch->spans)
        EXPECT(sum->length_ns >= 0 && run->collector.is_path_told[sum->path]);
    jsonl_add_marks(&text, batch);
    check_json(&text, faults);
    buffer_release(&text);
    pass_on(run, &(struct record){RECORD_REGIONS, .marks = *batch});
    mark_batch_clear(batch);
}

static void pass_on_sample(struct run *run, int64_t now_ns)
{
    struct erg_snapshot *line = snapshot_new();
    values_set(&line->values, METRIC_MONOTONIC, NULL, seconds_of(now_ns));
    values_set(&line->values, METRIC_ELAPSED, NULL, seconds_of(now_ns - START_NS));
    values_set(&line->values, METRIC_INTERVAL, NULL, seconds_of(STEP_NS));
    struct erg_device *gpu = snapshot_add_device(line);
    values_set_text(&gpu->values, METRIC_ID, "0000:03:00.0");
    values_set_text(&gpu->values, METRIC_KIND, "gpu");
    values_set_text(&gpu->values, METRIC_COMMAND_ROLE, "used");
    values_set_text(&gpu->values, METRIC_ENERGY_METHOD, "counter");
    snapshot_parse_values(line);
    values_set(&gpu->values, METRIC_IN_TOTAL, NULL, true);
    values_set(&gpu->values, METRIC_ENERGY, NULL, 100 * seconds_of(now_ns - START_NS));
    for (int64_t at_ns = now_ns - STEP_NS; at_ns <= now_ns; at_ns += STEP_NS / 5)
        device_add_point(gpu,
                         (struct energy_point){at_ns, 100 * seconds_of(at_ns - START_NS), false});
    pass_on(run, &(struct record){RECORD_SAMPLE, .snapshot = line});
    snapshot_free(line);
}

static void step(struct run *run, bool is_last, struct buffer *faults)
{
    int64_t now_ns = START_NS + ++run->step_count * STEP_NS;
    settle_owners(run->collector.shared);
    if (is_last)
        collector_finish(&run->collector, now_ns);
    else
        collector_gather(&run->collector, now_ns);
    pass_on_marks(run, faults);
    pass_on_sample(run, now_ns);
}

/* Whatever the marks say, the device's own figure stands, and they share out no more than it. */
static void conclude(struct run *run, struct buffer *faults)
{
    pass_on(run, &(struct record){RECORD_END, .exit_status = 0});
    trace_finish(&run->trace);
    check_json(&run->trace_text, faults);
    const struct result *result = analysis_finish(run->analysis);
    check_result_and_outputs(result, faults);
    double true_j = 100 * seconds_of(run->step_count * STEP_NS), shared_j = 0;
    ARRAY_EACH(struct region_result *const, region, &result->regions.rows)
        shared_j += fmax((*region)->self.joules, 0);
    EXPECT(fabs(result->total.energy_j - true_j) < 1e-6);
    EXPECT(shared_j < true_j + 1e-6);
}

void fuzz_marks(char *input, size_t size, struct buffer *faults)
{
    struct memory_file file;
    struct shared_marks *shared = shared_marks_create(true, false, &file);
    struct run run = {
        .collector.shared = shared, .analysis = analysis_new(false), .trace.out = &run.trace_text};
    fill(shared);
    pass_on(&run, &(struct record){RECORD_START, .header = {RECORDING_RUN, .rank = -1,
                                                            .energy_period_ns = STEP_NS / 5}});
    const struct stray_write *writes = (const struct stray_write *)input;
    for (size_t i = 0; i < size / sizeof *writes && run.step_count < MOST_STEPS; i++) {
        if (!overwrite(shared, &writes[i]))
            step(&run, false, faults);
    }
    while (run.step_count < LEAST_STEPS)
        step(&run, false, faults);
    step(&run, true, faults);
    conclude(&run, faults);
    buffer_release(&run.trace_text);
    analysis_free(run.analysis);
    shared_marks_close(shared, &file);
}
