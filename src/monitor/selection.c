#include "monitor/selection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"
#include "sources/linux/pci.h"

#define SOURCES_VARIABLE "ERGTOP_SOURCES"
#define DEFAULT_SOURCES "default"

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
    return strcasecmp(word, id) == 0 || text_equal(pci_spell_address(word).text, id) ||
           (uuid && strcasecmp(word, uuid) == 0) ||
           (id_without_domain && strcasecmp(word, id_without_domain) == 0) ||
           values_lists(device, METRIC_NODES, text_base_name(word)) ||
           parse_numbered(word, "", "") == values_number(device, METRIC_INDEX);
}

static bool names_device(const char *word, const struct device_sampler *device)
{
    return selection_word_names(word, &device->facts) ||
           (device->index >= 0 && parse_numbered(word, "", "") == device->index);
}

static bool is_selected(const struct device_sampler *device, const char *devices, bool all)
{
    if (!devices)
        return all || device->rank != RANK_DISPLAY;
    /* A platform name may itself hold a comma. */
    if (text_lists(devices, ',', device->id))
        return true;
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (names_device(word, device))
            return true;
    }
    return false;
}

void selection_apply(struct device_list *list, const char *devices, bool all)
{
    ARRAY_EACH(struct device_sampler, device, &list->devices)
        device->selected = is_selected(device, devices, all);
}

static bool names_any_device(const char *word, const struct device_list *list)
{
    ARRAY_EACH(const struct device_sampler, device, &list->devices) {
        bool is_piece = device->selected && text_lists(device->id, ',', word);
        if (is_piece || names_device(word, device))
            return true;
    }
    return false;
}

static void list_devices(const struct device_list *list, struct buffer *out)
{
    buffer_add(out, list->devices.count ? "; the choices are " : "; none was found");
    ARRAY_EACH(const struct device_sampler, device, &list->devices) {
        buffer_add(out, device == list->devices.items ? "" : ", ");
        if (device->index >= 0)
            buffer_format(out, "%d or ", device->index);
        buffer_add(out, device->id);
    }
}

int selection_check_devices(const struct device_list *list, const char *devices,
                            struct buffer *message)
{
    for (char word[OS_NAME_MAX]; selection_next_word(&devices, word);) {
        if (names_any_device(word, list))
            continue;
        buffer_format(message, "unknown device '%s'", word);
        list_devices(list, message);
        const char *unstarted = device_list_unstarted_source(list);
        if (unstarted)
            buffer_format(message, "; the source '%s' has not answered", unstarted);
        return -EINVAL;
    }
    return 0;
}

static const char *sources_or_default(const char *sources)
{
    if (sources)
        return sources;
    const char *variable = getenv(SOURCES_VARIABLE);
    return variable && *text_skip_blanks(variable) ? variable : DEFAULT_SOURCES;
}

int selection_check_sources(const char *sources, struct buffer *message)
{
    const char *cursor = sources_or_default(sources);
    for (char word[OS_NAME_MAX]; selection_next_word(&cursor, word);) {
        const struct source *const *source = SOURCES;
        while (*source && !text_equal((*source)->name, word))
            source++;
        if (*source || text_equal(word, DEFAULT_SOURCES))
            continue;
        buffer_format(message, "unknown source '%s'%s; the choices are ", word,
                      sources ? "" : " in " SOURCES_VARIABLE);
        for (source = SOURCES; *source; source++)
            buffer_format(message, "%s, ", (*source)->name);
        buffer_add(message, DEFAULT_SOURCES);
        return -EINVAL;
    }
    return 0;
}

static bool is_wanted(const struct source *source, struct os *os, const char *sources)
{
    for (char word[OS_NAME_MAX]; selection_next_word(&sources, word);) {
        if (text_equal(word, source->name))
            return true;
        if (text_equal(word, DEFAULT_SOURCES) && !source->only_on_request &&
            (!source->is_default || source->is_default(os)))
            return true;
    }
    return false;
}

int selection_open_sources(struct device_list *list, struct os *os, const char *sources)
{
    int error = 0;
    for (const struct source *const *source = SOURCES; *source && !error; source++) {
        if (is_wanted(*source, os, sources_or_default(sources)))
            error = device_list_add_source(list, *source, os);
    }
    return error;
}
