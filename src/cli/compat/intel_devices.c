#include "cli/compat/intel_devices.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "cli/compat/compat.h"

static const char INTEL[] = "8086";

static const char *fact(const struct erg_device *device, enum metric metric)
{
    return compat_text(&device->values, metric);
}

static bool is_gpu(const struct erg_device *device)
{
    return device->kind == DEVICE_KIND_GPU && device_is_accelerator(device);
}

static struct short_text filter_for(const struct erg_snapshot *snapshot,
                                    const struct erg_device *device)
{
    struct short_text id = compat_pci_id(&device->values);
    const char *colon = strchr(id.text, ':');
    if (!colon || strchr(device->id, '/'))
        return short_text("sys:%s", device->id);
    int card = 0;
    for (const struct erg_device *other = snapshot->devices.items; other < device; other++)
        card += is_gpu(other) && text_equal(compat_pci_id(&other->values).text, id.text);
    return short_text("pci:vendor=%.4s,device=%s,card=%d", id.text, colon + 1, card);
}

/* Scripts take the filter as the third word, so the name is one. */
static void list_device(const struct erg_snapshot *snapshot, const struct erg_device *device,
                        struct buffer *out)
{
    struct short_text name =
        short_text("%s", *fact(device, METRIC_NAME) ? fact(device, METRIC_NAME) : "GPU");
    struct short_text nodes = short_text("%s", fact(device, METRIC_NODES));
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)(isgraph((unsigned char)*letter) && isascii(*letter) ? *letter : '_');
    char *cursor = nodes.text, *node = text_next(&cursor, ' ');
    buffer_format(out, "%-24s %-30s    %s\n",
                  node ? node : TEXT("gpu%.0f", values_number(&device->values, METRIC_INDEX)),
                  name.text, filter_for(snapshot, device).text);
    while ((node = text_next(&cursor, ' ')))
        buffer_format(out, "%s%-22s\n", *cursor ? "├─" : "└─", node);
}

void intel_devices_list(const struct erg_snapshot *snapshot, struct buffer *out)
{
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_gpu(device))
            list_device(snapshot, device, out);
    }
}

static bool is_hex(const char *text, const char *id)
{
    uint64_t a, b;
    return parse_hex(text, &a) && parse_hex(id, &b) && a == b;
}

enum verdict {
    DIFFERS,
    MATCHES,
    UNSUPPORTED
};

static enum verdict check_key(const struct erg_device *device, const char *key, const char *value)
{
    const char *vendor = fact(device, METRIC_PCI_VENDOR_ID);
    bool is_form = strcasecmp(value, "integrated") == 0 || strcasecmp(value, "discrete") == 0;
    double function = values_number(&device->values, METRIC_SRIOV_FUNCTION);
    if (text_equal(key, "vendor"))
        return is_hex(value, vendor) || strcasecmp(value, fact(device, METRIC_VENDOR)) == 0;
    if (text_equal(key, "device") && (is_form || parse_hex(value, &(uint64_t){0})))
        return is_hex(value, fact(device, METRIC_PCI_DEVICE_ID)) ||
               strcasecmp(value, fact(device, METRIC_FORM)) == 0;
    if (text_equal(key, "slot"))
        return strcasecmp(value, device->id) == 0;
    if (text_equal(key, "driver"))
        return text_equal(value, fact(device, METRIC_DRIVER));
    if (text_equal(key, "subsystem"))
        return text_equal(value, *vendor ? "pci" : "platform");
    if (text_equal(key, "vf"))
        return parse_numbered(value, "", "") + 1 == function;
    return text_equal(key, "card") || text_equal(key, "pf") ? MATCHES : UNSUPPORTED;
}

/* `*skipped` is set to the number of matches to pass over. */
static enum verdict check_keys(const struct erg_device *device, const char *keys, int *skipped)
{
    struct short_text copy = short_text("%s", keys);
    enum verdict verdict = MATCHES;
    for (char *cursor = copy.text, *value;
         verdict != UNSUPPORTED && (value = text_next(&cursor, ','));) {
        const char *key = *value ? text_next(&value, '=') : "";
        enum verdict own = check_key(device, key, value);
        if (text_equal(key, "card") || text_equal(key, "pf"))
            *skipped = parse_numbered(value, "", "");
        if (own == UNSUPPORTED)
            print_error(
                "as intel_gpu_top, ergtop does not support '%s=%s' in a filter; -L lists filters",
                key, value);
        verdict = own == MATCHES ? verdict : own;
    }
    return verdict;
}

static enum verdict check(const struct erg_device *device, const char *filter, int *skipped)
{
    struct short_text kind = short_text("%.*s", (int)strcspn(filter, ":"), filter);
    const char *rest = filter + strlen(kind.text) + (strchr(filter, ':') != NULL);
    if (text_equal(kind.text, "drm"))
        return text_lists(fact(device, METRIC_NODES), ' ', text_base_name(rest));
    if (text_equal(kind.text, "sys"))
        return text_equal(rest, device->id) || text_lists(rest, '/', device->id) ||
               text_lists(fact(device, METRIC_NODES), ' ', text_base_name(rest));
    if (!text_lists("pci sriov device", ' ', kind.text)) {
        print_error("the filter '%s' begins with none of pci:, sriov:, device:, drm: and sys:",
                    filter);
        return UNSUPPORTED;
    }
    enum verdict verdict = check_keys(device, rest, skipped);
    bool is_virtual = values_number(&device->values, METRIC_SRIOV_FUNCTION) > 0;
    bool wants_physical = text_equal(kind.text, "sriov") && !strstr(rest, "vf=");
    return verdict == MATCHES && wants_physical && is_virtual ? DIFFERS : verdict;
}

static int rank_as_default(const struct erg_device *device)
{
    return 2 * text_equal(fact(device, METRIC_PCI_VENDOR_ID), INTEL) +
           text_equal(fact(device, METRIC_FORM), "discrete");
}

static const struct erg_device *choose_default(const struct erg_snapshot *snapshot)
{
    const struct erg_device *chosen = NULL;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_gpu(device) && (!chosen || rank_as_default(device) > rank_as_default(chosen)))
            chosen = device;
    }
    if (!chosen)
        print_error("no GPU was found; 'ergtop doctor' says why");
    return chosen;
}

const struct erg_device *intel_devices_choose(const struct erg_snapshot *snapshot,
                                              const char *filter)
{
    if (!filter)
        return choose_default(snapshot);
    int match_count = 0, skipped = 0;
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        enum verdict verdict = is_gpu(device) ? check(device, filter, &skipped) : DIFFERS;
        if (verdict == UNSUPPORTED)
            return NULL;
        if (verdict == MATCHES && match_count++ == skipped)
            return device;
    }
    print_error("no GPU matches '%s'; -L lists them", filter);
    return NULL;
}
