/*
 * Reading energy every 20 ms costs mostly the waking of threads. So one thread keeps that pace and
 * makes the quick reads itself. If one of them hangs, the thread is left behind with it.
 */
#pragma once

#include "base/os/os.h"
#include "base/os/worker.h"

struct ticker;

typedef int ticker_fn(void *context, struct ticker *ticker);

/*
 * Runs `keep_pace` on the ticker's thread, starting one if *ticker is NULL, and gives its result.
 * If a read there takes longer than `patience_ns`, *ticker becomes NULL and the result is -EAGAIN.
 */
int ticker_run(struct ticker **ticker, struct os *os, ticker_fn *keep_pace, void *context,
               int64_t patience_ns);

/* For `keep_pace`. After false it has been left behind, and must return, touching nothing. */
bool ticker_read(struct ticker *ticker, struct worker *worker);

void ticker_free(struct ticker *ticker); /* accepts NULL */
