/* The handles that NVTX asks its tool to invent: domains and registered strings. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "model/marks.h"

/* The same text gives the same handle, which lasts as long as the process. */
struct nvtx_name {
    const char *text;
    uint32_t tag; /* of its stack, as a domain */
};

struct utf8_name {
    char text[MARK_NAME_MAX + 1];
};

/* Past the limit on names, all share one handle. */
const struct nvtx_name *name_register(const char *text);

const char *name_from_wide(const wchar_t *wide, struct utf8_name *out);

/* Drops what PyTorch adds to make each call's name unique. Gives `text` if it has none of that. */
const char *name_without_counters(const char *text, struct utf8_name *out);
