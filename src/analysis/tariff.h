/* What energy costs and emits, at rates that the user gives. No rate is ever assumed. */
#pragma once

#include "base/text.h"

#define JOULES_PER_KWH 3.6e6

/* All zeroes is a tariff with no rates. */
struct tariff {
    double price_per_kwh;
    double carbon_g_per_kwh;
    double pue;          /* 0 if it was not given */
    char currency[16];   /* as it was typed with the price; may be empty */
    bool currency_leads; /* as in "$0.30" */
    bool has_price;
    bool has_carbon;
};

/* As the user typed them. ERGTOP_PRICE, ERGTOP_CARBON and ERGTOP_PUE stand in for a NULL. */
struct tariff_texts {
    const char *price;
    const char *carbon;
    const char *pue;
};

/* NaN where the rate, or the energy, is not known. */
struct footprint {
    double facility_energy_j; /* with the PUE */
    double cost;
    double co2e_g;
};

/* Gives false with a sentence in `fault`, which names a text by `prefix` and "price", say. */
bool tariff_read(struct tariff_texts texts, const char *prefix, struct tariff *tariff,
                 struct short_text *fault);

bool tariff_is_given(const struct tariff *tariff);

/* The cost and the CO2e are those of the energy times the PUE. */
struct footprint tariff_apply(const struct tariff *tariff, double energy_j);
