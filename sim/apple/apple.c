/* Building a Mac. */
#include <string.h>

#include "base/duration.h"
#include "base/os/files.h"
#include "sim/apple/stand_in.h"
#include "sources/apple/gpu.h"
#include "sources/apple/smc.h"

static const uint64_t FIRST_ENTRY_ID = 0x100000100;

struct sim_value sim_text(const char *text)
{
    return (struct sim_value){.type = SIM_TEXT, .bytes = text, .length = strlen(text) + 1};
}

struct sim_value sim_constant(double number)
{
    return (struct sim_value){.type = SIM_NUMBER, .number.start = number};
}

struct sim_value sim_live(const double *number, double scale)
{
    return (struct sim_value){.type = SIM_NUMBER, .number = {.live = number, .scale = scale}};
}

static void *allocate(struct sim_apple *apple, size_t size)
{
    void *memory = apple ? arena_alloc(&apple->sim->arena, size) : NULL;
    if (apple && !memory)
        apple->sim->failed = true;
    return memory;
}

struct sim_value sim_bytes(struct sim_apple *apple, const void *bytes, size_t length)
{
    void *copy = allocate(apple, length + 1);
    return (struct sim_value){.type = SIM_BYTES,
                              .bytes = copy && length ? memcpy(copy, bytes, length) : "",
                              .length = copy ? length : 0};
}

double sim_number_now(const struct sim_apple *apple, const struct sim_number *number)
{
    return number->start + number->per_s * seconds_of(apple->sim->now_ns - apple->built_ns) +
           (number->live ? *number->live * number->scale : 0);
}

/* The element, or NULL with the machine marked as failed. */
#define PUSH(apple, array) checked(apple, ARENA_PUSH(&(apple)->sim->arena, array))

static void *checked(struct sim_apple *apple, void *element)
{
    apple->sim->failed |= !element;
    return element;
}

struct sim_apple *sim_add_apple(struct sim *sim)
{
    struct sim_apple *apple = arena_alloc(&sim->arena, sizeof *apple);
    sim->failed |= !apple;
    if (!apple)
        return NULL;
    apple->sim = sim;
    apple->built_ns = sim->now_ns;
    sim->apple = apple;
    sim_directory(sim, OS_MAC_SIGN);
    stand_in_attach(apple);
    return apple;
}

struct sim_channel *sim_apple_add_channel(struct sim_apple *apple, const char *group,
                                          const char *subgroup, const char *name, const char *unit)
{
    struct sim_channel *channel = name ? allocate(apple, sizeof *channel) : NULL;
    struct sim_channel **place = channel ? PUSH(apple, &apple->channels) : NULL;
    if (!place)
        return NULL;
    *channel =
        (struct sim_channel){.group = group, .subgroup = subgroup, .name = name, .unit = unit};
    return *place = channel;
}

void sim_apple_add_state(struct sim_apple *apple, struct sim_channel *channel, const char *name,
                         double ticks_per_s)
{
    struct sim_state *state = channel && name ? PUSH(apple, &channel->states) : NULL;
    if (state)
        *state = (struct sim_state){name, {.per_s = ticks_per_s}};
}

struct sim_entry *sim_apple_add_service(struct sim_apple *apple, const char *class_name,
                                        const char *name)
{
    struct sim_entry *entry = allocate(apple, sizeof *entry);
    struct sim_entry **place = entry ? PUSH(apple, &apple->entries) : NULL;
    if (!place)
        return NULL;
    *entry = (struct sim_entry){
        .class_name = class_name, .name = name, .id = FIRST_ENTRY_ID + apple->entries.count};
    return *place = entry;
}

static struct sim_entry *find_vacant_client(const struct sim_apple *apple)
{
    ARRAY_EACH(struct sim_entry *const, entry, &apple->entries) {
        if ((*entry)->is_gone)
            return *entry;
    }
    return NULL;
}

struct sim_entry *sim_apple_add_client(struct sim_apple *apple, uint64_t id, const char *creator)
{
    struct sim_entry *entry = apple ? find_vacant_client(apple) : NULL;
    entry = entry ? entry : sim_apple_add_service(apple, "", "");
    if (!entry)
        return NULL;
    *entry = (struct sim_entry){
        .class_name = GPU_CLIENT_CLASS, .name = GPU_CLIENT_CLASS, .id = id, .is_client = true};
    text_copy(entry->creator.text, sizeof entry->creator.text, creator);
    return entry;
}

void sim_apple_set(struct sim_apple *apple, struct sim_entry *entry, const char *key,
                   const char *member, struct sim_value value)
{
    if (!entry || !key)
        return;
    ARRAY_EACH(struct sim_property, property, &entry->properties) {
        if (text_equal(property->key, key) && text_equal(property->member, member)) {
            property->value = value;
            return;
        }
    }
    struct sim_property *added = PUSH(apple, &entry->properties);
    if (added)
        *added = (struct sim_property){key, member, value};
}

struct sim_smc_key *sim_apple_smc_key(const struct sim_apple *apple, uint32_t code)
{
    ARRAY_EACH(struct sim_smc_key, key, &apple->smc_keys) {
        if (key->code == code)
            return key;
    }
    return NULL;
}

void sim_apple_set_smc(struct sim_apple *apple, const char *name, const char *type,
                       struct sim_value value)
{
    if (!apple)
        return;
    uint32_t code = smc_code_of(PATH("%-4s", name));
    struct sim_smc_key *key = sim_apple_smc_key(apple, code);
    key = key ? key : PUSH(apple, &apple->smc_keys);
    if (key)
        *key = (struct sim_smc_key){code, smc_code_of(PATH("%-4s", type)), value};
}

struct sim_channel *sim_apple_channel(const struct sim_apple *apple, const char *group,
                                      const char *name)
{
    ARRAY_EACH(struct sim_channel *const, channel, &apple->channels) {
        if (text_equal((*channel)->group, group) && text_equal((*channel)->name, name))
            return *channel;
    }
    return NULL;
}

struct sim_entry *sim_apple_service(const struct sim_apple *apple, const char *class_name)
{
    ARRAY_EACH(struct sim_entry *const, entry, &apple->entries) {
        if (text_equal((*entry)->class_name, class_name))
            return *entry;
    }
    return NULL;
}
