/* The monitor from the inside, for the program, which needs a little more than the public API. */
#pragma once

#include "ergtop.h"
#include "monitor/sampler.h"

struct erg_monitor {
    struct arena strings;
    struct sampler_settings settings;
    const char *root;
    const char *demo;
    const char *price, *carbon, *pue; /* for a meter, which reads them */
    const char *capture_directory;    /* where all that is read is saved; else NULL */
    struct buffer error;
    /* Once started: */
    struct os *os;
    struct sampler *sampler;
};
