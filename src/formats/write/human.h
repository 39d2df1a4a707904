/* Numbers as a person reads them: "62%", "1.5 GiB", "2100 MHz". Unknown is a dash. */
#pragma once

#include "model/metric.h"

struct human_text {
    char text[32];
};

struct human_text human_number(enum unit unit, double number);
struct human_text human_pair(enum unit unit, double number, double limit); /* "0.5/16.0 GiB" */
struct human_text human_joules(double joules);      /* to four digits at least, for a result */
struct human_text human_uncertainty(double joules); /* to two */
struct human_text human_seconds(double duration_s);
struct human_text human_duration(double duration_s); /* "1:02:03" */
