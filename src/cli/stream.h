/* The samples that a command works on: a monitor set up by the options, and its recording. */
#pragma once

#include "cli/options.h"
#include "formats/write/recorder.h"
#include "monitor/monitor.h"

struct stream {
    erg_monitor *monitor;
    struct out_file recording;
    const struct options *options;
    uint64_t samples_left; /* 0 for no limit */
    bool is_for_screen;    /* so its samples keep their command lines, though its files do not */
    bool has_ended;
    int error;
};

/* The options must outlive the monitor. Gives an exit status, once it has said what is wrong. */
int stream_new_monitor(const struct options *options, erg_monitor **created);

/* As erg_monitor_start(), but it tells of a driver that is slow or never answers. */
int stream_start_monitor(erg_monitor *monitor);
void stream_tell_of_slow_start(void);

/* Gives an exit status, once it has said what is wrong. Close the stream either way. */
int stream_open(struct stream *stream, const struct options *options);

/*
 * Waits for the next sample and records it. NULL at the end: after --count samples, with the
 * process of --pid, on a signal to stop, or on a failure. It prints nothing.
 */
struct erg_snapshot *stream_next(struct stream *stream);

/* A sample without waiting, and so without useful rates. */
struct erg_snapshot *stream_glance(struct stream *stream);

/* Reports any failure, and gives the program's exit status; `status` is the command's own. */
int stream_close(struct stream *stream, int status);

/* Opens a stream, has `use` work on it, and closes it. Both give an exit status. */
int stream_run(const struct options *options, int (*use)(struct stream *stream));
