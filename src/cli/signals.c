#include "cli/signals.h"

#include <signal.h>

#include "base/output.h"

static struct sampler *_Atomic running_sampler;
static atomic_bool stop_wanted;

static void note_signal(int number)
{
    (void)number;
    stop_wanted = true;
    output_hurry();
    struct sampler *sampler = running_sampler;
    if (sampler)
        sampler_interrupt(sampler);
}

void signals_interrupt(struct sampler *sampler)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    running_sampler = sampler;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        sigaction(stop_signals[i], NULL, &action);
        /* nohup asks us to outlive the terminal. */
        if (stop_signals[i] == SIGHUP && action.sa_handler == SIG_IGN)
            continue;
        /* Without SA_RESTART, so that a write to a reader that has stopped comes back. */
        action = (struct sigaction){.sa_handler = note_signal};
        sigaction(stop_signals[i], &action, NULL);
    }
    /* A closed pipe and a file at its size limit are then errors like any other. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (sampler && stop_wanted)
        sampler_interrupt(sampler);
}

bool signals_want_stop(void)
{
    return stop_wanted;
}
