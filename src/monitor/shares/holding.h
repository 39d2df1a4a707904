/*
 * Who holds a GPU, and what it draws meanwhile. Unlike a share, that is measured and not fitted:
 * the model only says how those who hold it together divide it. See docs/energy.md.
 */
#pragma once

#include "monitor/shares/members.h"

/* Of a whole device. All zeroes has seen nothing. */
struct holding {
    struct held held;
    double unheld_j;
    double idle_s; /* for which it has been held without work, up to now */
    bool knows_load;
};

/* Whether it has worked, or has more memory than merely opening the device takes. */
bool client_holds(const struct erg_values *client);

/* Two parts of an interval's energy, by the model. */
struct known_parts {
    double idle_j;
    double hidden_j; /* for work that is plainly no member's, and so is no holder's either */
};

/* Adds an interval, once the members have been paid for it. Gives false without memory. */
bool holding_add(struct holding *holding, struct member_list *list, const struct work *work,
                 struct known_parts parts);

/* Gives the device and its clients their sums. */
void holding_report(const struct holding *holding, struct member_list *list,
                    struct erg_device *device);
