#include <errno.h>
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_gives_its_joules),
        cmocka_unit_test(a_recording_is_whole_and_replaces_no_file),
        cmocka_unit_test(a_failure_is_explained_and_a_running_meter_can_be_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
