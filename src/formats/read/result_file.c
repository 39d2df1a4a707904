#include "formats/read/result_file.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "formats/read/text_input.h"
#include "formats/write/jsonl.h"

enum {
    LARGEST_MIB = 64
};
/* No sum or square of such figures overflows. */
static const double LARGEST_FIGURE = 1e30;

struct parser {
    struct arena *arena;
    const char *bad_key; /* the first whose value is of the wrong kind */
};

static bool is_recording(const char *start)
{
    return strstr(TEXT("%.40s", start), "\"type\"");
}

bool result_file_recognises(const char *path)
{
    struct text_input input;
    const char *start = text_input_open(&input, path) ? text_input_peek(&input) : "";
    bool is_result = *start == '{' && !is_recording(start) && strstr(start, "\"duration_s\"");
    text_input_close(&input);
    return is_result;
}

/* NULL if it is absent, null, or not of that type. */
static const json_t *member(struct parser *parser, const json_t *object, const char *key,
                            json_type type)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return NULL;
    if (json_typeof(value) == type || (type == JSON_TRUE && json_is_false(value)))
        return value;
    if (!parser->bad_key)
        parser->bad_key = key;
    return NULL;
}

static double figure(struct parser *parser, const json_t *object, const char *key)
{
    const json_t *value = member(parser, object, key, JSON_REAL);
    double number = value ? json_real_value(value) : NAN;
    if ((number < 0 || number > LARGEST_FIGURE) && !parser->bad_key)
        parser->bad_key = key;
    return number;
}

static int whole(struct parser *parser, const json_t *object, const char *key)
{
    return (int)fmin(fmax(figure(parser, object, key), 0), INT_MAX / 4096.0);
}

static const char *text(struct parser *parser, const json_t *object, const char *key)
{
    return arena_copy(parser->arena, json_string_value(member(parser, object, key, JSON_STRING)));
}

static bool flag(struct parser *parser, const json_t *object, const char *key)
{
    return json_is_true(member(parser, object, key, JSON_TRUE));
}

static void read_texts(struct parser *parser, const json_t *object, const char *key,
                       text_list *texts)
{
    const json_t *array = member(parser, object, key, JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(array); i++)
        text_list_add(texts, parser->arena, json_string_value(json_array_get(array, i)));
}

/* NULL for an array that is absent or empty. */
static const char *joined(struct parser *parser, const json_t *object, const char *key,
                          const char *between)
{
    const json_t *array = member(parser, object, key, JSON_ARRAY);
    struct buffer words = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));
        buffer_format(&words, "%s%s", i ? between : "", word ? word : "");
    }
    const char *copy = arena_copy(parser->arena, words.bytes);
    parser->arena->failed |= words.failed;
    buffer_release(&words);
    return copy;
}

static struct energy_figures read_figures(struct parser *parser, const json_t *object)
{
    struct energy_figures figures = NO_FIGURES;
    figures.energy_j = figure(parser, object, "energy_j");
    figures.uncertainty_j = figure(parser, object, "uncertainty_j");
    figures.command_energy_j = figure(parser, object, "command_energy_j");
    figures.command_uncertainty_j = figure(parser, object, "command_uncertainty_j");
    return figures;
}

static enum device_kind kind_named(const char *name)
{
    enum device_kind kind = DEVICE_KIND_SYSTEM;
    while (kind != DEVICE_KIND_UNKNOWN && !text_equal(name, device_kind_name(kind)))
        kind--;
    return kind;
}

static bool is_listed(const struct device_result *device, const text_list *names)
{
    return ARRAY_FIND(names, &device->id, order_texts) ||
           (device->host &&
            ARRAY_FIND(names, &(const char *){TEXT("%.200s/%.200s", device->host, device->id)},
                       order_texts));
}

static void read_device(struct parser *parser, const json_t *object, struct result *result)
{
    const char *id = text(parser, object, "id");
    struct device_result device = {.id = id ? id : "",
                                   .host = text(parser, object, "host"),
                                   .name = text(parser, object, "name"),
                                   .uuid = text(parser, object, "uuid"),
                                   .kind = kind_named(text(parser, object, "kind")),
                                   .shared_with = joined(parser, object, "shared_with", " "),
                                   .domains = joined(parser, object, "energy_domains", " "),
                                   .cause = text(parser, object, "unmeasured_cause"),
                                   .unmeasured_s = figure(parser, object, "unmeasured_s"),
                                   .others_cpus = figure(parser, object, "others_cpu_ratio"),
                                   .sensor_period_s = figure(parser, object, "sensor_period_s"),
                                   .figures = read_figures(parser, object)};
    device.in_total = flag(parser, object, "in_total") && !isnan(device.figures.energy_j);
    ARENA_APPEND(parser->arena, &result->devices, &device);
}

static void read_devices(struct parser *parser, const json_t *object, struct result *result)
{
    const json_t *devices = member(parser, object, "devices", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(devices); i++)
        read_device(parser, json_array_get(devices, i), result);
    text_list unmeasured = {0}, used = {0};
    read_texts(parser, object, "unmeasured", &unmeasured);
    read_texts(parser, object, "used", &used);
    ARRAY_EACH(struct device_result, device, &result->devices) {
        device->is_missing = is_listed(device, &unmeasured);
        /* Older results do not say, and their totals are then left as they are. */
        device->is_used =
            json_object_get(object, "used") ? is_listed(device, &used) : device->in_total;
    }
}

static void read_runs(struct parser *parser, const json_t *array, struct result *result)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *object = json_array_get(array, i);
        ARENA_APPEND(parser->arena, &result->runs,
                     &(struct run_result){.is_cut_short = flag(parser, object, "cut_short"),
                                          .duration_s = figure(parser, object, "duration_s"),
                                          .energy_j = figure(parser, object, "energy_j")});
    }
}

/* The row has its whole path for a name. A fit may put a small region's energy below 0. */
static void read_region(struct parser *parser, const json_t *object, struct result *result)
{
    struct region_result *region = arena_alloc(parser->arena, sizeof *region);
    const json_t *energy = member(parser, object, "self_energy_j", JSON_REAL);
    const char *path = joined(parser, object, "path", " / ");
    const char *name = path ? path : text(parser, object, "name");
    if (!region || !name || !energy || fabs(json_real_value(energy)) > LARGEST_FIGURE)
        return;
    bool is_apportioned =
        text_equal(text(parser, object, "self_method"), fit_method_name(FIT_APPORTIONED));
    *region = (struct region_result){.name = name,
                                     .kind = text(parser, object, "kind"),
                                     .self = {json_real_value(energy),
                                              figure(parser, object, "self_uncertainty_j"),
                                              is_apportioned ? FIT_APPORTIONED : FIT_FITTED}};
    ARENA_APPEND(parser->arena, &result->regions.rows, &region);
}

/* What `run` wrote under a launcher is one rank's view, which lacks the others. */
static bool lacks_ranks(struct parser *parser, const json_t *object)
{
    const json_t *missing = member(parser, object, "missing_ranks", JSON_ARRAY);
    return missing ? json_array_size(missing) > 0 : whole(parser, object, "rank_count") > 1;
}

static struct result read_result(struct parser *parser, const json_t *object)
{
    const json_t *repeat = member(parser, object, "repeat", JSON_OBJECT);
    struct result result = {.exit_status = whole(parser, object, "exit_status"),
                            .repetitions = (int)fmax(whole(parser, repeat, "count"), 1),
                            .is_of_run = member(parser, object, "command", JSON_ARRAY),
                            .is_simulated = flag(parser, object, "simulated"),
                            .duration_s = figure(parser, object, "duration_s"),
                            .total = read_figures(parser, object),
                            .regions.by = text(parser, object, "regions_by")};
    read_texts(parser, object, "command", &result.command);
    read_texts(parser, object, "losses", &result.losses);
    read_devices(parser, object, &result);
    const json_t *regions = member(parser, object, "regions", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(regions); i++)
        read_region(parser, json_array_get(regions, i), &result);
    read_runs(parser,
              repeat ? member(parser, repeat, "runs", JSON_ARRAY)
                     : member(parser, object, "ranks", JSON_ARRAY),
              &result);
    if (lacks_ranks(parser, object))
        ARENA_PUSH(parser->arena, &result.missing_ranks);
    if (!(result.duration_s > 0) && !parser->bad_key)
        parser->bad_key = "duration_s";
    return result;
}

static bool refuse(struct stored_results *results, struct short_text fault)
{
    results->fault = fault;
    return false;
}

static bool read_top(const json_t *top, struct stored_results *results)
{
    struct parser parser = {.arena = &results->arena};
    if (figure(&parser, top, "format") > JSONL_FORMAT)
        return refuse(results, short_text("is in a format of a later version of ergtop"));
    if (json_object_get(top, "compared"))
        return refuse(results, short_text("is a comparison, and not the result of a run"));
    const json_t *runs = member(&parser, top, "runs", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(runs) || i == 0; i++) {
        struct result result = read_result(&parser, runs ? json_array_get(runs, i) : top);
        ARENA_APPEND(&results->arena, &results->list, &result);
    }
    if (results->arena.failed)
        return refuse(results, short_text("cannot be read: %s", strerror(ENOMEM)));
    return !parser.bad_key ||
           refuse(results, short_text("is not a sound result: its \"%s\" is missing or wrong",
                                      parser.bad_key));
}

static bool load(struct text_input *input, struct buffer *whole_text,
                 struct stored_results *results)
{
    const char *start = text_input_peek(input);
    if (is_recording(start))
        return refuse(results,
                      short_text("is a recording, which 'compare' cannot take from a pipe"));
    size_t length;
    for (const char *block; (block = text_input_next_block(input, &length));) {
        buffer_add_bytes(whole_text, block, length);
        if (whole_text->failed || whole_text->length > (size_t)LARGEST_MIB << 20)
            return refuse(results,
                          short_text("is too large; a result can have %d MiB", LARGEST_MIB));
    }
    return true;
}

static bool parse(const char *whole_text, size_t length, struct stored_results *results)
{
    const char *start = text_after(whole_text, "\xEF\xBB\xBF");
    start = start ? start : whole_text;
    json_error_t error;
    json_t *top = json_loadb(start, length - (size_t)(start - whole_text),
                             JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (!top)
        return refuse(results,
                      short_text("is not one result in JSON: line %d: %s", error.line, error.text));
    bool is_read = read_top(top, results);
    json_decref(top);
    return is_read;
}

bool result_file_read(const char *path, struct stored_results *results)
{
    struct text_input input;
    struct buffer whole_text = {0};
    bool is_read = text_input_open(&input, path) && load(&input, &whole_text, results);
    if (input.error)
        is_read = refuse(results, short_text("cannot be read: %s", strerror(input.error)));
    text_input_close(&input);
    is_read = is_read && parse(buffer_text(&whole_text), whole_text.length, results);
    buffer_release(&whole_text);
    return is_read;
}
