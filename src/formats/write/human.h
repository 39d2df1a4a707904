/* Numbers as a person reads them: "62%", "1.5 GiB", "2100 MHz". Unknown is a dash. */
#pragma once

#include "analysis/tariff.h"
#include "model/metric.h"

struct human_text {
    char text[48];
};

struct human_text human_number(enum unit unit, double number);
struct human_text human_pair(enum unit unit, double number, double limit); /* "0.5/16.0 GiB" */
struct human_text human_duration(double duration_s);                       /* "1:02:03" */

/* For a result. A large amount is in kWh, or in hours. */
struct human_text human_joules(double joules);      /* to four digits at least */
struct human_text human_uncertainty(double joules); /* to two */
struct human_text human_uncertainty_of(double uncertainty_j,
                                       double energy_j); /* in its unit, from 1 Wh */
struct human_text human_seconds(double duration_s);

struct human_text human_cost(const struct tariff *tariff,
                             double cost);                  /* "$12.30", "0.00417 EUR" */
struct human_text human_price(const struct tariff *tariff); /* of a kWh */
struct human_text human_grams(double mass_g);               /* in g, kg or t */
struct human_text human_rate(double number); /* one that the user gave: "1.2", "380" */
