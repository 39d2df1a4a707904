#include "turns.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parse.h"

enum {
    CALLS_PER_KIND = 20000,
    HANG_S = 60,
    MOST_FDS = 16
};

static const char *const KIND_NAMES[FAULT_KIND_COUNT] = {"file",   "process", "driver",
                                                         "vendor", "heap",    "arena"};

struct turn turn;

struct plan {
    const char *title;
    int wrong_count;
    struct tally {
        unsigned long all; /* in the first trial */
        unsigned long wanted;
        unsigned long seen;
        unsigned long tried;
    } kinds[FAULT_KIND_COUNT];
};

static struct plan plan;

/* ASan has this, under a name that is its own to choose. */
size_t sanitizer_allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes")
    __attribute__((weak));

static size_t allocated_bytes(void)
{
    return sanitizer_allocated_bytes ? sanitizer_allocated_bytes() : 0;
}

static bool is_due(const struct tally *tally)
{
    return tally->tried < tally->wanted &&
           tally->seen == 1 + (2 * tally->tried + 1) * tally->all / (2 * tally->wanted);
}

/* Gives true in the child. The parent waits, and winds back the files that both have open. */
static bool branch(int *status)
{
    off_t offsets[MOST_FDS];
    for (int fd = STDERR_FILENO + 1; fd < MOST_FDS; fd++)
        offsets[fd] = lseek(fd, 0, SEEK_CUR);
    pid_t child = fork();
    if (child == 0) {
        alarm(HANG_S);
        return true;
    }
    if (child < 0 || waitpid(child, status, 0) != child) {
        perror("fork");
        exit(EXIT_FAILURE);
    }
    for (int fd = STDERR_FILENO + 1; fd < MOST_FDS; fd++)
        lseek(fd, offsets[fd], SEEK_SET);
    return false;
}

bool turn_fails(enum fault_kind kind, const char *call, const char *process_set)
{
    if (!turn.is_armed || turn.number)
        return false;
    struct tally *tally = &plan.kinds[kind];
    tally->seen++;
    if (!is_due(tally))
        return false;
    tally->tried++;
    int status = 0;
    if (branch(&status)) {
        turn.kind = kind;
        turn.number = tally->seen;
        turn.call = short_text("%s %s", call, process_set);
        return true;
    }
    if (status)
        fprintf(stderr, "...in %s, with %s call %lu failing (%s %s): wait status %d\n", plan.title,
                KIND_NAMES[kind], tally->seen, call, process_set, status);
    plan.wrong_count += status != 0;
    return false;
}

/* Each child ends here. */
static void take_turn(trial_fn *trial, void *context)
{
    struct buffer faults = {0};
    size_t held_bytes = allocated_bytes();
    trial(context, &faults);
    bool is_wrong = faults.length;
    fputs(buffer_text(&faults), stderr);
    buffer_release(&faults);
    /* The search for leaks in exit() takes longer than most trials. */
    if (turn.number && allocated_bytes() == held_bytes)
        _exit(is_wrong);
    if (turn.number)
        exit(is_wrong);
    if (is_wrong)
        fprintf(stderr, "...in %s, with nothing failing\n", plan.title);
    plan.wrong_count += is_wrong;
}

static bool names_kind(const char *wish, enum fault_kind kind)
{
    return text_equal(wish, "all") || text_lists(wish, ',', KIND_NAMES[kind]);
}

/* The more calls a trial makes, the fewer of them are tried. */
static uint64_t count_wanted(enum fault_kind wanted)
{
    const char *wish = getenv("ERGTOP_FAULTS");
    uint64_t call_count = 1, effort = 1;
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        if (wish && names_kind(wish, kind))
            return names_kind(wish, wanted) ? UINT32_MAX : 0;
        call_count += plan.kinds[kind].seen;
    }
    if (wish && !parse_u64(wish, &effort)) {
        fprintf(stderr, "ERGTOP_FAULTS must be a number, 'all', or kinds such as 'file,heap'\n");
        exit(EXIT_FAILURE);
    }
    return 1 + effort * CALLS_PER_KIND / call_count;
}

static void plan_turns(void)
{
    struct plan next = {plan.title, .wrong_count = plan.wrong_count};
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        uint64_t all = plan.kinds[kind].seen, wanted = count_wanted(kind);
        next.kinds[kind] = (struct tally){.all = all, .wanted = wanted < all ? wanted : all};
    }
    plan = next;
}

static void report_turns(void)
{
    printf("%s:", plan.title);
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        const struct tally *tally = &plan.kinds[kind];
        if (tally->all)
            printf(" %s %lu/%lu", KIND_NAMES[kind], tally->tried, tally->all);
        if (tally->seen != tally->all)
            printf(" (but %lu when it was repeated)", tally->seen);
        plan.wrong_count += tally->seen != tally->all;
    }
    printf("\n");
    fflush(stdout);
}

int fail_in_turn(const char *title, trial_fn *trial, void *context)
{
    /* Forking costs more with all the memory that earlier trials have left, above all under ASan.
     */
    int status = 0;
    if (!branch(&status))
        return status != 0;
    alarm(0);
    plan = (struct plan){.title = title};
    turn = (struct turn){.is_first = true};
    take_turn(trial, context);
    plan_turns();
    turn.is_first = false;
    take_turn(trial, context);
    report_turns();
    exit(plan.wrong_count != 0);
}
