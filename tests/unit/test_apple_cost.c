/* What the Apple source asks of the libraries, and that the stand-in is as strict as it says. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sources/apple/registry.h"
#include "sources/apple/smc.h"
#include "sources/source.h"
#include "support_apple.h"
#include "support_seeds.h"

enum {
    MANY_SAMPLES = REPEATS(100000, 5000)
};

static void each_group_is_subscribed_to_once_and_sampled_once_an_interval(void **state)
{
    static const char *const channels[][2] = {
        {"Energy Model", "CPU Energy"}, {"CPU Stats", "PCPU0"}, {"GPU Stats", "GPUPH"}};
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M4);
    apple_sample_listed(rig);
    unsigned long infos = apple->smc_info_count, reads = apple->smc_read_count;
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        struct sim_channel *channel = sim_apple_channel(apple, channels[i][0], channels[i][1]);
        channel->sample_count = 0;
        nvidia_sample(rig, 10);
        assert_int_equal(channel->subscription_count, 1);
        assert_int_equal(channel->sample_count, 10);
    }
    assert_int_equal(sim_apple_channel(apple, "Energy Model", "PCPUDTL00")->sample_count, 0);
    assert_int_equal(apple->smc_name_count, apple->smc_keys.count);
    assert_int_equal(apple->smc_info_count, infos);
    /* Five temperatures, a fan and the system's power. */
    assert_int_equal(apple->smc_read_count - reads, 30 * 7);
}

static void the_first_sample_does_not_wait_for_the_smcs_keys(void **state)
{
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &SIM_M4);
    apple->listing_hangs = true;
    nvidia_sample(rig, 1);
    bool has_power = values_has(rig_device(rig, "system"), METRIC_POWER);
    bool is_listing = rig_find_missing(rig, "cpu0", "still being listed");
    apple->listing_hangs = false;
    assert_true(has_power && is_listing);
    apple_sample_listed(rig);
    assert_true(values_has(rig_device(rig, "cpu0"), METRIC_TEMPERATURE));
}

/* Without the sampler, whose threads would take most of the time. */
static void nothing_leaks_over_many_samples(void **state)
{
    static const struct sim_chip tiny = {
        "Apple M1",
        "Mac1,1",
        "14.0",
        "Performance,1",
        .clusters = {{"PCPU", 0, 1, "voltage-states5-sram", "600"}},
        .gpu_levels_mhz = "0,396",
        .energy_channels = "CPU Energy",
        .hid_sensors = "GPU MTR Temp Sensor1"};
    struct rig *rig = *state;
    struct sim_apple *apple = apple_build(rig, &tiny);
    struct scan scan = {.os = &rig->sim->os};
    struct reading reading = {0};
    unsigned long objects = 0, handles = 0, calls = 0;
    sim_leave(rig->sim, 0);
    void *source = calloc(1, APPLE_SOURCE.size);
    APPLE_SOURCE.scan(source, &scan);
    for (int sample = -1; sample < MANY_SAMPLES; sample++) {
        rig->sim->clock_ns += 100 * NS_PER_MS;
        struct read_request request = {.sample_ns = rig->sim->clock_ns};
        bool has_temperature = false;
        ARRAY_EACH(const struct found_device, device, &scan.devices) {
            reading_clear(&reading, request.sample_ns);
            request.detail = device->detail;
            APPLE_SOURCE.read_device(source, &request, &reading);
            has_temperature |= values_has(&reading.values, METRIC_TEMPERATURE);
        }
        if (sample >= 0)
            continue;
        /* The count begins once the sensors are listed. */
        sample -= !has_temperature;
        objects = sim_apple_object_count();
        handles = (unsigned long)apple->open_count;
        calls = apple->call_count;
    }
    unsigned long later_objects = sim_apple_object_count();
    unsigned long later_handles = (unsigned long)apple->open_count;
    print_message("%lu calls that can fail in a sample\n",
                  (apple->call_count - calls) / MANY_SAMPLES);
    APPLE_SOURCE.close(source);
    arena_release(&reading.arena);
    arena_release(&scan.arena);
    sim_enter(&rig->sim->os);
    assert_int_equal(later_objects, objects);
    assert_int_equal(later_handles, handles);
    apple_assert_clean_end(rig);
}

static void release_null(const struct apple_library *library)
{
    library->CFRelease(NULL);
}

static void release_twice(const struct apple_library *library)
{
    cf_ref text = cf_new_text(library, "text");
    library->CFRelease(text);
    library->CFRelease(text);
}

static void release_what_is_borrowed(const struct apple_library *library)
{
    cf_ref array = cf_new_array(library);
    cf_append(library, array, cf_new_number(library, 1));
    library->CFRelease(library->CFArrayGetValueAtIndex(array, 0));
}

static void release_a_matching_dictionary(const struct apple_library *library)
{
    io_handle iterator;
    cf_ref matching = library->IOServiceMatching("AppleSMC");
    library->IOServiceGetMatchingServices(0, matching, &iterator);
    library->CFRelease(matching);
}

static void mistake_a_type(const struct apple_library *library)
{
    library->CFArrayGetCount(cf_new_text(library, "text"));
}

static void write_to_the_smc(const struct apple_library *library)
{
    struct smc_message question = {.key = smc_code_of("F0Ac"), .command = 6}, answer;
    size_t size = sizeof answer;
    library->IOConnectCallStructMethod(smc_open(library).connection, SMC_SELECTOR, &question,
                                       sizeof question, &answer, &size);
}

static void leak_an_object(const struct apple_library *library)
{
    cf_new_text(library, "text");
}

static void leak_a_handle(const struct apple_library *library)
{
    registry_find(library, "AppleSMC", NULL);
}

static void behave(const struct apple_library *library)
{
    cf_release(library, cf_new_text(library, "text"));
}

/* `ends` lets the machine go, which is when leaks are found. */
static bool aborts(void (*act)(const struct apple_library *library), bool ends)
{
    int status;
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        struct apple_library library = {0};
        struct sim *sim = sim_new(true);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        sim_add_chip(sim, &SIM_M4);
        apple_library_open(&library, &sim->os);
        act(&library);
        apple_library_close(&library);
        if (ends)
            os_release(&sim->os);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void the_stand_in_aborts_on_a_misuse(void **state)
{
    (void)state;
    assert_false(aborts(behave, true));
    assert_true(aborts(release_null, false));
    assert_true(aborts(release_twice, false));
    assert_true(aborts(release_what_is_borrowed, false));
    assert_true(aborts(release_a_matching_dictionary, false));
    assert_true(aborts(mistake_a_type, false));
    assert_true(aborts(write_to_the_smc, false));
    assert_true(aborts(leak_an_object, true));
    assert_true(aborts(leak_a_handle, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, as it forks, and the others start threads. */
        cmocka_unit_test(the_stand_in_aborts_on_a_misuse),
        APPLE_TEST(each_group_is_subscribed_to_once_and_sampled_once_an_interval),
        APPLE_TEST(the_first_sample_does_not_wait_for_the_smcs_keys),
        APPLE_TEST(nothing_leaks_over_many_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
