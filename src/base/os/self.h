/* What concerns this process itself, whichever machine it watches. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <signal.h>

#include "base/buffer.h"
#include "base/os/files.h"

/* Adds a text that two processes share only if they would see the same files and PIDs. */
void self_describe_view(struct buffer *out);

/* Closes every descriptor above the standard streams but these. */
void self_close_other_files(const int *kept, size_t count);

/* A descriptor that becomes readable when the process ends; negative where there is none. */
int self_watch_process(int pid);

/* Whether there is surely no such process. This sends it nothing. */
bool self_knows_gone(int pid);

/* Above 0 and below 2^30. */
uint32_t self_thread_id(void);

/* With a stack as large as the main thread's usually is. Gives a negative errno. */
int self_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/*
 * Starts a program that reads `input_fd` and writes to nowhere. Its signals have their default
 * actions, and are all blocked or none. Gives its PID, or a negative errno.
 */
int self_spawn(const char *path, char *const *words, char *const *variables, int input_fd,
               bool blocks_signals);

/* Whether a process chose to send this signal, and not the terminal or a timer. For handlers. */
bool self_was_signalled_by_process(const siginfo_t *info);

/* Makes this process the parent of its descendants' orphans, where the system can. */
void self_adopt_orphans(void);

/* Has this process killed when the thread that forked it ends, where the system can. */
void self_end_with_parent(void);

/* Whether the child of a fork must exec before it loads the system's libraries. */
bool self_needs_exec_after_fork(void);

/* A dump would fill in every page of a sparse mapping. */
void self_keep_out_of_core_dumps(void *memory, size_t size_bytes);

/* Adds this process's arguments, each with its NUL. */
void self_add_arguments(struct buffer *out);

/* The program or the library that holds this code, links resolved. Gives a negative errno. */
int self_find_own_file(char path[PATH_MAX]);

/*
 * A program or library of ours, in a folder that goes with that file. Gives a negative errno, which
 * is -EPERM if this process has lent privileges and anyone but root could replace it.
 */
int self_find_companion(const char *name, char path[PATH_MAX]);

/*
 * Loads such a library for good, and gives the address of `symbol` in it. On failure it gives NULL,
 * and adds a message that names the file to `error`.
 */
const void *self_load_module(const char *name, const char *symbol, struct buffer *error);

/* Given a list of a library's functions, these make a struct of pointers and an array of names. */
#define FUNCTION_POINTER(name) __typeof__(name) *(name);
#define FUNCTION_NAME(name) #name,

/*
 * Loads a library of the system for good, and fills such a struct. The names end with NULL. Gives
 * NULL, or the loader's message.
 */
const char *self_load_functions(const char *library, const char *const *names, void *pointers);

/* Has all threads share one heap, where each would keep free memory of its own. For programs. */
void self_use_one_heap(void);
