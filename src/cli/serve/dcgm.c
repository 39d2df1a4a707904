#include "cli/serve/dcgm.h"

#include <ctype.h>
#include <string.h>

#include "base/parse.h"
#include "formats/write/prometheus.h"
#include "monitor/shares/holding.h"

#define PER_MIB (1.0 / (1024 * 1024))

enum way {
    BY_NAME, /* the first of `names` that the device has, or else its value without a name */
    OF_OWN_MEMORY,
    FREE_MEMORY,
    SUMMED,
    COUNTED_ENERGY,
    LAST_XID
};

/* clang-format off */
static const struct field {
    const char *name; /* after DCGM_FI_ */
    const char *help;
    enum way way;
    enum metric metric;
    const char *names;
    double scale;
    int decimals;
    bool is_counter;
} FIELDS[] = {
    {"DEV_SM_CLOCK", "The main clock, in MHz.", BY_NAME, METRIC_FREQUENCY, "sm sclk gt0 gpu", 1e-6, 0, false},
    {"DEV_MEM_CLOCK", "The memory's clock, in MHz.", BY_NAME, METRIC_FREQUENCY, "memory mclk", 1e-6, 0, false},
    {"DEV_MEMORY_TEMP", "The memory's temperature, in Celsius.", BY_NAME, METRIC_TEMPERATURE, "memory mem vram", 1, 0, false},
    {"DEV_GPU_TEMP", "The chip's temperature, in Celsius.", BY_NAME, METRIC_TEMPERATURE,
     "gpu edge pkg junction temp1 package mean gpu-thermal", 1, 0, false},
    {"DEV_POWER_USAGE", "Power, in watts.", BY_NAME, METRIC_POWER, "", 1, 3, false},
    {"DEV_TOTAL_ENERGY_CONSUMPTION", "Energy since serving began, in millijoules.", COUNTED_ENERGY, METRIC_ENERGY, "", 1e3, 0, true},
    {"DEV_PCIE_REPLAY_COUNTER", "Packets that PCIe sent again.", BY_NAME, METRIC_PCIE_REPLAYS, "", 1, 0, true},
    {"DEV_GPU_UTIL", "Load, in percent.", BY_NAME, METRIC_BUSY, "", 100, 0, false},
    {"DEV_MEM_COPY_UTIL", "The memory controller's load, in percent.", BY_NAME, METRIC_MEMORY_BUSY, "", 100, 0, false},
    {"DEV_ENC_UTIL", "The encoder's load, in percent.", BY_NAME, METRIC_ENGINE_BUSY, "enc", 100, 0, false},
    {"DEV_DEC_UTIL", "The decoder's load, in percent.", BY_NAME, METRIC_ENGINE_BUSY, "dec", 100, 0, false},
    {"DEV_XID_ERRORS", "The number of the latest Xid error.", LAST_XID, METRIC_XID_TIME, "", 1, 0, false},
    {"DEV_FB_FREE", "Free memory, in MiB.", FREE_MEMORY, METRIC_MEMORY_TOTAL, "", PER_MIB, 0, false},
    {"DEV_FB_USED", "Used memory, in MiB.", OF_OWN_MEMORY, METRIC_MEMORY_USED, "", PER_MIB, 0, false},
    {"DEV_FB_RESERVED", "The driver's own memory, in MiB.", OF_OWN_MEMORY, METRIC_MEMORY_RESERVED, "", PER_MIB, 0, false},
    /* dcgm-exporter calls this a counter, but DCGM gives a rate. */
    {"DEV_NVLINK_BANDWIDTH_TOTAL", "NVLink's traffic both ways, in 1000 KiB a second.", SUMMED, METRIC_NVLINK_TRAFFIC, "", 1e-3 / 1024, 0, false},
    {"DEV_UNCORRECTABLE_REMAPPED_ROWS", "Rows replaced after uncorrectable errors.", BY_NAME, METRIC_REMAPPED_ROWS, "uncorrectable", 1, 0, true},
    {"DEV_CORRECTABLE_REMAPPED_ROWS", "Rows replaced after correctable errors.", BY_NAME, METRIC_REMAPPED_ROWS, "correctable", 1, 0, true},
    {"DEV_ROW_REMAP_FAILURE", "1 if a row could not be replaced.", BY_NAME, METRIC_REMAPPED_ROWS, "failed", 1, 0, false},
    {"PROF_GR_ENGINE_ACTIVE", "The graphics engine's activity, from 0 to 1.", BY_NAME, METRIC_ACTIVITY, "graphics", 1, 4, false},
    {"PROF_PIPE_TENSOR_ACTIVE", "The tensor cores' activity, from 0 to 1.", BY_NAME, METRIC_ACTIVITY, "tensor", 1, 4, false},
    {"PROF_DRAM_ACTIVE", "The memory's activity, from 0 to 1.", BY_NAME, METRIC_ACTIVITY, "dram", 1, 4, false},
    {"PROF_PCIE_TX_BYTES", "Bytes a second from the GPU over PCIe.", BY_NAME, METRIC_PCIE_TRAFFIC, "tx", 1, 0, false},
    {"PROF_PCIE_RX_BYTES", "Bytes a second to the GPU over PCIe.", BY_NAME, METRIC_PCIE_TRAFFIC, "rx", 1, 0, false},
};
/* clang-format on */

/* A whole GPU, or one of its MIG instances. */
struct entity {
    const struct erg_device *device;
    const struct erg_device *gpu;
    const struct label *labels;
    double energy_j;
};

typedef ARRAY(struct entity) entities;

static bool is_known_to_dcgm(const struct erg_device *device)
{
    return device->traits & TRAIT_KNOWN_TO_DCGM;
}

static bool is_partition(const struct erg_device *device)
{
    return device->part_of && text_after(device->id, TEXT("%s/", device->part_of));
}

static bool is_whole_gpu(const struct erg_device *device)
{
    return device->kind == DEVICE_KIND_GPU && device_is_accelerator(device) &&
           values_has(&device->values, METRIC_INDEX) && !is_partition(device);
}

/* DCGM has series for a GPU instance, so its first compute instance stands for it. Else -1. */
static int instance_of(const struct erg_device *device, const struct erg_device *gpu)
{
    if (!text_equal(device->part_of, gpu->id))
        return -1;
    return parse_numbered(text_base_name(device->id), "mig", ".0");
}

/* NVIDIA's GPUs have nvidia-smi's numbers, which count nothing else. The others follow them. */
static double number_of(const struct erg_snapshot *snapshot, const struct erg_device *gpu)
{
    double index = values_number(&gpu->values, METRIC_INDEX), number = index;
    ARRAY_EACH(const struct erg_device, other, &snapshot->devices) {
        double other_index = values_number(&other->values, METRIC_INDEX);
        if (other_index < index)
            number -= !is_whole_gpu(other) || (is_known_to_dcgm(gpu) && !is_known_to_dcgm(other));
        else if (other_index > index)
            number += is_whole_gpu(other) && is_known_to_dcgm(other) && !is_known_to_dcgm(gpu);
    }
    return number;
}

/* NVML's form: "00000000:3B:00.0". */
static const char *bus_id_of(const struct erg_device *gpu, struct arena *arena)
{
    const char *rest = gpu->id;
    uint64_t domain;
    if (!scan_hex(&rest, &domain) || *rest != ':')
        return NULL;
    struct short_text id = short_text("%08X%s", (unsigned)domain, rest);
    for (char *letter = id.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return arena_copy(arena, id.text);
}

static const struct label *label_gpu(const struct erg_snapshot *snapshot,
                                     const struct erg_device *gpu, struct arena *arena)
{
    const struct erg_values *values = &gpu->values;
    const char *nodes = values_text(values, METRIC_NODES);
    const char *host = values_text(&snapshot->values, METRIC_HOST);
    double number = number_of(snapshot, gpu);
    struct short_text node = short_text("%s", nodes ? nodes : gpu->id);
    node.text[strcspn(node.text, " ")] = '\0';
    if (is_known_to_dcgm(gpu))
        node = short_text("nvidia%.0f", number);
    const struct label *labels = labels_add(arena, NULL, "gpu", TEXT("%.0f", number));
    labels = labels_add(arena, labels, "UUID", values_text(values, METRIC_UUID));
    labels = labels_add(arena, labels, "pci_bus_id", bus_id_of(gpu, arena));
    labels = labels_add(arena, labels, "device", node.text);
    labels = labels_add(arena, labels, "modelName", values_text(values, METRIC_NAME));
    /* dcgm-exporter has renamed the first to the second. */
    labels = labels_add(arena, labels_add(arena, labels, "Hostname", host), "hostname", host);
    return labels_add(arena, labels, "DCGM_FI_DRIVER_VERSION",
                      values_text(values, METRIC_DRIVER_VERSION));
}

/*
 * The text that the holders agree on, or NULL. A process whose user is not known may be anybody's,
 * and one may be told its pod's name late. Any other that lacks the text is not of that job or pod.
 */
static const char *common_text(const struct erg_device *device, enum metric metric)
{
    const char *common = NULL;
    bool is_owner = metric == METRIC_JOB || metric == METRIC_POD;
    ARRAY_EACH(const struct erg_client, client, &device->clients) {
        const char *text = values_text(&client->values, metric);
        bool tells = text || (is_owner && values_has(&client->values, METRIC_USER));
        if (!tells || client->serves_others || !client_holds(&client->values))
            continue;
        if (!text || (common && !text_equal(common, text)))
            return NULL;
        common = text;
    }
    return common;
}

/* A GPU that several share names none of them, as a series for each would repeat its watts. */
static const struct label *label_holder(const struct label *labels, const struct erg_device *device,
                                        unsigned groupings, struct arena *arena)
{
    if (groupings & GROUPING_BIT(GROUP_JOB))
        labels = labels_add(arena, labels, "hpc_job", common_text(device, METRIC_JOB));
    if (!(groupings & GROUPING_BIT(GROUP_POD)) || !common_text(device, METRIC_POD))
        return labels;
    labels = labels_add(arena, labels, "container", common_text(device, METRIC_CONTAINER_NAME));
    labels = labels_add(arena, labels, "namespace", common_text(device, METRIC_POD_NAMESPACE));
    return labels_add(arena, labels, "pod", common_text(device, METRIC_POD_NAME));
}

static double counted_energy_j(const struct exporter *exporter, const struct erg_device *gpu)
{
    const struct device_counts *counts = ARRAY_FIND(&exporter->devices, &gpu->id, order_texts);
    return counts ? add_known(values_number(&counts->energy_sums[0], METRIC_ENERGY),
                              values_number(&counts->energy_sums[1], METRIC_ENERGY))
                  : NAN;
}

static void list_gpu(const struct exporter *exporter, const struct erg_snapshot *snapshot,
                     const struct erg_device *gpu, struct arena *arena, entities *list)
{
    const struct label *of_gpu = label_gpu(snapshot, gpu, arena);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        int instance = instance_of(device, gpu);
        if (device != gpu && instance < 0)
            continue;
        struct entity entity = {device, gpu, of_gpu, counted_energy_j(exporter, device)};
        if (device != gpu) {
            const char *name = values_text(&device->values, METRIC_NAME);
            const char *profile = name ? strstr(name, "MIG ") : NULL;
            entity.labels =
                labels_add(arena, of_gpu, "GPU_I_PROFILE", profile ? profile + 4 : NULL);
            entity.labels = labels_add(arena, entity.labels, "GPU_I_ID", TEXT("%d", instance));
        }
        entity.labels = label_holder(entity.labels, device, exporter->settings.groupings, arena);
        ARENA_APPEND(arena, list, &entity);
    }
}

static double first_named(const struct erg_values *values, const struct field *field)
{
    if (!*field->names)
        return values_number(values, field->metric);
    struct short_text names = short_text("%s", field->names);
    double number = NAN;
    for (char *cursor = names.text, *name; isnan(number) && (name = text_next(&cursor, ' '));)
        number = values_get(values, field->metric, name);
    return number;
}

static double own_bytes(const struct erg_device *device, enum metric metric)
{
    return device->traits & TRAIT_OWN_MEMORY
               ? values_get(&device->values, metric, device->main_pool)
               : NAN;
}

/* The times are in one form, so they sort as texts. */
static double last_xid(const struct erg_values *values)
{
    struct value_range times = values_of(values, METRIC_XID_TIME);
    const struct erg_value *last = NULL;
    ARRAY_EACH(const struct erg_value, time, &times) {
        if (parse_numbered(time->label, "", "") >= 0 &&
            (!last || strcmp(time->text, last->text) > 0))
            last = time;
    }
    return last ? (double)parse_numbered(last->label, "", "") : NAN;
}

static double number_for(const struct entity *entity, const struct field *field)
{
    const struct erg_device *device = entity->device;
    switch (field->way) {
    case BY_NAME:
        return first_named(&device->values, field);
    case OF_OWN_MEMORY:
        return own_bytes(device, field->metric);
    case FREE_MEMORY:
        return own_bytes(device, METRIC_MEMORY_TOTAL) - own_bytes(device, METRIC_MEMORY_USED) -
               fmax(own_bytes(device, METRIC_MEMORY_RESERVED), 0);
    case SUMMED:
        return values_sum(&device->values, field->metric);
    case COUNTED_ENERGY:
        return entity->energy_j;
    case LAST_XID:
        return last_xid(&device->values);
    }
    return NAN;
}

/* A GPU leaves out what its instances give, so that a sum has nothing twice. */
static bool is_left_to_instances(const entities *list, const struct entity *entity,
                                 const struct field *field)
{
    ARRAY_EACH(const struct entity, other, list) {
        if (other != entity && other->gpu == entity->device && !isnan(number_for(other, field)))
            return true;
    }
    return false;
}

static void write_field(const entities *list, const struct field *field, struct buffer *out)
{
    bool has_heading = false;
    ARRAY_EACH(const struct entity, entity, list) {
        double number = number_for(entity, field) * field->scale;
        if (isnan(number) || is_left_to_instances(list, entity, field))
            continue;
        if (!has_heading)
            buffer_format(out, "# HELP DCGM_FI_%s %s\n# TYPE DCGM_FI_%s %s\n", field->name,
                          field->help, field->name, field->is_counter ? "counter" : "gauge");
        has_heading = true;
        buffer_format(out, "DCGM_FI_%s{", field->name);
        prometheus_write_labels(out, entity->labels);
        if (field->way == LAST_XID)
            buffer_format(out, ",err_code=\"%.0f\"", number);
        buffer_add(out, "} ");
        buffer_add_number(out, number, field->decimals);
        buffer_add(out, "\n");
    }
}

void dcgm_write(const struct exporter *exporter, const struct erg_snapshot *snapshot,
                struct arena *arena, struct buffer *out)
{
    entities list = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (is_whole_gpu(device))
            list_gpu(exporter, snapshot, device, arena, &list);
    }
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        write_field(&list, &FIELDS[i], out);
}
