/* The line that tells what more could be seen, and how. */
#include <string.h>

#include "cli/tui/layout/layout.h"

static const char *name_missing(const struct missing_reading *item, const struct erg_device *device)
{
    bool is_energy =
        !item->title && (item->metric == METRIC_POWER || item->metric == METRIC_ENERGY ||
                         item->metric == METRIC_DOMAIN_POWER);
    if (!is_energy)
        return missing_title(item);
    return device && device->kind == DEVICE_KIND_CPU ? "CPU energy" : "energy";
}

static void list_missing(const missing_readings *missing, const struct erg_device *device,
                         bool wants_energy, struct buffer *list)
{
    ARRAY_EACH(const struct missing_reading, item, missing) {
        const char *name = item->needs_permission ? name_missing(item, device) : NULL;
        if (name && (!wants_energy || strstr(name, "energy")) && !strstr(buffer_text(list), name))
            buffer_format(list, "%s%s", list->length ? ", " : "", name);
    }
}

/* Processes and energy come first, as the end of the list may be left out. */
static void list_all_missing(const struct erg_snapshot *snapshot, struct buffer *list)
{
    list_missing(&snapshot->missing, NULL, false, list);
    for (int round = 0; round < 2; round++) {
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
            list_missing(&device->missing, device, round == 0, list);
    }
}

/* The line is shorter for a small `width`, and NULL if no permission is missing. */
const char *describe_missing(const struct erg_snapshot *snapshot, int width, struct arena *arena)
{
    static const char opening[] = "sudo would add ", closing[] = "; or see 'ergtop doctor'";
    if (!snapshot_has_accelerator(snapshot))
        return width < 80 ? "No GPU. Try 'ergtop --demo'."
                          : "No GPU to show. 'ergtop doctor' says why; "
                            "'ergtop --demo' simulates some.";
    struct buffer list = {0};
    list_all_missing(snapshot, &list);
    int room = width - (int)(sizeof opening + sizeof closing - 2);
    for (char *comma;
         list.length && canvas_measure(list.bytes) > room && (comma = strrchr(list.bytes, ','));)
        *comma = '\0';
    const char *line = NULL;
    if (list.length)
        line = arena_format(arena, "%s%s%s", opening, list.bytes,
                            canvas_measure(list.bytes) > room ? "" : closing);
    buffer_release(&list);
    return line;
}
