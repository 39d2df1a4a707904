/* A sampler on a simulated machine with its own clock, so that no test waits or depends on load. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/duration.h"
#include "monitor/sampler.h"
#include "sim/sim.h"

#define CARD "0000:03:00.0"
#define SECOND_CARD "0000:0a:00.0"
#define IGPU "0000:00:02.0"
#define MIB (1024.0 * 1024)

enum {
    ROOT = 0,
    USER = 1000,
    OTHER_USER = 1001
};

/* Build the machine in `sim` and adjust `settings`; then start, and sample. */
struct rig {
    struct sim *sim;
    struct sampler_settings settings; /* samples a second apart, unless changed */
    struct sampler *sampler;
    struct erg_snapshot *snapshot; /* the latest */
};

/* The test's `*state` is an empty rig. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
int rig_teardown(void **state);

/* Empties the rig, for a test that goes through several machines. */
void rig_reset(struct rig *rig);

void rig_add_host(struct rig *rig);

/* A process of USER's with one client, which has 256 MiB of VRAM and loads the render engine. */
struct sim_process *rig_add_job(struct rig *rig, struct sim_gpu *gpu, double load);
struct sim_client *job_client(const struct sim_process *job);

void rig_start(struct rig *rig);

/* Lets `count` intervals pass, with a sample after each. */
void rig_sample(struct rig *rig, int count);

/* These look in the latest sample. `rig_device` and `rig_client` fail the test if it has none. */
const struct erg_values *rig_device(const struct rig *rig, const char *id);
const struct erg_values *rig_client(const struct rig *rig, const char *id, int pid);
const struct erg_values *rig_find_client(const struct rig *rig, const char *id, int pid);
size_t rig_client_count(const struct rig *rig, const char *id);

/* The gap whose cause holds `cause`, of a device or, for a NULL id, of the machine; else NULL. */
const struct missing_reading *rig_find_missing(const struct rig *rig, const char *id,
                                               const char *cause);

/* NaN is near nothing. `metric` is a row of metrics.def, such as POWER. */
#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
#define assert_value_near(values, metric, label, expected, tolerance)                              \
    check_near(values_get(values, METRIC_##metric, label), expected, tolerance, #metric, __FILE__, \
               __LINE__)
#define assert_value(values, metric, label, expected)                                              \
    assert_value_near(values, metric, label, expected, fabs((double)(expected)) * 1e-6 + 1e-6)
#define assert_text(values, metric, expected)                                                      \
    check_text(values_text(values, METRIC_##metric), expected, #metric, __FILE__, __LINE__)
#define assert_absent(values, metric) check_absent(values, METRIC_##metric, __FILE__, __LINE__)
#define assert_remedy(missing, words) check_remedy(missing, words, __FILE__, __LINE__)

void check_near(double actual, double expected, double tolerance, const char *what,
                const char *file, int line);
void check_text(const char *actual, const char *expected, const char *what, const char *file,
                int line);
void check_absent(const struct erg_values *values, enum metric metric, const char *file, int line);
void check_remedy(const struct missing_reading *item, const char *words, const char *file,
                  int line);
