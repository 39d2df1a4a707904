/* Where a session's snapshots come from: another process under `run`, else a thread. */
#pragma once

#include "base/os/os.h"
#include "model/snapshot.h"

enum supply_event {
    SUPPLY_NOTHING,
    SUPPLY_SNAPSHOT,
    SUPPLY_NEW_READER, /* whose sums start afresh */
    SUPPLY_REFUSAL,    /* the settings name nothing; see `complaint` */
};

struct supply {
    int fd; /* -1 while there is no reader */
    char boot_id[OS_NAME_MAX];
    char complaint[1024];

    /* Call it when `fd` is readable, and then take events until there is none. */
    void (*receive)(struct supply *supply);
    enum supply_event (*next)(struct supply *supply, struct erg_snapshot **snapshot);
    /* Asks for a sample by then. It replaces the wish before. */
    void (*wish)(struct supply *supply, int64_t time_ns);
};
