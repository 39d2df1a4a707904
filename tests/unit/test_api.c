/* What the public header promises. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "ergtop.h"
#include "support.h"

static erg_monitor *open_demo(double interval_s)
{
    erg_monitor *monitor = NULL;
    assert_int_equal(erg_monitor_new(&monitor), 0);
    assert_int_equal(erg_monitor_set_demo(monitor, "arc"), 0);
    assert_int_equal(erg_monitor_set_interval(monitor, interval_s), 0);
    return monitor;
}

/* As one is when a busy machine has held up its read. */
static bool has_stale_device(const erg_snapshot *snapshot)
{
    for (size_t i = 0; i < erg_snapshot_device_count(snapshot); i++) {
        const erg_values *values = erg_device_values(erg_snapshot_device(snapshot, i));
        if (text_equal(erg_values_text(values, "state", NULL), "stale"))
            return true;
    }
    return false;
}

/* Frees the monitor, which its snapshot outlives. */
static erg_snapshot *last_snapshot(erg_monitor *monitor)
{
    erg_snapshot *snapshot = NULL;
    do {
        erg_snapshot_free(snapshot);
        assert_int_equal(erg_monitor_next(monitor, &snapshot), 0);
    } while (has_stale_device(snapshot));
    erg_monitor_free(monitor);
    return snapshot;
}

static void values_are_found_by_key_and_label(void **state)
{
    (void)state;
    erg_snapshot *snapshot = last_snapshot(open_demo(0.01));
    const erg_device *gpu = erg_snapshot_device(snapshot, 0);
    const erg_values *client = erg_client_values(erg_device_client(gpu, 0));
    assert_near(erg_values_number(erg_snapshot_values(snapshot), "simulated", NULL), 1, 0);
    assert_string_equal(erg_values_text(erg_device_values(gpu), "nodes", NULL), "card0 renderD128");
    assert_near(erg_values_number(client, "memory_resident_bytes", "vram"), 256 * MIB, 0);

    assert_true(isnan(erg_values_number(client, "memory_resident_bytes", NULL)));
    assert_true(isnan(erg_values_number(client, "memory_resident_bytes", "gtt")));
    assert_true(isnan(erg_values_number(client, "name", NULL)));
    assert_true(isnan(erg_values_number(client, "no_such_key", NULL)));
    assert_true(isnan(erg_values_number(client, NULL, NULL)));
    assert_null(erg_values_text(client, "pid", NULL));
    assert_null(erg_device_client(gpu, erg_device_client_count(gpu)));
    assert_null(erg_snapshot_device(snapshot, erg_snapshot_device_count(snapshot)));
    erg_snapshot_free(snapshot);
}

static void a_walk_meets_what_lookups_find(void **state)
{
    (void)state;
    erg_snapshot *snapshot = last_snapshot(open_demo(0.01));
    const erg_values *values = erg_device_values(erg_snapshot_device(snapshot, 0));
    const char *frequency_unit = NULL;
    for (size_t i = 0; i < erg_values_count(values); i++) {
        const erg_value *value = erg_values_at(values, i);
        const char *key = erg_value_key(value);
        const char *label = erg_value_label(value);
        assert_true(*erg_value_help(value));
        assert_ptr_equal(erg_values_text(values, key, label), erg_value_text(value));
        if (!erg_value_text(value))
            assert_near(erg_values_number(values, key, label), erg_value_number(value), 0);
        if (text_equal(key, "frequency_hz"))
            frequency_unit = erg_value_unit(value);
    }
    assert_true(text_equal(frequency_unit, "Hz"));
    assert_null(erg_values_at(values, erg_values_count(values)));
    erg_snapshot_free(snapshot);
}

static void null_passes_through_every_lookup(void **state)
{
    (void)state;
    const erg_values *values =
        erg_client_values(erg_device_client(erg_snapshot_device(NULL, 0), 0));
    const erg_value *value = erg_values_at(values, 0);
    assert_true(isnan(erg_values_number(values, "pid", NULL)) && isnan(erg_value_number(value)));
    assert_false(erg_snapshot_values(NULL) || erg_device_values(NULL) || erg_value_key(value) ||
                 erg_value_label(value) || erg_value_unit(value) || erg_value_help(value) ||
                 erg_values_text(values, "name", NULL));
    erg_snapshot *snapshot;
    assert_int_equal(erg_monitor_next(NULL, &snapshot), -EINVAL);
    assert_int_equal(erg_monitor_set_all(NULL, true), -EINVAL);
    erg_monitor_interrupt(NULL);
    erg_monitor_free(NULL);
    erg_snapshot_free(NULL);
}

static void settings_can_be_corrected_until_the_start(void **state)
{
    (void)state;
    erg_monitor *monitor = open_demo(0.01);
    assert_int_equal(erg_monitor_set_interval(monitor, NAN), -EINVAL);
    assert_int_equal(erg_monitor_set_devices(monitor, "7"), 0);
    assert_int_equal(erg_monitor_start(monitor), -EINVAL);
    assert_non_null(strstr(erg_monitor_error(monitor), "unknown device '7'"));

    char devices[] = "cpu0";
    assert_int_equal(erg_monitor_set_devices(monitor, devices), 0);
    devices[0] = '\0';
    assert_int_equal(erg_monitor_set_pid(monitor, 77), 0);
    assert_int_equal(erg_monitor_start(monitor), -ESRCH);
    assert_int_equal(erg_monitor_set_pid(monitor, 0), 0);
    assert_int_equal(erg_monitor_start(monitor), 0);
    assert_string_equal(erg_monitor_error(monitor), "");
    assert_int_equal(erg_monitor_set_devices(monitor, NULL), -EBUSY);

    erg_snapshot *snapshot = last_snapshot(monitor);
    assert_int_equal(erg_snapshot_device_count(snapshot), 1);
    erg_snapshot_free(snapshot);
}

static void *interrupt(void *monitor)
{
    erg_monitor_interrupt(monitor);
    return NULL;
}

static void another_thread_interrupts_one_monitor_once(void **state)
{
    (void)state;
    erg_monitor *monitor = open_demo(3600);
    erg_monitor *other = open_demo(0.01);
    assert_int_equal(erg_monitor_start(monitor), 0);
    assert_int_equal(erg_monitor_start(other), 0);
    pthread_t thread;
    erg_snapshot *snapshot;
    assert_int_equal(pthread_create(&thread, NULL, interrupt, monitor), 0);
    assert_int_equal(erg_monitor_next(monitor, &snapshot), -EINTR);
    assert_null(snapshot);
    pthread_join(thread, NULL);

    erg_snapshot_free(last_snapshot(other));
    assert_int_equal(erg_monitor_sample(monitor, &snapshot), 0);
    erg_snapshot_free(snapshot);
    erg_monitor_free(monitor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_found_by_key_and_label),
        cmocka_unit_test(a_walk_meets_what_lookups_find),
        cmocka_unit_test(null_passes_through_every_lookup),
        cmocka_unit_test(settings_can_be_corrected_until_the_start),
        cmocka_unit_test(another_thread_interrupts_one_monitor_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
