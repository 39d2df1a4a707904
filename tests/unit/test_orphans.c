/* Real processes: how they are found, and the CPU time of those that are adopted. */
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/os/self.h"
#include "run/measure/tree.h"
#include "support.h"

static const double WORK_S = 0.1;

static bool is_never_helper(void *context, int pid)
{
    (void)context, (void)pid;
    return false;
}

static _Noreturn void work_and_leave_a_worker(void)
{
    if (fork() < 0)
        _exit(1);
    while ((double)clock() < WORK_S * CLOCKS_PER_SEC)
        continue;
    _exit(0);
}

static void an_orphan_that_no_look_saw_adds_its_time_once(void **state)
{
    (void)state;
    struct os *os;
    assert_int_equal(os_open_native(NULL, &os), 0);
    self_adopt_orphans();
    pid_t root = fork();
    if (!root)
        work_and_leave_a_worker();
    struct tree tree;
    tree_open(&tree, os, root, false);
    tree.keeper = (struct tree_keeper){.adopter_pid = getpid(), .is_helper = is_never_helper};
    for (siginfo_t info; waitid(P_ALL, 0, &info, WEXITED | WNOWAIT) == 0;) {
        tree_take_leave(&tree, info.si_pid);
        waitpid(info.si_pid, NULL, 0);
        assert_true(tree.process_set.has_process(&tree.process_set, info.si_pid));
    }
    for (int look = 0; look < 2; look++)
        assert_near(tree.process_set.refresh(&tree.process_set, NULL), 2 * WORK_S, 0.04);
    tree_close(&tree);
    os_release(os);
}

static int (*list_for_real)(struct os *os, const char *path, os_entry_fn *visit, void *context);
static int listing_count;

static int count_listing(struct os *os, const char *path, os_entry_fn *visit, void *context)
{
    listing_count++;
    return list_for_real(os, path, visit, context);
}

static pid_t start_sleeper(void)
{
    pid_t pid = fork();
    if (!pid)
        _exit(pause());
    return pid;
}

/* The PIDs may wrap meanwhile, or the machine stall, which calls for a listing or two. */
static void new_children_are_found_without_listing_the_machine(void **state)
{
    (void)state;
    const int child_count = 20;
    struct os *os;
    assert_int_equal(os_open_native(NULL, &os), 0);
    list_for_real = os->list;
    os->list = count_listing;
    struct tree tree;
    tree_open(&tree, os, getpid(), true);
    for (int i = 0; i < child_count; i++) {
        pid_t child = start_sleeper();
        assert_true(child > 0);
        tree.process_set.refresh(&tree.process_set, NULL);
        bool is_member = tree.process_set.has_process(&tree.process_set, child);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_true(is_member);
    }
    if (tree.last_pids.latest && !os->foreign_pids)
        assert_true(listing_count < child_count / 2);
    tree_close(&tree);
    os_release(os);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_orphan_that_no_look_saw_adds_its_time_once),
        cmocka_unit_test(new_children_are_found_without_listing_the_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
