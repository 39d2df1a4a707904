/* What `run` lends to `compare`: one reader of the sensors, and commands measured one by one. */
#pragma once

#include "analysis/result.h"
#include "cli/child.h"
#include "cli/options.h"

struct invocation;

/* Gives an exit status, once it has said what is wrong. Close the invocation either way. */
int invocation_open(const struct options *options, struct child_errors *errors,
                    struct invocation **opened);

/*
 * Runs the command that the options' arguments now hold, and gives its exit status. The result
 * lasts until the next call. It is NULL if the command did not start, or memory ran out.
 */
int invocation_measure(struct invocation *invocation, const struct result **result);

void invocation_close(struct invocation *invocation); /* which may be NULL */
