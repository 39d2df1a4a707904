#include "formats/write/series.h"

#include <string.h>

const struct label *labels_add(struct arena *arena, const struct label *labels, const char *name,
                               const char *text)
{
    size_t count = 0;
    while (labels && labels[count].name)
        count++;
    const char *copy = arena_copy(arena, text);
    struct label *longer = copy ? arena_alloc(arena, (count + 2) * sizeof *longer) : NULL;
    if (!longer)
        return labels;
    if (count)
        memcpy(longer, labels, count * sizeof *longer);
    longer[count] = (struct label){name, copy};
    return longer;
}

const struct label *labels_copy(struct arena *arena, const struct label *labels)
{
    const struct label *copy = NULL;
    for (; labels && labels->name; labels++)
        copy = labels_add(arena, copy, labels->name, labels->text);
    return copy;
}

/* A fact is a text that stays the same, and that no other label or series gives. */
static bool is_fact(enum metric metric)
{
    const struct metric_info *info = metric_info(metric);
    return info->kind == KIND_INFO && !info->per_name && !info->word_label &&
           metric != METRIC_TIME && metric != METRIC_STATE && metric != METRIC_ID &&
           metric != METRIC_KIND && metric != METRIC_ENERGY_DOMAINS;
}

const struct label *labels_add_facts(struct arena *arena, const struct label *labels,
                                     const struct erg_values *values)
{
    ARRAY_EACH(const struct erg_value, value, &values->list) {
        const char *key = metric_info(value->metric)->key;
        if (value->metric == METRIC_INDEX)
            labels = labels_add(arena, labels, key, TEXT("%.0f", value->number));
        else if (is_fact(value->metric))
            labels = labels_add(arena, labels, key, value->text);
    }
    return labels;
}

static void add(struct series_list *list, enum series_kind kind, enum metric metric,
                const struct label *labels, double number)
{
    struct metric_series series = {kind, metric, labels, number, list->all.count};
    ARENA_APPEND(list->arena, &list->all, &series);
}

void series_list_add(struct series_list *list, enum series_kind kind, const struct label *labels,
                     double number)
{
    add(list, kind, METRIC_COUNT, labels, number);
}

void series_list_add_value(struct series_list *list, enum series_kind kind,
                           const struct label *labels, const struct erg_value *value)
{
    /* These two numbers are labels of other series. */
    if (value->metric == METRIC_INDEX || value->metric == METRIC_IN_TOTAL)
        return;
    const struct metric_info *info = metric_info(value->metric);
    labels = labels_add(list->arena, labels, info->name_label, value->label);
    if (!value->text)
        add(list, kind, value->metric, labels, value->number);
    char *words = info->word_label ? arena_copy(list->arena, value->text) : NULL;
    for (const char *word; words && (word = text_next(&words, ' '));)
        add(list, kind, value->metric, labels_add(list->arena, labels, info->word_label, word), 1);
}
