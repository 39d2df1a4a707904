#include "sources/drm/fdinfo.h"

#include <string.h>

#include "base/parse.h"

struct unit_suffix {
    const char *suffix;
    uint64_t factor;
};

/* Each list ends with a NULL suffix. */
static const struct unit_suffix NO_UNIT[] = {{"", 1}, {0}};
static const struct unit_suffix TIME_UNITS[] = {{"ns", 1}, {0}};
static const struct unit_suffix SIZE_UNITS[] = {
    {"", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}, {"kB", 1 << 10}, {0}};
static const struct unit_suffix FREQUENCY_UNITS[] = {{"", 1},       {"Hz", 1},        {"KHz", 1000},
                                                     {"kHz", 1000}, {"MHz", 1000000}, {0}};

static struct fdinfo_number parse_quantity(const char *text, const struct unit_suffix *units)
{
    uint64_t value;
    if (!scan_u64(&text, &value))
        return (struct fdinfo_number){0};
    while (units->suffix && !text_equal(text_skip_blanks(text), units->suffix))
        units++;
    bool known = units->suffix && !__builtin_mul_overflow(value, units->factor, &value);
    return (struct fdinfo_number){known, known ? value : 0};
}

/* NULL once there is no more room. */
static struct fdinfo_engine *engine_named(struct fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->engine_count; i++) {
        if (text_equal(info->engines[i].name, name))
            return &info->engines[i];
    }
    if (!*name || info->engine_count == FDINFO_ENGINE_LIMIT)
        return NULL;
    info->engines[info->engine_count] = (struct fdinfo_engine){.name = name};
    return &info->engines[info->engine_count++];
}

static struct fdinfo_region *region_named(struct fdinfo *info, const char *name)
{
    for (size_t i = 0; i < info->region_count; i++) {
        if (text_equal(info->regions[i].name, name))
            return &info->regions[i];
    }
    if (info->region_count == FDINFO_REGION_LIMIT)
        return NULL;
    info->regions[info->region_count] = (struct fdinfo_region){.name = name};
    return &info->regions[info->region_count++];
}

static bool parse_engine_key(struct fdinfo *info, const char *key, const char *value)
{
    /* Longer prefixes come first, since names may hold hyphens. */
    static const struct {
        const char *prefix;
        size_t member;
        const struct unit_suffix *units;
    } keys[] = {
        {"engine-capacity-", offsetof(struct fdinfo_engine, capacity), NO_UNIT},
        {"engine-", offsetof(struct fdinfo_engine, busy_ns), TIME_UNITS},
        {"total-cycles-", offsetof(struct fdinfo_engine, total_cycles), NO_UNIT},
        {"cycles-", offsetof(struct fdinfo_engine, cycles), NO_UNIT},
        {"maxfreq-", offsetof(struct fdinfo_engine, max_frequency_hz), FREQUENCY_UNITS},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = text_after(key, keys[i].prefix);
        if (!name)
            continue;
        struct fdinfo_engine *engine = engine_named(info, name);
        struct fdinfo_number number = parse_quantity(value, keys[i].units);
        if (engine) {
            memcpy((char *)engine + keys[i].member, &number, sizeof number);
            engine->garbled |= i == 0 && !number.value;
        }
        return true;
    }
    return false;
}

static void put_size(struct fdinfo *info, const char *region_name, enum fdinfo_size kind,
                     const char *value)
{
    struct fdinfo_region *region = region_named(info, region_name);
    if (!region || region->bytes[kind].known)
        return;
    region->bytes[kind] = parse_quantity(value, SIZE_UNITS);
    /* All the regions together must still be a size that can be. */
    region->bytes[kind].known &= metric_is_plausible(
        METRIC_MEMORY_TOTAL, (double)region->bytes[kind].value * FDINFO_REGION_LIMIT);
    region->garbled[kind] = !region->bytes[kind].known;
}

static void parse_region_key(struct fdinfo *info, const char *key, const char *value)
{
    static const struct {
        const char *prefix;
        enum fdinfo_size kind;
    } keys[] = {
        {"resident-", SIZE_RESIDENT}, {"memory-", SIZE_RESIDENT}, {"total-", SIZE_TOTAL},
        {"shared-", SIZE_SHARED},     {"active-", SIZE_ACTIVE},   {"purgeable-", SIZE_PURGEABLE},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = text_after(key, keys[i].prefix);
        if (name)
            put_size(info, name, keys[i].kind, value);
    }
}

/* "vram mem: 1024 kB", or "gfx0: 12.5%", whose fraction lacks its leading zero: that is 12.05. */
static void parse_old_amdgpu_key(struct fdinfo *info, char *key, const char *value)
{
    char *space = strchr(key, ' ');
    if (text_equal(space, " mem")) {
        *space = '\0';
        put_size(info, key, SIZE_RESIDENT, value);
        return;
    }
    uint64_t whole, hundredths;
    if (!scan_u64(&value, &whole) || *value++ != '.' || !scan_u64(&value, &hundredths) ||
        !text_equal(value, "%") || whole > 100 || hundredths > 99)
        return;
    key[strcspn(key, "0123456789")] = '\0';
    struct fdinfo_engine *engine = engine_named(info, key);
    if (engine) {
        engine->hundredths_of_percent.known = true;
        engine->hundredths_of_percent.value += whole * 100 + hundredths;
    }
}

static void parse_line(struct fdinfo *info, char *line)
{
    text_trim_end(line);
    char *key = text_next(&line, ':');
    if (!key)
        return;
    const char *value = text_skip_blanks(line);
    const char *drm_key = text_after(key, "drm-");
    if (text_equal(drm_key ? drm_key : key, "pdev"))
        info->address = value;
    else if (text_equal(drm_key, "client-id"))
        info->client_id = parse_quantity(value, NO_UNIT);
    else if (text_equal(key, "pasid"))
        info->pasid = parse_quantity(value, NO_UNIT);
    else if (!drm_key)
        parse_old_amdgpu_key(info, key, value);
    else if (!parse_engine_key(info, drm_key, value))
        parse_region_key(info, drm_key, value);
}

void fdinfo_parse(char *text, struct fdinfo *info)
{
    info->address = NULL;
    info->client_id = info->pasid = (struct fdinfo_number){0};
    info->engine_count = info->region_count = 0;
    for (char *line; (line = text_next(&text, '\n'));)
        parse_line(info, line);
}

static const char *pool_of(const struct fdinfo *info, const char *region)
{
    static const struct {
        const char *prefix;
        const char *pool;
    } pools[] = {
        {"vram", "vram"},  {"local", "vram"},    {"stolen-local", "vram"},
        {"gtt", "gtt"},    {"system", "system"}, {"stolen-system", "system"},
        {"cpu", "system"}, {"memory", "system"},
    };
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        if (text_after(region, pools[i].prefix))
            return pools[i].pool;
    }
    if (!text_equal(region, "stolen"))
        return NULL;
    /* xe takes its stolen memory from VRAM where there is any. */
    for (size_t i = 0; i < info->region_count; i++) {
        if (text_after(info->regions[i].name, "vram"))
            return "vram";
    }
    return "system";
}

/* A sum that lacks one tile would be too small, so it is not given at all. */
static bool pool_is_garbled(const struct fdinfo *info, const char *pool, enum fdinfo_size kind)
{
    for (size_t i = 0; i < info->region_count; i++) {
        if (info->regions[i].garbled[kind] &&
            text_equal(pool_of(info, info->regions[i].name), pool))
            return true;
    }
    return false;
}

static void report_region(const struct fdinfo *info, const struct fdinfo_region *region,
                          struct erg_values *values)
{
    static const enum metric metrics[SIZE_KINDS] = {
        [SIZE_RESIDENT] = METRIC_MEMORY_RESIDENT,   [SIZE_TOTAL] = METRIC_MEMORY_TOTAL,
        [SIZE_SHARED] = METRIC_MEMORY_SHARED,       [SIZE_ACTIVE] = METRIC_MEMORY_ACTIVE,
        [SIZE_PURGEABLE] = METRIC_MEMORY_PURGEABLE,
    };
    const char *pool = pool_of(info, region->name);
    for (enum fdinfo_size kind = 0; pool && kind < SIZE_KINDS; kind++) {
        if (region->bytes[kind].known && !pool_is_garbled(info, pool, kind))
            values_add(values, metrics[kind], pool, (double)region->bytes[kind].value);
    }
}

/* Chooses the best of the three forms of load that the engine has. */
static bool make_counter(const struct fdinfo_engine *engine, struct raw_counter *counter)
{
    counter->scale = engine->capacity.known ? 1 / (double)engine->capacity.value : 1;
    if (engine->cycles.known && engine->total_cycles.known) {
        counter->count = engine->cycles.value;
        counter->clock = engine->total_cycles.value;
        /* xe adds up the steps of a 32-bit register, and on most chips only when it is asked. */
        counter->turn = UINT64_C(1) << 32;
    } else if (engine->busy_ns.known) {
        counter->count = engine->busy_ns.value;
    } else if (engine->cycles.known && engine->max_frequency_hz.value) {
        counter->count = engine->cycles.value;
        counter->scale *= 1e9 / (double)engine->max_frequency_hz.value;
    } else {
        return false;
    }
    return true;
}

void fdinfo_report(const struct fdinfo *info, int64_t time_ns, bool omits_unused_engines,
                   struct reading *reading, struct raw_client *client)
{
    if (info->client_id.known)
        values_set_if_plausible(&client->values, METRIC_CLIENT_ID, NULL,
                                (double)info->client_id.value);
    for (size_t i = 0; i < info->region_count; i++)
        report_region(info, &info->regions[i], &client->values);

    for (size_t i = 0; i < info->engine_count; i++) {
        const struct fdinfo_engine *engine = &info->engines[i];
        struct raw_counter counter = {.metric = METRIC_ENGINE_BUSY,
                                      .label = engine->name,
                                      .clock = (uint64_t)time_ns,
                                      .time_ns = time_ns,
                                      .starts_at_zero = omits_unused_engines};
        double ratio = (double)engine->hundredths_of_percent.value / 1e4;
        if (engine->hundredths_of_percent.known)
            values_set(&client->values, METRIC_ENGINE_BUSY, engine->name, ratio > 1 ? 1 : ratio);
        else if (!engine->garbled && make_counter(engine, &counter))
            reading_put_counter(reading, &client->counters, &counter);
        else
            client->load_unknown = true;
    }
}
