#include "sources/apple/energy.h"

#include "sources/apple/registry.h"

static const int64_t UNIT_NANOJOULES = 0x0300007600000000;
static const int64_t SIMPLE_POWER_CHANNEL = 0x100020001;

/* The indices were others on macOS 26, so they hold for this version alone. */
static const char KNOWN_VERSION[] = "27.";
static const struct {
    char name[12];
    uint64_t index;
} COUNTERS[] = {{"CPU Energy", 16}, {"ANE", 24}, {"DRAM", 26}, {"DCS", 27}};

/* The keys of those counters, as the macmon project found them in Apple's firmware. */
/* clang-format off */
static const struct {
    char name[12];
    uint32_t keys[COUNT_OF(COUNTERS)];
} DRIVERS[] = {
    {"T8103CLPCv3",  {0x2cdd31f2, 0x0667fb81, 0xc0c20839, 0x31d3e1e7}}, /* M1 */
    {"T6000CLPCv3",  {0x47479059, 0x9aaa17f8, 0xd6ca0cfb, 0x05cac729}}, /* M1 Pro/Max */
    {"T6002CLPC",    {0xb501816b, 0x14d5a574, 0x76704b08, 0x2d7b7fb2}}, /* M1 Ultra */
    {"T8112CLPC",    {0xb5435137, 0xea089c36, 0x8b6e0faa, 0x9a6e145a}}, /* M2 */
    {"T6020CLPC",    {0xe301cd75, 0x7415fb0f, 0x26244bb6, 0x5f31a20f}}, /* M2 Pro/Max */
    {"T6022CLPC",    {0x76f5fd21, 0x3c097307, 0xe8f2ddf9, 0xfa865a91}}, /* M2 Ultra */
    {"T8122CLPC",    {0x54b51c99, 0x960afe2f, 0x0b9641d3, 0x0d802b66}}, /* M3 */
    {"T6030CLPC",    {0xbe03a01a, 0xb8990c38, 0x23809c0f, 0xb5944c6a}}, /* M3 Pro */
    {"T6031CLPC",    {0xd81e0084, 0x313a3be1, 0x65ff699d, 0x10cb1f6a}}, /* M3 Max */
    {"T6032CLPC",    {0xf4a21308, 0x63dc8e25, 0x63dcaae5, 0x8cc13c13}}, /* M3 Ultra */
    {"T8132CLPC",    {0x4a854d94, 0x1ff4a9ec, 0x9a44d225, 0xe34048d2}}, /* M4 */
    {"T6041CLPC",    {0x263cf1f0, 0x7849fb5c, 0xfe932624, 0x8fc8575c}}, /* M4 Pro/Max */
    {"T8140CLPC",    {0x9bf54436, 0x569d941b, 0x035f5005, 0x53442391}}, /* A18 Pro */
    {"T8142CLPC",    {0x43708744, 0xbc5efdf0, 0xe13633aa, 0x2b8d7fec}}, /* M5 */
    {"T6050CLPC",    {0xd3ab60bb, 0x8c0f1c59, 0xf3c81737, 0x3d89affa}}, /* M5 Pro/Max */
    {"T6050dCLPC",   {0x18b3010e, 0x188bd883, 0xa33196f9, 0x0b3c717e}}, /* M5 Ultra */
    {"T8152CLPC",    {0x485d4bfc, 0x9380c6bb, 0xe17c13bf, 0x4e80dc41}}, /* M6 */
};
/* clang-format on */

/* The id of the counter for such a name, or 0. */
static uint64_t clpc_channel_id(const char *bundle, const char *name)
{
    const char *driver = text_after(bundle, "com.apple.driver.Apple");
    for (size_t row = 0; row < COUNT_OF(DRIVERS); row++) {
        for (size_t i = 0; text_equal(driver, DRIVERS[row].name) && i < COUNT_OF(COUNTERS); i++) {
            if (text_equal(name, COUNTERS[i].name))
                return COUNTERS[i].index << 32 | DRIVERS[row].keys[i];
        }
    }
    return 0;
}

static cf_ref new_channel(const struct apple_library *cf, uint64_t driver_id, uint64_t id,
                          const char *name)
{
    cf_ref channel = cf_new_dictionary(cf), info = cf_new_dictionary(cf), legend = cf_new_array(cf);
    bool is_whole = cf_set(cf, info, "IOReportChannelUnit", cf_new_number(cf, UNIT_NANOJOULES));
    is_whole &= cf_append(cf, legend, cf_new_number(cf, (int64_t)id));
    is_whole &= cf_append(cf, legend, cf_new_number(cf, SIMPLE_POWER_CHANNEL));
    is_whole &= cf_append(cf, legend, cf_new_text(cf, name));
    is_whole &= cf_set(cf, channel, "IOReportChannelInfo", info);
    is_whole &= cf_set(cf, channel, "LegendChannel", legend);
    is_whole &= cf_set(cf, channel, "DriverID", cf_new_number(cf, (int64_t)driver_id));
    is_whole &= cf_set(cf, channel, "DriverName", cf_new_text(cf, CLPC_CLASS));
    is_whole &= cf_set(cf, channel, "IOReportGroupName", cf_new_text(cf, CLPC_GROUP));
    is_whole &= cf_set(cf, channel, "IOReportSubGroupName", cf_new_text(cf, "Energy Counters"));
    if (is_whole)
        return channel;
    cf_release(cf, channel);
    return NULL;
}

struct report clpc_open(const struct apple_library *library)
{
    if (!text_after(sysctl_text(library, "kern.osproductversion").text, KNOWN_VERSION))
        return (struct report){.library = library};
    uint64_t driver_id = 0;
    io_handle driver = registry_find(library, CLPC_CLASS, NULL);
    struct os_name bundle = registry_text(library, driver, "CFBundleIdentifier");
    bool is_found = driver && library->IORegistryEntryGetRegistryEntryID(driver, &driver_id) == 0;
    registry_release(library, driver);

    cf_ref channels = cf_new_array(library);
    for (size_t i = 0; is_found && i < COUNT_OF(COUNTERS); i++) {
        uint64_t id = clpc_channel_id(bundle.text, COUNTERS[i].name);
        if (id)
            cf_append(library, channels, new_channel(library, driver_id, id, COUNTERS[i].name));
    }
    return report_subscribe(library, cf_new_dictionary(library), channels);
}
