#include "formats/write/event_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/edges.h"
#include "base/os/clock.h"
#include "base/output.h"
#include "formats/write/trace.h"

int event_files_check(const struct file_path *trace, const char *kokkos_folder, int rank,
                      const struct overwrite_rules *rules)
{
    int status = overwrite_check(trace ? trace->text : NULL, OUTPUT_TRACE, rules);
    return status || !kokkos_folder ? status : kokkos_files_check(kokkos_folder, rank, rules);
}

int event_files_open(struct event_files *files, const struct file_path *trace,
                     const char *kokkos_folder, int rank)
{
    files->rank = rank;
    const struct out_file *failed = &files->trace;
    int error = trace ? out_file_open_deferred(&files->trace, trace) : 0;
    if (!error && kokkos_folder) {
        files->kokkos = calloc(1, sizeof *files->kokkos);
        error = files->kokkos ? kokkos_files_open(files->kokkos, kokkos_folder, rank, &failed)
                              : -ENOMEM;
    }
    if (error)
        print_error("cannot write to '%s': %s", failed->path.text, strerror(-error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

bool event_files_are_open(const struct event_files *files)
{
    return files->trace.is_open || files->kokkos;
}

static int process_number(const struct event_files *files)
{
    return files->rank > 0 ? files->rank + 1 : 1;
}

void event_files_begin_run(struct event_files *files, const struct run_header *header)
{
    arena_release(&files->arena);
    memset(&files->paths, 0, sizeof files->paths);
    if (files->origin_ns)
        return;
    files->origin_ns = clock_monotonic_ns();
    files->poll_ns = header->energy_period_ns;
    files->is_simulated = header->is_simulated;
    text_copy(files->program.text, sizeof files->program.text,
              header->word_count ? text_base_name(header->command[0]) : "process");
    struct short_text rank =
        files->rank >= 0 ? short_text(", rank %d", files->rank) : (struct short_text){""};
    trace_json_begin(
        &files->trace.text, process_number(files),
        TEXT("%s%s%s", files->program.text, rank.text, header->is_simulated ? " [SIMULATED]" : ""));
}

static void flush(struct event_files *files)
{
    out_file_flush(&files->trace);
    if (files->kokkos)
        kokkos_files_flush(files->kokkos);
}

static struct followed_device *find_device(struct event_files *files, const char *id)
{
    ARRAY_EACH(struct followed_device, device, &files->devices) {
        if (text_equal(device->id.text, id))
            return device;
    }
    struct followed_device *device = ARRAY_PUSH(&files->devices);
    if (device)
        text_copy(device->id.text, sizeof device->id.text, id);
    return device;
}

static void add_step(struct event_files *files, const struct erg_device *device,
                     struct energy_step step, double midway_joules)
{
    double watts = sensor_power_w(sensor_of(device, files->poll_ns), &step);
    step.joules = watts * seconds_of(step.to_ns - step.from_ns);
    if (files->trace.is_open)
        trace_json_add_counter(&files->trace.text, process_number(files),
                               TEXT("%s power", device->id),
                               max_ns(step.from_ns - files->origin_ns, 0), "W", watts);
    if (files->kokkos)
        kokkos_files_add_step(files->kokkos, device, step, midway_joules);
}

void event_files_add_record(struct event_files *files, const struct erg_snapshot *line)
{
    if (!event_files_are_open(files))
        return;
    ARRAY_EACH(const struct erg_device, device, &line->devices) {
        struct followed_device *followed = find_device(files, device->id);
        if (!followed)
            continue;
        ARRAY_EACH(const struct energy_point, point, &device->points) {
            double midway_joules = (followed->last.joules + point->joules) / 2;
            struct energy_step step;
            if (step_to_point(&followed->last, *point, &step) && step.to_ns > files->origin_ns)
                add_step(files, device, step, midway_joules);
        }
    }
    flush(files);
}

static void add_call(struct event_files *files, struct mark_event call)
{
    const struct mark_path *path = mark_paths_find(&files->paths, call.path);
    if (!path || call.from_ns < files->origin_ns)
        return;
    if (files->kokkos)
        kokkos_files_add_call(files->kokkos, path, call);
    call.from_ns -= files->origin_ns;
    if (files->trace.is_open)
        trace_json_add_slice(&files->trace.text, process_number(files),
                             (int64_t)process_number(files) * MARK_TRACK_LIMIT + call.track, path,
                             call);
}

void event_files_add_marks(struct event_files *files, const struct mark_batch *batch)
{
    if (!event_files_are_open(files))
        return;
    mark_paths_keep(&files->paths, &files->arena, batch);
    ARRAY_EACH(const struct mark_event, call, &batch->events)
        add_call(files, *call);
    flush(files);
}

static void close_file(struct out_file *file, struct analysis *analysis)
{
    int error = out_file_close(file);
    if (error && analysis)
        analysis_note_loss(analysis, "the rest of '%s': %s", file->path.text, strerror(-error));
}

void event_files_close(struct event_files *files, struct analysis *analysis)
{
    if (files->origin_ns)
        trace_json_end(&files->trace.text);
    close_file(&files->trace, analysis);
    if (files->kokkos)
        kokkos_files_finish(files->kokkos, files->program.text, files->is_simulated);
    for (size_t i = 0; files->kokkos && i < KOKKOS_FILE_COUNT; i++)
        close_file(&files->kokkos->files[i], analysis);
    free(files->kokkos);
    free(files->devices.items);
    arena_release(&files->arena);
    *files = (struct event_files){0};
}
