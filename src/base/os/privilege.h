/*
 * Capabilities that the program's file lends to a user. They are in effect only while this machine
 * is sampled, so whatever the user names is opened with the user's own rights. An int is 0 or a
 * negative errno.
 */
#pragma once

#include <stdbool.h>

/* Whether this process was started with rights that its caller lacks, and has kept them. */
bool privilege_is_lent(void);

/*
 * Takes them out of effect. Without this call the rest do nothing, as
 * the library must leave its host's capabilities alone.
 */
int privilege_set_aside(int argc, char **argv);

/* For this thread, and for good in the threads that it starts in between. */
void privilege_raise(void);
int privilege_lower(void);

/* Makes this an ordinary process of its user. It must have one thread, and have sampled nothing. */
int privilege_give_up(void);
