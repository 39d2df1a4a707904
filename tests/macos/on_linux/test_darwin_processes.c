/* The macOS os, on a made-up kernel whose replies have the form that XNU's source gives them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/darwin/kernel.h"
#include "run/measure/tree.h"
#include "sources/owners.h"
#include "support.h"

#define BOOT_ID "0F3A6C1E-52B7-4D09-9A41-7C2E8B5D6F10"
#define REPLY(bytes) .arguments = (bytes), .arguments_length = sizeof(bytes) - 1

enum {
    TICKS_PER_S = 24000000,
    WINDOW_SERVER = 410,
    SHELL = 900,
    TRAINER = 901,
    BROWSER = 950
};

static const struct mac_process {
    int pid;
    struct kernel_process process;
    uint64_t own_ticks;
    uint64_t children_ticks;
    const char *path;
    const char *arguments; /* NULL for another user's process */
    size_t arguments_length;
} AT_FIRST[] = {
    {BROWSER,
     {"com.apple.WebKit", 1, 501, false, 1772361400000004},
     .path = "/System/Library/com.apple.WebKit.GPU",
     REPLY("\2\0\0\0/bin/gp\0\0second\0TOKEN=secret\0")},
    {TRAINER,
     {"a) Z (b", SHELL, 501, false, 1772361400000003},
     .own_ticks = 3 * TICKS_PER_S + 3,
     REPLY("\3\0\0\0/opt/bin/python3\0\0\0\0\0\0\0\0python3\0train.py\0-v\0TOKEN=secret\0")},
    {SHELL,
     {"zsh", 1, 501, false, 1772361400000002},
     .children_ticks = 2 * TICKS_PER_S,
     REPLY("\1\0\0\0/bin/zsh\0\0\0\0\0\0\0\0-zsh\0")},
    {WINDOW_SERVER, {"WindowServer", 1, 88, false, 1772361400000001}, .own_ticks = TICKS_PER_S},
};

static struct mac_process processes[COUNT_OF(AT_FIRST)];

static struct mac_process *find(int pid)
{
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        if (processes[i].pid == pid)
            return &processes[i];
    }
    return NULL;
}

int kernel_read_process(int pid, struct kernel_process *process)
{
    if (!find(pid))
        return -ENOENT;
    *process = find(pid)->process;
    return 0;
}

int kernel_read_program_path(int pid, char path[PATH_MAX])
{
    return find(pid) && find(pid)->path && text_copy(path, PATH_MAX, find(pid)->path) ? 0 : -ENOENT;
}

int kernel_read_usage(int pid, struct kernel_usage *usage)
{
    const struct mac_process *found = find(pid);
    if (!found || !found->arguments)
        return found ? -EPERM : -ESRCH;
    *usage = (struct kernel_usage){found->own_ticks, found->children_ticks, 125, 3,
                                   UINT64_MAX - (uint64_t)pid};
    return 0;
}

int kernel_read_arguments(int pid, char *out, size_t size)
{
    const struct mac_process *found = find(pid);
    if (!found || !found->arguments)
        return -EINVAL;
    assert_true(found->arguments_length <= size);
    memcpy(out, found->arguments, found->arguments_length);
    return (int)found->arguments_length;
}

int kernel_list_pids(int **pids)
{
    *pids = calloc(COUNT_OF(processes), sizeof **pids);
    for (size_t i = 0; *pids && i < COUNT_OF(processes); i++)
        (*pids)[i] = processes[i].pid;
    return *pids ? (int)COUNT_OF(processes) : -EIO;
}

int kernel_read_boot_id(char out[OS_NAME_MAX])
{
    text_copy(out, OS_NAME_MAX, BOOT_ID);
    return 0;
}

static int open_mac(void **state)
{
    memcpy(processes, AT_FIRST, sizeof processes);
    return os_open_native(NULL, (struct os **)state);
}

static int close_mac(void **state)
{
    os_release(*state);
    return 0;
}

static struct process_status status_of(struct os *os, int pid)
{
    struct process_status status;
    assert_int_equal(process_read_status(os, pid, &status), 0);
    return status;
}

static void assert_command_line(struct os *os, int pid, const char *expected)
{
    char line[COMMAND_LINE_MAX];
    assert_int_equal(process_read_command_line(os, pid, line), 0);
    assert_string_equal(line, expected);
}

static void a_process_has_its_facts(void **state)
{
    struct process_status status = status_of(*state, TRAINER);
    assert_string_equal(status.name, "a) Z (b");
    assert_int_equal(status.parent_pid, SHELL);
    assert_int_equal(status.start_time, 1772361400000003);
    assert_int_equal(status.image, UINT64_MAX - TRAINER);
    assert_false(status.ended);
    find(TRAINER)->process.has_ended = true;
    assert_true(status_of(*state, TRAINER).ended);
    assert_int_equal(process_read_status(*state, 77, &status), -ENOENT);
}

static void ticks_become_nanoseconds(void **state)
{
    assert_int_equal(status_of(*state, TRAINER).cpu_ns, 3 * NS_PER_S + 125);
    assert_int_equal(status_of(*state, SHELL).children_cpu_ns, 2 * NS_PER_S);
    find(TRAINER)->own_ticks = UINT64_C(300000000000000000);
    assert_int_equal(status_of(*state, TRAINER).cpu_ns, UINT64_C(12500000000000000000));
}

static void a_name_that_was_cut_is_completed_only_from_its_own_file(void **state)
{
    assert_string_equal(status_of(*state, BROWSER).name, "com.apple.WebKit.GPU");
    find(BROWSER)->path = "/bin/a-program-that-it-has-just-become";
    assert_string_equal(status_of(*state, BROWSER).name, "com.apple.WebKit");
}

static void a_command_line_holds_no_path_and_no_variable(void **state)
{
    assert_command_line(*state, TRAINER, "python3 train.py -v");
    assert_command_line(*state, SHELL, "-zsh");
    assert_command_line(*state, BROWSER, " second");
}

static void a_cut_reply_gives_a_start_of_the_command_line_or_none(void **state)
{
    char line[COMMAND_LINE_MAX];
    for (struct mac_process *trainer = find(TRAINER); trainer->arguments_length--;) {
        if (process_read_command_line(*state, TRAINER, line) == 0)
            assert_non_null(text_after("python3 train.py -v", line));
    }
}

static const struct raw_client *describe(struct owners *owners, struct reading *reading, int pid)
{
    assert_non_null(owners_meet(owners, pid));
    struct raw_client *client = reading_add_client(reading, (uint64_t)pid);
    owner_describe(owners_confirm(owners, pid), reading, client);
    return client;
}

static void another_users_process_is_named_and_its_cpu_time_is_unknown_not_zero(void **state)
{
    struct owners owners = {.os = *state};
    struct reading reading = {0};
    reading_clear(&reading, 0);
    const struct raw_client *client = describe(&owners, &reading, WINDOW_SERVER);
    assert_text(&client->values, NAME, "WindowServer");
    assert_value(&client->values, UID, NULL, 88);
    assert_absent(&client->values, COMMAND_LINE);
    assert_int_equal(client->counters.count, 0);
    assert_int_equal(describe(&owners, &reading, TRAINER)->counters.count, 1);
    owners_release(&owners);
    arena_release(&reading.arena);
}

static void a_run_finds_its_tree_and_its_cpu_time(void **state)
{
    struct tree tree;
    tree_open(&tree, *state, SHELL, true);
    find(TRAINER)->own_ticks += TICKS_PER_S / 2;
    find(BROWSER)->own_ticks += TICKS_PER_S;
    assert_near(tree.process_set.refresh(&tree.process_set, NULL), 0.5, 1e-9);
    assert_true(tree.process_set.has_process(&tree.process_set, TRAINER));
    assert_false(tree.process_set.has_process(&tree.process_set, BROWSER));
    tree_close(&tree);
}

static void a_tree_with_another_users_process_has_no_cpu_time(void **state)
{
    struct tree tree;
    tree_open(&tree, *state, WINDOW_SERVER, true);
    assert_true(isnan(tree.process_set.refresh(&tree.process_set, NULL)));
    tree_close(&tree);

    tree_open(&tree, *state, SHELL, true);
    assert_near(tree.process_set.refresh(&tree.process_set, NULL), 0, 0);
    find(TRAINER)->arguments = NULL;
    assert_true(isnan(tree.process_set.refresh(&tree.process_set, NULL)));
    tree_close(&tree);
}

static void the_machine_has_its_name_and_its_boot(void **state)
{
    char text[OS_NAME_MAX], host[OS_NAME_MAX] = "";
    gethostname(host, sizeof host - 1);
    machine_read_host_name(*state, text);
    assert_string_equal(text, host);
    machine_read_boot_id(*state, text);
    assert_string_equal(text, BOOT_ID);
    assert_int_equal(
        ((struct os *)*state)->read(*state, "/proc/sys/kernel/random/boot_id", 9, text, 4), 4);
    assert_memory_equal(text, "52B7", 4);
}

static void linuxs_sources_neither_find_nor_miss_anything_on_a_mac(void **state)
{
    struct rig *rig = *state;
    rig_add_host(rig);
    sim_add_gpu(rig->sim, &SIM_ARC_A770, CARD);
    sim_directory(rig->sim, OS_MAC_SIGN);
    rig_start(rig);
    rig_sample(rig, 1);
    assert_int_equal(rig->snapshot->devices.count, 0);
    ARRAY_EACH(const struct missing_reading, missing, &rig->snapshot->missing)
        assert_true(!strstr(missing->title, "NVIDIA") && !strstr(missing->title, "DRM"));
}

static void under_another_root_there_are_only_its_files(void **state)
{
    (void)state;
    struct os *os;
    struct process_status status;
    struct os_library library;
    assert_int_equal(os_open_native("/proc/self", &os), 0);
    assert_int_equal(process_read_status(os, TRAINER, &status), -ENOENT);
    assert_int_equal(os->open_library(os, "libc.so.6", &library), -ENOENT);
    os_names open_files = os_list_names(os, "/fd");
    assert_string_equal(open_files.count ? open_files.items[0].text : "", "0");
    free(open_files.items);
    os_release(os);
}

#define MAC_TEST(test) cmocka_unit_test_setup_teardown(test, open_mac, close_mac)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MAC_TEST(under_another_root_there_are_only_its_files),
        MAC_TEST(a_process_has_its_facts),
        MAC_TEST(ticks_become_nanoseconds),
        MAC_TEST(a_name_that_was_cut_is_completed_only_from_its_own_file),
        MAC_TEST(a_command_line_holds_no_path_and_no_variable),
        MAC_TEST(a_cut_reply_gives_a_start_of_the_command_line_or_none),
        MAC_TEST(another_users_process_is_named_and_its_cpu_time_is_unknown_not_zero),
        MAC_TEST(a_run_finds_its_tree_and_its_cpu_time),
        MAC_TEST(a_tree_with_another_users_process_has_no_cpu_time),
        MAC_TEST(the_machine_has_its_name_and_its_boot),
        RIG_TEST(linuxs_sources_neither_find_nor_miss_anything_on_a_mac),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
