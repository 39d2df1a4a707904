/*
 * The files that users of the Kokkos energy tools process: the four CSVs of kokkos-tools' pull
 * request 302, and the three of the "v1" trace format.
 */
#pragma once

#include "analysis/analysis.h"
#include "base/files/overwrite.h"

struct kokkos_files;

/* Gives NULL once it has said what is wrong. `rank` is -1 for none. */
struct kokkos_files *kokkos_files_open(const char *folder, int rank,
                                       const struct overwrite_rules *rules);

/* Takes a record of a run that is being measured. */
void kokkos_files_add(struct kokkos_files *files, const struct record *record);

/* Writes the rest and frees the files, which may be NULL. What is lost is noted in the analysis. */
void kokkos_files_close(struct kokkos_files *files, struct analysis *analysis);
