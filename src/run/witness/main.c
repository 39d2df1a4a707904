/*
 * Stands beside the command of `run`. A signal does not tell who else it was sent to, but one that
 * reaches this process too was for the whole group or job, and so the command has it already. Any
 * other is passed on. This also notes when the command ends, which a stopped `run` cannot.
 */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/os/self.h"
#include "run/witness/protocol.h"

/* A scheduler signals the processes of a job one by one, so ours may come after that of `run`. */
static const int64_t PATIENCE_NS = 250 * NS_PER_MS;
/* Or before it, and `run` may be slow to tell. */
static const int64_t MEMORY_NS = NS_PER_S;
/* timeout(1) signals its child and then the group, and means one signal by that. */
static const int64_t ECHO_NS = 50 * NS_PER_MS;
static const int64_t SHORTEST_LOOK_NS = 5 * NS_PER_MS, LONGEST_LOOK_NS = NS_PER_S;

struct held_signal {
    int number; /* first, to be found by it */
    int64_t due_ns;
};

struct witness {
    pid_t command; /* 0 until it is known, and after its end */
    int end_fd;
    int64_t start_ns;
    bool has_left_group;
    int64_t unmatched_ns[NSIG]; /* when we got one that `run` has not told of; else 0 */
    int64_t matched_ns[NSIG];
    ARRAY(struct held_signal) held; /* that only `run` has got so far, oldest first */
};

static struct waker waker;
static atomic_bool has_arrived[NSIG];

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (signal_is_own_fault(info))
        _exit(EXIT_FAILURE);
    has_arrived[number] = true;
    waker_wake(&waker);
}

/* The others stay blocked, so that neither Ctrl-Z nor anything else takes us away. */
static void catch_signals(void)
{
    sigset_t mask;
    sigfillset(&mask);
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};
    for (int number = 1; number < NSIG; number++) {
        if (signal_is_passed_on(number) && sigaction(number, &action, NULL) == 0)
            sigdelset(&mask, number);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

/* A command that has left the group misses its signals, and so must we. Gives whether we left. */
static bool leave_group_after_command(struct witness *witness)
{
    pid_t group = witness->command && !witness->has_left_group ? getpgid(witness->command) : -1;
    if (group < 0 || group == getpgrp())
        return false;
    setpgid(0, 0);
    witness->has_left_group = true;
    return true;
}

static void match_own_signal(struct witness *witness, int number, int64_t now_ns)
{
    bool is_matched = ARRAY_FIND(&witness->held, &number, order_ints);
    ARRAY_KEEP(const struct held_signal, held, &witness->held, held->number != number);
    witness->unmatched_ns[number] = is_matched ? 0 : now_ns;
    if (is_matched)
        witness->matched_ns[number] = now_ns;
}

static void take_own_signals(struct witness *witness, int64_t now_ns)
{
    bool may_have_missed_command = leave_group_after_command(witness);
    for (int number = 1; number < NSIG; number++) {
        if (atomic_exchange(&has_arrived[number], false) && !may_have_missed_command)
            match_own_signal(witness, number, now_ns);
    }
}

static void pass_on(const struct witness *witness, int number)
{
    if (witness->command)
        kill(witness->command, number);
}

static void take_signal_of_run(struct witness *witness, struct witness_request request,
                               int64_t now_ns)
{
    int number = request.signal_number;
    int64_t own_ns = witness->unmatched_ns[number];
    witness->unmatched_ns[number] = 0;
    if (own_ns && (request.was_held_up || now_ns - own_ns < MEMORY_NS))
        witness->matched_ns[number] = now_ns;
    if (now_ns - witness->matched_ns[number] < ECHO_NS)
        return;
    if (!ARRAY_APPEND(&witness->held, &(struct held_signal){number, now_ns + PATIENCE_NS}))
        pass_on(witness, number);
}

/* Gives false once `run` has gone. */
static bool take_request(struct witness *witness, int64_t now_ns)
{
    struct witness_request request;
    ssize_t length = read(STDIN_FILENO, &request, sizeof request);
    if (length != sizeof request)
        return length < 0 && (errno == EAGAIN || errno == EINTR);
    if (request.command_pid > 0) {
        witness->command = request.command_pid;
        witness->end_fd = self_watch_process(request.command_pid);
        witness->start_ns = now_ns;
    } else if (request.signal_number > 0 && request.signal_number < NSIG) {
        take_signal_of_run(witness, request, now_ns);
    }
    return true;
}

static void pass_on_those_due(struct witness *witness, int64_t now_ns)
{
    while (witness->held.count && witness->held.items[0].due_ns <= now_ns) {
        pass_on(witness, witness->held.items[0].number);
        ARRAY_REMOVE(&witness->held, 0);
    }
}

static void report_end(struct witness *witness, int64_t now_ns)
{
    send(STDIN_FILENO, &now_ns, sizeof now_ns, MSG_NOSIGNAL);
    close(witness->end_fd);
    witness->end_fd = -1;
    witness->command = 0;
}

/* Nothing tells of a change of group. It mostly comes early, so the looks for it grow rare. */
static int time_to_wait_ms(const struct witness *witness, int64_t now_ns)
{
    int64_t wait_ns = (now_ns - witness->start_ns) / 4;
    wait_ns = min_ns(max_ns(wait_ns, SHORTEST_LOOK_NS), LONGEST_LOOK_NS);
    if (witness->held.count)
        wait_ns = min_ns(wait_ns, max_ns(witness->held.items[0].due_ns - now_ns, 0));
    return (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS);
}

static bool watch_once(struct witness *witness)
{
    struct pollfd events[] = {{.fd = witness->end_fd, .events = POLLIN},
                              {.fd = STDIN_FILENO, .events = POLLIN},
                              {.fd = waker.read_fd, .events = POLLIN}};
    poll(events, COUNT_OF(events), time_to_wait_ms(witness, clock_monotonic_ns()));
    int64_t now_ns = clock_monotonic_ns();
    if (events[0].revents)
        report_end(witness, now_ns);
    waker_clear(&waker);
    bool goes_on = take_request(witness, now_ns);
    take_own_signals(witness, now_ns);
    pass_on_those_due(witness, goes_on ? now_ns : INT64_MAX);
    return goes_on;
}

/* Its arguments are the command's words, so that `pkill -f` picks both processes or neither. */
int main(void)
{
    struct witness witness = {.end_fd = -1};
    self_close_other_files(NULL, 0);
    if (waker_open(&waker) != 0)
        return EXIT_FAILURE;
    catch_signals();
    while (watch_once(&witness))
        continue;
    free(witness.held.items);
    return EXIT_SUCCESS;
}
