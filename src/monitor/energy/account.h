/* The energy of one device since monitoring began, from whichever of its domains work. */
#pragma once

#include "monitor/energy/domain.h"

/* The powers of the latest two steps. All zeroes is none that a gap may be bridged from. */
struct recent_power {
    double last_w;
    double before_w;
};

/* Each instant is paid for at most once, whichever domain pays. */
struct energy_part {
    bool measured;
    char domain[DOMAIN_NAME_MAX]; /* the one in use */
    int64_t covered_until_ns;
    int64_t unmeasured_ns;
    int64_t credited_ns;
    struct recent_power recent;
};

/* All zeroes is an empty account. */
struct energy_account {
    ARRAY(struct energy_domain) domains;
    struct energy_part parts[PART_LIMIT];
    bool opened;
    int64_t opened_ns;
    int64_t latest_ns;
    double energy_j;
    double integrated_j; /* the share of energy_j that was integrated from power */
    double bridged_j;    /* and the share that fills short gaps */
    double doubt_j;      /* from those gaps, beyond a part of that share */
    double peak_w;
    double limit_w; /* the highest that the device has had */

    /* Of the reports. */
    int64_t first_report_ns;
    int64_t report_ns;
    double reported_j;
    bool had_power;

    bool keeps_steps;
    energy_points points; /* since the last report */
    struct energy_point last_point;
    struct recent_power recent_steps;
    double unstepped_j; /* of the lesser parts, until the main one moves */
};

/* May be called several times between two reports. */
void account_feed(struct energy_account *account, const struct reading *reading);

/* No reading came when one was due. */
void account_miss(struct energy_account *account, int64_t time_ns);

/* The device has lost power, so its counters may have started again. */
void account_restart(struct energy_account *account);

/* Gives the device its power since the last report, its energy, and how both were obtained. */
void account_report(struct energy_account *account, int64_t time_ns, struct erg_device *device);

void account_release(struct energy_account *account);
