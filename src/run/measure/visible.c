#include "run/measure/visible.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/parse.h"

static const char *without_prefix(const char *uuid)
{
    const char *rest = text_after(uuid, "GPU-");
    return rest ? rest : uuid;
}

/* A UUID may be cut short, and may be that of a MIG slice. */
static const struct erg_device *find_named(const struct erg_snapshot *snapshot,
                                           const struct visible_gpus *among, const char *word)
{
    int index = parse_numbered(word, "", "");
    if (index >= 0)
        return (size_t)index < among->count ? among->items[index] : NULL;
    word = without_prefix(word);
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        const char *uuid = values_text(&device->values, METRIC_UUID);
        if (uuid && *word && strncasecmp(without_prefix(uuid), word, strlen(word)) == 0)
            return device;
    }
    return NULL;
}

/* As in the runtimes, the list ends at the first word that names nothing. */
static void narrow(const struct erg_snapshot *snapshot, const char *list, struct visible_gpus *gpus)
{
    char *copy = list ? strdup(list) : NULL;
    if (!copy)
        return;
    struct visible_gpus named = {.is_narrowed = true};
    char *cursor = copy;
    for (char *word; named.count < VISIBLE_LIMIT && (word = text_next(&cursor, ','));) {
        text_trim_end(word);
        named.items[named.count] = find_named(snapshot, gpus, text_skip_blanks(word));
        if (!named.items[named.count])
            break;
        named.count++;
    }
    free(copy);
    *gpus = named;
}

/* `names` are joined by "|". */
static const char *first_set_variable(char *names)
{
    for (char *name; (name = text_next(&names, '|'));) {
        if (getenv(name))
            return getenv(name);
    }
    return NULL;
}

struct visible_gpus visible_find(const struct erg_snapshot *snapshot, const char *variables)
{
    struct visible_gpus gpus = {0};
    ARRAY_EACH(const struct erg_device, device, &snapshot->devices) {
        if (text_equal(device->visibility_variables, variables) &&
            !(device->traits & TRAIT_UNNUMBERED) && gpus.count < VISIBLE_LIMIT)
            gpus.items[gpus.count++] = device;
    }
    struct short_text words = short_text("%s", variables);
    for (char *cursor = words.text, *word; (word = text_next(&cursor, ' '));)
        narrow(snapshot, first_set_variable(word), &gpus);
    return gpus;
}
