#include "monitor/selection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "monitor/merged_source.h"
#include "sources/node_sensor.h"
#include "sources/source.h"

#define SOURCES_VARIABLE "ERGTOP_SOURCES"
#define DEFAULT_SOURCES "default"

enum {
    SOURCE_LIMIT = 16
};

bool selection_next_word(const char **cursor, char word[OS_NAME_MAX])
{
    if (!*cursor)
        return false;
    const char *comma = strchr(*cursor, ',');
    const char *start = text_skip_blanks(*cursor);
    text_format(word, OS_NAME_MAX, "%.*s", (int)strcspn(start, ","), start);
    text_trim_end(word);
    *cursor = comma ? comma + 1 : NULL;
    return true;
}

bool selection_word_names(const char *word, const struct erg_values *device)
{
    const char *id = values_text(device, METRIC_ID);
    const char *id_without_domain = text_after(id, "0000:");
    const char *uuid = values_text(device, METRIC_UUID);
    return strcasecmp(word, id) == 0 || (uuid && strcasecmp(word, uuid) == 0) ||
           (id_without_domain && strcasecmp(word, id_without_domain) == 0) ||
           parse_numbered(word, "", "") == values_number(device, METRIC_INDEX);
}

static bool names_device(const char *word, const struct watch *watch)
{
    return selection_word_names(word, &watch->facts) ||
           (watch->index >= 0 && parse_numbered(word, "", "") == watch->index);
}

static bool is_selected(const struct watch *watch, const char *devices, bool all)
{
    if (!devices)
        return all || watch->rank != RANK_DISPLAY;
    /* A platform name may itself hold a comma. */
    if (text_lists(devices, ',', watch_id(watch)))
        return true;
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (names_device(word, watch))
            return true;
    }
    return false;
}

void selection_apply(struct roster *roster, const char *devices, bool all)
{
    ARRAY_EACH(struct roster_entry, entry, &roster->entries)
        entry->watch->selected = is_selected(entry->watch, devices, all);
}

static bool names_any_device(const char *word, const struct roster *roster)
{
    ARRAY_EACH(const struct roster_entry, entry, &roster->entries) {
        bool is_piece = entry->watch->selected && text_lists(watch_id(entry->watch), ',', word);
        if (is_piece || names_device(word, entry->watch))
            return true;
    }
    return false;
}

static void list_devices(const struct roster *roster, struct buffer *out)
{
    buffer_add(out, roster->entries.count ? "; the choices are " : "; none was found");
    ARRAY_EACH(const struct roster_entry, entry, &roster->entries) {
        buffer_add(out, entry == roster->entries.items ? "" : ", ");
        if (entry->watch->index >= 0)
            buffer_format(out, "%d or ", entry->watch->index);
        buffer_add(out, watch_id(entry->watch));
    }
}

int selection_check_devices(const struct roster *roster, const char *devices,
                            struct buffer *complaint)
{
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (!names_any_device(word, roster)) {
            buffer_format(complaint, "unknown device '%s'", word);
            list_devices(roster, complaint);
            if (roster_unstarted_source(roster))
                buffer_format(complaint, "; the source '%s' has not answered",
                              roster_unstarted_source(roster));
            return -EINVAL;
        }
    }
    return 0;
}

static const char *sources_or_default(const char *sources)
{
    const char *variable = getenv(SOURCES_VARIABLE);
    return sources ? sources : variable && *text_skip_blanks(variable) ? variable : DEFAULT_SOURCES;
}

int selection_check_sources(const char *sources, struct buffer *complaint)
{
    const char *cursor = sources_or_default(sources);
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        const struct source *const *source = SOURCES;
        while (*source && !text_equal((*source)->name, word))
            source++;
        if (*source || text_equal(word, DEFAULT_SOURCES))
            continue;
        buffer_format(complaint, "unknown source '%s'%s; the choices are ", word,
                      sources ? "" : " in " SOURCES_VARIABLE);
        for (source = SOURCES; *source; source++)
            buffer_format(complaint, "%s, ", (*source)->name);
        buffer_add(complaint, DEFAULT_SOURCES);
        return -EINVAL;
    }
    return 0;
}

static bool is_wanted(const struct source *source, struct os *os, const char *sources)
{
    for (char word[OS_NAME_MAX]; selection_next_word(&sources, word);) {
        if (text_equal(word, source->name) ||
            (text_equal(word, DEFAULT_SOURCES) && (!source->is_default || source->is_default(os))))
            return true;
    }
    return false;
}

static bool is_meter(const struct source *source)
{
    return source->open_device == meter_open_device;
}

/* Meters come last among the sources, and add to the packages and the system of any before them. */
static int add_source(struct roster *roster, struct instance *const *instances, size_t count)
{
    struct instance *instance = instances[0];
    size_t first_meter = 1;
    while (first_meter < count && !is_meter(instances[first_meter]->source))
        first_meter++;
    if (first_meter == count || (instance->source != &HOST_SOURCE && !is_meter(instance->source)))
        return roster_add_source(roster, instance);

    struct instance *joint = joint_open(instance, instances + first_meter, count - first_meter);
    int error = joint ? roster_add_source(roster, joint) : -ENOMEM;
    instance_release(joint);
    return error;
}

int selection_open_sources(struct roster *roster, struct os *os, const char *sources)
{
    struct instance *instances[SOURCE_LIMIT];
    size_t count = 0;
    int error = 0;
    for (size_t i = 0; i < SOURCE_LIMIT && SOURCES[i] && !error; i++) {
        if (!is_wanted(SOURCES[i], os, sources_or_default(sources)))
            continue;
        instances[count] = instance_open(SOURCES[i], os);
        error = instances[count++] ? 0 : -ENOMEM;
    }
    for (size_t i = 0; i < count && !error; i++)
        error = add_source(roster, instances + i, count - i);
    for (size_t i = 0; i < count; i++)
        instance_release(instances[i]);
    return error;
}
