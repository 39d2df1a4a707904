#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ergtop.h"
#include "support.h"

static void a_window_gives_its_joules(void **state)
{
    (void)state;
    erg_monitor *settings;
    erg_meter *meter;
    assert_int_equal(erg_monitor_new(&settings), 0);
    assert_int_equal(erg_monitor_set_demo(settings, "arc"), 0);
    assert_int_equal(erg_meter_start(settings, &meter), 0);
    erg_monitor_free(settings);
    usleep(300000);
    assert_true(isnan(erg_meter_number(meter, "energy_j", NULL)));
    assert_null(erg_meter_json(meter));
    assert_int_equal(erg_meter_stop(meter), 0);
    assert_int_equal(erg_meter_stop(meter), 0);

    double gpu_j = erg_meter_number(meter, "energy_j", CARD);
    assert_near(gpu_j / erg_meter_number(meter, "duration_s", NULL), 132.24, 3);
    assert_near(erg_meter_number(meter, "energy_j", NULL),
                gpu_j + erg_meter_number(meter, "energy_j", "cpu0"), 1e-9);
    assert_true(isnan(erg_meter_number(meter, "energy_j", "cpu9")));
    assert_true(isnan(erg_meter_number(meter, "energy", NULL)));
    assert_non_null(strstr(erg_meter_json(meter), "\"simulated\":true"));
    erg_meter_free(meter);
}

static void a_failure_is_explained_and_a_running_meter_can_be_freed(void **state)
{
    (void)state;
    erg_monitor *settings;
    erg_meter *meter;
    assert_int_equal(erg_monitor_new(&settings), 0);
    assert_int_equal(erg_monitor_set_demo(settings, "mainframe"), 0);
    assert_int_equal(erg_meter_start(settings, &meter), -EINVAL);
    assert_null(meter);
    assert_non_null(strstr(erg_monitor_error(settings), "mainframe"));
    erg_monitor_free(settings);

    assert_int_equal(erg_meter_start(NULL, &meter), 0);
    erg_meter_free(meter);
}

static void a_recording_is_whole_and_replaces_no_file(void **state)
{
    (void)state;
    char folder[] = "/tmp/ergtop-meter-XXXXXX", text[1 << 16] = "";
    assert_non_null(mkdtemp(folder));
    struct short_text path = short_text("%s/100%%p.jsonl", folder);
    erg_meter *meter, *second;
    assert_int_equal(erg_meter_record(NULL, path.text, &meter), 0);
    assert_int_equal(erg_meter_record(NULL, path.text, &second), -EEXIST);
    assert_int_equal(erg_meter_stop(meter), 0);

    FILE *file = fopen(path.text, "r");
    assert_non_null(file);
    while (fgets(text, sizeof text, file))
        continue;
    assert_non_null(strstr(text, "\"type\":\"end\""));
    fclose(file);
    erg_meter_free(meter);
    assert_int_equal(unlink(path.text) | rmdir(folder), 0);
}

static erg_meter *start_on_arc(void)
{
    erg_monitor *settings;
    erg_meter *meter;
    assert_int_equal(erg_monitor_new(&settings), 0);
    assert_int_equal(erg_monitor_set_demo(settings, "arc"), 0);
    assert_int_equal(erg_meter_start(settings, &meter), 0);
    erg_monitor_free(settings);
    erg_meter_keep_calls(meter);
    return meter;
}

static void a_meter_has_the_calls_that_begin_and_end_within_it(void **state)
{
    (void)state;
    erg_region_begin("before");
    erg_meter *meter = start_on_arc();
    erg_region step = erg_region_open("step", 0, "host");
    erg_region_set_label(step, "7");
    erg_region_begin("inner");
    assert_int_equal(erg_region_add_work("rows", 3), 0);
    usleep(50000);
    erg_region_end();
    erg_region_suspend(step);
    usleep(50000);
    step = erg_region_resume(step, 0);
    assert_int_equal(erg_region_add_work_to(step, "cells", 4), 0);
    erg_region_close(step);
    erg_region_end();
    erg_region unended = erg_region_open("unended", 0, NULL);
    assert_int_equal(erg_meter_stop(meter), 0);
    erg_region_close(unended);

    const erg_call *call = erg_meter_next_call(meter);
    assert_string_equal(erg_call_text(call, "name"), "step");
    assert_string_equal(erg_call_text(call, "label"), "7");
    double energy_j = erg_call_number(call, "energy_j", NULL);
    assert_true(energy_j > 1 && energy_j == erg_call_number(call, "energy_by_device_j", "cpu0"));
    assert_near(erg_call_number(call, "energy_per_work_j", "cells"), energy_j / 4, 1e-9);
    assert_true(isnan(erg_call_number(call, "work", "rows")));
    assert_true(erg_call_number(call, "time_s", NULL) <
                erg_meter_number(meter, "duration_s", NULL) - 0.049);
    assert_null(erg_meter_next_call(meter));
    assert_non_null(strstr(erg_meter_json(meter), "\"path\":[\"step\",\"inner\"]"));
    assert_non_null(strstr(erg_meter_json(meter), "\"work\":{\"rows\":3.0}"));
    assert_null(strstr(erg_meter_json(meter), "before"));
    erg_meter_free(meter);
}

static void a_lap_has_all_the_energy_and_a_share_its_part(void **state)
{
    (void)state;
    erg_meter *meter = start_on_arc();
    assert_int_equal(erg_meter_set_share(meter, 0.25), 0);
    assert_int_equal(erg_meter_set_share(meter, NAN), -EINVAL);
    erg_region_begin("step");
    erg_meter_lap(meter, "first");
    usleep(300000);
    erg_meter_lap(meter, "second");
    usleep(300000);
    erg_region_end();
    assert_int_equal(erg_meter_stop(meter), 0);

    double power_w = erg_meter_number(meter, "mean_power_w", NULL);
    const char *const names[] = {"first", "step", "second"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const erg_call *call = erg_meter_next_call(meter);
        assert_string_equal(erg_call_text(call, "name"), names[i]);
        assert_near(erg_call_number(call, "energy_j", NULL),
                    power_w * erg_call_number(call, "time_s", NULL),
                    erg_call_number(call, "uncertainty_j", NULL));
    }
    assert_near(erg_meter_number(meter, "share_j", NULL),
                erg_meter_number(meter, "energy_j", NULL) / 4,
                erg_meter_number(meter, "share_uncertainty_j", NULL));
    erg_meter_free(meter);
}

static void *mark_steps(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        erg_region step = erg_region_open("step", 0, NULL);
        erg_region_add_work_to(step, "cells", 2);
        erg_region_close(step);
    }
    return unused;
}

static void *count_cells(void *meter)
{
    static double cells;
    for (const erg_call *call; (call = erg_meter_next_call(meter));)
        cells += erg_call_number(call, "work", "cells");
    return &cells;
}

static void threads_mark_while_another_takes_the_calls(void **state)
{
    (void)state;
    erg_meter *meter = start_on_arc(), *unread = start_on_arc();
    pthread_t taker, marker;
    void *cells;
    assert_int_equal(pthread_create(&taker, NULL, count_cells, meter), 0);
    assert_int_equal(pthread_create(&marker, NULL, mark_steps, NULL), 0);
    mark_steps(NULL);
    erg_meter_free(unread);
    pthread_join(marker, NULL);
    assert_int_equal(erg_meter_stop(meter), 0);
    pthread_join(taker, &cells);
    assert_near(*(double *)cells, 4000, 0);
    erg_meter_free(meter);
}

static void work_that_cannot_be_is_refused(void **state)
{
    (void)state;
    assert_int_equal(erg_region_add_work(NULL, 1), -EINVAL);
    assert_int_equal(erg_region_add_work("", 1), -EINVAL);
    assert_int_equal(erg_region_add_work_to(0, "cells", -1), -EINVAL);
    assert_int_equal(erg_add_work("cells", NAN), -EINVAL);
    assert_int_equal(erg_add_work("cells", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_gives_its_joules),
        cmocka_unit_test(a_meter_has_the_calls_that_begin_and_end_within_it),
        cmocka_unit_test(a_lap_has_all_the_energy_and_a_share_its_part),
        cmocka_unit_test(threads_mark_while_another_takes_the_calls),
        cmocka_unit_test(work_that_cannot_be_is_refused),
        cmocka_unit_test(a_recording_is_whole_and_replaces_no_file),
        cmocka_unit_test(a_failure_is_explained_and_a_running_meter_can_be_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
