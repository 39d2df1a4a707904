/*
 * A record is a line of fields with bars between them. Only what is named here is saved, so no
 * serial number is.
 */
#include "sources/apple/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sources/apple/energy.h"
#include "sources/apple/gpu.h"
#include "sources/apple/registry.h"
#include "sources/apple/system.h"
#include "sources/apple/thermal.h"

static const int64_t INTERVAL_NS = NS_PER_S;
enum {
    TABLE_LIMIT = 64,
    PERFORMANCE_LEVEL_LIMIT = 4
};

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

struct client_start {
    uint64_t id;
    uint64_t busy_ns;
};

struct writer {
    const struct apple_library *library;
    struct buffer text;
    ARRAY(struct client_start) clients; /* as the interval began */
};

/* For any text that the system gives: a process can give itself any name. */
static void add_text(struct writer *writer, const char *text)
{
    buffer_add(&writer->text, " | ");
    for (; *text; text++)
        buffer_add_bytes(&writer->text, *text == '|' || (unsigned char)*text < ' ' ? "?" : text, 1);
}

static void add_bytes(struct writer *writer, const void *bytes, size_t length)
{
    buffer_add(&writer->text, " | <");
    for (size_t i = 0; i < length; i++)
        buffer_format(&writer->text, "%02x", ((const uint8_t *)bytes)[i]);
    buffer_add(&writer->text, ">");
}

static void add_sysctl(struct writer *writer, const char *name, bool is_text)
{
    char value[OS_NAME_MAX] = "";
    size_t size = sizeof value - 1;
    if (writer->library->sysctlbyname(name, value, &size, NULL, 0) != 0)
        return;
    buffer_format(&writer->text, "\nsysctl | %s", name);
    if (is_text)
        add_text(writer, TEXT("\"%s\"", value));
    else
        add_bytes(writer, value, size);
}

static void add_system(struct writer *writer)
{
    char texts[] = "machdep.cpu.brand_string hw.model kern.osproductversion";
    char numbers[] = "hw.memsize hw.pagesize hw.nperflevels hw.tbfrequency vm.swapusage";
    for (char *cursor = texts, *name; (name = text_next(&cursor, ' '));)
        add_sysctl(writer, name, true);
    for (char *cursor = numbers, *name; (name = text_next(&cursor, ' '));)
        add_sysctl(writer, name, false);
    for (int level = 0; level < PERFORMANCE_LEVEL_LIMIT; level++) {
        add_sysctl(writer, TEXT("hw.perflevel%d.name", level), true);
        add_sysctl(writer, TEXT("hw.perflevel%d.physicalcpu", level), false);
    }
    struct vm_pages pages;
    if (apple_read_pages(writer->library, writer->library->mach_host_self(), &pages)) {
        buffer_add(&writer->text, "\npages");
        add_bytes(writer, &pages, sizeof pages);
    }
}

/* `member` is empty for the property itself. */
static void add_value(struct writer *writer, const char *key, const char *member, cf_ref value)
{
    const struct apple_library *library = writer->library;
    int64_t number;
    int flag;
    size_t length;
    const uint8_t *bytes = cf_bytes(library, value, &length);
    if (!value)
        return;
    buffer_format(&writer->text, "\nproperty | %s | %s", key, member);
    if (bytes)
        add_bytes(writer, bytes, length);
    else if (cf_number(library, value, &number))
        buffer_format(&writer->text, " | %" PRId64, number);
    else if ((flag = cf_boolean(library, value)) >= 0)
        add_text(writer, flag ? "Yes" : "No");
    else
        add_text(writer, TEXT("\"%s\"", cf_text(library, value).text));
}

static void add_property(struct writer *writer, io_handle entry, const char *key)
{
    cf_ref value = registry_new_property(writer->library, entry, key);
    add_value(writer, key, "", value);
    cf_release(writer->library, value);
}

static void add_statistics(struct writer *writer, io_handle entry)
{
    static const char key[] = "PerformanceStatistics";
    char members[] = "In use system memory,Alloc system memory,Device Utilization %";
    cf_ref statistics = registry_new_property(writer->library, entry, key);
    for (char *cursor = members, *member; (member = text_next(&cursor, ','));)
        add_value(writer, key, member, cf_member(writer->library, statistics, member));
    cf_release(writer->library, statistics);
}

static void add_service(struct writer *writer, const char *class_name, io_handle entry)
{
    struct os_name name = registry_name(writer->library, entry);
    bool is_power_manager = text_after(name.text, "pmgr");
    if (!is_power_manager && text_equal(class_name, "AppleARMIODevice"))
        return;
    buffer_format(&writer->text, "\nservice | %s", class_name);
    add_text(writer, name.text);
    char keys[] = "CFBundleIdentifier BatteryInstalled gpu-core-count acc-clusters";
    for (char *cursor = keys, *key; (key = text_next(&cursor, ' '));)
        add_property(writer, entry, key);
    add_statistics(writer, entry);
    for (int table = 0; is_power_manager && table < TABLE_LIMIT; table++) {
        add_property(writer, entry, TEXT("voltage-states%d", table));
        add_property(writer, entry, TEXT("voltage-states%d-sram", table));
    }
}

static void add_services(struct writer *writer)
{
    char classes[] =
        "AppleARMIODevice AppleSMC " CLPC_CLASS " " BATTERY_CLASS " " ACCELERATOR_CLASS;
    for (char *cursor = classes, *name; (name = text_next(&cursor, ' '));) {
        struct registry_walk walk = registry_services(writer->library, name);
        while (registry_next(&walk))
            add_service(writer, name, walk.entry);
    }
}

/* Temperatures, fans and powers. */
static void add_smc_keys(struct writer *writer)
{
    struct smc smc = smc_open(writer->library);
    unsigned count = smc_count_keys(&smc);
    for (unsigned i = 0; i < count; i++) {
        struct smc_name name = smc_name_at(&smc, i);
        if (!*name.text || !strchr("TFP", *name.text))
            continue;
        struct smc_key key = smc_find(&smc, name.text);
        uint8_t bytes[SMC_VALUE_MAX];
        if (key.size > sizeof(float) || !smc_read_bytes(&smc, key, bytes))
            continue;
        buffer_add(&writer->text, "\nsmc");
        add_text(writer, name.text);
        add_text(writer, smc_name_of(key.type).text);
        add_bytes(writer, bytes, key.size);
    }
    smc_close(&smc);
}

static void add_hid_sensors(struct writer *writer)
{
    struct hid hid = hid_open(writer->library);
    for (long i = 0; i < hid.count; i++) {
        double celsius = hid_read_c(&hid, i);
        if (!isfinite(celsius))
            continue;
        buffer_add(&writer->text, "\nhid");
        add_text(writer, hid_name(&hid, i).text);
        buffer_format(&writer->text, " | %.0f", celsius * 1000);
    }
    hid_close(&hid);
}

/* If a subgroup has been renamed, the whole group shows to what. */
static struct report open_report(const struct apple_library *library, size_t index)
{
    const char *group = GROUPS[index].group, *subgroup = GROUPS[index].subgroup;
    if (text_equal(group, CLPC_GROUP))
        return clpc_open(library);
    struct report report = report_open(library, group, *subgroup ? subgroup : NULL, NULL);
    if (!report.subscription && strstr(group, " Stats"))
        return report_open(library, group, NULL, NULL);
    return report;
}

static void add_states(struct writer *writer, cf_ref channel)
{
    const struct apple_library *library = writer->library;
    int32_t count = library->IOReportStateGetCount(channel);
    for (int32_t i = 0; i < count; i++) {
        add_text(writer, cf_text(library, library->IOReportStateGetNameForIndex(channel, i)).text);
        buffer_format(&writer->text, " | %" PRId64, library->IOReportStateGetResidency(channel, i));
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

static void add_channel(struct writer *writer, const char *group, const struct report *report,
                        struct report_channel channel, long index)
{
    const struct apple_library *library = writer->library;
    int32_t format = channel.ref ? library->IOReportChannelGetFormat(channel.ref) : 0;
    if (format != REPORT_SIMPLE && format != REPORT_STATES)
        return;
    buffer_add(&writer->text, format == REPORT_SIMPLE ? "\ncounter" : "\nstates");
    add_text(writer, group);
    add_text(writer, cf_text(library, library->IOReportChannelGetSubGroup(channel.ref)).text);
    add_text(writer, channel.name.text);
    add_text(writer, cf_text(library, library->IOReportChannelGetUnitLabel(channel.ref)).text);
    if (format == REPORT_STATES) {
        add_states(writer, channel.ref);
        return;
    }
    int64_t total = find_total(report, channel.name.text, index);
    int64_t gain = library->IOReportSimpleGetIntegerValue(channel.ref, 0);
    buffer_format(&writer->text, " | %" PRId64 " | %" PRId64, total, gain);
}

static void add_interval(struct writer *writer, int64_t since_ns)
{
    struct os *os = writer->library->os;
    buffer_format(&writer->text, "\ninterval_ns | %" PRId64, os->reading_ns(os) - since_ns);
}

static void add_gains(struct writer *writer, const char *group, struct report *report,
                      int64_t since_ns)
{
    cf_ref gains = report_new_gains(report);
    struct report_channels channels = report_list(writer->library, gains);
    add_interval(writer, since_ns);
    if (channels.count <= 0)
        buffer_format(&writer->text, "\n# No channels of %s", group);
    for (long i = 0; i < channels.count; i++)
        add_channel(writer, group, report, report_channel_at(&channels, i), i);
    cf_release(writer->library, gains);
}

static void note_clients(struct writer *writer, io_handle accelerator)
{
    const struct apple_library *library = writer->library;
    struct registry_walk walk = registry_children(library, accelerator, GPU_CLIENT_CLASS);
    while (registry_next(&walk)) {
        struct client_start *client = ARRAY_PUSH(&writer->clients);
        if (client && library->IORegistryEntryGetRegistryEntryID(walk.entry, &client->id) == 0)
            client->busy_ns = apple_client_time(library, walk.entry).busy_ns;
        walk.is_stopped = !client;
    }
}

static void add_client(struct writer *writer, io_handle entry)
{
    struct client_time time = apple_client_time(writer->library, entry);
    uint64_t id = 0, gained_ns = 0;
    writer->library->IORegistryEntryGetRegistryEntryID(entry, &id);
    ARRAY_EACH(const struct client_start, client, &writer->clients) {
        if (client->id == id && client->busy_ns < time.busy_ns)
            gained_ns = time.busy_ns - client->busy_ns;
    }
    buffer_format(&writer->text, "\nclient | %" PRIu64, id);
    add_text(writer, registry_text(writer->library, entry, "IOUserClientCreator").text);
    buffer_format(&writer->text, " | %d | %" PRIu64, time.is_read ? (int)time.queue_count : -1,
                  gained_ns);
}

/* What IOReport and the GPU's clients gain in one interval. */
static void add_counters(struct writer *writer)
{
    const struct apple_library *library = writer->library;
    struct os *os = library->os;
    struct report reports[COUNT_OF(GROUPS)];
    int64_t since_ns[COUNT_OF(GROUPS)];
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        reports[i] = open_report(library, i);
        report_new_gains(&reports[i]);
        since_ns[i] = os->reading_ns(os);
    }
    io_handle accelerator = registry_find(library, ACCELERATOR_CLASS, NULL);
    note_clients(writer, accelerator);
    int64_t clients_since_ns = os->reading_ns(os);

    os->wait_until(os, os->now_ns(os) + INTERVAL_NS, -1);
    add_interval(writer, clients_since_ns);
    struct registry_walk walk = registry_children(library, accelerator, GPU_CLIENT_CLASS);
    while (registry_next(&walk))
        add_client(writer, walk.entry);
    registry_release(library, accelerator);
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        add_gains(writer, GROUPS[i].group, &reports[i], since_ns[i]);
        report_close(&reports[i]);
    }
}

void scenario_save(const struct apple_library *library)
{
    struct writer writer = {.library = library};
    struct buffer *text = &writer.text;
    buffer_format(text, SCENARIO_MAGIC " | %d\n# By ergtop %s", SCENARIO_FORMAT, ERGTOP_VERSION);
    if (library->os->simulated)
        buffer_add(text, "\nsimulated");
    if (library->missing.length)
        buffer_format(text, "\nmissing | %s", buffer_text(&library->missing));
    add_system(&writer);
    add_services(&writer);
    add_smc_keys(&writer);
    add_hid_sensors(&writer);
    add_counters(&writer);
    buffer_add(text, "\nend\n");
    if (!text->failed)
        library->os->save_reply(library->os, SCENARIO_PATH, text->bytes, text->length);
    buffer_release(text);
    free(writer.clients.items);
}
