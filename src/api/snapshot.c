/* The public view of a snapshot. */
#include <math.h>

#include "ergtop.h"
#include "formats/write/jsonl.h"

void erg_snapshot_free(erg_snapshot *snapshot)
{
    snapshot_free(snapshot);
}

const erg_values *erg_snapshot_values(const erg_snapshot *snapshot)
{
    return snapshot ? &snapshot->values : NULL;
}

size_t erg_snapshot_device_count(const erg_snapshot *snapshot)
{
    return snapshot ? snapshot->devices.count : 0;
}

const erg_device *erg_snapshot_device(const erg_snapshot *snapshot, size_t index)
{
    return index < erg_snapshot_device_count(snapshot) ? &snapshot->devices.items[index] : NULL;
}

const erg_values *erg_device_values(const erg_device *device)
{
    return device ? &device->values : NULL;
}

size_t erg_device_client_count(const erg_device *device)
{
    return device ? device->clients.count : 0;
}

const erg_client *erg_device_client(const erg_device *device, size_t index)
{
    return index < erg_device_client_count(device) ? &device->clients.items[index] : NULL;
}

const erg_values *erg_client_values(const erg_client *client)
{
    return client ? &client->values : NULL;
}

static const erg_value *find(const erg_values *values, const char *key, const char *label)
{
    return values ? values_find(values, metric_find(key), label) : NULL;
}

double erg_values_number(const erg_values *values, const char *key, const char *label)
{
    return erg_value_number(find(values, key, label));
}

const char *erg_values_text(const erg_values *values, const char *key, const char *label)
{
    return erg_value_text(find(values, key, label));
}

size_t erg_values_count(const erg_values *values)
{
    return values ? values->list.count : 0;
}

const erg_value *erg_values_at(const erg_values *values, size_t index)
{
    return index < erg_values_count(values) ? &values->list.items[index] : NULL;
}

const char *erg_value_key(const erg_value *value)
{
    return value ? metric_info(value->metric)->key : NULL;
}

const char *erg_value_label(const erg_value *value)
{
    return value ? value->label : NULL;
}

double erg_value_number(const erg_value *value)
{
    return value ? value->number : NAN;
}

const char *erg_value_text(const erg_value *value)
{
    return value ? value->text : NULL;
}

const char *erg_value_unit(const erg_value *value)
{
    return value ? metric_unit(value->metric)->symbol : NULL;
}

const char *erg_value_help(const erg_value *value)
{
    return value ? metric_info(value->metric)->help : NULL;
}

const char *erg_key_help(const char *key)
{
    enum metric metric = metric_find(key);
    return metric < METRIC_COUNT ? metric_info(metric)->help : NULL;
}

size_t erg_snapshot_json(const erg_snapshot *snapshot, char *out, size_t size)
{
    struct buffer text = {0};
    if (snapshot)
        jsonl_add_sample(&text, snapshot);
    size_t length = text.failed ? 0 : text.length;
    if (out && size)
        text_copy(out, size, length ? buffer_text(&text) : "");
    buffer_release(&text);
    return length;
}
