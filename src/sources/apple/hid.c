#include "sources/apple/hid.h"

static bool set_usage(const struct apple_library *cf, cf_ref matching, const char *key,
                      int32_t usage)
{
    return cf_set(cf, matching, key, cf->CFNumberCreate(NULL, CF_SINT32, &usage));
}

struct hid hid_open(const struct apple_library *library)
{
    struct hid hid = {.library = library};
    cf_ref matching = cf_new_dictionary(library);
    if (set_usage(library, matching, "PrimaryUsagePage", HID_VENDOR_PAGE) &&
        set_usage(library, matching, "PrimaryUsage", HID_TEMPERATURE_USAGE))
        hid.client = library->IOHIDEventSystemClientCreate(NULL);
    if (hid.client) {
        library->IOHIDEventSystemClientSetMatching(hid.client, matching);
        hid.services = library->IOHIDEventSystemClientCopyServices(hid.client);
    }
    cf_release(library, matching);
    hid.count = cf_count(library, hid.services);
    return hid;
}

void hid_close(struct hid *hid)
{
    cf_release(hid->library, hid->services);
    cf_release(hid->library, hid->client);
}

struct os_name hid_name(const struct hid *hid, long index)
{
    const struct apple_library *library = hid->library;
    cf_ref service = library->CFArrayGetValueAtIndex(hid->services, index);
    cf_ref key = service ? cf_new_text(library, "Product") : NULL;
    cf_ref product = key ? library->IOHIDServiceClientCopyProperty(service, key) : NULL;
    struct os_name name = cf_text(library, product);
    cf_release(library, product);
    cf_release(library, key);
    return name;
}

double hid_read_c(const struct hid *hid, long index)
{
    const struct apple_library *library = hid->library;
    cf_ref service = library->CFArrayGetValueAtIndex(hid->services, index);
    cf_ref event =
        service ? library->IOHIDServiceClientCopyEvent(service, HID_TEMPERATURE_EVENT, 0, 0) : NULL;
    double celsius = event ? library->IOHIDEventGetFloatValue(event, HID_TEMPERATURE_FIELD) : NAN;
    cf_release(library, event);
    return celsius;
}
