/* One measuring of a command or a program: its snapshots and marks, and where they go. */
#pragma once

#include "base/launcher.h"
#include "base/os/clock.h"
#include "formats/write/kokkos_files.h"
#include "formats/write/recorder.h"
#include "formats/write/trace.h"
#include "monitor/monitor.h"
#include "run/marks/collector.h"
#include "run/measure/demo_process.h"
#include "run/measure/measurement.h"
#include "run/measure/tree.h"
#include "run/snapshot_stream.h"
#include "run/window.h"

/* Names that may hold %r and the like; NULL for a file that is not wanted. */
struct file_requests {
    const char *record;
    const char *json;
    const char *csv;
    const char *trace;
    const char *kokkos_folder;
    struct overwrite_rules rules;
    bool keeps_going; /* the program runs anyway, so a file that fails must cost no other */
};

/* Set the first part, and leave the rest zero. */
struct run {
    struct snapshot_stream *stream;
    const struct waker *waker; /* ends a wait early */
    struct window *window;     /* of a meter, in place of the collector; the run frees it */
    work_list whole_work;      /* that the user has given for each run of the command */

    struct analysis *analysis;
    struct launch launch;
    int64_t energy_period_ns;
    struct os *os;    /* this machine, where the command is */
    struct tree tree; /* the caller opens it, and run_end() closes it */
    struct demo_process demo_process;
    struct measurement measurement;
    struct out_file recording;
    struct out_file json;
    struct out_file csv;
    struct out_file trace_file;
    struct trace trace;
    struct kokkos_files *kokkos;
    struct collector *collector;
    struct memory_file marks_file;
    struct handover marks_socket; /* the caller may open it before run_take_marks() */
    int64_t passed_on_ns;
    char host[OS_NAME_MAX];
    bool is_simulated;
    bool lacks_source;
    bool has_run;
};

/* Call it before the monitor starts. Gives a negative errno. Release the run either way. */
int run_open(struct run *run, erg_monitor *monitor);

/* Gives an exit status, once it has said what is wrong. Call run_finish() either way. */
int run_open_files(struct run *run, const struct file_requests *requests);

/* Gives a record to the files. */
void run_write(struct run *run, const struct record *record);

/* Takes marks in the next run, of a command or of this process. Gives NULL with errno. */
struct shared_marks *run_take_marks(struct run *run, bool of_command);

/* Waits for a wake, which it clears, a snapshot or the deadline. Gives true if `fd` is readable. */
bool run_wait(struct run *run, int fd, int64_t deadline_ns);

/* Takes in the snapshots and the marks that have come. */
void run_catch_up(struct run *run);

/* Masks the secrets in the command. Gives false if the recording cannot be written. */
bool run_begin(struct run *run, struct run_header header);

/* Measures the tree from then on, or on a simulated machine a process in its place. */
void run_measure(struct run *run, int64_t start_ns);

/* Waits for the sensors, and writes the last records. */
void run_end(struct run *run, int64_t end_ns, double cpu_s, int exit_status);

/* Unmaps the shared marks. A process that marks in them must never call this. */
void run_drop_marks(struct run *run);

/* Closes the files, with the result in them. Gives that, or NULL if nothing has run. */
const struct result *run_finish(struct run *run);

/* On standard error: the summary, or from any rank but the first only what it lost. */
void run_print(const struct run *run, const struct result *result, bool as_tree);

void run_release(struct run *run);
