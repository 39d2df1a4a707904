/* Whether a file is among those that are to be read, under whatever name or link. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/files/paths.h"

bool is_same_file(const struct stat *a, const struct stat *b);
bool path_names_file(const char *path, const struct stat *file);
bool input_stream_is(int fd, const struct stat *file);

/* "-" is standard input. */
bool input_file_is(const char *path, const struct stat *file);

bool input_is_kokkos_trace(const char *folder);

/* For a file of the Kokkos NVML connector: its run's file of "power", "regions" or "kernels". */
bool input_connector_sibling(const char *path, const char *kind, struct file_path *sibling);

/* A folder of recordings stands for its files, and for the Kokkos traces in it. */
bool input_folder_includes(const char *path, const struct stat *file);

/* The program, any file that an argument names, and standard input. */
bool input_files_of_command_include(char *const *words, const struct stat *file);
