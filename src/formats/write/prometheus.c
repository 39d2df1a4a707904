#include "formats/write/prometheus.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

struct wording {
    const char *key_part;
    const char *word;
};

/* The ends of keys, in Prometheus's words. It keeps `_count` for histograms. */
static const struct wording SUFFIXES[] = {
    {"_per_s", "_per_second"}, {"_s", "_seconds"}, {"_hz", "_hertz"}, {"_w", "_watts"},
    {"_j", "_joules"},         {"_c", "_celsius"}, {"_v", "_volts"},  {"_count", "s"},
};

static bool ends_in(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && text_equal(text + length - end_length, end);
}

static void add_escaped(struct buffer *out, const char *text, size_t length, bool is_quoted)
{
    for (const char *end = text + length; text < end;) {
        uint32_t character;
        size_t size = text_decode(text, &character);
        if (character == '\\' || (character == '"' && is_quoted))
            buffer_format(out, "\\%c", *text);
        else if (character == '\n')
            buffer_add(out, "\\n");
        else if (character == REPLACEMENT_CHARACTER || text_is_control(character))
            buffer_add(out, "\xef\xbf\xbd");
        else
            buffer_add_bytes(out, text, size);
        text += size;
    }
}

static void add_label_part(struct buffer *labels, const char *name, const char *text, size_t length)
{
    buffer_add(labels, labels->length ? "," : "");
    buffer_add(labels, name);
    buffer_add(labels, "=\"");
    add_escaped(labels, text, length, true);
    buffer_add(labels, "\"");
}

void prometheus_add_label(struct buffer *labels, const char *name, const char *text)
{
    if (text)
        add_label_part(labels, name, text, strlen(text));
}

static bool is_words(const struct metric_info *info)
{
    return info->unit == UNIT_TEXT || info->unit == UNIT_LIST;
}

/* A method changes while the device stays the same, so it has a series of its own. */
static bool is_method(const struct metric_info *info)
{
    return info->unit == UNIT_TEXT && ends_in(info->key, "_method");
}

static bool is_fact(enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    return info->kind == KIND_INFO && is_words(info) && !info->per_name && !is_method(info) &&
           metric != METRIC_TIME && metric != METRIC_STATE && metric != METRIC_ID &&
           metric != METRIC_KIND && metric != METRIC_ENERGY_DOMAINS;
}

void prometheus_add_facts(struct buffer *labels, const struct erg_values *values)
{
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        const char *key = metric_info(value->metric)->key;
        if (value->metric == METRIC_INDEX)
            prometheus_add_label(labels, key, TEXT("%.0f", value->number));
        else if (is_fact(value->metric))
            prometheus_add_label(labels, key, value->text);
    }
}

const char *prometheus_keep_labels(struct arena *arena, struct buffer *labels)
{
    const char *kept = arena_copy(arena, buffer_text(labels));
    arena->failed |= labels->failed;
    buffer_release(labels);
    return kept ? kept : "";
}

bool prometheus_adds_up(enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    return !info->per_name && (info->unit == UNIT_WATTS || info->unit == UNIT_JOULES);
}

void prometheus_begin_family(struct buffer *out, const char *name, const char *help)
{
    buffer_format(out, "# HELP %s ", name);
    add_escaped(out, help, strlen(help), false);
    buffer_format(out, "\n# TYPE %s %s\n", name, ends_in(name, "_total") ? "counter" : "gauge");
}

void prometheus_add_series(struct buffer *out, const char *name, const char *labels, double number,
                           int decimals)
{
    buffer_add(out, name);
    buffer_add(out, *labels ? "{" : "");
    buffer_add(out, labels);
    buffer_add(out, *labels ? "} " : " ");
    buffer_add_number(out, number, decimals);
    buffer_add(out, "\n");
}

/* One metric of a table, while it is written. */
struct family {
    const struct prometheus_table *table;
    enum metric metric;
    struct short_text name; /* empty until the first series */
    struct buffer *out;
    struct buffer *labels;
};

static struct short_text name_of(const char *prefix, const struct metric_info *info)
{
    const char *kind = info->kind == KIND_TOTAL ? "_total" : is_method(info) ? "_info" : "";
    for (const struct wording *end = SUFFIXES; end < SUFFIXES + COUNT_OF(SUFFIXES); end++) {
        if (ends_in(info->key, end->key_part))
            return short_text("%s%.*s%s%s", prefix,
                              (int)(strlen(info->key) - strlen(end->key_part)), info->key,
                              end->word, kind);
    }
    return short_text("%s%s%s", prefix, info->key, kind);
}

static void begin(struct family *family)
{
    const struct metric_info *info = metric_info(family->metric);
    struct buffer help = {0};
    buffer_format(&help, "%c%s (`%s`). %s", toupper(*info->title), info->title + 1, info->key,
                  family->table->note ? family->table->note : info->help);
    family->name = name_of(family->table->prefix, info);
    prometheus_begin_family(family->out, family->name.text, buffer_text(&help));
    family->out->failed |= help.failed;
    buffer_release(&help);
}

static void start_labels(struct family *family, const struct prometheus_row *row,
                         const struct erg_value *value)
{
    const struct metric_info *info = metric_info(family->metric);
    const char *labels = row->labels;
    if (row->energy_labels && prometheus_adds_up(family->metric))
        labels = row->energy_labels;
    else if (row->counter_labels && info->kind == KIND_TOTAL)
        labels = row->counter_labels;
    buffer_clear(family->labels);
    buffer_add(family->labels, labels);
    if (value->label)
        prometheus_add_label(family->labels, info->name_label, value->label);
}

static void add_series(struct family *family, double number)
{
    if (!*family->name.text)
        begin(family);
    prometheus_add_series(family->out, family->name.text, buffer_text(family->labels), number,
                          metric_unit(family->metric)->decimals);
    family->out->failed |= family->labels->failed;
}

/* Each word is a series with the value 1. */
static void add_words(struct family *family, const struct prometheus_row *row,
                      const struct erg_value *value)
{
    const char *label = metric_info(family->metric)->word_label;
    for (const char *word = value->text; *word;) {
        size_t length = strcspn(word, " ");
        start_labels(family, row, value);
        add_label_part(family->labels, label, word, length);
        add_series(family, 1);
        word += length + (word[length] == ' ');
    }
}

static void add_row(struct family *family, const struct prometheus_row *row)
{
    bool is_counter = metric_info(family->metric)->kind == KIND_TOTAL;
    const struct erg_values *values = is_counter ? row->counters : row->gauges;
    struct value_range range = values ? values_of(values, family->metric) : (struct value_range){0};
    ARRAY_EACH(const struct erg_value, value, &range) {
        if (value->text) {
            add_words(family, row, value);
        } else {
            start_labels(family, row, value);
            add_series(family, value->number);
        }
    }
}

static bool has_family(enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    if (is_words(info))
        return is_method(info) || (info->unit == UNIT_LIST && info->kind == KIND_GAUGE);
    /* These two are labels. */
    return metric != METRIC_INDEX && metric != METRIC_IN_TOTAL;
}

void prometheus_add_table(struct buffer *out, const struct prometheus_table *table)
{
    struct buffer labels = {0};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!has_family(metric))
            continue;
        struct family family = {.table = table, .metric = metric, .out = out, .labels = &labels};
        ARRAY_EACH(const struct prometheus_row, row, &table->rows)
            add_row(&family, row);
    }
    buffer_release(&labels);
}
