#include "cli/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "base/os/process.h"
#include "cli/signals.h"
#include "formats/write/privacy.h"

static int status_of(const erg_monitor *monitor, int error)
{
    if (!error)
        return EXIT_SUCCESS;
    print_error("%s", erg_monitor_error(monitor));
    return error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

int stream_new_monitor(const struct options *options, erg_monitor **created)
{
    int error = erg_monitor_new(created);
    if (error)
        return status_of(NULL, error);
    erg_monitor *monitor = *created;
    monitor->settings.devices = options->devices;
    monitor->settings.sources = options->sources;
    monitor->settings.only_pid = options->pid;
    monitor->settings.all =
        options->all || options->command == COMMAND_LIST || options->command == COMMAND_DOCTOR;
    monitor->root = options->root;
    monitor->demo = options->demo;
    monitor->capture_directory = options->capture;
    if (options->interval_s > 0)
        error = erg_monitor_set_interval(monitor, options->interval_s);
    return status_of(monitor, error);
}

static bool start_recording(struct stream *stream)
{
    struct os *os = stream->monitor->os;
    char host[OS_NAME_MAX], boot_id[OS_NAME_MAX];
    machine_read_host_name(os, host);
    machine_read_boot_id(os, boot_id);
    struct run_header header = {.host = *host ? host : NULL,
                                .boot_id = *boot_id ? boot_id : NULL,
                                .knows_suspension = true,
                                .suspended_ns = os->suspended_ns(os),
                                .is_simulated = os->simulated};
    return recorder_add(&stream->recording, &(struct record){RECORD_START, .header = header});
}

void stream_tell_of_slow_start(void)
{
    print_error(
        "waiting up to %.0f s for a driver to start; NVIDIA's is slow without persistence mode",
        seconds_of(START_PATIENCE_NS));
}

int stream_start_monitor(erg_monitor *monitor)
{
    monitor->settings.on_slow_start = stream_tell_of_slow_start;
    int error = erg_monitor_start(monitor);
    const char *source = error ? NULL : sampler_unstarted_source(monitor->sampler);
    if (source)
        print_error("warning: the devices of the source '%s' are missing until its driver answers",
                    source);
    return error;
}

int stream_open(struct stream *stream, const struct options *options)
{
    *stream = (struct stream){.options = options, .samples_left = options->count};
    int status = stream_new_monitor(options, &stream->monitor);
    if (!status)
        status = status_of(stream->monitor, stream_start_monitor(stream->monitor));
    if (status)
        return status;
    /* Up to here nothing has been written, so a signal may simply end the program. */
    signals_interrupt(stream->monitor->sampler);
    if (!options->record)
        return EXIT_SUCCESS;
    struct overwrite_rules rules = options_overwrite_rules(options);
    if (recorder_open(&stream->recording, options->record, &rules) || !start_recording(stream))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

struct erg_snapshot *stream_next(struct stream *stream)
{
    struct erg_snapshot *snapshot = NULL;
    if (stream->has_ended || (stream->error = erg_monitor_next(stream->monitor, &snapshot)))
        return NULL;
    const struct options *options = stream->options;
    const char **command_lines = stream->is_for_screen ? privacy_save_clients(snapshot) : NULL;
    if (!stream->is_for_screen || options->on_sample)
        privacy_mask_clients(snapshot);
    stream->has_ended =
        !recorder_add(&stream->recording, &(struct record){RECORD_SAMPLE, .snapshot = snapshot}) ||
        (options->on_sample && !options->on_sample(options->on_sample_context, snapshot)) ||
        (stream->samples_left && !--stream->samples_left) ||
        sampler_process_has_ended(stream->monitor->sampler, snapshot);
    privacy_restore_clients(snapshot, command_lines);
    return snapshot;
}

struct erg_snapshot *stream_glance(struct stream *stream)
{
    struct erg_snapshot *snapshot = NULL;
    stream->error = erg_monitor_sample(stream->monitor, &snapshot);
    return snapshot;
}

int stream_close(struct stream *stream, int status)
{
    if (stream->error && stream->error != -EINTR) {
        print_error("%s", erg_monitor_error(stream->monitor));
        status = EXIT_FAILURE;
    }
    recorder_add(&stream->recording, &(struct record){RECORD_END, .exit_status = status});
    status = out_file_finish(&stream->recording, status);
    signals_interrupt(NULL);
    erg_monitor_free(stream->monitor);
    return status;
}

int stream_run(const struct options *options, int (*use)(struct stream *stream))
{
    struct stream stream;
    int status = stream_open(&stream, options);
    if (!status)
        status = use(&stream);
    return stream_close(&stream, status);
}
