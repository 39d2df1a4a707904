#include "formats/write/kokkos_files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/destination.h"
#include "formats/write/csv.h"
#include "formats/write/json.h"

static const int64_t SUM_PERIOD_NS = 20 * NS_PER_MS;
/* NVIDIA's steps come a second late. A GPU that lags by more than this has a gap. */
static const int64_t LONGEST_LAG_NS = 5 * NS_PER_S;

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

int kokkos_files_check(const char *folder, int rank, const struct overwrite_rules *rules)
{
    int status = EXIT_SUCCESS;
    for (enum kokkos_file i = 0; i < KOKKOS_FILE_COUNT && !status; i++) {
        enum output_kind kind = i == KOKKOS_METADATA ? OUTPUT_KOKKOS_METADATA : OUTPUT_KOKKOS_TABLE;
        status = overwrite_check(path_in(folder, rank, i, LAYOUTS[i].name).text, kind, rules);
    }
    return status;
}

int kokkos_files_open(struct kokkos_files *files, const char *folder, int rank,
                      const struct out_file **failed)
{
    files->rank = rank;
    files->start_ns = files->summed_until_ns = clock_monotonic_ns();
    files->epoch_offset_ns = clock_wall_ns() - files->start_ns;
    destination_make_folder(folder, 0777);
    destination_make_folder(path_in(folder, rank, KOKKOS_EVENTS, "").text, 0777);
    for (enum kokkos_file i = 0; i < KOKKOS_FILE_COUNT; i++) {
        struct file_path path = path_in(folder, rank, i, LAYOUTS[i].name);
        *failed = &files->files[i];
        int error = out_file_open_deferred(&files->files[i], &path);
        if (error)
            return error;
        buffer_add(&files->files[i].text, LAYOUTS[i].header);
    }
    return 0;
}

static bool is_kernel(enum mark_kind kind)
{
    return kind == MARK_PARALLEL_FOR || kind == MARK_PARALLEL_REDUCE || kind == MARK_PARALLEL_SCAN;
}

/* There, a copy is named after its destination alone. */
static void add_timing_row(struct kokkos_files *files, const struct mark_path *path,
                           struct mark_event call)
{
    bool is_copy = path->kind == MARK_DEEP_COPY;
    enum kokkos_file file = is_copy                 ? KOKKOS_COPIES
                            : is_kernel(path->kind) ? KOKKOS_KERNELS
                                                    : KOKKOS_REGIONS;
    struct buffer *out = &files->files[file].text;
    char name[MARK_NAME_MAX + 1];
    text_copy(name, sizeof name, path->name);
    char *arrow = is_copy ? strstr(name, " <- ") : NULL;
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
    return *place ? *place : (*place = ++files->last_event_id);
}

static void add_event_row(struct kokkos_files *files, const struct mark_path *path,
                          struct mark_event call)
{
    static const char *const categories[MARK_KIND_COUNT] = {[MARK_PARALLEL_FOR] = "PARALLEL_FOR",
                                                            [MARK_PARALLEL_REDUCE] =
                                                                "PARALLEL_REDUCE",
                                                            [MARK_PARALLEL_SCAN] = "PARALLEL_SCAN",
                                                            [MARK_DEEP_COPY] = "DEEP_COPY"};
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

void kokkos_files_add_call(struct kokkos_files *files, const struct mark_path *path,
                           struct mark_event call)
{
    call.from_ns += files->epoch_offset_ns;
    add_timing_row(files, path, call);
    add_event_row(files, path, call);
}

static bool is_gpu(const struct kokkos_series *series)
{
    return text_equal(series->domain, "GPU");
}

static struct kokkos_series *find_series(struct kokkos_files *files,
                                         const struct erg_device *device)
{
    const char *domain = device->kind == DEVICE_KIND_SYSTEM ? "NODE"
                         : device->kind == DEVICE_KIND_CPU  ? "CPU_PKG"
                                                            : "GPU";
    int number = 0;
    ARRAY_EACH(struct kokkos_series, series, &files->series) {
        if (text_equal(series->id.text, device->id))
            return series;
        number += text_equal(series->domain, domain);
    }
    struct kokkos_series *series = ARRAY_PUSH(&files->series);
    if (series) {
        *series = (struct kokkos_series){.domain = domain, .number = number};
        text_copy(series->id.text, sizeof series->id.text, device->id);
    }
    return series;
}

void kokkos_files_add_step(struct kokkos_files *files, const struct erg_device *device,
                           struct energy_step step, double joules)
{
    bool counts =
        values_flag(&device->values, METRIC_IN_TOTAL) || device->kind == DEVICE_KIND_SYSTEM;
    struct kokkos_series *series = counts ? find_series(files, device) : NULL;
    if (!series)
        return;
    struct buffer *out = &files->files[KOKKOS_POWER].text;
    csv_whole(out, files->epoch_offset_ns + step.from_ns + (step.to_ns - step.from_ns) / 2);
    csv_text(out, series->domain);
    csv_whole(out, series->number);
    csv_number(out, step_power_w(&step), 3);
    csv_number(out, joules, 6);
    csv_end_row(out);
    series->until_ns = step.to_ns;
    struct energy_step *kept = is_gpu(series) ? ARRAY_PUSH(&series->unsummed) : NULL;
    if (kept)
        *kept = step;
}

/* NaN unless every GPU was measured then. */
static double take_gpus_power_w(struct kokkos_files *files, int64_t time_ns)
{
    double watts = 0;
    ARRAY_EACH(struct kokkos_series, series, &files->series) {
        energy_steps *steps = &series->unsummed;
        while (steps->count && steps->items[0].to_ns <= time_ns)
            ARRAY_REMOVE(steps, 0);
        if (is_gpu(series))
            watts += steps->count && steps->items[0].from_ns <= time_ns ? step_power_w(steps->items)
                                                                        : NAN;
    }
    return watts;
}

static void add_sums(struct kokkos_files *files, int64_t lag_ns)
{
    int64_t until_ns = 0;
    ARRAY_EACH(const struct kokkos_series, series, &files->series)
        until_ns = max_ns(until_ns, is_gpu(series) ? series->until_ns - lag_ns : 0);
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

void kokkos_files_flush(struct kokkos_files *files)
{
    add_sums(files, LONGEST_LAG_NS);
    for (size_t i = 0; i < KOKKOS_FILE_COUNT; i++)
        out_file_flush(&files->files[i]);
}

void kokkos_files_finish(struct kokkos_files *files, const char *program, bool is_simulated)
{
    add_sums(files, 0);
    double gpu_count = 0;
    ARRAY_EACH(struct kokkos_series, series, &files->series) {
        gpu_count += is_gpu(series);
        free(series->unsummed.items);
    }
    free(files->series.items);
    struct buffer *out = &files->files[KOKKOS_METADATA].text;
    buffer_add(out, "{");
    json_text_member(out, "spec_version", "1.0");
    json_text_member(out, "app_name", program);
    json_text_member(out, "hostname", host_name().text);
    json_text_member(out, "kokkos_backend", "unknown");
    json_number_member(out, "device_count", gpu_count, 0);
    buffer_format(out, ",\"start_epoch_ns\":%lld",
                  (long long)files->epoch_offset_ns + files->start_ns);
    json_number_member(out, "mpi_rank", fmax(files->rank, 0), 0);
    if (is_simulated)
        json_flag_member(out, "simulated", true);
    buffer_add(out, "}\n");
}
