/* One subscription of IOReport. Each group has its own, so that one refusal costs no other. */
#pragma once

#include "sources/apple/cf.h"

/* All zeroes is a report without a subscription, which gives no samples. */
struct report {
    const struct apple_library *library;
    cf_ref subscription;
    cf_ref wanted;
    cf_ref subscribed;
    cf_ref last_sample; /* for report_new_gains() */
};

/* The channels of a subscription, of a sample or of their gains. */
struct report_channels {
    const struct apple_library *library;
    cf_ref array;
    long count; /* -1 on failure */
};

struct report_channel {
    cf_ref ref;
    struct os_name name; /* empty if it cannot be read */
};

/* Takes the channels whose names `is_wanted`, or all for NULL. `subgroup` may be NULL too. */
struct report report_open(const struct apple_library *library, const char *group,
                          const char *subgroup, bool (*is_wanted)(const char *name));

/* For channels that no group lists. It takes over the array, and the dictionary to put it in. */
struct report report_subscribe(const struct apple_library *library, cf_ref set, cf_ref channels);

void report_close(struct report *report);

/* Both give NULL on failure. The gains are since the last call, so the first has none. */
cf_ref report_new_sample(const struct report *report);
cf_ref report_new_gains(struct report *report);

struct report_channels report_list(const struct apple_library *library, cf_ref set);
struct report_channel report_channel_at(const struct report_channels *channels, long index);
