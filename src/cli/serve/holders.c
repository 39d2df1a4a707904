#include "cli/serve/holders.h"

#include "base/index.h"
#include "monitor/energy/totals.h"
#include "monitor/shares/holding.h"

static const struct label *add_owners(struct arena *arena, const struct label *labels,
                                      const struct erg_values *client, unsigned groupings)
{
    for (enum grouping grouping = GROUP_USER; grouping < GROUPING_COUNT; grouping++) {
        if (groupings & GROUPING_BIT(grouping))
            labels = group_labels_add(arena, labels, client, grouping);
    }
    return labels;
}

/* Most clients have the owners of another, and this is quicker to make than their labels. */
static void write_owners(struct buffer *out, const struct erg_values *client, unsigned groupings)
{
    buffer_clear(out);
    for (enum grouping grouping = GROUP_USER; grouping < GROUPING_COUNT; grouping++) {
        struct short_text room;
        const char *key = client_group_key(client, grouping, &room);
        buffer_add(out, key && groupings & GROUPING_BIT(grouping) ? key : "");
        buffer_add(out, "\n");
    }
}

static void add_clients(const struct erg_device *lister, const struct label *labels,
                        const struct exporter_settings *settings, struct index *seen,
                        struct series_list *series)
{
    struct buffer key = {0};
    ARRAY_EACH(const struct erg_client, client, &lister->clients) {
        if (!client_holds(&client->values) || seen->count >= settings->limits.most_named)
            continue;
        write_owners(&key, &client->values, settings->groupings);
        if (!index_find(seen, buffer_text(&key)) &&
            index_add(seen, series->arena, buffer_text(&key), 1))
            series_list_add(series, SERIES_DEVICE_HOLDER,
                            add_owners(series->arena, labels, &client->values, settings->groupings),
                            1);
    }
    series->arena->failed |= key.failed;
    buffer_release(&key);
}

/* Who holds a partition also holds the GPU that it is a part of. */
void holders_add(const struct erg_snapshot *snapshot, const struct erg_device *device,
                 const struct label *labels, const struct exporter_settings *settings,
                 struct series_list *series)
{
    if (!device_is_accelerator(device))
        return;
    struct index seen = {0};
    ARRAY_EACH(const struct erg_device, lister, &snapshot->devices) {
        if (lister == device ||
            (lister->clients.count && totals_encloses(snapshot, device, lister)))
            add_clients(lister, labels, settings, &seen, series);
    }
    index_release(&seen);
}
