#include "sources/linux/pci.h"

#include <errno.h>

#include "base/parse.h"

enum {
    LONGEST_DELAY_MS = 3600000
};

/* A card with a switch on board has an upstream and a downstream port above its GPU. */
enum {
    BRIDGES_ON_A_CARD = 2
};

static int64_t read_sleep_delay_ns(struct os *os, const char *device_path, int64_t usual_delay_ns)
{
    if (!os_file_says(os, PATH("%s/power/control", device_path), "auto"))
        return 0;
    int64_t delay_ms;
    if (os_read_i64(os, PATH("%s/power/autosuspend_delay_ms", device_path), &delay_ms) != 0)
        return usual_delay_ns;
    /* A negative delay forbids sleep. */
    return delay_ms < 0 || delay_ms > LONGEST_DELAY_MS ? 0 : max_ns(delay_ms, 1) * NS_PER_MS;
}

void runtime_pm_read(struct os *os, const char *device_path, int64_t usual_delay_ns, bool rest,
                     struct reading *reading)
{
    char status[OS_NAME_MAX];
    if (os_read_line(os, PATH("%s/power/runtime_status", device_path), status, sizeof status) !=
            0 ||
        text_equal(status, "unsupported"))
        return;
    if (text_equal(status, "suspended") || text_equal(status, "suspending")) {
        reading->state = STATE_ASLEEP;
        return;
    }
    os_read_u64(os, PATH("%s/power/runtime_suspended_time", device_path), &reading->epoch);
    reading->sleep_delay_ns = read_sleep_delay_ns(os, device_path, usual_delay_ns);
    if (rest && reading->sleep_delay_ns)
        reading->state = STATE_RESTING;
}

struct os_name pci_spell_address(const char *text)
{
    struct os_name address = {""};
    uint64_t domain, bus, device, function;
    if (scan_hex(&text, &domain) && *text++ == ':' && scan_hex(&text, &bus) && *text++ == ':' &&
        scan_hex(&text, &device) && *text++ == '.' && parse_hex(text, &function))
        text_format(address.text, sizeof address.text, "%04x:%02x:%02x.%x", (unsigned)domain,
                    (unsigned)bus, (unsigned)device, (unsigned)function);
    return address;
}

static int read_id(struct os *os, const char *path, const char *file)
{
    uint64_t id;
    return os_read_hex(os, PATH("%s/%s", path, file), &id) == 0 && id <= 0xFFFF ? (int)id
                                                                                : PCI_UNKNOWN;
}

/* From a line such as "PCI_ID=1002:15BF". */
static bool parse_id_pair(const char *uevent, const char *key, int *first, int *second)
{
    const char *cursor = find_line_value(uevent, key);
    uint64_t ids[2];
    if (!cursor || !scan_hex(&cursor, &ids[0]) || *cursor++ != ':' || !scan_hex(&cursor, &ids[1]) ||
        (ids[0] | ids[1]) > 0xFFFF)
        return false;
    *first = (int)ids[0];
    *second = (int)ids[1];
    return true;
}

static struct pci_ids read_ids(struct os *os, const char *path)
{
    char uevent[1024];
    os_read_text(os, PATH("%s/uevent", path), uevent, sizeof uevent);
    struct pci_ids ids = {.revision = read_id(os, path, "revision")};
    if (!parse_id_pair(uevent, "PCI_ID=", &ids.vendor, &ids.device)) {
        ids.vendor = read_id(os, path, "vendor");
        ids.device = read_id(os, path, "device");
    }
    if (!parse_id_pair(uevent, "PCI_SUBSYS_ID=", &ids.subsystem_vendor, &ids.subsystem_device)) {
        ids.subsystem_vendor = read_id(os, path, "subsystem_vendor");
        ids.subsystem_device = read_id(os, path, "subsystem_device");
    }
    return ids;
}

static void put_id(struct erg_values *facts, enum metric metric, int id)
{
    if (id != PCI_UNKNOWN)
        values_set_text(facts, metric, PATH("%0*x", metric == METRIC_PCI_REVISION ? 2 : 4, id));
}

/* The number is that of the PF's link to the VF; the address does not give it. */
static int find_function_number(struct os *os, const char *physical_path, const char *path)
{
    int number = PCI_UNKNOWN;
    for (struct os_walk entry = os_walk(os, physical_path); os_walk_next(&entry);) {
        char target[OS_PATH_MAX];
        int link = parse_numbered(entry.name, "virtfn", "");
        if (link >= 0 && os->resolve(os, PATH("%s/%s", physical_path, entry.name), target) >= 0 &&
            text_equal(target, path))
            number = link + 1;
    }
    return number;
}

static void describe_sriov(struct os *os, const char *path, struct pci_function *function,
                           struct erg_values *facts)
{
    function->sriov_function = PCI_UNKNOWN;
    function->virtual_count = 0;
    if (os->resolve(os, PATH("%s/physfn", path), function->physical_path.text) >= 0) {
        function->sriov_function = find_function_number(os, function->physical_path.text, path);
        values_set_text(facts, METRIC_SRIOV_ROLE, "vf");
        values_set_text(facts, METRIC_PART_OF, text_base_name(function->physical_path.text));
    } else {
        function->physical_path = short_text("%s", path);
        while (os_exists(os, PATH("%s/virtfn%u", path, function->virtual_count)))
            function->virtual_count++;
        if (function->virtual_count || os_exists(os, PATH("%s/sriov_admin", path))) {
            function->sriov_function = 0;
            values_set_text(facts, METRIC_SRIOV_ROLE, "pf");
        }
    }
    if (function->sriov_function != PCI_UNKNOWN)
        values_set(facts, METRIC_SRIOV_FUNCTION, NULL, function->sriov_function);
}

void pci_describe(struct os *os, const char *path, struct pci_function *function,
                  struct erg_values *facts)
{
    function->ids = read_ids(os, path);
    put_id(facts, METRIC_PCI_VENDOR_ID, function->ids.vendor);
    put_id(facts, METRIC_PCI_DEVICE_ID, function->ids.device);
    put_id(facts, METRIC_PCI_REVISION, function->ids.revision);
    put_id(facts, METRIC_PCI_SUBSYSTEM_VENDOR_ID, function->ids.subsystem_vendor);
    put_id(facts, METRIC_PCI_SUBSYSTEM_DEVICE_ID, function->ids.subsystem_device);
    function->is_unlisted =
        function->ids.vendor != PCI_UNKNOWN && !pci_name(os, &function->ids, facts);
    describe_sriov(os, path, function, facts);
}

unsigned package_of_cpu(struct os *os, unsigned cpu, bool *is_guess)
{
    uint64_t id = 0;
    int error = os_read_u64(
        os, PATH("/sys/devices/system/cpu/cpu%u/topology/physical_package_id", cpu), &id);
    if (is_guess && error && error != -ENOENT)
        *is_guess = true;
    return (unsigned)id;
}

struct short_text pci_find_package(struct os *os, const char *path)
{
    char cpus[OS_NAME_MAX];
    const char *cursor = cpus;
    uint64_t first_cpu;
    os_read_text(os, PATH("%s/local_cpulist", path), cpus, sizeof cpus);
    bool may_be_another = scan_u64(&cursor, &first_cpu) && first_cpu;
    return short_text("cpu%u", may_be_another ? package_of_cpu(os, (unsigned)first_cpu, NULL) : 0);
}

/* `which` is "current" or "max". A function inside the CPU says "Unknown" and 0. */
static bool read_link(struct os *os, const char *path, const char *which, struct pci_link *link)
{
    char speed[OS_NAME_MAX];
    const char *cursor = speed;
    *link = (struct pci_link){0};
    if (os_read_line(os, PATH("%s/%s_link_speed", path, which), speed, sizeof speed) == 0 &&
        scan_real(&cursor, &link->transfers_per_s))
        link->transfers_per_s *= text_after(cursor, " GT/s") ? 1e9 : 0;
    if (os_read_u64(os, PATH("%s/%s_link_width", path, which), &link->lanes) != 0 ||
        link->lanes > 32)
        link->lanes = 0;
    return link->transfers_per_s > 0 || link->lanes > 0;
}

/* Arc cards give the link inside their own switch as 2.5 GT/s x1, whatever the slot's is. */
static bool is_placeholder_link(struct os *os, const char *path)
{
    struct pci_link link;
    return (read_link(os, path, "max", &link) || read_link(os, path, "current", &link)) &&
           link.transfers_per_s <= 2.5e9 && link.lanes <= 1;
}

struct short_text pci_find_link(struct os *os, const char *path, int vendor)
{
    struct short_text link = short_text("%s", path);
    for (int level = 0; level < BRIDGES_ON_A_CARD; level++) {
        const char *name = text_base_name(link.text);
        struct short_text parent = short_text("%.*s", (int)(name - link.text) - 1, link.text);
        /* AMD's root ports have another vendor id than the switches on its cards. */
        bool is_on_card = vendor == PCI_VENDOR_INTEL ? is_placeholder_link(os, link.text)
                                                     : vendor == PCI_VENDOR_AMD;
        if (!is_on_card)
            break;
        int parent_vendor = read_id(os, parent.text, "vendor");
        /* A bridge that does not say whose it is may be the card's or the slot's. */
        if (parent_vendor == PCI_UNKNOWN && os_exists(os, PATH("%s/max_link_speed", parent.text)))
            return (struct short_text){""};
        if (parent_vendor != vendor)
            break;
        link = parent;
    }
    bool unknown = vendor == PCI_VENDOR_INTEL && is_placeholder_link(os, link.text);
    return unknown ? (struct short_text){""} : link;
}

static void put_link(const struct pci_link *link, enum metric speed, enum metric lanes,
                     struct reading *reading)
{
    if (link->transfers_per_s > 0)
        reading_put(reading, speed, NULL, link->transfers_per_s);
    if (link->lanes)
        reading_put(reading, lanes, NULL, (double)link->lanes);
}

void pci_read_link(struct os *os, struct pci_port *port, struct reading *reading)
{
    if (!*port->path.text) {
        reading_put_cause(reading, METRIC_PCIE_SPEED, NULL,
                          "the GPU gives only the link inside the card, and the card's own bridge "
                          "is not visible");
        return;
    }
    struct pci_link current;
    read_link(os, port->path.text, "current", &current);
    if (port->top.transfers_per_s <= 0 || !port->top.lanes)
        read_link(os, port->path.text, "max", &port->top);
    put_link(&current, METRIC_PCIE_SPEED, METRIC_PCIE_LANES, reading);
    put_link(&port->top, METRIC_PCIE_MAX_SPEED, METRIC_PCIE_MAX_LANES, reading);
}
