/*
 * Saving what ergtop reads, and reading it back.
 *
 * A capture is a copy of the files that were read, at their usual paths. What is no file has one:
 *
 *     ergtop-capture        the format's version, the instants of the two reads, a few flags
 *     ergtop-times          the instant at which each file was read, as lines of "NS PATH"
 *     later/PATH            what PATH held at the second read, which gives the rates
 *     PATH.errno            the error that reading PATH gave, by Linux's number
 *     dev/dri/NODE.QUERY    a driver's reply to an ioctl
 *     perf/EVENT[.read]     that a perf event opened, and what its group counted
 *     proc/PID/fd/N         a link that names a GPU's node by its kind and minor number
 *
 * A vendor's library leaves no files, so its source saves each reply under a path of its choice.
 */
#pragma once

#include "base/os/files.h"

enum {
    CAPTURE_FORMAT = 1
};
#define CAPTURE_MANIFEST "/ergtop-capture"
#define CAPTURE_TIMES "/ergtop-times"
#define CAPTURE_LATER "/later"
#define CAPTURE_ERROR_SUFFIX ".errno"

/* The perf events that one capture can tell apart. */
enum {
    CAPTURE_PERF_HANDLES = 4096
};
struct short_text capture_perf_path(const struct os_perf_event *event, const char *suffix);

/* Errors are saved by Linux's numbers, whichever system writes or reads them. All are positive. */
int saved_error_number(int error);
int saved_error_meaning(int number);

/* Replaces *os by a wrapper that owns it, and saves into `directory`, which is empty or absent. */
int capture_open(struct os **os, const char *directory, driver_files_fn *driver_files);

/* Writes out all that was read, and gives the first error. Until then the directory is empty. */
int capture_finish(struct os *os);

/*
 * Replaces *os by a wrapper that owns it, and plays the capture at its root back. Gives -ENOENT
 * if there is none, -EBADMSG for a damaged manifest and -EPROTONOSUPPORT for a newer format.
 */
int replay_open(struct os **os);

/* Whether the path itself identifies something, so that neither it nor its content is saved. */
bool capture_path_is_private(const char *path);

/* Takes what identifies a person or a machine out of a file. False: save nothing of it. */
struct buffer;
bool capture_scrub(driver_files_fn *driver_files, const char *path, const char *bytes,
                   size_t length, struct buffer *out);
