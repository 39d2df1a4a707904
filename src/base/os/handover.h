/*
 * A socket on which a process gives a descriptor to others of its user. It has a name but no file,
 * so nothing is left behind, and it is reached from any PID or mount namespace. Only Linux has
 * these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    HANDOVER_NAME_MAX = 64
};

/* All zeroes is closed. */
struct handover {
    char name[HANDOVER_NAME_MAX];
    int fd;
};

struct handover_request {
    int fd;
    int pid; /* 0 for a process outside our PID namespace */
    bool is_same_user;
};

/* Gives a negative errno, which is -EADDRINUSE while another process has the name. */
int handover_open(struct handover *handover, const char *name);
void handover_close(struct handover *handover);

/* Never waits. Each request needs an answer, in which -1 is a refusal. */
bool handover_accept(const struct handover *handover, struct handover_request *request);
void handover_answer(const struct handover_request *request, int given_fd);

/* Gives the descriptor, or -1, and the PID that the giver knows us by. Safe in a fork's child. */
int handover_ask(const char *name, int *own_pid);

/* Processes know each other by their own PIDs only if this is the same for both. PID 0 is ours. */
uint64_t handover_pid_namespace(int pid);
