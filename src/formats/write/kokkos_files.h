/*
 * The files that users of the Kokkos energy tools process: the four CSVs of kokkos-tools' pull
 * request 302, and the three of the "v1" trace format. Times that are given here are monotonic.
 */
#pragma once

#include "base/files/out_file.h"
#include "base/files/overwrite.h"
#include "base/os/files.h"
#include "model/marks.h"
#include "model/snapshot.h"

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

struct kokkos_series {
    struct os_name id;
    const char *domain;
    int number;
    energy_steps unsummed; /* of a GPU */
    int64_t until_ns;
};

struct kokkos_files {
    struct out_file files[KOKKOS_FILE_COUNT];
    int rank;
    int64_t start_ns;
    int64_t epoch_offset_ns;
    int64_t summed_until_ns;
    ARRAY(struct kokkos_series) series;
    int64_t last_event_id;
    int64_t open_event_ids[MARK_TRACK_LIMIT][MARK_DEPTH_LIMIT]; /* 0 until a child needs it */
};

/* Whether they may replace what is there. Gives an exit status, once it has said why not. */
int kokkos_files_check(const char *folder, int rank, const struct overwrite_rules *rules);

/* Gives 0, or a negative errno with *failed as the file. Close the files either way. */
int kokkos_files_open(struct kokkos_files *files, const char *folder, int rank,
                      const struct out_file **failed);

void kokkos_files_add_call(struct kokkos_files *files, const struct mark_path *path,
                           struct mark_event call);

/* `step` has the power that it stands for, and `joules` is the device's sum at its middle. */
void kokkos_files_add_step(struct kokkos_files *files, const struct erg_device *device,
                           struct energy_step step, double joules);

void kokkos_files_flush(struct kokkos_files *files);

/* Writes the rest, and leaves `files` for the caller to close. */
void kokkos_files_finish(struct kokkos_files *files, const char *program, bool is_simulated);
