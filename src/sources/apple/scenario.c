/* The scenario's counters: what IOReport and the GPU's clients gain in one interval. */
#include "sources/apple/scenario.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "sources/apple/clients.h"
#include "sources/apple/clpc.h"
#include "sources/apple/registry.h"

static const int64_t INTERVAL_NS = NS_PER_S;

static const struct {
    char group[16];
    char subgroup[32];
} GROUPS[] = {
    {CLPC_GROUP, ""},
    {"Energy Model", ""},
    {"PMP", "Energy Counters"},
    {"CPU Stats", "CPU Core Performance States"},
    {"GPU Stats", "GPU Performance States"},
};

struct watched_client {
    uint64_t id;
    uint64_t busy_ns;
};

struct watch {
    struct scenario_writer writer;
    struct report reports[COUNT_OF(GROUPS)];
    ARRAY(struct watched_client) clients;
};

void scenario_begin(struct scenario_writer *writer, const char *kind)
{
    buffer_format(&writer->text, "%s%s", writer->text.length ? "\n" : "", kind);
}

/* A process can give itself any name. */
void scenario_add(struct scenario_writer *writer, const char *format, ...)
{
    char field[OS_PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(field, sizeof field, format, arguments);
    va_end(arguments);
    for (char *byte = field; *byte; byte++) {
        if (*byte == '|' || (unsigned char)*byte < ' ')
            *byte = '?';
    }
    buffer_format(&writer->text, " | %s", field);
}

/* If a subgroup has been renamed, the whole group shows to what. */
static void open_report(struct report *report, const struct apple_library *library, size_t index)
{
    const char *group = GROUPS[index].group, *subgroup = GROUPS[index].subgroup;
    if (text_equal(group, CLPC_GROUP)) {
        clpc_open(report, library);
        return;
    }
    report_open(report, library, group, *subgroup ? subgroup : NULL, NULL);
    if (!report->subscription && strstr(group, " Stats"))
        report_open(report, library, group, NULL, NULL);
}

static void add_states(struct scenario_writer *writer, cf_ref channel)
{
    const struct apple_library *library = writer->library;
    int32_t count = library->IOReportStateGetCount(channel);
    for (int32_t i = 0; i < count; i++) {
        scenario_add(writer, "%s",
                     cf_text(library, library->IOReportStateGetNameForIndex(channel, i)).text);
        scenario_add(writer, "%" PRId64, library->IOReportStateGetResidency(channel, i));
    }
}

static int64_t find_total(const struct report *report, const char *name, long index)
{
    struct report_channels totals = report_list(report->library, report->last_sample);
    for (long i = 0; i < totals.count; i++) {
        struct report_channel total = report_channel_at(&totals, (index + i) % totals.count);
        if (total.ref && text_equal(total.name.text, name))
            return report->library->IOReportSimpleGetIntegerValue(total.ref, 0);
    }
    return REPORT_INVALID;
}

static void add_channel(struct watch *watch, size_t group, const struct report_channels *gains,
                        long index)
{
    struct scenario_writer *writer = &watch->writer;
    const struct apple_library *library = writer->library;
    struct report_channel channel = report_channel_at(gains, index);
    int32_t format = channel.ref ? library->IOReportChannelGetFormat(channel.ref) : 0;
    if (format != REPORT_SIMPLE && format != REPORT_STATES)
        return;
    scenario_begin(writer, format == REPORT_SIMPLE ? "counter" : "states");
    scenario_add(writer, "%s", GROUPS[group].group);
    scenario_add(writer, "%s",
                 cf_text(library, library->IOReportChannelGetSubGroup(channel.ref)).text);
    scenario_add(writer, "%s", channel.name.text);
    scenario_add(writer, "%s",
                 cf_text(library, library->IOReportChannelGetUnitLabel(channel.ref)).text);
    if (format == REPORT_STATES) {
        add_states(writer, channel.ref);
        return;
    }
    scenario_add(writer, "%" PRId64, find_total(&watch->reports[group], channel.name.text, index));
    scenario_add(writer, "%" PRId64, library->IOReportSimpleGetIntegerValue(channel.ref, 0));
}

static void add_gains(struct watch *watch, size_t group, int64_t since_ns)
{
    const struct apple_library *library = watch->writer.library;
    cf_ref gains = report_new_gains(&watch->reports[group]);
    struct report_channels channels = report_list(library, gains);
    scenario_begin(&watch->writer, "interval_ns");
    scenario_add(&watch->writer, "%" PRId64, library->os->reading_ns(library->os) - since_ns);
    if (channels.count <= 0)
        scenario_begin(&watch->writer, PATH("# No channels of %s", GROUPS[group].group));
    for (long i = 0; i < channels.count; i++)
        add_channel(watch, group, &channels, i);
    cf_release(library, gains);
}

static bool note_client(void *context, io_handle entry)
{
    struct watch *watch = context;
    const struct apple_library *library = watch->writer.library;
    struct watched_client *client = ARRAY_PUSH(&watch->clients);
    if (client && library->IORegistryEntryGetRegistryEntryID(entry, &client->id) == 0)
        client->busy_ns = apple_client_time(library, entry).busy_ns;
    return client;
}

static bool add_client(void *context, io_handle entry)
{
    struct watch *watch = context;
    struct scenario_writer *writer = &watch->writer;
    struct billed_time time = apple_client_time(writer->library, entry);
    uint64_t id = 0, gained_ns = 0;
    writer->library->IORegistryEntryGetRegistryEntryID(entry, &id);
    ARRAY_EACH(const struct watched_client, client, &watch->clients) {
        if (client->id == id && client->busy_ns < time.busy_ns)
            gained_ns = time.busy_ns - client->busy_ns;
    }
    scenario_begin(writer, "client");
    scenario_add(writer, "%" PRIu64, id);
    scenario_add(writer, "%s", registry_text(writer->library, entry, "IOUserClientCreator").text);
    scenario_add(writer, "%d", time.is_read ? (int)time.queue_count : -1);
    scenario_add(writer, "%" PRIu64, gained_ns);
    return true;
}

static void add_counters(struct watch *watch)
{
    const struct apple_library *library = watch->writer.library;
    struct os *os = library->os;
    int64_t since_ns[COUNT_OF(GROUPS)];
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        open_report(&watch->reports[i], library, i);
        report_new_gains(&watch->reports[i]);
        since_ns[i] = os->reading_ns(os);
    }
    io_handle accelerator = registry_find(library, ACCELERATOR_CLASS, NULL);
    registry_each_child(library, accelerator, GPU_CLIENT_CLASS, note_client, watch);
    int64_t clients_since_ns = os->reading_ns(os);

    os->wait_until(os, os->now_ns(os) + INTERVAL_NS, -1);
    scenario_begin(&watch->writer, "interval_ns");
    scenario_add(&watch->writer, "%" PRId64, os->reading_ns(os) - clients_since_ns);
    registry_each_child(library, accelerator, GPU_CLIENT_CLASS, add_client, watch);
    registry_release(library, accelerator);
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        add_gains(watch, i, since_ns[i]);
        report_close(&watch->reports[i]);
    }
}

void scenario_save(const struct apple_library *library)
{
    struct watch watch = {.writer.library = library};
    struct scenario_writer *writer = &watch.writer;
    scenario_begin(writer, SCENARIO_MAGIC);
    scenario_add(writer, "%d", SCENARIO_FORMAT);
    scenario_begin(writer, "# By ergtop " ERGTOP_VERSION);
    if (library->os->simulated)
        scenario_begin(writer, "simulated");
    scenario_add_facts(writer);
    add_counters(&watch);
    scenario_begin(writer, "end\n");
    if (!writer->text.failed)
        library->os->save_reply(library->os, SCENARIO_PATH, writer->text.bytes,
                                writer->text.length);
    buffer_release(&writer->text);
    free(watch.clients.items);
}
