/* The files of src/base/os/darwin that need only POSIX, on Linux's kernel. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/capture.h"
#include "base/os/clock.h"
#include "base/os/descriptors.h"
#include "base/os/self.h"
#include "run/marks/delivery.h"
#include "support.h"

int darwin_wait_until(int64_t deadline_ns, int wake_fd);

static void assert_flags(int fd, int expected)
{
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(fcntl(fd, F_GETFL) & O_NONBLOCK, expected);
    close(fd);
}

static void descriptors_close_on_exec_and_sockets_never_block(void **state)
{
    (void)state;
    int blocking[2], waking[2], pair[2];
    assert_int_equal(descriptors_open_pipe(blocking, 0), 0);
    assert_int_equal(descriptors_open_pipe(waking, O_NONBLOCK), 0);
    assert_int_equal(descriptors_open_socket_pair(pair), 0);
    for (int end = 0; end < 2; end++) {
        assert_flags(blocking[end], 0);
        assert_flags(waking[end], O_NONBLOCK);
        assert_flags(pair[end], O_NONBLOCK);
    }
    assert_flags(descriptors_open_socket(), O_NONBLOCK);
}

static void a_wait_never_ends_early_unless_it_is_woken(void **state)
{
    (void)state;
    struct waker waker;
    assert_int_equal(waker_open(&waker), 0);
    for (int64_t length_ns = -NS_PER_MS; length_ns < 3 * NS_PER_MS; length_ns += 700 * NS_PER_US) {
        int64_t deadline_ns = clock_monotonic_ns() + length_ns;
        assert_int_equal(darwin_wait_until(deadline_ns, waker.read_fd), 0);
        assert_true(clock_monotonic_ns() >= deadline_ns);
    }
    waker_wake(&waker);
    assert_int_equal(darwin_wait_until(INT64_MAX, waker.read_fd), -EINTR);
    assert_int_equal(darwin_wait_until(0, waker.read_fd), -EINTR);
    waker_close(&waker);
}

static bool has_name(const struct memory_file *file)
{
    int fd = shm_open(file->path.text, O_RDONLY, 0);
    return fd >= 0 && close(fd) == 0;
}

static void assert_found(struct shared_marks *store)
{
    struct shared_marks *found = delivery_find();
    assert_non_null(found);
    store->last_tag = 7;
    assert_int_equal(found->last_tag, 7);
    munmap(found, sizeof *found);
}

static void a_commands_marks_are_found_by_a_short_name_that_goes_with_them(void **state)
{
    (void)state;
    enum {
        LONGEST_NAME = 31
    };
    struct memory_file file;
    struct shared_marks *store = shared_marks_create(false, true, &file);
    assert_in_range(strlen(file.path.text), 2, LONGEST_NAME);
    assert_int_equal(memory_file_open(file.path.text, sizeof *store / 2), -1);
    setenv(MARKS_VARIABLE, file.path.text, true);
    assert_found(store);
    shared_marks_close(store, &file);
    assert_null(delivery_find());
    assert_false(has_name(&file));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    unsetenv(MARKS_VARIABLE);
}

static void a_programs_own_marks_have_no_name_and_its_other_libraries_find_them(void **state)
{
    (void)state;
    struct memory_file file;
    struct shared_marks *store = shared_marks_create(false, false, &file);
    assert_false(has_name(&file));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_found(store);
    shared_marks_close(store, &file);
    assert_null(delivery_find());
}

static _Noreturn void share_until_killed(int report_fd)
{
    struct memory_file file;
    setpgid(0, 0);
    memory_file_make(&file, "ergtop-test", 1, true);
    while (getsid(file.remover_pid) != file.remover_pid)
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
    if (write(report_fd, &file, sizeof file) > 0)
        pause();
    _exit(EXIT_FAILURE);
}

static void the_name_goes_when_its_makers_whole_group_is_killed(void **state)
{
    (void)state;
    int report[2];
    assert_int_equal(descriptors_open_pipe(report, 0), 0);
    pid_t maker = fork();
    assert_true(maker >= 0);
    if (maker == 0)
        share_until_killed(report[1]);
    close(report[1]);
    struct memory_file file;
    assert_int_equal(read(report[0], &file, sizeof file), sizeof file);
    close(report[0]);
    bool had_name = has_name(&file);
    kill(-maker, SIGKILL);
    waitpid(maker, NULL, 0);
    assert_true(had_name);
    int64_t deadline_ns = clock_monotonic_ns() + 60 * NS_PER_S;
    while (has_name(&file) && clock_monotonic_ns() < deadline_ns)
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
    assert_false(has_name(&file));
}

enum sender {
    OUTSIDER, /* in another session, as a terminal emulator is */
    NEIGHBOUR,
    DEPARTED
};

/* Asks in a new session, with the signal's facts as XNU fills them in. */
static bool counts_as_a_processes(int number, enum sender sender, bool has_terminal)
{
    int keyboard = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(keyboard >= 0 && grantpt(keyboard) == 0 && unlockpt(keyboard) == 0);
    pid_t receiver = fork();
    assert_true(receiver >= 0);
    if (receiver == 0) {
        siginfo_t info = {.si_signo = number};
        info.si_pid = sender == OUTSIDER ? getppid() : sender == NEIGHBOUR ? getpid() : INT_MAX;
        if (setsid() < 0 || (has_terminal && open(ptsname(keyboard), O_RDWR) < 0))
            _exit(2);
        _exit(self_was_signalled_by_process(&info));
    }
    int status = -1;
    waitpid(receiver, &status, 0);
    close(keyboard);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

static void only_what_a_key_could_have_sent_is_the_terminals(void **state)
{
    (void)state;
    assert_false(counts_as_a_processes(SIGINT, OUTSIDER, true));
    assert_false(counts_as_a_processes(SIGQUIT, OUTSIDER, true));
    assert_true(counts_as_a_processes(SIGTERM, OUTSIDER, true));
    assert_true(counts_as_a_processes(SIGINT, OUTSIDER, false));
    assert_true(counts_as_a_processes(SIGINT, NEIGHBOUR, true));
    assert_true(counts_as_a_processes(SIGINT, DEPARTED, true));
}

static void errors_are_saved_by_linuxs_own_numbers(void **state)
{
    (void)state;
    for (int error = 1; error <= EHWPOISON; error++) {
        assert_int_equal(saved_error_number(error), error);
        assert_int_equal(saved_error_meaning(error), error);
    }
}

int main(void)
{
    unsetenv(MARKS_VARIABLE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptors_close_on_exec_and_sockets_never_block),
        cmocka_unit_test(a_wait_never_ends_early_unless_it_is_woken),
        cmocka_unit_test(a_commands_marks_are_found_by_a_short_name_that_goes_with_them),
        cmocka_unit_test(a_programs_own_marks_have_no_name_and_its_other_libraries_find_them),
        cmocka_unit_test(the_name_goes_when_its_makers_whole_group_is_killed),
        cmocka_unit_test(only_what_a_key_could_have_sent_is_the_terminals),
        cmocka_unit_test(errors_are_saved_by_linuxs_own_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
