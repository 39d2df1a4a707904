/* The SMC, whose messages are taken apart by offset so that our struct is checked; and IOHID. */
#include <string.h>

#include "base/duration.h"
#include "base/os/clock.h"
#include "base/parse.h"
#include "sim/apple/registry.h"

enum {
    MESSAGE_BYTES = 80,
    KEY_AT = 0,
    SIZE_AT = 28,
    TYPE_AT = 32,
    RESULT_AT = 40,
    COMMAND_AT = 42,
    INDEX_AT = 44,
    VALUE_AT = 48,
    NO_SUCH_KEY = 132,
    KEY_COUNT_CODE = 0x234b4559, /* #KEY */
    UI32_CODE = 0x75693332
};

static uint32_t word_at(const uint8_t *message, unsigned offset)
{
    return (uint32_t)load_little_endian(message, offset, 4);
}

static void put_word(uint8_t *message, unsigned offset, uint32_t word)
{
    memcpy(message + offset, &word, sizeof word);
}

/* Leaves the value in `bytes`, and gives its size; 0 if there is no such key. */
static uint32_t look_up(const struct sim_apple *apple, uint32_t code, uint32_t *type,
                        uint8_t bytes[SMC_VALUE_MAX])
{
    const struct sim_smc_key *key = sim_apple_smc_key(apple, code);
    *type = key ? key->type : UI32_CODE;
    if (!key) {
        put_word(bytes, 0, __builtin_bswap32((uint32_t)apple->smc_keys.count));
        return code == KEY_COUNT_CODE ? 4 : 0;
    }
    float real = (float)sim_number_now(apple, &key->value.number);
    bool is_real = key->value.type == SIM_NUMBER;
    size_t size = is_real ? sizeof real : key->value.length;
    if (size && size <= SMC_VALUE_MAX)
        memcpy(bytes, is_real ? &real : key->value.bytes, size);
    return (uint32_t)size;
}

static void answer_about_key(struct sim_apple *apple, const uint8_t *question, uint8_t *answer)
{
    uint8_t bytes[SMC_VALUE_MAX] = {0};
    uint32_t type, size = look_up(apple, word_at(question, KEY_AT), &type, bytes);
    answer[RESULT_AT] = size ? 0 : NO_SUCH_KEY;
    if (question[COMMAND_AT] == 9) {
        apple->smc_info_count++;
        put_word(answer, SIZE_AT, size);
        put_word(answer, TYPE_AT, type);
        return;
    }
    apple->smc_read_count++;
    stand_in_require(word_at(question, SIZE_AT) == size, "a read of the wrong size");
    memcpy(answer + VALUE_AT, bytes, sizeof bytes);
}

static void answer_with_name(struct sim_apple *apple, const uint8_t *question, uint8_t *answer)
{
    uint32_t index = word_at(question, INDEX_AT);
    apple->smc_name_count++;
    if (index < apple->smc_keys.count)
        put_word(answer, KEY_AT, apple->smc_keys.items[index].code);
    else
        answer[RESULT_AT] = NO_SUCH_KEY;
}

int sim_IOConnectCallStructMethod(io_handle connection, uint32_t selector, const void *input,
                                  size_t input_size, void *output, size_t *output_size)
{
    stand_in_require(selector == 2 && input_size == MESSAGE_BYTES && *output_size == MESSAGE_BYTES,
                     "a message that the SMC does not take");
    uint8_t command = ((const uint8_t *)input)[COMMAND_AT];
    stand_in_require(command == 5 || command == 8 || command == 9, "a write to the SMC");
    stand_in_enter();
    struct sim_apple *apple = handle_of(connection, HANDLE_CONNECTION)->apple;
    stand_in_leave();
    while (command == 8 && apple->listing_hangs)
        clock_wait_until(clock_monotonic_ns() + NS_PER_MS, -1);
    if (stand_in_fails())
        return IO_FAILURE;
    memset(output, 0, MESSAGE_BYTES);
    sim_apple_lock(apple);
    (command == 8 ? answer_with_name : answer_about_key)(apple, input, output);
    sim_apple_unlock(apple);
    return 0;
}

cf_ref sim_IOHIDEventSystemClientCreate(cf_ref allocator)
{
    stand_in_require(!allocator, "an unknown allocator");
    struct sim_apple *apple = stand_in_enter();
    struct object *client = stand_in_fails() ? NULL : object_new(OBJECT_HID_CLIENT);
    if (client)
        client->apple = apple;
    return stand_in_leave_with(client);
}

/* Its number says whether it matches temperatures. */
void sim_IOHIDEventSystemClientSetMatching(cf_ref client, cf_ref matching)
{
    const struct object *usage = object_of(matching, OBJECT_DICTIONARY);
    const struct object *page = object_member(usage, "PrimaryUsagePage");
    const struct object *kind = object_member(usage, "PrimaryUsage");
    object_of(client, OBJECT_HID_CLIENT)->number =
        page && kind && page->number == 0xff00 && kind->number == 5;
}

cf_ref sim_IOHIDEventSystemClientCopyServices(cf_ref client)
{
    stand_in_enter();
    const struct object *owner = object_of(client, OBJECT_HID_CLIENT);
    const struct sim_entry *sensors = &owner->apple->hid_sensors;
    struct object *services = stand_in_fails() || !owner->number ? NULL : object_new(OBJECT_ARRAY);
    for (size_t i = 0; services && i < sensors->properties.count; i++) {
        struct object *service = object_new(OBJECT_HID_SERVICE);
        if (service) {
            service->apple = owner->apple;
            service->sensor = &sensors->properties.items[i];
        }
        services = object_add(services, service);
    }
    return stand_in_leave_with(services);
}

cf_ref sim_IOHIDServiceClientCopyProperty(cf_ref service, cf_ref key)
{
    stand_in_enter();
    const char *name = object_of(service, OBJECT_HID_SERVICE)->sensor->key;
    bool is_known = text_equal(buffer_text(&object_of(key, OBJECT_STRING)->bytes), "Product");
    return stand_in_leave_with(stand_in_fails() || !is_known ? NULL : object_new_text(name));
}

cf_ref sim_IOHIDServiceClientCopyEvent(cf_ref service, int64_t type, int32_t options, int64_t time)
{
    stand_in_require(type == 15 && !options && !time, "an unknown event");
    stand_in_enter();
    const struct object *source = object_of(service, OBJECT_HID_SERVICE);
    struct object *event = stand_in_fails() ? NULL : object_new(OBJECT_HID_EVENT);
    sim_apple_lock(source->apple);
    if (event)
        event->real = sim_number_now(source->apple, &source->sensor->value.number);
    sim_apple_unlock(source->apple);
    return stand_in_leave_with(event);
}

double sim_IOHIDEventGetFloatValue(cf_ref event, int64_t field)
{
    stand_in_require(field == 15 << 16, "an unknown field");
    return object_of(event, OBJECT_HID_EVENT)->real;
}
