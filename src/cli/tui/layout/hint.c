/* The line that tells what more could be seen, and how. */
#include <string.h>

#include "cli/tui/layout/layout.h"

static bool is_energy(const struct missing_reading *item)
{
    return !item->title && (item->metric == METRIC_POWER || item->metric == METRIC_ENERGY ||
                            item->metric == METRIC_DOMAIN_POWER);
}

static void list_missing(const missing_readings *missing, const char *energy_name, bool only_energy,
                         struct buffer *list)
{
    ARRAY_EACH(const struct missing_reading, item, missing) {
        const char *name = is_energy(item) ? energy_name : missing_title(item);
        if (item->needs_permission && (is_energy(item) || !only_energy) &&
            !strstr(buffer_text(list), name))
            buffer_format(list, "%s%s", list->length ? ", " : "", name);
    }
}

/* Processes and energy come first, as the end of the list may be left out. */
static void list_all_missing(const struct erg_snapshot *snapshot, struct buffer *list)
{
    list_missing(&snapshot->missing, "energy", false, list);
    for (int round = 0; round < 2; round++) {
        ARRAY_EACH(const struct erg_device, device, &snapshot->devices)
            list_missing(&device->missing,
                         device->kind == DEVICE_KIND_CPU ? "CPU energy" : "energy", round == 0,
                         list);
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
