#include "monitor/ticker.h"

#include <errno.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/os/clock.h"

enum {
    NOT_READING = 0,
    LEFT_BEHIND = -1
};

/* It is its worker's job. */
struct ticker {
    struct worker *worker;
    struct os *os;
    ticker_fn *keep_pace;
    void *context;
    int result;
    _Atomic int64_t reading_since_ns;
};

static void run(void *job)
{
    struct ticker *ticker = job;
    struct os *os = ticker->os;
    if (os->keep_files_open)
        os->keep_files_open(true);
    ticker->result = ticker->keep_pace(ticker->context, ticker);
    if (os->keep_files_open)
        os->keep_files_open(false);
}

static void finish(void *job)
{
    os_release(((struct ticker *)job)->os);
    free(job);
}

static int start(struct ticker **started, struct os *os)
{
    struct ticker *ticker = calloc(1, sizeof *ticker);
    if (!ticker)
        return -ENOMEM;
    ticker->os = os_retain(os);
    int error = worker_create(run, finish, ticker, &ticker->worker);
    if (error)
        finish(ticker);
    else
        *started = ticker;
    return error;
}

static bool leave_if_hung(struct ticker *ticker, int64_t patience_ns)
{
    int64_t since_ns = ticker->reading_since_ns;
    return since_ns != NOT_READING && clock_monotonic_ns() - since_ns >= patience_ns / 2 &&
           atomic_compare_exchange_strong(&ticker->reading_since_ns, &since_ns, LEFT_BEHIND);
}

int ticker_run(struct ticker **ticker, struct os *os, ticker_fn *keep_pace, void *context,
               int64_t patience_ns)
{
    int error = *ticker ? 0 : start(ticker, os);
    if (error)
        return error;
    struct ticker *running = *ticker;
    running->keep_pace = keep_pace;
    running->context = context;
    worker_start(running->worker);
    while (!worker_wait(running->worker, clock_monotonic_ns() + patience_ns, NULL)) {
        if (leave_if_hung(running, patience_ns)) {
            ticker_free(running);
            *ticker = NULL;
            return -EAGAIN;
        }
    }
    return running->result;
}

bool ticker_read(struct ticker *ticker, struct worker *worker)
{
    int64_t since_ns = clock_monotonic_ns();
    worker_borrow(worker);
    ticker->reading_since_ns = since_ns;
    worker_run_here(worker);
    return atomic_compare_exchange_strong(&ticker->reading_since_ns, &since_ns, NOT_READING);
}

void ticker_free(struct ticker *ticker)
{
    if (ticker)
        worker_dismiss(ticker->worker, clock_monotonic_ns() + NS_PER_S);
}
