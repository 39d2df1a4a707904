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

static bool names_device(const char *word, const struct device_sampler *device_sampler)
{
    return selection_word_names(word, &device_sampler->facts) ||
           (device_sampler->index >= 0 && parse_numbered(word, "", "") == device_sampler->index);
}

static bool is_selected(const struct device_sampler *device_sampler, const char *devices, bool all)
{
    if (!devices)
        return all || device_sampler->rank != RANK_DISPLAY;
    /* A platform name may itself hold a comma. */
    if (text_lists(devices, ',', device_sampler_id(device_sampler)))
        return true;
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (names_device(word, device_sampler))
            return true;
    }
    return false;
}

void selection_apply(struct device_list *device_list, const char *devices, bool all)
{
    ARRAY_EACH(struct listed_source, entry, &device_list->entries)
        entry->device_sampler->selected = is_selected(entry->device_sampler, devices, all);
}

static bool names_any_device(const char *word, const struct device_list *device_list)
{
    ARRAY_EACH(const struct listed_source, entry, &device_list->entries) {
        bool is_piece = entry->device_sampler->selected &&
                        text_lists(device_sampler_id(entry->device_sampler), ',', word);
        if (is_piece || names_device(word, entry->device_sampler))
            return true;
    }
    return false;
}

static void list_devices(const struct device_list *device_list, struct buffer *out)
{
    buffer_add(out, device_list->entries.count ? "; the choices are " : "; none was found");
    ARRAY_EACH(const struct listed_source, entry, &device_list->entries) {
        buffer_add(out, entry == device_list->entries.items ? "" : ", ");
        if (entry->device_sampler->index >= 0)
            buffer_format(out, "%d or ", entry->device_sampler->index);
        buffer_add(out, device_sampler_id(entry->device_sampler));
    }
}

int selection_check_devices(const struct device_list *device_list, const char *devices,
                            struct buffer *complaint)
{
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (!names_any_device(word, device_list)) {
            buffer_format(complaint, "unknown device '%s'", word);
            list_devices(device_list, complaint);
            if (device_list_unstarted_source(device_list))
                buffer_format(complaint, "; the source '%s' has not answered",
                              device_list_unstarted_source(device_list));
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

static bool is_node_sensor(const struct source *source)
{
    return source->open_device == node_sensor_open_device;
}

/* Meters come last among the sources, and add to the packages and the system of any before them. */
static int add_source(struct device_list *device_list, struct open_source *const *instances,
                      size_t count)
{
    struct open_source *open_source = instances[0];
    size_t first_node_sensor = 1;
    while (first_node_sensor < count && !is_node_sensor(instances[first_node_sensor]->source))
        first_node_sensor++;
    if (first_node_sensor == count ||
        (open_source->source != &HOST_SOURCE && !is_node_sensor(open_source->source)))
        return device_list_add_source(device_list, open_source);

    struct open_source *merged =
        merged_source_open(open_source, instances + first_node_sensor, count - first_node_sensor);
    int error = merged ? device_list_add_source(device_list, merged) : -ENOMEM;
    open_source_release(merged);
    return error;
}

int selection_open_sources(struct device_list *device_list, struct os *os, const char *sources)
{
    struct open_source *instances[SOURCE_LIMIT];
    size_t count = 0;
    int error = 0;
    for (size_t i = 0; i < SOURCE_LIMIT && SOURCES[i] && !error; i++) {
        if (!is_wanted(SOURCES[i], os, sources_or_default(sources)))
            continue;
        instances[count] = open_source_new(SOURCES[i], os);
        error = instances[count++] ? 0 : -ENOMEM;
    }
    for (size_t i = 0; i < count && !error; i++)
        error = add_source(device_list, instances + i, count - i);
    for (size_t i = 0; i < count; i++)
        open_source_release(instances[i]);
    return error;
}
