/* The real clocks, and a wait that another thread or a signal handler can cut short. */
#pragma once

#include <pthread.h>
#include <stdint.h>

int64_t clock_monotonic_ns(void); /* stands still while the machine sleeps */
int64_t clock_wall_ns(void);
int64_t clock_suspended_ns(void);

/* Gives 0 at the monotonic deadline, or -EINTR once `wake_fd` is readable. */
int clock_wait_until(int64_t deadline_ns, int wake_fd);

/* A condition whose deadlines are monotonic. Waiting gives -ETIMEDOUT at the deadline. */
int clock_condition_init(pthread_cond_t *condition);
int clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns);

/* A pipe that never blocks, for waking a waiter. */
struct waker {
    int read_fd;
    int write_fd;
};

int waker_open(struct waker *waker);
void waker_wake(const struct waker *waker); /* safe in a signal handler */
void waker_clear(const struct waker *waker);
void waker_close(struct waker *waker);
