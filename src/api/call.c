#include <math.h>

#include "analysis/region_calls.h"
#include "ergtop.h"
#include "formats/write/json.h"
#include "formats/write/regions_work.h"

enum {
    DECIMALS = 9,
    FIGURE_COUNT = 6
};

struct figure {
    const char *key;
    double number;
};

struct figures {
    struct figure items[FIGURE_COUNT];
};

/* Over its share of the time, so that calls at once each have the devices' power. */
static struct figures figures_of(const erg_call *call)
{
    double time_s = seconds_of(call->time_ns);
    return (struct figures){{{"start_s", call->start_s},
                             {"time_s", time_s},
                             {"energy_j", call->energy_j},
                             {"uncertainty_j", call->uncertainty_j},
                             {"mean_power_w", call->energy_j * call->concurrency / time_s},
                             {"concurrency", call->concurrency}}};
}

static double labelled_number(const erg_call *call, const char *key, const char *label)
{
    const struct call_part *part = ARRAY_FIND(&call->parts, &label, order_texts);
    const struct work_amount *work = ARRAY_FIND(&call->work, &label, order_texts);
    double amount = work && work->amount > 0 ? work->amount : NAN;
    const struct figure known[] = {{"energy_by_device_j", part ? part->energy_j : NAN},
                                   {"work", work ? work->amount : NAN},
                                   {"energy_per_work_j", call->energy_j / amount},
                                   {"uncertainty_per_work_j", call->uncertainty_j / amount}};
    const struct figure *found = TABLE_FIND(known, &key, order_texts);
    return found ? found->number : NAN;
}

double erg_call_number(const erg_call *call, const char *key, const char *label)
{
    if (!call || !key)
        return NAN;
    if (label)
        return labelled_number(call, key, label);
    struct figures figures = figures_of(call);
    const struct figure *found = TABLE_FIND(figures.items, &key, order_texts);
    return found ? found->number : NAN;
}

const char *erg_call_text(const erg_call *call, const char *key)
{
    if (call && text_equal(key, "name"))
        return call->name;
    if (call && text_equal(key, "label"))
        return call->label;
    return call && text_equal(key, "method") ? fit_method_name(call->method) : NULL;
}

static void add_call(struct buffer *out, const erg_call *call)
{
    buffer_add(out, "{");
    json_text_member(out, "name", call->name);
    json_text_member(out, "label", call->label);
    struct figures figures = figures_of(call);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        json_number_member(out, figures.items[i].key, figures.items[i].number, DECIMALS);
    json_text_member(out, "method", fit_method_name(call->method));
    json_begin_object_member(out, "energy_by_device_j");
    ARRAY_EACH(const struct call_part, part, &call->parts)
        json_number_member(out, part->id, part->energy_j, DECIMALS);
    buffer_add(out, "}");
    work_add_json(out, &call->work, call->energy_j, call->uncertainty_j);
    buffer_add(out, "}");
}

size_t erg_call_json(const erg_call *call, char *out, size_t size)
{
    struct buffer text = {0};
    if (call)
        add_call(&text, call);
    size_t length = text.failed ? 0 : text.length;
    if (size)
        text_copy(out, size, length ? buffer_text(&text) : "");
    buffer_release(&text);
    return length;
}
