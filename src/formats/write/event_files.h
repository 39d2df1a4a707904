/* The files that have each call and each step of power: the trace, and the Kokkos tools' files. */
#pragma once

#include "analysis/analysis.h"
#include "formats/write/kokkos_files.h"

struct followed_device {
    struct os_name id;
    struct energy_point last;
};

/* All zeroes writes nothing. */
struct event_files {
    struct out_file trace;
    struct kokkos_files *kokkos;
    int rank;
    int64_t origin_ns; /* 0 until the first run begins */
    int64_t poll_ns;
    struct os_name program;
    bool is_simulated;
    struct arena arena;
    mark_paths paths; /* by id */
    ARRAY(struct followed_device) devices;
};

/* These give an exit status, once they have said what is wrong. Either name may be NULL. */
int event_files_check(const struct file_path *trace, const char *kokkos_folder, int rank,
                      const struct overwrite_rules *rules);
int event_files_open(struct event_files *files, const struct file_path *trace,
                     const char *kokkos_folder, int rank);
bool event_files_are_open(const struct event_files *files);

void event_files_begin_run(struct event_files *files, const struct run_header *header);
void event_files_add_record(struct event_files *files, const struct erg_snapshot *line);
void event_files_add_marks(struct event_files *files, const struct mark_batch *batch);

/* Notes in the analysis, if there is one, what could not be written. */
void event_files_close(struct event_files *files, struct analysis *analysis);
