/* Takes the place of src/base/os/worker.c. With no threads, calls come in the same order every
 * time. */
#include <errno.h>
#include <stdlib.h>

#include "base/os/worker.h"

struct worker {
    void (*run)(void *job);
    void (*finish)(void *job);
    void *job;
};

int worker_create(void (*run)(void *job), void (*finish)(void *job), void *job,
                  struct worker **created)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return -ENOMEM;
    *worker = (struct worker){run, finish, job};
    *created = worker;
    return 0;
}

bool worker_is_idle(struct worker *worker)
{
    (void)worker;
    return true;
}

void worker_start(struct worker *worker)
{
    worker->run(worker->job);
}

void worker_borrow(struct worker *worker)
{
    (void)worker;
}

void worker_run_here(struct worker *worker)
{
    worker->run(worker->job);
}

bool worker_wait(struct worker *worker, int64_t deadline_ns, const atomic_bool *cancel)
{
    (void)deadline_ns;
    (void)cancel;
    return worker_is_idle(worker);
}

int64_t worker_last_duration_ns(struct worker *worker)
{
    (void)worker;
    return 0;
}

void worker_dismiss(struct worker *worker, int64_t deadline_ns)
{
    (void)deadline_ns;
    if (worker && worker->finish)
        worker->finish(worker->job);
    free(worker);
}
