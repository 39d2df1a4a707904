/* Names for PCI ids. The lists are scanned, not loaded: that takes a millisecond and no memory. */
#include <string.h>

#include "base/parse.h"
#include "sources/linux/pci.h"

static const char *const PCI_ID_LISTS[] = {"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids"};
static const char AMD_ID_LIST[] = "/usr/share/libdrm/amdgpu.ids";

/* pci.ids has the full legal names, which are too long to head a product's. */
static const struct vendor {
    int id;
    const char *name;
} SHORT_VENDOR_NAMES[] = {
    {PCI_VENDOR_INTEL, "Intel"}, {PCI_VENDOR_AMD, "AMD"}, {0x1022, "AMD"}, {0x10de, "NVIDIA"}};

struct search {
    const struct pci_ids *ids;
    int current_vendor;
    char vendor[OS_NAME_MAX];
    char board_maker[OS_NAME_MAX];
    char product[2 * OS_NAME_MAX];
};

/* Vendors are "8086  Name", in order, and their devices follow as "\t56a0  Name". */
static bool visit_pci_line(void *context, const char *line)
{
    struct search *search = context;
    const struct pci_ids *ids = search->ids;
    bool is_device = *line == '\t';
    if (is_device && (search->current_vendor != ids->vendor || line[1] == '\t'))
        return true;
    uint64_t id;
    const char *name = line;
    if (!scan_hex(&name, &id) || name - line != 4 + is_device)
        return true;
    name = text_skip_blanks(name);

    if (is_device && (int)id == ids->device)
        text_copy(search->product, sizeof search->product, name);
    if (is_device)
        return true;
    search->current_vendor = (int)id;
    if ((int)id == ids->vendor)
        text_copy(search->vendor, sizeof search->vendor, name);
    if ((int)id == ids->subsystem_vendor)
        text_copy(search->board_maker, sizeof search->board_maker, name);
    return (int)id <= ids->vendor || (int)id < ids->subsystem_vendor;
}

/* "744C,\tC8,\tAMD Radeon RX 7900 XTX": the revision tells products with one id apart. */
static bool visit_amd_line(void *context, const char *line)
{
    struct search *search = context;
    uint64_t device, revision;
    if (!scan_hex(&line, &device) || *line++ != ',' || !scan_hex(&line, &revision) ||
        *line++ != ',')
        return true;
    if ((int)device != search->ids->device || (int)revision != search->ids->revision)
        return true;
    text_copy(search->product, sizeof search->product, text_skip_blanks(line));
    return false;
}

/* Of "DG2 [Arc A770]", buyers know the part in brackets. */
static void keep_marketing_name(char *product)
{
    char *open = strchr(product, '[');
    char *close = open ? strchr(open, ']') : NULL;
    if (!close)
        return;
    *close = '\0';
    memmove(product, open + 1, (size_t)(close - open));
}

static const char *short_name(int id, const char *full_name)
{
    const struct vendor *vendor = TABLE_FIND(SHORT_VENDOR_NAMES, &id, order_ints);
    if (vendor)
        return vendor->name;
    return *full_name ? full_name : NULL;
}

bool pci_name(struct os *os, const struct pci_ids *ids, struct erg_values *facts)
{
    struct search search = {.ids = ids, .current_vendor = PCI_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(PCI_ID_LISTS); i++) {
        if (os_each_line(os, PCI_ID_LISTS[i], visit_pci_line, &search) == 0)
            break;
    }
    keep_marketing_name(search.product);
    if (ids->vendor == PCI_VENDOR_AMD)
        os_each_line(os, AMD_ID_LIST, visit_amd_line, &search);
    bool is_listed = *search.product != '\0';
    if (!is_listed)
        text_format(search.product, sizeof search.product, "%04x:%04x", ids->vendor,
                    ids->device & 0xFFFF);

    const char *vendor = short_name(ids->vendor, search.vendor);
    bool needs_vendor = vendor && !text_after(search.product, vendor);
    values_set_text(facts, METRIC_NAME,
                    needs_vendor ? PATH("%s %s", vendor, search.product) : search.product);
    values_set_text(facts, METRIC_VENDOR, vendor);
    if (ids->subsystem_vendor > 0)
        values_set_text(facts, METRIC_BOARD_MAKER,
                        short_name(ids->subsystem_vendor, search.board_maker));
    return is_listed;
}
