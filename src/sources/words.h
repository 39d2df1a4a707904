/* The words with which drivers name engines, pools, clocks, sensors and reasons for throttling. */
#pragma once

#include "model/values.h"

/* Gives a phrase for a person, or NULL. Case and a number at the end may differ: "GT0" is "gt". */
const char *words_explain(const char *word);

/* Gives the temperature of the chip itself, and not of its memory or its board; NULL for none. */
const struct erg_value *words_find_own_temperature(const struct erg_values *device);
const struct erg_value *words_find_hottest(const struct erg_values *device);
