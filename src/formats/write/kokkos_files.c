#include "formats/write/kokkos_files.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/edges.h"
#include "base/files/out_file.h"
#include "base/os/clock.h"
#include "base/os/destination.h"
#include "base/output.h"
#include "formats/write/csv.h"
#include "formats/write/json.h"
#include "monitor/energy/totals.h"

static const int64_t SUM_PERIOD_NS = 20 * NS_PER_MS;
/* NVIDIA's steps come a second late. A GPU that lags by more than this has a gap. */
static const int64_t LONGEST_LAG_NS = 5 * NS_PER_S;

enum kokkos_file {
    KOKKOS_POWER_SUM,
    KOKKOS_KERNELS,
    KOKKOS_REGIONS,
    KOKKOS_COPIES,
    KOKKOS_EVENTS,
    KOKKOS_POWER,
    KOKKOS_METADATA,
    KOKKOS_FILE_COUNT
};

#define TIMES "start_time_epoch_ms,end_time_epoch_ms,duration_ms\n"
static const struct {
    const char *name;
    const char *header;
} LAYOUTS[KOKKOS_FILE_COUNT] = {
    [KOKKOS_POWER_SUM] = {"variorum_power_samples.csv", "timestamp_nanoseconds,power_watts\n"},
    [KOKKOS_KERNELS] = {"kernels.csv", "name,type," TIMES},
    [KOKKOS_REGIONS] = {"regions.csv", "name," TIMES},
    [KOKKOS_COPIES] = {"deepcopies.csv", "name," TIMES},
    [KOKKOS_EVENTS] = {"events.csv", "id,parent_id,name,category,start_ns,end_ns\n"},
    [KOKKOS_POWER] = {"power_samples.csv",
                      "timestamp_ns,domain,device_id,power_watts,energy_joules\n"},
    [KOKKOS_METADATA] = {"metadata.json", ""},
};

/* The power of one device. */
struct series {
    struct os_name id; /* first, to be found by it */
    struct energy_point last;
    enum device_kind kind; /* unknown until it has a row */
    int number;            /* among those of its kind */
    energy_steps unsummed; /* of a GPU */
    int64_t until_ns;      /* the end of a GPU's last step; else 0 */
};

struct kokkos_files {
    struct out_file files[KOKKOS_FILE_COUNT];
    int rank;
    struct os_name program;
    bool is_simulated;
    int64_t poll_ns;
    int64_t start_ns; /* 0 until the first run begins */
    int64_t epoch_offset_ns;
    int64_t summed_until_ns;
    ARRAY(struct series) series;
    mark_paths paths; /* by id */
    struct arena path_arena;
    int64_t last_event_id;
    int64_t open_event_ids[MARK_TRACK_LIMIT][MARK_DEPTH_LIMIT]; /* 0 until a child needs it */
};

static struct os_name host_name(void)
{
    struct os_name host = {""};
    gethostname(host.text, sizeof host.text - 1);
    return host;
}

static struct file_path path_in(const char *folder, int rank, enum kokkos_file file,
                                const char *name)
{
    struct short_text prefix = {""};
    if (file < KOKKOS_EVENTS)
        prefix = short_text("%s-%d_", host_name().text, getpid());
    else if (rank >= 0)
        prefix = short_text("rank_%d/", rank);
    struct file_path path = {.is_own = true};
    if (!text_format(path.text, sizeof path.text, "%s/%s%s", folder, prefix.text, name))
        *path.text = '\0';
    return path;
}

struct kokkos_files *kokkos_files_open(const char *folder, int rank,
                                       const struct overwrite_rules *rules)
{
    struct kokkos_files *files = calloc(1, sizeof *files);
    if (!files) {
        print_error("cannot write to '%s': %s", folder, strerror(ENOMEM));
        return NULL;
    }
    files->rank = rank;
    destination_make_folder(folder, 0777);
    destination_make_folder(path_in(folder, rank, KOKKOS_EVENTS, "").text, 0777);
    for (enum kokkos_file i = 0; i < KOKKOS_FILE_COUNT; i++) {
        enum output_kind kind = i == KOKKOS_METADATA ? OUTPUT_KOKKOS_METADATA : OUTPUT_KOKKOS_TABLE;
        struct file_path path = path_in(folder, rank, i, LAYOUTS[i].name);
        if (out_file_open(&files->files[i], path.text, OUT_REPLACE, kind, rules)) {
            kokkos_files_close(files, NULL);
            return NULL;
        }
    }
    return files;
}

/* Repetitions follow each other in the same files. */
static void add_start(struct kokkos_files *files, const struct run_header *header)
{
    arena_release(&files->path_arena);
    files->paths = (mark_paths){0};
    if (files->start_ns)
        return;
    files->start_ns = files->summed_until_ns = clock_monotonic_ns();
    files->epoch_offset_ns = clock_wall_ns() - files->start_ns;
    files->poll_ns = header->energy_period_ns;
    files->is_simulated = header->is_simulated;
    text_copy(files->program.text, sizeof files->program.text,
              header->word_count ? text_base_name(header->command[0]) : "process");
    for (enum kokkos_file i = 0; i < KOKKOS_FILE_COUNT; i++)
        buffer_add(&files->files[i].text, LAYOUTS[i].header);
}

static enum kokkos_file timing_file(enum mark_kind kind)
{
    if (kind == MARK_PARALLEL_FOR || kind == MARK_PARALLEL_REDUCE || kind == MARK_PARALLEL_SCAN)
        return KOKKOS_KERNELS;
    return kind == MARK_DEEP_COPY ? KOKKOS_COPIES : KOKKOS_REGIONS;
}

/* The Kokkos tools name a copy after its destination alone. */
static void add_timing_row(struct kokkos_files *files, const struct mark_path *path,
                           struct mark_event call)
{
    enum kokkos_file file = timing_file(path->kind);
    struct buffer *out = &files->files[file].text;
    char name[MARK_NAME_MAX + 1];
    text_copy(name, sizeof name, path->name);
    char *arrow = file == KOKKOS_COPIES ? strstr(name, " <- ") : NULL;
    if (arrow)
        *arrow = '\0';
    csv_text(out, name);
    if (file == KOKKOS_KERNELS)
        csv_text(out, MARK_KIND_NAMES[path->kind]);
    csv_whole(out, call.from_ns / NS_PER_MS);
    csv_whole(out, (call.from_ns + call.length_ns) / NS_PER_MS);
    csv_whole(out, call.length_ns / NS_PER_MS);
    csv_end_row(out);
}

static int64_t id_at(struct kokkos_files *files, int64_t *place)
{
    if (!*place)
        *place = ++files->last_event_id;
    return *place;
}

static void add_event_row(struct kokkos_files *files, const struct mark_path *path,
                          struct mark_event call)
{
    static const char *const categories[MARK_KIND_COUNT] = {
        [MARK_PARALLEL_FOR] = "PARALLEL_FOR",
        [MARK_PARALLEL_REDUCE] = "PARALLEL_REDUCE",
        [MARK_PARALLEL_SCAN] = "PARALLEL_SCAN",
        [MARK_DEEP_COPY] = "DEEP_COPY",
    };
    struct buffer *out = &files->files[KOKKOS_EVENTS].text;
    int64_t *ids = files->open_event_ids[call.track];
    int64_t parent_id = call.depth ? id_at(files, &ids[call.depth - 1]) : 0;
    csv_whole(out, id_at(files, &ids[call.depth]));
    ids[call.depth] = 0;
    csv_whole(out, parent_id);
    csv_text(out, path->name);
    csv_text(out, categories[path->kind] ? categories[path->kind] : "USER_REGION");
    csv_whole(out, call.from_ns);
    csv_whole(out, call.from_ns + call.length_ns);
    csv_end_row(out);
}

static void add_marks(struct kokkos_files *files, const struct mark_batch *batch)
{
    mark_paths_keep(&files->paths, &files->path_arena, batch);
    ARRAY_EACH(const struct mark_event, event, &batch->events) {
        const struct mark_path *path = mark_paths_find(&files->paths, event->path);
        if (!path || event->from_ns < files->start_ns)
            continue;
        struct mark_event call = *event;
        call.from_ns += files->epoch_offset_ns;
        add_timing_row(files, path, call);
        add_event_row(files, path, call);
    }
}

static struct series *find_series(struct kokkos_files *files, const char *id)
{
    struct series *series = ARRAY_FIND(&files->series, id, order_names);
    if (!series && (series = ARRAY_PUSH(&files->series)))
        text_copy(series->id.text, sizeof series->id.text, id);
    return series;
}

/* The format knows no other accelerator than a GPU. */
static void list_series(struct kokkos_files *files, struct series *series, enum device_kind kind)
{
    series->kind = kind == DEVICE_KIND_SYSTEM || kind == DEVICE_KIND_CPU ? kind : DEVICE_KIND_GPU;
    ARRAY_EACH(const struct series, other, &files->series)
        series->number += other != series && other->kind == series->kind;
}

/* `joules` is the device's sum at the middle of the step. */
static void add_power_row(struct kokkos_files *files, struct series *series,
                          struct energy_step step, double joules)
{
    static const char *const domains[] = {
        [DEVICE_KIND_GPU] = "GPU", [DEVICE_KIND_CPU] = "CPU_PKG", [DEVICE_KIND_SYSTEM] = "NODE"};
    struct buffer *out = &files->files[KOKKOS_POWER].text;
    csv_whole(out, files->epoch_offset_ns + step.from_ns + (step.to_ns - step.from_ns) / 2);
    csv_text(out, domains[series->kind]);
    csv_whole(out, series->number);
    csv_number(out, step_power_w(&step), 3);
    csv_number(out, joules, 6);
    csv_end_row(out);
    if (series->kind != DEVICE_KIND_GPU)
        return;
    series->until_ns = step.to_ns;
    ARRAY_APPEND(&series->unsummed, &step);
}

static void add_device(struct kokkos_files *files, const struct erg_device *device)
{
    struct series *series = find_series(files, device->id);
    if (!series)
        return;
    bool counts =
        values_flag(&device->values, METRIC_IN_TOTAL) || device->kind == DEVICE_KIND_SYSTEM;
    struct sensor sensor = sensor_of(device, files->poll_ns);
    ARRAY_EACH(const struct energy_point, point, &device->points) {
        double midway_joules = (series->last.joules + point->joules) / 2;
        struct energy_step step;
        if (!step_to_point(&series->last, *point, &step) || step.to_ns <= files->start_ns ||
            !counts)
            continue;
        if (series->kind == DEVICE_KIND_UNKNOWN)
            list_series(files, series, totals_shares_rail(device) ? DEVICE_KIND_CPU : device->kind);
        step.joules = sensor_power_w(sensor, &step) * seconds_of(step.to_ns - step.from_ns);
        add_power_row(files, series, step, midway_joules);
    }
}

/* NaN unless every GPU was measured then. */
static double take_gpus_power_w(struct kokkos_files *files, int64_t time_ns)
{
    double watts = 0;
    ARRAY_EACH(struct series, series, &files->series) {
        energy_steps *steps = &series->unsummed;
        while (steps->count && steps->items[0].to_ns <= time_ns)
            ARRAY_REMOVE(steps, 0);
        if (series->kind == DEVICE_KIND_GPU)
            watts += steps->count && steps->items[0].from_ns <= time_ns ? step_power_w(steps->items)
                                                                        : NAN;
    }
    return watts;
}

static void add_sums(struct kokkos_files *files, int64_t lag_ns)
{
    int64_t until_ns = 0;
    ARRAY_EACH(const struct series, series, &files->series)
        until_ns = max_ns(until_ns, series->until_ns - lag_ns);
    struct buffer *out = &files->files[KOKKOS_POWER_SUM].text;
    for (; files->summed_until_ns < until_ns; files->summed_until_ns += SUM_PERIOD_NS) {
        double watts = take_gpus_power_w(files, files->summed_until_ns);
        if (isnan(watts))
            continue;
        csv_whole(out, files->epoch_offset_ns + files->summed_until_ns);
        csv_number(out, watts, 3);
        csv_end_row(out);
    }
}

void kokkos_files_add(struct kokkos_files *files, const struct record *record)
{
    if (record->type == RECORD_START)
        add_start(files, &record->header);
    if (record->type == RECORD_REGIONS)
        add_marks(files, &record->marks);
    if (record->type == RECORD_SAMPLE) {
        ARRAY_EACH(const struct erg_device, device, &record->snapshot->devices)
            add_device(files, device);
    }
    add_sums(files, LONGEST_LAG_NS);
    for (size_t i = 0; i < KOKKOS_FILE_COUNT; i++)
        out_file_flush(&files->files[i]);
}

static void add_metadata(struct kokkos_files *files)
{
    double gpu_count = 0;
    ARRAY_EACH(const struct series, series, &files->series)
        gpu_count += series->kind == DEVICE_KIND_GPU;
    struct buffer *out = &files->files[KOKKOS_METADATA].text;
    buffer_add(out, "{");
    json_text_member(out, "spec_version", "1.0");
    json_text_member(out, "app_name", files->program.text);
    json_text_member(out, "hostname", host_name().text);
    json_text_member(out, "kokkos_backend", "unknown");
    json_number_member(out, "device_count", gpu_count, 0);
    buffer_format(out, ",\"start_epoch_ns\":%lld",
                  (long long)files->epoch_offset_ns + files->start_ns);
    json_number_member(out, "mpi_rank", fmax(files->rank, 0), 0);
    if (files->is_simulated)
        json_flag_member(out, "simulated", true);
    buffer_add(out, "}\n");
}

void kokkos_files_close(struct kokkos_files *files, struct analysis *analysis)
{
    if (!files)
        return;
    if (files->start_ns) {
        add_sums(files, 0);
        add_metadata(files);
    }
    for (struct out_file *file = files->files; file < files->files + KOKKOS_FILE_COUNT; file++) {
        if (out_file_close(file) && analysis)
            analysis_note_loss(analysis, "the rest of '%s': %s", file->path.text,
                               strerror(-file->error));
    }
    ARRAY_EACH(struct series, series, &files->series)
        free(series->unsummed.items);
    free(files->series.items);
    arena_release(&files->path_arena);
    free(files);
}
