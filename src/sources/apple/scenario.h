/*
 * A scenario is one text file with all that a Mac answered, whether or not the source makes sense
 * of it. The simulator plays it back. docs/apple.md has the format.
 */
#pragma once

#include "sources/apple/cf.h"

#define SCENARIO_PATH "/apple.scenario"
#define SCENARIO_MAGIC "ergtop-apple-scenario"
enum {
    SCENARIO_FORMAT = 1
};

/* Measures for a second, and saves the file into the capture that the os is making. */
void scenario_save(const struct apple_library *library);
