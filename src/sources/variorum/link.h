/* The conversation with the helper program. One thread at a time may use it. */
#pragma once

#include "base/os/os.h"
#include "sources/variorum/figures.h"

enum {
    CAUSE_MAX = 400
};

/* All zeroes but `os` has not been started. */
struct variorum_link {
    struct os *os;
    bool has_amd_apu;

    bool is_open;
    int handle;
    bool is_hopeless;
    int64_t retry_ns;
    int64_t back_off_ns;

    bool is_asking;
    int64_t asked_ns;
    int64_t call_ns; /* how long the library's last call took */
    char vendor[8];  /* the PCI id of its GPUs; empty if unknown */
    bool cpus_give_means;

    /* The figures stand while `cause` is empty. */
    char cause[CAUSE_MAX];
    const char *remedy;
    int64_t figures_ns;
    struct figures figures;
};

/* Starting takes a while, so it is left to the caller, who need hold no lock meanwhile. */
bool link_wants_helper(const struct variorum_link *link);
void link_take_helper(struct variorum_link *link, int handle_or_error, int64_t patience_ns);

/* Asks again if it is time. Only a sample waits for the answer, and briefly. */
void link_refresh(struct variorum_link *link, bool for_sample);

/* How often the figures change when only energy is read. */
int64_t link_period_ns(const struct variorum_link *link);

bool link_gpus_hold_cpus(const struct variorum_link *link);
void link_close(struct variorum_link *link);
