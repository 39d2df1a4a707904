#include <stdlib.h>

#include "cli/stream.h"
#include "formats/write/human.h"
#include "formats/write/table.h"

static const struct table_column COLUMNS[] = {
    {.title = "INDEX", .right = true},
    {.title = "ID"},
    {.title = "KIND"},
    {.title = "DRIVER"},
    {.title = "FORM"},
    {.title = "STATE"},
    {.title = "PCI ID"},
    {.title = "NODES"},
    {.title = "NAME"},
};

static void add_row(struct table *table, const struct erg_device *device)
{
    const struct erg_values *values = &device->values;
    const char *vendor_id = values_text(values, METRIC_PCI_VENDOR_ID);
    const char *device_id = values_text(values, METRIC_PCI_DEVICE_ID);
    const char *form = values_text(values, METRIC_FORM);
    const char *role = values_text(values, METRIC_SRIOV_ROLE);

    table_add(table, human_number(UNIT_COUNT, values_get(values, METRIC_INDEX, NULL)).text);
    table_add(table, device->id);
    table_add(table,
              device->traits & TRAIT_DISPLAY_ONLY ? "display" : values_text(values, METRIC_KIND));
    table_add(table, values_text(values, METRIC_DRIVER));
    table_add(table, form && role ? TEXT("%s %s", form, role) : form);
    table_add(table, values_text(values, METRIC_STATE));
    table_add(table, vendor_id && device_id ? TEXT("%s:%s", vendor_id, device_id) : NULL);
    table_add(table, values_text(values, METRIC_NODES));
    table_add(table, values_text(values, METRIC_NAME));
}

static int print_devices(struct stream *stream)
{
    struct erg_snapshot *snapshot = stream_glance(stream);
    if (!snapshot)
        return EXIT_FAILURE;
    struct buffer text = {0};
    struct canvas canvas = canvas_for_text(&text, CANVAS_UNLIMITED, CANVAS_UNLIMITED);
    struct table table = {
        .columns = COLUMNS, .column_count = COUNT_OF(COLUMNS), .keeps_empty_columns = true};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
        add_row(&table, device);
    table_draw(&table, &canvas);
    if (snapshot->is_simulated)
        buffer_add(&text, "These devices are SIMULATED.\n");
    if (!snapshot->devices.count)
        print_error("no device was found; 'ergtop doctor' says why");
    snapshot_free(snapshot);
    return output_print(&text);
}

static int run(const struct options *options)
{
    return stream_run(options, print_devices);
}

const struct command LIST_COMMAND = {
    .name = "list",
    .usage = "list [OPTION]...",
    .summary = "List the devices, with the numbers and ids that --device takes.",
    .examples = "  ergtop list\n"
                "  ergtop list --demo=laptop\n",
    .run = run,
};
