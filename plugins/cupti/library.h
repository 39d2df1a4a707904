/* Finds libcupti, which comes with PyTorch, conda or the toolkit, and not with the driver. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "plugins/cupti/abi.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): this is a declaration */
#define DECLARE_POINTER(name, parameters) unsigned(*name) parameters;

extern struct cupti {
    CUPTI_FUNCTIONS(DECLARE_POINTER)
    char path[PATH_MAX];
} cupti;

/* Gives false once it has told `run` why. */
bool cupti_load(void);

/* Sets a pointer to a function of a library that the program has loaded. This loads nothing. */
bool find_loaded_function(const char *library, const char *name, void *pointer);
