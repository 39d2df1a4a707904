#include "sim/apple/scenario.h"

#include <errno.h>
#include <string.h>

#include "base/duration.h"
#include "base/parse.h"
#include "sources/apple/scenario.h"

struct loader {
    struct sim_apple *apple;
    char *cursor; /* in the line */
    bool is_damaged;
    bool has_ended;
    double interval_s;
    struct sim_entry *service;
};

static char *next_field(struct loader *loader)
{
    static char none[1];
    char *field = text_next(&loader->cursor, '|');
    if (!field)
        return none;
    text_trim_end(field);
    return field + (text_skip_blanks(field) - field);
}

static double next_number(struct loader *loader)
{
    const char *field = next_field(loader);
    int64_t number = 0;
    /* The mark of an invalid count is the one number that has no positive twin. */
    if (text_equal(field, "-9223372036854775808"))
        return -0x1p63;
    loader->is_damaged |= !parse_i64(field, &number);
    return (double)number;
}

static double next_rate(struct loader *loader)
{
    loader->is_damaged |= !(loader->interval_s > 0);
    return next_number(loader) / fmax(loader->interval_s, 1e-9);
}

/* The digits make room for their own bytes. */
static struct sim_value decode_bytes(struct loader *loader, char *digits)
{
    size_t length = strlen(digits) / 2;
    loader->is_damaged |= strlen(digits) != 2 * length;
    for (size_t i = 0; i < length; i++) {
        uint64_t byte = 0;
        loader->is_damaged |= !parse_hex((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, &byte);
        digits[i] = (char)byte;
    }
    return (struct sim_value){.type = SIM_BYTES, .bytes = digits, .length = length};
}

static bool unwrap(char *field, char opening, char closing)
{
    size_t length = strlen(field);
    bool is_wrapped = length >= 2 && *field == opening && field[length - 1] == closing;
    if (is_wrapped)
        field[length - 1] = '\0';
    return is_wrapped;
}

static struct sim_value next_value(struct loader *loader)
{
    char *field = next_field(loader);
    if (unwrap(field, '"', '"'))
        return sim_text(field + 1);
    if (unwrap(field, '<', '>'))
        return decode_bytes(loader, field + 1);
    if (text_lists("Yes No", ' ', field))
        return (struct sim_value){.type = SIM_FLAG, .number.start = *field == 'Y'};
    loader->cursor = field;
    return sim_constant(next_number(loader));
}

static void load_channel(struct loader *loader, bool has_states)
{
    const char *group = next_field(loader), *subgroup = next_field(loader);
    const char *name = next_field(loader), *unit = next_field(loader);
    struct sim_channel *channel = sim_apple_add_channel(loader->apple, group, subgroup, name, unit);
    while (has_states && *loader->cursor) {
        const char *state = next_field(loader);
        sim_apple_add_state(loader->apple, channel, state, next_rate(loader));
    }
    if (has_states || !channel)
        return;
    channel->count.start = next_number(loader);
    channel->count.per_s = next_rate(loader);
}

static void load_client(struct loader *loader)
{
    uint64_t id = (uint64_t)fmax(next_number(loader), 0);
    struct sim_entry *client = sim_apple_add_client(loader->apple, id, next_field(loader));
    double queue_count = next_number(loader), busy_ns_per_s = next_rate(loader);
    if (!client)
        return;
    client->queue_count = (int)fmin(fmax(queue_count, -1), SIM_QUEUE_LIMIT);
    client->queues_ns[0].per_s = busy_ns_per_s;
}

static void load_named(struct loader *loader, const char *kind)
{
    struct sim_apple *apple = loader->apple;
    const char *name = next_field(loader);
    if (text_equal(kind, "missing")) {
        apple->missing = name;
    } else if (text_equal(kind, "sysctl")) {
        sim_apple_set(apple, &apple->sysctls, name, NULL, next_value(loader));
    } else if (text_equal(kind, "hid")) {
        sim_apple_set(apple, &apple->hid_sensors, name, NULL,
                      sim_constant(next_number(loader) / 1000));
    } else if (text_equal(kind, "service")) {
        loader->service = sim_apple_add_service(apple, name, next_field(loader));
    } else if (text_equal(kind, "property")) {
        const char *member = next_field(loader);
        loader->is_damaged |= !loader->service;
        sim_apple_set(apple, loader->service, name, *member ? member : NULL, next_value(loader));
    } else if (text_equal(kind, "smc")) {
        const char *type = next_field(loader);
        sim_apple_set_smc(apple, name, type, next_value(loader));
    }
}

/* A record of an unknown kind is skipped. */
static void load_record(struct loader *loader)
{
    const char *kind = next_field(loader);
    if (text_equal(kind, "end"))
        loader->has_ended = true;
    else if (text_equal(kind, "simulated"))
        loader->apple->sim->os.simulated = true;
    else if (text_equal(kind, "interval_ns"))
        loader->interval_s = next_number(loader) / 1e9;
    else if (text_equal(kind, "pages"))
        loader->apple->pages = next_value(loader);
    else if (text_equal(kind, "client"))
        load_client(loader);
    else if (text_equal(kind, "counter") || text_equal(kind, "states"))
        load_channel(loader, text_equal(kind, "states"));
    else
        load_named(loader, kind);
}

static int check_format(struct loader *loader, struct buffer *complaint)
{
    const char *magic = loader->cursor ? next_field(loader) : "";
    const char *without_mark = text_after(magic, "\xEF\xBB\xBF");
    if (!text_equal(without_mark ? without_mark : magic, SCENARIO_MAGIC)) {
        buffer_add(complaint, "it is neither a folder nor a Mac's scenario in UTF-8");
        return -EBADMSG;
    }
    if (next_number(loader) <= SCENARIO_FORMAT)
        return 0;
    buffer_add(complaint, "it is a scenario by a newer ergtop");
    return -EPROTONOSUPPORT;
}

int sim_load_scenario(struct sim *sim, const char *text, struct buffer *complaint)
{
    char *lines = arena_copy(&sim->arena, text);
    struct loader loader = {.apple = lines ? sim_add_apple(sim) : NULL};
    if (!loader.apple)
        return -ENOMEM;
    sim->os.simulated = false;
    lines += strspn(lines, " \t\r\n");
    loader.cursor = text_next(&lines, '\n');
    int error = check_format(&loader, complaint), line = 1;
    for (; !error && !loader.is_damaged && (loader.cursor = text_next(&lines, '\n')); line++)
        load_record(&loader);
    if (error || sim->failed)
        return error ? error : -ENOMEM;
    if (loader.is_damaged)
        buffer_format(complaint, "line %d of the scenario is damaged", line);
    else if (!loader.has_ended)
        buffer_add(complaint, "the scenario is cut short");
    return loader.is_damaged || !loader.has_ended ? -EBADMSG : 0;
}
