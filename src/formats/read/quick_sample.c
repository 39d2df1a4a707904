/*
 * A sample as we write it, read straight into a snapshot. With jansson alone, reading reaches only
 * about 40 MB/s. Whatever else a line holds is left to jansson: this only gives up, and never
 * decides that something is damage.
 */
#include <math.h>
#include <string.h>

#include "base/os/os.h"
#include "formats/read/sample.h"
#include "formats/write/jsonl.h"

enum {
    MOST_NAMES = 64,
    MOST_WORDS = 16,
    MOST_EXACT_DIGITS = 15
};

struct scanner {
    struct reader *reader;
    const struct index *metrics;
    struct erg_snapshot *snapshot;
    const char *at;
    size_t client_count;
    bool has_format;
    bool is_sample;
};

/* Takes the value of a key that is no metric's. */
typedef bool other_key_fn(struct scanner *scanner, const char *key, void *owner);

static bool take(struct scanner *scanner, char sign)
{
    while (*scanner->at == ' ')
        scanner->at++;
    bool is_there = *scanner->at == sign;
    scanner->at += is_there;
    return is_there;
}

static bool take_word(struct scanner *scanner, const char *word)
{
    const char *rest = text_after(scanner->at, word);
    scanner->at = rest ? rest : scanner->at;
    return rest;
}

static size_t plain_length(const char *text)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    return (size_t)(end - text);
}

/* With its colon. */
static bool take_key(struct scanner *scanner, char key[OS_NAME_MAX])
{
    size_t length = take(scanner, '"') ? plain_length(scanner->at) : OS_NAME_MAX;
    if (length >= OS_NAME_MAX || scanner->at[length] != '"')
        return false;
    memcpy(key, scanner->at, length);
    key[length] = '\0';
    scanner->at += length + 1;
    bool has_colon = take(scanner, ':');
    scanner->at = text_skip_blanks(scanner->at);
    return has_colon;
}

/* The text is the snapshot's. */
static const char *take_text(struct scanner *scanner)
{
    if (!take(scanner, '"'))
        return NULL;
    const char *start = scanner->at, *end = start + plain_length(start);
    if (*end == '"') {
        char *text = arena_alloc(&scanner->snapshot->arena, (size_t)(end - start) + 1);
        scanner->at = end + 1;
        return text ? memcpy(text, start, (size_t)(end - start)) : NULL;
    }
    while (*(end += strcspn(end, "\"\\")) == '\\' && end[1])
        end += 2;
    if (*end != '"')
        return NULL;
    scanner->at = end + 1;
    const json_t *string = reader_parse_json(scanner->reader, start - 1, (size_t)(end - start) + 2);
    return arena_copy(&scanner->snapshot->arena, json_string_value(string));
}

static const char *take_list(struct scanner *scanner)
{
    const char *list = take(scanner, '[') ? "" : NULL;
    if (!list || take(scanner, ']'))
        return list;
    for (int count = 0; list && count < MOST_WORDS; count++) {
        const char *word = take_text(scanner);
        if (!word || strlen(word) > OS_NAME_MAX)
            return NULL;
        list = *list ? arena_format(&scanner->snapshot->arena, "%s %s", list, word) : word;
        if (!take(scanner, ','))
            return take(scanner, ']') ? list : NULL;
    }
    return NULL;
}

/* With so few digits, both sides of the division are exact, so it rounds as strtod() does. */
static double take_number(struct scanner *scanner)
{
    bool is_negative = take(scanner, '-');
    const char *start = scanner->at, *point = NULL, *at = start;
    double digits = 0, scale = 1;
    for (; (*at >= '0' && *at <= '9') || (*at == '.' && !point); at++) {
        scale *= point ? 10 : 1;
        point = *at == '.' ? at : point;
        digits = *at == '.' ? digits : digits * 10 + (*at - '0');
    }
    const char *whole_end = point ? point : at;
    bool is_json = whole_end > start && (*start != '0' || whole_end == start + 1) &&
                   (!point || at > point + 1);
    scanner->at = at;
    if (!is_json || at - start - (point != NULL) > MOST_EXACT_DIGITS)
        return NAN;
    return (is_negative ? -digits : digits) / scale;
}

static double take_flag(struct scanner *scanner)
{
    if (take_word(scanner, "true"))
        return 1;
    return take_word(scanner, "false") ? 0 : NAN;
}

static bool take_value(struct scanner *scanner, struct erg_values *values, enum metric metric,
                       const char *label)
{
    struct erg_value value = {metric, label, NULL, NAN};
    enum unit unit = metric_info(metric)->unit;
    if (unit == UNIT_TEXT || unit == UNIT_LIST)
        value.text = unit == UNIT_TEXT ? take_text(scanner) : take_list(scanner);
    else if (unit == UNIT_FLAG)
        value.number = take_flag(scanner);
    else
        value.number = take_number(scanner);
    if (!value.text && !metric_is_plausible(metric, value.number))
        return false;
    values_add_new(values, value);
    return true;
}

static bool take_named_values(struct scanner *scanner, struct erg_values *values,
                              enum metric metric)
{
    bool is_fine = take(scanner, '{');
    if (is_fine && take(scanner, '}'))
        return true;
    for (int count = 0; is_fine && count < MOST_NAMES; count++) {
        char label[OS_NAME_MAX];
        is_fine = take_key(scanner, label) && !(count && values_find(values, metric, label)) &&
                  take_value(scanner, values, metric, label);
        if (is_fine && !take(scanner, ','))
            return take(scanner, '}');
    }
    return false;
}

static bool is_new(const struct erg_values *values, enum metric metric)
{
    return !values->list.count || values->list.items[values->list.count - 1].metric < metric ||
           !values_has(values, metric);
}

static bool take_object(struct scanner *scanner, struct erg_values *values, enum scope scope,
                        other_key_fn *take_other, void *owner)
{
    for (bool is_fine = take(scanner, '{'); is_fine;) {
        char key[OS_NAME_MAX];
        if (!take_key(scanner, key))
            return false;
        const enum metric *metric = index_find(scanner->metrics, key);
        if (!metric)
            is_fine = take_other && take_other(scanner, key, owner);
        else
            is_fine = metric_info(*metric)->scopes & scope && is_new(values, *metric) &&
                      (metric_info(*metric)->per_name ? take_named_values(scanner, values, *metric)
                                                      : take_value(scanner, values, *metric, NULL));
        if (is_fine && !take(scanner, ','))
            return take(scanner, '}');
    }
    return false;
}

static bool take_array(struct scanner *scanner, bool (*take_element)(struct scanner *, void *),
                       void *owner)
{
    bool is_fine = take(scanner, '[');
    if (is_fine && take(scanner, ']'))
        return true;
    while (is_fine && (is_fine = take_element(scanner, owner)) && take(scanner, ','))
        continue;
    return is_fine && take(scanner, ']');
}

static bool take_client(struct scanner *scanner, void *device)
{
    struct erg_client *client =
        scanner->client_count++ < READER_MOST_CLIENTS ? device_add_client(device) : NULL;
    return client && take_object(scanner, &client->values, SCOPE_CLIENT, NULL, NULL);
}

static bool take_correction(struct scanner *scanner, void *device)
{
    struct erg_client *correction =
        scanner->client_count++ < READER_MOST_CLIENTS ? device_add_correction(device) : NULL;
    return correction && take_object(scanner, &correction->values, SCOPE_CLIENT, NULL, NULL);
}

static bool take_point(struct scanner *scanner, void *device)
{
    double time_s = take(scanner, '[') ? take_number(scanner) : NAN;
    double joules = take(scanner, ',') ? take_number(scanner) : NAN;
    return take(scanner, ']') && time_s > 0 && time_s < LATEST_MONOTONIC_S &&
           metric_is_plausible(METRIC_ENERGY, joules) &&
           ((struct erg_device *)device)->points.count < 1 << 16 &&
           device_add_point(device, (struct energy_point){ns_of_written(time_s), joules, false});
}

static bool take_device_key(struct scanner *scanner, const char *key, void *owner)
{
    struct erg_device *device = owner;
    if (text_equal(key, "clients"))
        return !device->clients.count && take_array(scanner, take_client, device);
    if (text_equal(key, "corrections"))
        return !device->corrections.count && take_array(scanner, take_correction, device);
    return text_equal(key, "energy_steps") && !device->points.count &&
           take_array(scanner, take_point, device);
}

static bool take_device(struct scanner *scanner, void *owner)
{
    struct erg_snapshot *snapshot = owner;
    struct erg_device *device =
        snapshot->devices.count < READER_MOST_DEVICES ? snapshot_add_device(snapshot) : NULL;
    if (device)
        values_reserve(&device->values, SAMPLE_USUAL_DEVICE_VALUES);
    return device && take_object(scanner, &device->values, SCOPE_DEVICE, take_device_key, device) &&
           values_has(&device->values, METRIC_ID);
}

static bool take_sample_key(struct scanner *scanner, const char *key, void *owner)
{
    if (text_equal(key, "format"))
        return scanner->has_format = take_number(scanner) == JSONL_FORMAT;
    if (text_equal(key, "type"))
        return scanner->is_sample = take_word(scanner, "\"sample\"");
    return text_equal(key, "devices") && !scanner->snapshot->devices.count &&
           take_array(scanner, take_device, owner);
}

struct erg_snapshot *sample_from_text(struct reader *reader, struct sample_keys *keys,
                                      const char *text, size_t length)
{
    struct erg_snapshot *snapshot =
        length <= SAMPLE_LONGEST_QUICK_BYTES && sample_keys_prepare(keys) ? snapshot_new() : NULL;
    struct scanner scanner = {reader, &keys->metrics, snapshot, .at = text};
    if (snapshot &&
        take_object(&scanner, &snapshot->values, SCOPE_SAMPLE, take_sample_key, snapshot) &&
        scanner.at == text + length && scanner.has_format && scanner.is_sample &&
        !snapshot->arena.failed)
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}
