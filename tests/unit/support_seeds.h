/*
 * A trial that is repeated for many seeds runs the same code each time. The usual build runs every
 * seed and judges the statistics. A sanitizer's build runs a few short ones, too few to judge.
 */
#pragma once

#ifdef SANITIZED
#define REPEATS(all, few) (few)
#define assert_statistic(condition) ((void)(condition))
#else
#define REPEATS(all, few) (all)
#define assert_statistic(condition) assert_true(condition)
#endif
