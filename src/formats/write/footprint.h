/* The cost and the CO2e of a result, for people and for programs. */
#pragma once

#include "analysis/result.h"
#include "base/buffer.h"

enum {
    FOOTPRINT_LINE_LIMIT = 3
};

/* "Cost", "at least $1.20", "at $0.30/kWh" */
struct footprint_line {
    const char *label;
    struct short_text figure;
    struct short_text remark;
};

/* Gives how many lines there are: one for each rate, and none if nothing was measured. */
size_t footprint_describe(const struct result *result,
                          struct footprint_line lines[FOOTPRINT_LINE_LIMIT]);

/* These add members to an object: the rates; what follows from them, under keys with a prefix. */
void footprint_add_rates_json(struct buffer *out, const struct tariff *tariff);

void footprint_add_json(struct buffer *out, const struct result *result);
