/*
 * A scenario is one text file with all that a Mac answered, whether or not the source makes sense
 * of it. The simulator plays it back.
 *
 * It is UTF-8, of 2 MiB at most. A record is a line of fields with bars between them, and one of an
 * unknown kind is skipped. A value is a number, "text", <hex bytes>, Yes or No. The records are:
 *
 *   ergtop-apple-scenario  the format; it comes first
 *   simulated              no field: it was made on a simulated Mac
 *   missing                the symbols that were not found
 *   sysctl                 name and value
 *   smc                    key, type and value
 *   pages                  the reply of host_statistics64
 *   service                class and name of a registry entry
 *   property               key, member and value, of the last service
 *   hid                    a sensor's name, and thousandths of a degree
 *   interval_ns            the time over which the next records' gains were counted
 *   client                 id, creator, number of queues, gain in ns
 *   counter                group, subgroup, channel, unit, total, gain
 *   states                 group, subgroup, channel, unit, then each state's name and gain
 *   end                    no field; it comes last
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
