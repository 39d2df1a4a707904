/* intel_gpu_top's JSON: one member a line, as scripts count braces line by line. */
#include <math.h>

#include "cli/compat/compat.h"
#include "cli/compat/intel_figures.h"
#include "formats/write/json.h"

struct writer {
    struct buffer *out;
    int depth;
    bool is_1_27;
};

static void begin_member(struct writer *writer, const char *key)
{
    struct buffer *out = writer->out;
    bool is_first = out->length && out->bytes[out->length - 1] == '{';
    buffer_format(out, "%s\n%.*s\"%s\": ", is_first ? "" : ",", writer->depth, "\t\t\t\t\t\t", key);
}

static void open_object(struct writer *writer, const char *key)
{
    begin_member(writer, key);
    buffer_add(writer->out, "{");
    writer->depth++;
}

static void close_object(struct writer *writer)
{
    buffer_format(writer->out, "\n%.*s}", --writer->depth, "\t\t\t\t\t\t");
}

static void add_number(struct writer *writer, const char *key, double number)
{
    /* Callers of that version take a default for a missing member, and fail on a null. */
    if (writer->is_1_27 && !isfinite(number))
        return;
    begin_member(writer, key);
    buffer_format(writer->out, isfinite(number) ? "%f" : "null", number);
}

static void add_escaped(struct buffer *out, uint32_t character)
{
    if (character > 0xFFFF)
        buffer_format(out, "\\u%04x\\u%04x", 0xD800 + ((character - 0x10000) >> 10),
                      0xDC00 + (character & 0x3FF));
    else
        buffer_format(out, "\\u%04x", character);
}

/* A brace in a name would be counted too, and Frigate reads only ASCII. */
static void add_text(struct writer *writer, const char *key, const char *text)
{
    struct buffer quoted = {0};
    json_text(&quoted, text);
    begin_member(writer, key);
    for (const char *rest = buffer_text(&quoted); *rest;) {
        uint32_t character;
        rest += text_decode(rest, &character);
        if (character > '~' || character == '{' || character == '}')
            add_escaped(writer->out, character);
        else
            buffer_format(writer->out, "%c", (char)character);
    }
    buffer_release(&quoted);
}

static void add_if_true(struct writer *writer, const char *key, bool flag)
{
    if (!flag)
        return;
    begin_member(writer, key);
    buffer_add(writer->out, "true");
}

static void open_named(struct writer *writer, const char *title)
{
    const char *instance = writer->is_1_27 ? text_after(title, "Compute") : NULL;
    open_object(writer, instance ? TEXT("[unknown]%s", instance) : title);
}

static void add_figure(struct writer *writer, const struct intel_figure *figure)
{
    const struct intel_group *group = figure->group;
    open_named(writer, figure->key);
    for (size_t i = 0; group->members[i].key; i++)
        add_number(writer, group->members[i].key, figure->numbers[i]);
    add_text(writer, "unit", group->unit);
    close_object(writer);
}

static void add_pool(struct writer *writer, const struct erg_values *process, const char *pool,
                     const char *key)
{
    if (!values_find(process, METRIC_MEMORY_RESIDENT, pool))
        return;
    open_object(writer, key);
    for (const struct tool_key *size = INTEL_MEMORY; size->key; size++) {
        double bytes = tool_key_get(size, process, pool);
        if (!isnan(bytes))
            add_text(writer, size->key, TEXT("%.0f", bytes));
    }
    close_object(writer);
}

/* As in the original, a load is summed over a class's engines. */
static void add_classes(struct writer *writer, const struct erg_values *gpu,
                        const struct erg_values *process)
{
    open_object(writer, "engine-classes");
    for (size_t i = 0; i < INTEL_ENGINE_COUNT; i++) {
        const struct intel_engine *engine = &INTEL_ENGINES[i];
        double ratio = intel_class_ratio(process, METRIC_ENGINE_BUSY, engine);
        if (isnan(ratio))
            continue;
        open_named(writer, engine->title);
        add_text(writer, "busy",
                 TEXT("%f", 100 * ratio * fmax(intel_instance_count(gpu, engine), 1)));
        add_text(writer, "unit", "%");
        close_object(writer);
    }
    close_object(writer);
}

/* As in the original, every leaf is a string. */
static void add_process(struct writer *writer, const struct erg_device *gpu,
                        const struct erg_values *process)
{
    double pid = values_number(process, METRIC_PID);
    open_object(writer, TEXT("%.0f", 0x1p32 - pid));
    add_text(writer, "name", compat_text(process, METRIC_NAME));
    add_text(writer, "pid", TEXT("%.0f", pid));
    if (!writer->is_1_27) {
        open_object(writer, "memory");
        add_pool(writer, process, "system", "system");
        add_pool(writer, process, "vram", "local");
        close_object(writer);
    }
    if (values_has(process, METRIC_ENGINE_BUSY))
        add_classes(writer, &gpu->values, process);
    close_object(writer);
}

static void add_processes(struct writer *writer, const struct erg_device *gpu)
{
    struct arena arena = {0};
    client_groups processes = compat_list_processes(gpu, &arena, true);
    ARRAY_EACH(const struct client_group, process, &processes)
        add_process(writer, gpu, &process->sums);
    arena_release(&arena);
}

void intel_add_json(struct buffer *out, const struct intel_figures *figures)
{
    struct writer writer = {out, 1, figures->style == INTEL_1_27};
    const struct intel_figure *figure = figures->items, *end = figure + figures->count;
    buffer_add(out, "{");
    open_object(&writer, "period");
    add_number(&writer, "duration", 1000 * seconds_if_known(figures->snapshot->interval_ns));
    add_text(&writer, "unit", "ms");
    close_object(&writer);
    for (; figure < end && figure->group != &INTEL_ENGINE; figure++)
        add_figure(&writer, figure);
    open_object(&writer, "engines");
    for (; figure < end; figure++)
        add_figure(&writer, figure);
    close_object(&writer);
    open_object(&writer, "clients");
    if (figures->gpu)
        add_processes(&writer, figures->gpu);
    close_object(&writer);
    add_if_true(&writer, "discrete", intel_is_beside_package(figures));
    add_if_true(&writer, "simulated", figures->snapshot->is_simulated);
    close_object(&writer);
}
