#include "sources/apple/report.h"

struct report_channels report_list(const struct apple_library *library, cf_ref set)
{
    cf_ref array = cf_member(library, set, REPORT_CHANNELS_KEY);
    return (struct report_channels){library, array, cf_count(library, array)};
}

struct report_channel report_channel_at(const struct report_channels *channels, long index)
{
    const struct apple_library *library = channels->library;
    cf_ref ref = library->CFArrayGetValueAtIndex(channels->array, index);
    return (struct report_channel){
        ref, cf_text(library, ref ? library->IOReportChannelGetChannelName(ref) : NULL)};
}

/* A channel without a name may be one die's part of a sum, so it stays. */
static cf_ref new_selection(const struct report_channels *listed, bool (*is_wanted)(const char *))
{
    const struct apple_library *library = listed->library;
    cf_ref selection = cf_new_array(library);
    for (long i = 0; selection && i < listed->count; i++) {
        struct report_channel channel = report_channel_at(listed, i);
        if (channel.ref && (!is_wanted || !*channel.name.text || is_wanted(channel.name.text)))
            library->CFArrayAppendValue(selection, channel.ref);
    }
    return selection;
}

struct report report_subscribe(const struct apple_library *library, cf_ref set, cf_ref channels)
{
    struct report report = {.library = library, .wanted = set};
    bool has_channels = cf_count(library, channels) > 0;
    if (cf_set(library, set, REPORT_CHANNELS_KEY, channels) && has_channels)
        report.subscription =
            library->IOReportCreateSubscription(NULL, set, &report.subscribed, 0, NULL);
    if (!report.subscription)
        report_close(&report);
    return report;
}

static cf_ref new_listing(const struct apple_library *library, const char *group,
                          const char *subgroup)
{
    cf_ref group_name = cf_new_text(library, group);
    cf_ref subgroup_name = subgroup ? cf_new_text(library, subgroup) : NULL;
    cf_ref listing = group_name && (subgroup_name || !subgroup)
                         ? library->IOReportCopyChannelsInGroup(group_name, subgroup_name, 0, 0, 0)
                         : NULL;
    cf_release(library, group_name);
    cf_release(library, subgroup_name);
    return listing;
}

struct report report_open(const struct apple_library *library, const char *group,
                          const char *subgroup, bool (*is_wanted)(const char *name))
{
    struct report report = {.library = library};
    cf_ref listing = new_listing(library, group, subgroup);
    struct report_channels listed = report_list(library, listing);
    if (listed.count > 0)
        report = report_subscribe(library, library->CFDictionaryCreateMutableCopy(NULL, 0, listing),
                                  new_selection(&listed, is_wanted));
    cf_release(library, listing);
    return report;
}

void report_close(struct report *report)
{
    cf_release(report->library, report->last_sample);
    cf_release(report->library, report->subscription);
    cf_release(report->library, report->subscribed);
    cf_release(report->library, report->wanted);
    *report = (struct report){.library = report->library};
}

cf_ref report_new_sample(const struct report *report)
{
    cf_ref channels = report->subscribed ? report->subscribed : report->wanted;
    if (!report->subscription)
        return NULL;
    return report->library->IOReportCreateSamples(report->subscription, channels, NULL);
}

cf_ref report_new_gains(struct report *report)
{
    cf_ref older = report->last_sample, newer = report_new_sample(report);
    cf_ref gains =
        older && newer ? report->library->IOReportCreateSamplesDelta(older, newer, NULL) : NULL;
    cf_release(report->library, older);
    report->last_sample = newer;
    return gains;
}
